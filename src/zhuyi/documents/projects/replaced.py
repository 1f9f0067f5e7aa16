"""`.zhuyi-replaced.jsonl`: people's text that an update took out of an output. Nothing is lost."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zhuyi.errors import require
from zhuyi.files import held, naming_failures, write_atomically

REPLACED_NAME = ".zhuyi-replaced.jsonl"


class Replaced(NamedTuple):
    text: str  # as it stood in the output, with its markup
    new_source: str = ""  # of the passage that took its place
    key: str = ""  # of its own source, by which it comes back if that source does
    file: str = ""
    language: str = ""


class ReplacedEdits:
    """The file is only ever added to."""

    def __init__(self, folder: Path, language: str | None) -> None:
        self.path, self._language = folder / REPLACED_NAME, language or ""
        require(not self.path.is_symlink(), f"{self.path} is a link. Make it a plain file.")
        self._saved: set[Replaced] = set()
        self._by_key: dict[tuple[str, str], str] = {}
        self._by_new_source: dict[tuple[str, str], str] = {}
        for line in self._content().splitlines():
            with suppress(ValueError, TypeError, RecursionError):  # such as git's conflict markers
                edit = Replaced(**json.loads(line))
                if edit.language == self._language and all(isinstance(v, str) for v in edit):
                    self._saved.add(edit)
                    self._index(edit)

    def offer(self, output: Path, edits: Iterable[Replaced]) -> list[Replaced]:
        """Make edits available to other files, to which their passages may have moved."""
        file = output.relative_to(self.path.parent).as_posix()
        named = [edit._replace(file=file, language=self._language) for edit in edits]
        for edit in named:
            self._index(edit)
        return named

    def save(self, output: Path, edits: Iterable[Replaced]) -> None:
        new = [edit for edit in dict.fromkeys(self.offer(output, edits)) if edit not in self._saved]
        if not new:
            return
        lines = "".join(json.dumps(edit._asdict(), ensure_ascii=False) + "\n" for edit in new)
        with held(self.path.parent):
            earlier = self._content().rstrip(b"\n")
            earlier += b"\n" if earlier else b""
            write_atomically(self.path, earlier + lines.encode(errors="backslashreplace"))
        self._saved.update(new)

    def of_source(self, output: Path, key: str) -> str | None:
        return self._by_key.get((output.suffix, key))

    def before(self, output: Path, source: str) -> str:
        """The edit that the translation of this source has replaced."""
        file = output.relative_to(self.path.parent).as_posix()
        return self._by_new_source.get((file, source), "")

    def _index(self, edit: Replaced) -> None:
        self._by_key[Path(edit.file).suffix, edit.key] = edit.text
        self._by_new_source[edit.file, edit.new_source] = edit.text

    def _content(self) -> bytes:
        with naming_failures(self.path):
            return self.path.read_bytes() if self.path.exists() else b""
