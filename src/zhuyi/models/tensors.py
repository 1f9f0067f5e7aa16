"""Safetensors files, read one array at a time, and written with a checksum for each array."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from zhuyi.errors import UserError
from zhuyi.files import file_digest, write_atomically

Array = NDArray[Any]


def write_tensors(
    path: Path, arrays: Mapping[str, Array], notes: Mapping[str, Any] | None = None
) -> None:
    """`notes` is any JSON. One metadata key holds it all, so equal content gives equal bytes."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    checksums = {name: _checksum(array) for name, array in arrays.items()}
    metadata = {"zhuyi": json.dumps({"crc32": checksums, "notes": notes or {}}, sort_keys=True)}
    write_atomically(path, safetensors.numpy.save(dict(arrays), metadata))


class TensorFile:
    def __init__(self, path: Path, shown_as: Path | None = None) -> None:
        self.path, self.shown_as = path, shown_as or path  # they differ for a converted copy
        if not path.is_file():
            raise UserError(f"{path} is missing.")
        try:
            # Read, not mapped, so that only the array in hand takes memory. The file stays open,
            # so a live run that replaces it doesn't disturb a reader.
            self._identity = _identity(path)  # taken first, so that any later change shows
            file: Any = safetensors.safe_open(path, framework="numpy", backend="pread")
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            self.shapes = {name: tuple(part.get_shape()) for name, part in slices.items()}
            self._file, self._types = (
                file,
                {name: part.get_dtype() for name, part in slices.items()},
            )
            ours = json.loads((file.metadata() or {}).get("zhuyi", "{}"))
            self._checksums: dict[str, int] = ours.get("crc32", {})
            self.notes: dict[str, Any] = ours.get("notes", {})
        except (safetensors.SafetensorError, OSError, ValueError, AttributeError) as error:
            raise UserError(f"{path} is cut off or damaged ({error}).") from None

    def digest(self) -> str | None:
        """The SHA-256 of what `read` reads. None if the path has come to hold another file."""
        try:
            digest = file_digest(self.path)
            return digest if self.is_current() else None
        except OSError:
            return None

    def is_current(self) -> bool:
        return _identity(self.path) == self._identity

    def read(self, name: str) -> Array:
        if self._types[name] == "BF16":
            import ml_dtypes  # noqa: F401 (teaches NumPy this type)
        elif self._types[name].startswith(("F8", "F6", "F4")):
            raise UserError(f"{self.path}: '{name}' has the unsupported type {self._types[name]}.")
        array: Array = self._file.get_tensor(name)
        if self._checksums and self._checksums.get(name) != _checksum(array):
            raise UserError(f"{self.path} was altered or damaged: '{name}' fails its checksum.")
        return array


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(array: Array) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data)
