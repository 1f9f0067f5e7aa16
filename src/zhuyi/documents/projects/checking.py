"""`--check`: what an update would have to do, found with no model and with nothing written."""

import logging
from collections.abc import Iterator
from pathlib import Path

from zhuyi.documents.formats import CATALOGUES, Format
from zhuyi.documents.projects.folders import Reading, planned_files, unpacked_name
from zhuyi.documents.projects.lock import FileRecord, Locks, judge
from zhuyi.documents.projects.opening import content_of, open_update
from zhuyi.documents.projects.outputs import of_file
from zhuyi.documents.projects.placeholders import broken_placeholders
from zhuyi.documents.projects.results import FileResults
from zhuyi.documents.projects.texts import TextUpdate
from zhuyi.documents.projects.update import Update
from zhuyi.translation.remembering.shown import as_shown

_PROBLEMS = {
    "missing": "missing",
    "stale": "stale",
    "outdated": "stale, and edited by a person",
}

log = logging.getLogger(__name__)


def outstanding(
    input: Path, output: Path, format: Format | None, reading: Reading, results: FileResults
) -> Iterator[str]:
    """One line for each problem. `format` is None for a folder. Failures go into `results`."""
    plan: list[tuple[Path, Format | None, Path]]
    if format:
        target = output / unpacked_name(input).name if output.is_dir() else output
        locks, plan = Locks(target.parent), [(input, format, target)]
    else:
        locks, plan = Locks(output), planned_files(input, output, reading, results)
        results.orphaned += filter(Path.exists, locks.others([target for *_, target in plan]))
    for path, own_format, target in plan:
        with results.noting_failure(path):
            lock = locks.of(target)
            if not target.exists():
                yield f"{target}: missing"
            elif own_format:
                source, content = reading.source(path, own_format), content_of(target)
                update = open_update(source, own_format, target, content, lock.get(target, content))
                yield from _problems(update, path, target)
            elif (now := of_file(path)) != (found := of_file(target)):
                state = judge(lock.get(target).digests or f"{now} -", now, found)[0]
                if state in _PROBLEMS:
                    yield f"{target}: {_PROBLEMS[state]}"


def _problems(update: Update, path: Path, target: Path) -> Iterator[str]:
    if not update.output:
        if update.document.passages:
            yield f"{target}: missing"
        return
    if update.record == FileRecord() and update.format not in CATALOGUES:
        log.warning("%s is not in a lock file, so whether it is stale can't be told.", target)
    is_behind = update.is_behind()
    if isinstance(update, TextUpdate) and not (is_behind or update.is_edited):
        return
    for each in update.compared():
        place = each.passage.place
        place = f"{path}, {place}" if place.startswith("line ") else place
        if update.format == "xcstrings":  # one file for all languages
            place += f" ({update.source.target_lang})"
        if each.status in _PROBLEMS:
            is_behind = False  # there is no need to say so twice
            yield f"{target}: {_PROBLEMS[each.status]}: {place}"
        if each.status in ("edited", "memory", "outdated") and each.text:
            source = as_shown(each.passage.runs)
            if broken := broken_placeholders(source, each.text, each.is_plural):
                yield f"{target}: broken placeholders: {place}: the translation {broken}"
    if is_behind:
        yield f"{target}: stale"
