"""What a run did with each file, and the last lines that say so."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from zhuyi.documents.formats import is_document
from zhuyi.documents.projects.replaced import REPLACED_NAME
from zhuyi.errors import Message, SettingSpeller, UserError, require, worded

_MAX_NAMED = 10  # files or entries in one line
_MAX_QUOTED = 200  # characters of an edit

log = logging.getLogger(__name__)


@dataclass
class FileResults:
    """Paths of inputs, by what became of them."""

    translated: list[Path] = field(default_factory=list)
    copied: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # already done, by Zhuyi or by a person
    failed: dict[Path, Message] = field(default_factory=dict)
    kept: list[Path] = field(default_factory=list)  # skipped, and the output is a person's
    # The source has changed under a person's text. A catalogue has the names of those entries.
    outdated: dict[Path, list[str]] = field(default_factory=dict)
    replaced: dict[Path, list[str]] = field(default_factory=dict)  # people's text that is taken out
    orphaned: list[Path] = field(default_factory=list)  # outputs whose source has gone
    unused: list[str] = field(default_factory=list)  # places of corrections that were not put in

    @contextmanager
    def noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            message = error.message if isinstance(error, UserError) else Message(str(error))
            self.failed[path] = message if str(path) in message else message.at(path)

    def log(self, is_folder: bool) -> None:
        counts = {
            "translated": self.translated,
            "copied": self.copied,
            "already done": self.skipped,
            "failed": self.failed,
        }
        if is_folder or self.skipped:
            listed = (f"{len(paths)} {kind}" for kind, paths in counts.items() if paths)
            log.info("Files: %s.", ", ".join(listed) or "none")
        if documents := [str(path) for path in self.copied if is_document(path)]:
            log.warning("Copied untranslated, since Zhuyi can't read them:%s", _lines(documents))
        if kept := [str(path) for path in self.kept if path not in self.outdated]:
            text = f"People's edits are kept in the outputs of these: {_some(kept)}."
            log.warning(Message(text, "{overwrite} replaces them.", code="kept"))
        if self.orphaned:
            names = [*map(str, self.orphaned)]
            log.warning("The sources of these outputs have gone. They are kept:%s", _lines(names))
        if edits := [(path, text) for path, texts in self.replaced.items() for text in texts]:
            log.warning(
                "%d edit(s) gave way to a changed source or to a correction. They are saved in %s, "
                "beside the lock file:%s",
                len(edits),
                REPLACED_NAME,
                _lines([f"{path}: {_quoted(text)}" for path, text in edits], _MAX_NAMED),
            )
        if self.unused:
            log.warning(
                "These corrections were not put in, since the source or the output has changed "
                "since the report was written:%s",
                _lines(self.unused, _MAX_NAMED),
            )
        if self.outdated:
            names = [f"{p}: {_some(keys)}" if keys else str(p) for p, keys in self.outdated.items()]
            log.warning(
                "These sources have changed, but their translations are a person's and were kept. "
                "Update each, or delete it to have it translated again:%s",
                _lines(names),
            )


def require_no_failures(
    failures: Sequence[Message], spell: SettingSpeller, verb: str = "translated"
) -> None:
    messages = [worded(message, spell) for message in failures]
    require(not messages, f"{len(messages)} file(s) could not be {verb}:{_lines(messages)}")


def _lines(items: Sequence[str], most: int | None = None) -> str:
    more = [f"and {len(items) - most:,} more"] if most and len(items) > most else []
    return "".join(f"\n  {item}" for item in [*items[:most], *more])


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_NAMED:,} more" if len(items) > _MAX_NAMED else ""
    return ", ".join(items[:_MAX_NAMED]) + more


def _quoted(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= _MAX_QUOTED else f"{line[:_MAX_QUOTED]}…"
