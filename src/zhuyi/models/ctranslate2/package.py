"""The files of a CTranslate2 model: in its own folder, or in an Argos package, zipped or not."""

import json
import os
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from zhuyi.errors import UserError, require, require_within
from zhuyi.models.card import CARD, read_card
from zhuyi.models.ctranslate2.binary import ModelBinary
from zhuyi.models.folder import MAX_SMALL_FILE_BYTES, read_small_file

BINARY, METADATA, SUFFIX = "model.bin", "metadata.json", ".argosmodel"
ARGOS_MODEL = "model/"  # a package's folder for CTranslate2's own files
_MOST_COMPRESSION = 100  # weights shrink by a tenth or so


def is_ctranslate2(path: Path) -> bool:
    """Marian's weights may be called `model.bin` too, but have no such list of pieces."""
    is_file = os.path.isfile  # which never raises
    if is_file(path / ARGOS_MODEL / BINARY) or (path.suffix == SUFFIX and is_file(path)):
        return True
    return is_file(path / BINARY) and any(path.glob("*_vocabulary.*"))


class Folder:
    """Files are named from its top. `prefix` leads from there to CTranslate2's own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.prefix = "" if (path / BINARY).is_file() else ARGOS_MODEL

    def read(self, name: str) -> bytes | None:
        return read_small_file(self.path / name) if (self.path / name).is_file() else None

    def json(self, name: str) -> Any:
        content = self.read(name)
        try:
            return None if content is None else json.loads(content)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{self.path}: {name} is cut off or not JSON ({error}).") from None

    def settings(self, name: str) -> dict[str, Any]:
        found = self.json(name) or {}
        require(isinstance(found, dict), f"{self.path}: {name} should hold a JSON object.")
        return dict(found)

    def binary(self) -> ModelBinary:
        return ModelBinary(self.path / self.prefix / BINARY)

    def licence(self) -> str | None:
        """A package's README has no front matter, but may name the original model's licence."""
        if not self.prefix:
            return read_card(card if (card := self.path / CARD).is_file() else None).licence
        named = re.search(rb"(?i)\bCC[- ]BY([- ](NC|SA|ND))*[- ]\d\.\d", self.read(CARD) or b"")
        return named[0].decode().lower().replace(" ", "-") if named else None


class Archive(Folder):
    """An `.argosmodel`: a zip file of one folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.prefix = path, ARGOS_MODEL
        with self._explaining_damage():
            self._zip = zipfile.ZipFile(path)
        members, inner = self._zip.infolist(), ARGOS_MODEL + BINARY
        found = [each.filename for each in members if f"/{each.filename}".endswith(f"/{inner}")]
        require(found, f"{path} is no Argos package: it holds no {inner}.")
        top = min(found, key=len).removesuffix(inner)
        self._members = {
            m.filename.removeprefix(top): m for m in members if m.filename.startswith(top)
        }
        limit = MAX_SMALL_FILE_BYTES + _MOST_COMPRESSION * path.stat().st_size
        require_within(f"Unpacked, {path}", sum(m.file_size for m in members), limit, "bytes")

    def read(self, name: str) -> bytes | None:
        if not (member := self._members.get(name)):
            return None
        require_within(f"{self.path}: {name}", member.file_size, MAX_SMALL_FILE_BYTES, "bytes")
        with self._explaining_damage():
            return self._zip.read(member)

    def binary(self) -> ModelBinary:
        """A compressed member can't be read out of order, so it goes to a file with no name."""
        unpacked = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with (
                self._explaining_damage(),
                self._zip.open(self._members[ARGOS_MODEL + BINARY]) as member,
            ):
                shutil.copyfileobj(member, unpacked)
            binary = ModelBinary(self.path, cast(BufferedReader, unpacked))
        except BaseException:
            unpacked.close()
            raise
        weakref.finalize(binary, unpacked.close)
        return binary

    def unpack(self, folder: Path) -> None:
        """All but the sentence splitter. Each member is checked against its CRC-32."""
        with self._explaining_damage():
            for name, member in self._members.items():
                if name and "/" not in name.removeprefix(ARGOS_MODEL):
                    member.filename = name  # without the top folder
                    self._zip.extract(member, folder)

    def close(self) -> None:
        self._zip.close()

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            ValueError,
            OSError,
        ) as error:
            raise UserError(
                f"Can't unpack {self.path}. Is it cut off or damaged? ({error})"
            ) from None
