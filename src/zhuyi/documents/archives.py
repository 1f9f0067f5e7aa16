"""A zip archive of documents. No member is ever written to the disk, so none can escape."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from shutil import copyfileobj
from typing import Self

from zhuyi.documents import base
from zhuyi.documents.base import Passage, Patches, Source
from zhuyi.errors import UserError, require, require_within
from zhuyi.translation.runs import BREAK, Runs

MAX_UNPACKED_BYTES = 500 * 2**20
MAX_MEMBERS = 10_000
_FIRST_WORDS = 30  # characters


def described(place: str, runs: Runs) -> str:
    """A place such as "footer" with a passage's first words, by which a reader can find it."""
    text = "".join(run.text or " " * (run.name == BREAK) for run in runs)
    words = " ".join(text[: 10 * _FIRST_WORDS].split())
    if len(words) > _FIRST_WORDS:
        words = words[:_FIRST_WORDS].rsplit(" ", 1)[0] + "…"
    return f"{place} (“{words}”)"


class Archive:
    """The members in `parts` are patched, and the others are copied unread, inner archives too."""

    source_lang: str | None = None
    target_lang: str | None = None

    def __init__(self, source: Source, kind: str) -> None:
        self._source, self._name, self._kind = source, source.name, kind
        self.parts: dict[str, Patches] = {}
        self._used: Counter[str] = Counter()  # of the limits
        require(
            not source.content.startswith(b"\xd0\xcf\x11\xe0"),
            f"{source.name} has a password, or is in Office's old format. Save it anew.",
        )
        with self._naming_damage():
            self._zip = zipfile.ZipFile(BytesIO(source.content))
        members = self._zip.infolist()
        self.names = [member.filename for member in members]
        require_within(source.name, len(members), MAX_MEMBERS, "members")
        self._unpack(sum(member.file_size for member in members))
        require(len(set(self.names)) == len(members), f"{source.name} has two members of one name.")
        # The other methods are unpacked with no bound on memory, and no such format allows them.
        methods = {member.compress_type for member in members}
        is_plain = methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        require(is_plain, f"{source.name} is not a valid {kind}.")

    def within(self, outer: "Archive") -> Self:
        """An archive that is read from inside another shares its limits."""
        unpacked, self._used = self._used["unpacked"], outer._used
        self._unpack(unpacked)
        return self

    def _unpack(self, size: int) -> None:
        self._used["unpacked"] += size
        require(
            self._used["unpacked"] <= MAX_UNPACKED_BYTES,
            f"{self._name} unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MB.",
        )

    def content(self, name: str) -> bytes:
        with self._naming_damage(), self._zip.open(name) as member:
            return member.read(self._zip.getinfo(name).file_size)

    def source(self, name: str) -> Source:
        """A member that is to be parsed. Together they have the limits of one document."""
        with self._naming_damage():
            self._used["text"] += self._zip.getinfo(name).file_size
        limit = base.MAX_DOCUMENT_BYTES // 2**20
        require_within(self._name, self._used["text"] / 2**20, limit, "MB of text")
        content = self.content(name)
        self._used["tags"] += content.count(b"<")
        require_within(self._name, self._used["tags"], base.MAX_TAGS, "tags")
        return self._source.part(f"{self._name} ({name})", content)

    @property
    def passages(self) -> list[Passage]:
        found = [
            Passage(runs, f"{name}, {place}" if place.startswith("line ") else place)
            for name, part in self.parts.items()
            for runs, place in part.passages
        ]
        require_within(self._name, len(found), base.MAX_PASSAGES, "passages")
        return found

    def rendered(self, translations: Sequence[Runs], language: str | None) -> dict[str, bytes]:
        """The members that change."""
        rendered, done = {}, 0
        for name, part in self.parts.items():
            rendered[name] = part.render(translations[done : done + len(part.passages)], language)
            done += len(part.passages)
        return rendered

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        rendered = self.rendered(translations, language)
        with self._naming_damage(), zipfile.ZipFile(out := BytesIO(), "w") as archive:
            for member in self._zip.infolist():
                copied = zipfile.ZipInfo(member.filename, member.date_time)
                copied.compress_type = member.compress_type
                copied.external_attr = member.external_attr
                if member.filename in rendered:
                    archive.writestr(copied, rendered[member.filename])
                else:
                    with self._zip.open(member) as original, archive.open(copied, "w") as copy:
                        copyfileobj(original, copy)
        return out.getvalue()

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError) as error:
            raise UserError(
                f"{self._name} is damaged, or is not a valid {self._kind} ({error})."
            ) from None
