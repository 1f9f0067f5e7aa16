"""A source and its translation, as two files or two folders, read as pairs of passages."""

import logging
from collections.abc import Iterator
from pathlib import Path

from zhuyi.documents.formats import CATALOGUES, Format, known_format
from zhuyi.documents.projects.folders import Reading, planned_files
from zhuyi.documents.projects.lock import FileRecord, Locks
from zhuyi.documents.projects.opening import content_of, open_update
from zhuyi.documents.projects.results import FileResults
from zhuyi.documents.projects.texts import TextUpdate
from zhuyi.errors import UserError, require
from zhuyi.translation.remembering.shown import as_shown

log = logging.getLogger(__name__)


def translated_pairs(
    source: Path, target: Path, reading: Reading, quiet: bool
) -> Iterator[tuple[str, str]]:
    """Passages whose translation is missing, stale or a mere copy are left out."""
    require(target.exists(), f"Can't read {target}: No such file or directory.")
    require(source.is_dir() == target.is_dir(), f"Only one of {source} and {target} is a folder.")
    results, locks = FileResults(), Locks(target if target.is_dir() else target.parent)
    plan: list[tuple[Path, Format | None, Path]] = [(source, known_format(source), target)]
    for path, format, output in (
        planned_files(source, target, reading, results) if source.is_dir() else plan
    ):
        if not (format and output.is_file()):
            continue
        with results.noting_failure(path):
            record = locks.of(output).get(output, content_of(output))
            yield from _pairs(path, format, output, record, reading)
    if source in results.failed:
        raise UserError(results.failed[source])
    for message in () if quiet else results.failed.values():
        log.warning("Left out: %s", message)


def _pairs(
    path: Path, format: Format, output: Path, record: FileRecord, reading: Reading
) -> Iterator[tuple[str, str]]:
    update = open_update(reading.source(path, format), format, output, content_of(output), record)
    compared = update.compared()
    if record == FileRecord() and format not in CATALOGUES:
        is_alike = update.has_as_many_passages if isinstance(update, TextUpdate) else compared
        require(
            is_alike or not update.document.passages,
            f"{path} and {output} differ in their number of passages, and no lock file pairs them.",
        )
    for each in compared:
        text = as_shown(each.passage.runs).strip()
        if each.status in ("machine", "memory", "edited") and each.text and each.text != text:
            yield text, each.text
