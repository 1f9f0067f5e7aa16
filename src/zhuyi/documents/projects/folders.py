"""Which files of a folder are taken, and where each one goes."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from zhuyi.documents.formats import known_format, read_source
from zhuyi.errors import UserError
from zhuyi.files import is_within

_NEEDED_BY_SITES = (".well-known", ".htaccess", ".nojekyll")

log = logging.getLogger(__name__)


def files_in(folder: Path, output: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The output is often published, so hidden files and all that lies outside are left out."""
    root, output = folder.resolve(), output.resolve()
    for parent, inner, names in os.walk(folder, onerror=on_error):
        inner[:] = sorted(
            name for name in inner if _is_shown(name) and not is_within(Path(parent, name), output)
        )
        for path in (Path(parent, name) for name in sorted(filter(_is_shown, [*names, *inner]))):
            real = Path(os.path.realpath(path))
            if not (
                real.is_relative_to(root) and all(map(_is_shown, real.relative_to(root).parts))
            ):
                log.warning("%s is left out, since it links to a hidden or an outside file.", path)
            elif os.path.isfile(real) and not real.is_relative_to(output):  # noqa: PTH113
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
