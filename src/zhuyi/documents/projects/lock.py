"""`.zhuyi-lock.json`: what Zhuyi wrote in a folder, and from what. All else there is a person's."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

from zhuyi.errors import UserError, require
from zhuyi.files import held, write_atomically

LOCK_NAME = ".zhuyi-lock.json"
FORMAT_VERSION = 2
DIGEST_LENGTH = 16
NOT_WRITTEN = "-"  # in place of the digest of what Zhuyi wrote

# "stale" is Zhuyi's own text for an earlier source, and "outdated" is a person's.
State = Literal["done", "stale", "kept", "outdated"]

_DIGESTS = re.compile(r"\S+ \S+( \S+ \S+)?( [01]\.\d+)?")
_BLOCK = re.compile(
    r"\S+ \d+ \S+ \S+ \d+ \d+,\d+,\S+ (-|memory|[01]\.\d+) (-|([0-9a-f]{4})+)( \d+,\S+)?"
)
_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n", re.DOTALL | re.MULTILINE
)


def digest(content: str | bytes) -> str:
    content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def judge(recorded: str, source: str, output: str) -> tuple[State, str]:
    """The state of a file or an entry, given its digests as they are now, and its new record.

    A record has the digests of the source and of what Zhuyi wrote, and may end in its confidence.
    While a person's text is outdated, those of the source and of that text as last seen follow.
    """
    made_from, written, *seen = recorded.split()
    if output == written:
        confidence = seen[-1:] if len(seen) == 1 else []
        return "done" if source == made_from else "stale", " ".join(
            [made_from, written, *confidence]
        )
    if source == made_from:
        return "kept", recorded if len(seen) < 2 else f"{made_from} {written}"
    if len(seen) > 1 and seen[0] == source and seen[1] != output:  # edited after it was named
        return "kept", f"{source} {NOT_WRITTEN}"
    return "outdated", f"{made_from} {written} {source} {output}"


class BlockRecord(NamedTuple):
    """What Zhuyi wrote for one block of a text document. `blocks.py` makes these."""

    key: str  # a digest of the passage's source, however that is wrapped or framed
    source_size: int  # these two show that a source is unchanged, without parsing it
    source: str
    written: str
    size: int  # of what was written
    frame: str  # the lengths of what stands before and after the passage, and their digest
    origin: str  # the model's confidence; "memory"; or "-" after a warning
    samples: str  # by which the text is recognised after an edit
    edited: str = ""  # if a person has split it or joined it, the length and digest of that text

    @classmethod
    def read(cls, line: str) -> "BlockRecord":
        key, source_size, source, written, size, *rest = line.split()
        return cls(key, int(source_size), source, written, int(size), *rest)

    def __str__(self) -> str:
        return " ".join(map(str, self)).rstrip()


@dataclass
class FileRecord:
    """Only a file that is kept whole has `digests`, so changes to two passages merge in git."""

    digests: str = ""
    settings: str = ""
    blocks: list[str] = field(default_factory=list)  # of a text document, in its source's order
    entries: dict[str, str] = field(default_factory=dict)  # of a catalogue, by their keys' digests
    passages: list[str] = field(default_factory=list)  # what format 1 had in place of `blocks`

    def __post_init__(self) -> None:
        lines = filter(None, [self.digests, *self.passages, *self.entries.values()])
        if not (all(map(_DIGESTS.fullmatch, lines)) and all(map(_BLOCK.fullmatch, self.blocks))):
            raise ValueError


class _Pending(NamedTuple):
    """A record that is saved before its output is written, in case the run is then killed."""

    output: str  # the digest of what is about to be written
    record: FileRecord


class Lock:
    def __init__(self, folder: Path) -> None:
        self.path = folder / LOCK_NAME
        require(not self.path.is_symlink(), f"{self.path} is a link. Make it a plain file.")
        self._has_conflicts = False
        self._records, self._pending = self._read()
        self._unsaved: set[str] = set()

    def has(self, output: Path) -> bool:
        name = self._name(output)
        return name in self._pending or self._records.get(name, FileRecord()) != FileRecord()

    def outputs_in(self, folder: Path) -> list[Path]:
        """The recorded outputs that lie in a folder, as paths that start with it."""
        inner = Path(self._name(folder))
        names = (Path(name) for name in self._records if ".." not in Path(name).parts)
        inside = (name for name in names if name.is_relative_to(inner) and not name.is_absolute())
        return [folder / name.relative_to(inner) for name in inside]

    def get(self, output: Path, content: bytes | None = None) -> FileRecord:
        """`content` is the output's, which shows whether a killed run got as far as writing it."""
        name = self._name(output)
        if content is not None and (pending := self._pending.get(name)):
            is_written = pending.output == digest(content) or name not in self._records
            self.set(output, pending.record if is_written else self._records[name])
        return self._records.get(name, FileRecord())

    def announce(self, output: Path, content: bytes, record: FileRecord) -> None:
        self._pending[name := self._name(output)] = _Pending(digest(content), record)
        self._unsaved.add(name)

    def withdraw(self, output: Path) -> None:
        """What was announced has not been written."""
        self.set(output, self.get(output))

    def set(self, output: Path, record: FileRecord) -> None:
        """An empty record removes the output's."""
        name = self._name(output)
        if self._pending.pop(name, None) or record != self._records.get(name, FileRecord()):
            self._records[name] = record
            self._unsaved.add(name)

    def save(self) -> None:
        if not (self._unsaved or self._has_conflicts):
            return
        with held(self.path.parent):  # a run for another language may share the folder
            records, pending = self._read()
            for name in self._unsaved:
                records[name] = self._records.get(name, FileRecord())
                pending.pop(name, None)
            pending |= {name: each for name, each in self._pending.items() if name in self._unsaved}
            files = {name: kept for name, record in records.items() if (kept := _filled(record))}
            content: dict[str, Any] = {"files": files, "format_version": FORMAT_VERSION}
            if pending:
                content["pending"] = {n: [p.output, _filled(p.record)] for n, p in pending.items()}
            text = json.dumps(content, ensure_ascii=False, indent=2, sort_keys=True) + "\n"
            text = text.replace(",\n", ",\n\n")  # git can't merge changes to lines that touch
            write_atomically(self.path, text.encode(errors="backslashreplace"))
        self._unsaved, self._has_conflicts = set(), False

    def _name(self, output: Path) -> str:
        return Path(os.path.relpath(output, self.path.parent)).as_posix()

    def _read(self) -> tuple[dict[str, FileRecord], dict[str, _Pending]]:
        """After a conflict in git, both sides are taken. Where they disagree, ours is."""
        records: dict[str, FileRecord] = {}
        try:
            text = self.path.read_bytes()
            self._has_conflicts = b"\n=======" in text
            sides = [_CONFLICT.sub(s, text) for s in (rb"\2", rb"\1") if self._has_conflicts]
            for content in map(json.loads, sides or [text]):
                require(
                    content["format_version"] <= FORMAT_VERSION,
                    f"{self.path} was written by a later Zhuyi. Upgrade to use this folder.",
                )
                for name, values in content["files"].items():
                    record = FileRecord(**values)
                    record.entries = records.get(name, record).entries | record.entries
                    records[name] = record
            pending = content.get("pending", {}).items()
            return records, {n: _Pending(output, FileRecord(**v)) for n, (output, v) in pending}
        except FileNotFoundError:
            return {}, {}
        except UserError:
            raise
        except OSError as error:
            raise UserError(f"Can't read {self.path}: {error.strerror}.") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise UserError(
                f"{self.path} is damaged. After a conflict in git, take either side. Or delete it: "
                "the translations that are there will then be kept as a person's."
            ) from None


class Locks:
    """A record stays in the lock file that has it, so a run may take any part of a project."""

    def __init__(self, folder: Path) -> None:
        self.own = Lock(folder)  # for new outputs
        self._folder = folder
        self._by_folder: dict[Path, Lock | None] = {_absolute(folder): self.own}

    def of(self, output: Path) -> Lock:
        locks = chain([self.own], self._around(output))
        return next((lock for lock in locks if lock.has(output)), self.own)

    def others(self, targets: Collection[Path]) -> list[Path]:
        """The recorded outputs of the folder, other than these."""
        recorded = (lock.outputs_in(self._folder) for lock in self._around(self.own.path))
        return sorted({*chain(*recorded)} - {*targets})

    def save(self) -> None:
        for lock in filter(None, self._by_folder.values()):
            lock.save()

    def _around(self, output: Path) -> Iterator[Lock]:
        for folder in _absolute(output).parents:
            if folder not in self._by_folder:
                has_lock = os.access(folder / LOCK_NAME, os.R_OK)
                self._by_folder[folder] = Lock(folder) if has_lock else None
            if lock := self._by_folder[folder]:
                yield lock


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a record goes by a link's own name)


def is_recorded(output: Path) -> bool:
    return os.path.isfile(output) and Locks(output.parent).of(output).has(output)  # noqa: PTH113


def _filled(record: FileRecord) -> dict[str, Any]:
    return {key: value for key, value in vars(record).items() if value}
