"""Tensor files, read an array or some rows at a time, and written with checksums."""

import hashlib
import io
import json
import math
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipInfo

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from zhuyi.errors import UserError, require
from zhuyi.files import cache_folder, file_digest, open_replaceable, write_atomically

Array = NDArray[Any]

ALL_ROWS = slice(None)
_CHUNK_BYTES = 2**24
_SLOW_TO_HASH_BYTES = 2**26
_SAFETENSORS_TYPES = {"BF16": "bfloat16", "BOOL": "?"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind in "FIU"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("F", 8)
}


def write_tensors(
    path: Path, arrays: Mapping[str, Array], notes: Mapping[str, Any] | None = None
) -> None:
    """`notes` is any JSON. One metadata key holds it all, so equal content gives equal bytes."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    checksums = {name: zlib.crc32(a.reshape(-1).view(np.uint8).data) for name, a in arrays.items()}
    metadata = {"zhuyi": json.dumps({"crc32": checksums, "notes": notes or {}}, sort_keys=True)}
    write_atomically(path, safetensors.numpy.save(dict(arrays), metadata))


class Block(NamedTuple):
    """Bytes of a file. In a PyTorch checkpoint, several tensors may share them."""

    start: int
    size: int
    crc32: int | None


class Place(NamedTuple):
    """Where a tensor lies. The offset and the strides count elements."""

    block: Block
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def extent(self) -> int:
        """The elements from its first to its last."""
        steps = zip(self.shape, self.strides, strict=True)
        return 0 if 0 in self.shape else 1 + sum((size - 1) * stride for size, stride in steps)


def zip_block(file: IO[bytes], entry: ZipInfo) -> Block:
    """Where an entry lies that is stored without compression."""
    file.seek(entry.header_offset + 26)  # the header ends with two lengths, and what they count
    skipped = sum(struct.unpack("<HH", file.read(4)))
    return Block(file.tell() + skipped, entry.file_size, entry.CRC or None)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401 (teaches NumPy this type)
    return np.dtype(name)


class TensorFile:
    """A safetensors file. It is read, not mapped, so only the array being read takes memory."""

    def __init__(self, path: Path) -> None:
        require(path.is_file(), f"{path} is missing.")
        self.path = path
        self.notes: dict[str, Any] = {}
        self._reading, self._verified = threading.Lock(), set[Block]()
        try:
            self._identity = _identity(path)  # taken first, so that any later change shows
            # The file stays open, so a live run that replaces it doesn't disturb a reader.
            self._stream: io.BufferedReader | io.BufferedRandom = open_replaceable(path)
            weakref.finalize(self, self._stream.close)
            self.places = self._read_index()
        except (safetensors.SafetensorError, OSError, ValueError, AttributeError) as error:
            if isinstance(error, UserError):
                raise
            raise UserError(f"{path} is cut off or damaged ({error}).") from None
        self.shapes = {name: place.shape for name, place in self.places.items()}

    def _read_index(self) -> dict[str, Place]:
        # The library checks the header. It can't read some rows of a tensor without the rest.
        safetensors.safe_open(self.path, framework="numpy", backend="pread")
        header = json.loads(self._stream.read(int.from_bytes(self._stream.read(8), "little")))
        ours = json.loads((header.pop("__metadata__", None) or {}).get("zhuyi", "{}"))
        self.notes, checksums, places = ours.get("notes", {}), ours.get("crc32"), {}
        for name, entry in header.items():
            kind, shape, (start, end) = entry["dtype"], entry["shape"], entry["data_offsets"]
            require(
                kind in _SAFETENSORS_TYPES,
                f"{self.path}: '{name}' has the unsupported type {kind}.",
            )
            crc32 = checksums.get(name, -1) if checksums else None
            block = Block(self._stream.tell() + start, end - start, crc32)
            strides = row_major_strides(shape)
            places[name] = Place(block, _SAFETENSORS_TYPES[kind], tuple(shape), strides)
        return places

    def digest(self) -> str | None:
        """The SHA-256 of what `read` reads. None if the path has come to hold another file."""
        try:
            if self.path.stat().st_size < _SLOW_TO_HASH_BYTES:
                digest = file_digest(self.path)
            else:
                digest = self._remembered_digest()
            return digest if self.is_current() else None
        except OSError:
            return None

    def _remembered_digest(self) -> str:
        record = cache_folder("digests") / _text_digest(f"{self.path.resolve()} {self._identity}")
        with suppress(OSError, ValueError):
            return record.read_text("ascii")
        digest = file_digest(self.path)
        with suppress(OSError, UserError):
            if self.is_current():
                record.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(record, digest.encode())
        return digest

    def is_current(self) -> bool:
        return _identity(self.path) == self._identity

    def read(self, name: str, rows: slice = ALL_ROWS) -> Array:
        place = self.places[name]
        if rows != ALL_ROWS:
            taken = range(place.shape[0])[rows]
            place = place._replace(
                shape=(len(taken), *place.shape[1:]),
                strides=(place.strides[0] * taken.step, *place.strides[1:]),
                offset=place.offset + taken.start * place.strides[0],
            )
        block, dtype = place.block, numpy_type(place.dtype)
        content = self._bytes(
            block.start + place.offset * dtype.itemsize, place.extent * dtype.itemsize
        )
        if block.crc32 is not None and block not in self._verified:
            crc32 = 0
            for chunk in [content] if len(content) == block.size else self._chunks(block):
                crc32 = zlib.crc32(chunk.data, crc32)
            require(
                crc32 == block.crc32,
                f"{self.path} was altered or damaged: '{name}' fails its checksum.",
            )
            self._verified.add(block)
        strides = [stride * dtype.itemsize for stride in place.strides]
        return np.ndarray(place.shape, dtype, content, 0, strides if place.extent else None)

    def _chunks(self, block: Block) -> Iterator[Array]:
        for done in range(0, block.size, _CHUNK_BYTES):
            yield self._bytes(block.start + done, min(_CHUNK_BYTES, block.size - done))

    def _bytes(self, start: int, size: int) -> Array:
        content = np.empty(size, np.uint8)
        with self._reading:
            self._stream.seek(start)
            require(self._stream.readinto(content.data) == size, f"{self.path} is cut off.")
        return content


class Shards:
    """A checkpoint's tensors, in one file or in several. `path` is the file, or their index."""

    def __init__(self, path: Path, files: Sequence[TensorFile]) -> None:
        self.path, self._files = path, files
        self._homes = {name: file for file in files for name in file.shapes}
        self.shapes = {name: file.shapes[name] for name, file in self._homes.items()}

    def digest(self) -> str | None:
        digests = [file.digest() for file in self._files]
        return _text_digest(str(digests)) if all(digests) else None

    def is_current(self) -> bool:
        return all(file.is_current() for file in self._files)

    def read(self, name: str, rows: slice = ALL_ROWS) -> Array:
        return self._homes[name].read(name, rows)

    def are_equal(self, first: str, second: str) -> bool:
        if first == second:
            return True
        if first not in self.shapes or self.shapes[first] != self.shapes.get(second):
            return False
        one, other = self._homes[first], self._homes[second]
        if one is other and one.places[first] == other.places[second]:
            return True
        step = 1024
        parts = (slice(row, row + step) for row in range(0, self.shapes[first][0], step))
        return all(
            np.array_equal(one.read(first, rows), other.read(second, rows)) for rows in parts
        )


@dataclass(frozen=True)
class Rows:
    """A tensor that stays in its file until it is sliced by rows, or made an array.

    A matrix of many rows may be too large to hold beside the packed model.
    """

    file: TensorFile | Shards
    name: str

    def __getitem__(self, rows: slice) -> Array:
        return self.file.read(self.name, rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[ALL_ROWS], dtype)


def _identity(path: Path) -> tuple[int, ...]:
    """It changes whenever the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _text_digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()
