"""`.zhuyi-lock.json`: what Zhuyi wrote in a folder, and from what. All else there is a person's."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from zhuyi.errors import UserError, require
from zhuyi.files import held, write_atomically

LOCK_NAME = ".zhuyi-lock.json"
FORMAT_VERSION = 1
DIGEST_LENGTH = 16
NOT_WRITTEN = "-"  # in place of the digest of what Zhuyi wrote

# "stale" is Zhuyi's own text for an earlier source, and "outdated" is a person's.
State = Literal["done", "stale", "kept", "outdated"]

_DIGESTS = re.compile(r"\S+ \S+( \S+ \S+)?")


def digest(content: str | bytes) -> str:
    content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def judge(recorded: str, source: str, output: str) -> tuple[State, str]:
    """The state of a file or an entry, given its digests as they are now, and its new record.

    A record has the digests of the source and of what Zhuyi wrote. While a person's text is
    outdated, it also has those of the source and of that text when they were last seen.
    """
    made_from, written, *seen = recorded.split()
    if output == written:
        return "done" if source == made_from else "stale", f"{made_from} {written}"
    if source == made_from:
        return "kept", f"{made_from} {written}"
    if seen and seen[0] == source and seen[1] != output:  # edited after it was named as outdated
        return "kept", f"{source} {NOT_WRITTEN}"
    return "outdated", f"{made_from} {written} {source} {output}"


@dataclass
class FileRecord:
    """A catalogue has no digests of its own, so that changes to two entries merge in git."""

    digests: str = ""
    settings: str = ""
    passages: list[str] = field(default_factory=list)  # of a text document, in its order
    entries: dict[str, str] = field(default_factory=dict)  # of a catalogue, by their keys' digests

    def __post_init__(self) -> None:
        lines = filter(None, [self.digests, *self.passages, *self.entries.values()])
        if not all(map(_DIGESTS.fullmatch, lines)):
            raise ValueError


class Lock:
    def __init__(self, folder: Path) -> None:
        self.path = folder / LOCK_NAME
        require(not self.path.is_symlink(), f"{self.path} is a link. Make it a plain file.")
        self._records = self._read()
        self._unsaved: dict[str, FileRecord] = {}

    def get(self, output: Path) -> FileRecord:
        return self._records.get(self._name(output), FileRecord())

    def set(self, output: Path, record: FileRecord) -> None:
        if record != self.get(output):
            self._records[self._name(output)] = self._unsaved[self._name(output)] = record

    def save(self) -> None:
        if not self._unsaved:
            return
        with held(self.path.parent):  # a run for another language may share the folder
            files = {
                name: {key: value for key, value in vars(record).items() if value}
                for name, record in (self._read() | self._unsaved).items()
            }
            content = {"files": files, "format_version": FORMAT_VERSION}
            text = json.dumps(content, ensure_ascii=False, indent=2, sort_keys=True) + "\n"
            write_atomically(self.path, text.encode(errors="backslashreplace"))
        self._unsaved = {}

    def _name(self, output: Path) -> str:
        return output.relative_to(self.path.parent).as_posix()

    def _read(self) -> dict[str, FileRecord]:
        try:
            content = json.loads(self.path.read_bytes())
            if content["format_version"] <= FORMAT_VERSION:
                return {name: FileRecord(**v) for name, v in content["files"].items()}
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise UserError(f"Can't read {self.path}: {error.strerror}.") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise UserError(
                f"{self.path} is damaged. After a conflict in git, take either side. Or delete it: "
                "the translations that are there will then be kept as a person's."
            ) from None
        raise UserError(f"{self.path} was written by a later Zhuyi. Upgrade to use this folder.")
