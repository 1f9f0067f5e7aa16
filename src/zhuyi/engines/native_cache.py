"""Arrays that are slow to make for the native engine, kept on disk under the hash of the weights.

Each is written straight into the engine's memory, so loading takes no more than the model itself.
"""

import contextlib
import hashlib
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from zhuyi.errors import UserError
from zhuyi.files import PARTIAL_SUFFIX, atomic_file, cache_folder
from zhuyi.models.stored import StoredModel

Built = TypeVar("Built")
Fill = Callable[[str, memoryview], None]  # writes the named array's bytes

_VERSION = "7"  # change it with anything that is kept here
_MAX_FILES = 64
_MAX_BYTES = 16 * 2**30  # the newest file stays whatever its size


class NativeCache:
    """A cache that fails is only slower."""

    def __init__(self, model: StoredModel, kernel: str) -> None:
        self._weights = model.weights_file
        digest = self._weights and self._weights.digest()
        self._key = digest and f"{_VERSION} {kernel} {model.config} {digest}"

    def load(self, key: str, build: Callable[[Fill], Built], make: Callable[[], Fill]) -> Built:
        """Call `build` with the arrays that are kept under `key`, or else with newly made ones."""
        if not self._key:
            return build(make())
        name = hashlib.sha256(f"{self._key} {key}".encode()).hexdigest()
        path = cache_folder("packed") / f"{name}.zip"
        with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:  # any damage
            return build(lambda name, out: _read(archive, name, out))
        fill = make()
        try:
            return self._build_and_keep(path, build, fill)
        except (OSError, UserError) as error:
            if not isinstance(error.__cause__ or error, OSError):
                raise
        return build(fill)

    def _build_and_keep(self, path: Path, build: Callable[[Fill], Built], fill: Fill) -> Built:
        def fill_and_keep(name: str, out: memoryview) -> None:
            fill(name, out)
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(out)

        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            built = build(fill_and_keep)
            if not (self._weights and self._weights.is_current()):
                raise OSError("the weights were overwritten while they were read")
        with contextlib.suppress(OSError):
            _evict(path.parent)
        return built


def _read(archive: zipfile.ZipFile, name: str, out: memoryview) -> None:
    if archive.getinfo(name).file_size != len(out):
        raise ValueError(f"{name} has the wrong size")
    with archive.open(name) as member:  # it checks the CRC as the last byte is read
        for start in range(0, len(out), 2**18):
            out[start : start + 2**18] = member.read(2**18)


def _evict(folder: Path) -> None:
    total = 0
    for count, path in enumerate(sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)):
        total += path.stat().st_size
        is_being_written = path.suffix == PARTIAL_SUFFIX and count < _MAX_FILES
        if count and (count >= _MAX_FILES or total > _MAX_BYTES) and not is_being_written:
            path.unlink()
