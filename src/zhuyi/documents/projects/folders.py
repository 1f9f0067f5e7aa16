"""Which files of a folder are taken, and where each one goes."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zhuyi.documents.base import Source
from zhuyi.documents.formats import Format, known_format, read_source
from zhuyi.documents.projects.results import FileResults
from zhuyi.errors import Message, UserError, require
from zhuyi.files import is_within

_NEEDED_BY_SITES = (".well-known", ".htaccess", ".nojekyll")

log = logging.getLogger(__name__)


@dataclass
class Reading:
    """How a run reads its sources."""

    encoding: str | None = None
    columns: Sequence[str] = ()
    fonts: Sequence[Path] = ()
    target_lang: str | None = None  # a standard tag
    left_out: Sequence[Path] = ()  # the outputs for other languages, which may lie in the input

    def source(self, path: Path, format: Format) -> Source:
        return self.applied(read_source(path, self.encoding, format))

    def applied(self, source: Source) -> Source:
        source.target_lang, source.columns, source.fonts = (
            self.target_lang,
            self.columns,
            self.fonts,
        )
        return source


def planned_files(
    input: Path, output: Path, reading: Reading, results: FileResults
) -> list[tuple[Path, Format | None, Path]]:
    """Each file with its format, which is None for one to copy, and where it goes."""

    def unreadable(error: OSError) -> None:
        message = f"Can't read {error.filename}: {error.strerror}."
        results.failed[Path(error.filename)] = Message(message)

    plan: dict[str, tuple[Path, Format | None, Path]] = {}  # by the resolved target
    for path in files_in(input, [output, *reading.left_out], unreadable):  # a.md before a.md.gz
        with results.noting_failure(path):
            format, target = known_format(path), output / path.relative_to(input)
            target = unpacked_name(target) if format else target
            other = plan.setdefault(os.path.realpath(target), (path, format, target))[0]
            require(other == path, f"{path} and {other} would both go to {target}.")
    return list(plan.values())


def files_in(
    folder: Path, outputs: Sequence[Path], on_error: Callable[[OSError], None]
) -> Iterator[Path]:
    """The output is often published, so hidden files and all that lies outside are left out."""
    root = folder.resolve()
    outputs = [each.resolve() for each in outputs if not is_within(folder, each)]
    for parent, inner, names in os.walk(folder, onerror=on_error):
        inner[:] = sorted(
            name
            for name in filter(_is_shown, inner)
            if not any(is_within(Path(parent, name), output) for output in outputs)
        )
        for path in (Path(parent, name) for name in sorted(filter(_is_shown, [*names, *inner]))):
            real = Path(os.path.realpath(path))
            if not (
                real.is_relative_to(root) and all(map(_is_shown, real.relative_to(root).parts))
            ):
                log.warning("%s is left out, since it links to a hidden or an outside file.", path)
            elif os.path.isfile(real) and not any(map(real.is_relative_to, outputs)):  # noqa: PTH113
                yield path
            elif os.path.islink(path) or not os.path.isdir(path):  # noqa: PTH112, PTH114
                log.warning("%s is left out, since it is no plain file or folder.", path)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") or name in _NEEDED_BY_SITES


def unpacked_name(path: Path) -> Path:
    """A compressed document is written unpacked."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path


def linked_anchors(files: Sequence[Path], encoding: str | None) -> dict[Path, set[str]]:
    """For each file, by its resolved path, the anchors that the Markdown files link to."""
    from zhuyi.documents.markdown import links_to_anchors

    anchors: dict[Path, set[str]] = defaultdict(set)
    for path in files:
        with suppress(UserError):
            text = read_source(path, encoding).text if known_format(path) == "markdown" else ""
            for file, anchor in links_to_anchors(text):
                for name in (file, f"{file.rstrip('/')}.md") if file and "\0" not in file else ():
                    anchors[(path.parent / name).resolve()].add(anchor)
    return anchors
