"""Marian's two files of tensors: its own binary, and NumPy's `.npz`.

Either gives floats, in the shapes that Marian names: a layer's matrix is (inputs, outputs).
"""

import gzip
import math
import os
import struct
import tempfile
import weakref
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from zhuyi.errors import UserError, require, require_within
from zhuyi.models.tensors import (
    ALL_ROWS,
    Array,
    Block,
    Place,
    TensorFile,
    row_major_strides,
    zip_block,
)

SETTINGS = "special:model.yml"  # the tensor that holds them, as YAML with a closing NUL
BINARY_START = (1).to_bytes(8, "little")  # the format's version

_FLOAT32, _BYTES, _INTGEMM8, _INTGEMM16 = 0x0404, 0x0101, 0x4101, 0x4102
_TYPES = {_FLOAT32: "<f4", 0x0402: "<f2", _BYTES: "i1", _INTGEMM8: "i1", _INTGEMM16: "<i2"}
_FBGEMM, _TILED = 0x0800, 0x3000  # bits of a type
_HEADER = struct.Struct("<4Q")  # the name's length, the type, the rank, and the data's length
_ALIGNMENT = 256
_MAX_TENSORS, _MAX_NAME_BYTES, _MAX_RANK = 100_000, 1000, 4
_MAX_UNPACKED_BYTES = 4 * 2**30


class MarianFile(TensorFile):
    def __init__(self, path: Path) -> None:
        self._multipliers: dict[str, float] = {}  # a quantised weight is its integer over this
        super().__init__(path)

    def read(self, name: str, rows: slice = ALL_ROWS) -> Array:
        array = super().read(name, rows)
        if (multiplier := self._multipliers.get(name)) is None:
            return array
        require(
            1e-30 < multiplier < math.inf,
            f"{self.path} is damaged: '{name}' has the scale {multiplier}.",
        )
        return array / np.float32(multiplier)

    def _read_index(self) -> dict[str, Place]:
        try:
            if self._start().startswith(b"\x1f\x8b"):
                self._gunzip()
            if self._start().startswith(b"PK"):
                return self._index_npz()
            require(
                self._start() == BINARY_START,
                f"{self.path} is neither a binary model of Marian's nor an .npz file.",
            )
            return self._index_binary()
        except UserError:
            raise
        except Exception as error:  # the parsers of archives and of arrays fail in many ways
            raise UserError(f"{self.path} is cut off or damaged ({error}).") from None

    def _start(self) -> bytes:
        self._stream.seek(0)
        start = self._stream.read(len(BINARY_START))
        self._stream.seek(0)
        return start

    def _continue_in_temporary_file(self) -> IO[bytes]:
        """Compressed tensors can't be read in place, and needn't take memory either."""
        self._stream = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._stream.close)
        return self._stream

    def _copy(self, packed: IO[bytes] | gzip.GzipFile, head: bytes = b"") -> None:
        self._stream.write(head)
        while chunk := packed.read(2**20):
            self._stream.write(chunk)
            require_within(self.path, self._stream.tell(), _MAX_UNPACKED_BYTES, "bytes, unpacked")

    def _gunzip(self) -> None:
        with gzip.GzipFile(fileobj=self._stream) as packed:
            head = packed.read(len(BINARY_START))
            if head.startswith((BINARY_START, b"PK")):
                self._continue_in_temporary_file()
                self._copy(packed, head)

    def _index_npz(self) -> dict[str, Place]:
        archive = zipfile.ZipFile(self._stream)
        entries = archive.infolist()
        require(
            all(entry.filename.endswith(".npy") for entry in entries),
            f"{self.path} is an archive, but not of arrays. Unpack it, and name its folder.",
        )
        if all(entry.compress_type == zipfile.ZIP_STORED for entry in entries):
            blocks = [zip_block(self._stream, entry) for entry in entries]
        else:
            unpacked, blocks = self._continue_in_temporary_file(), []
            for entry in entries:
                blocks.append(Block(unpacked.tell(), entry.file_size, None))
                with archive.open(entry) as member:
                    self._copy(member)
        names = (entry.filename.removesuffix(".npy") for entry in entries)
        return {name: self._npy_place(name, b) for name, b in zip(names, blocks, strict=True)}

    def _npy_place(self, name: str, block: Block) -> Place:
        self._stream.seek(block.start)
        np.lib.format.read_magic(self._stream)
        shape, is_column_major, dtype = np.lib.format.read_array_header_1_0(self._stream)
        require(dtype.kind in "fiu", f"{self.path}: '{name}' has the unsupported type {dtype}.")
        offset, misalignment = divmod(self._stream.tell() - block.start, dtype.itemsize)
        needed = (offset + math.prod(shape)) * dtype.itemsize
        if misalignment or min(shape, default=0) < 0 or needed > block.size:
            raise ValueError(f"'{name}' is larger than its data")
        strides = _column_major_strides(shape) if is_column_major else row_major_strides(shape)
        return Place(block, dtype.str, shape, strides, offset)

    def _index_binary(self) -> dict[str, Place]:
        file = self._stream
        size = file.seek(0, os.SEEK_END)
        file.seek(len(BINARY_START))

        def take(layout: str) -> tuple[int, ...]:
            content = file.read(struct.calcsize(layout))
            if len(content) < struct.calcsize(layout):
                raise ValueError("it ends within its index")
            return struct.unpack(layout, content)

        [count] = take("<Q")
        headers = [take(_HEADER.format) for _ in range(min(count, _MAX_TENSORS))]
        if count > _MAX_TENSORS or any(h[0] > _MAX_NAME_BYTES or h[2] > _MAX_RANK for h in headers):
            raise ValueError("its index is impossible")
        names = [file.read(length).rstrip(b"\0").decode() for length, *_ in headers]
        shapes = [take(f"<{rank}I") for _, _, rank, _ in headers]
        [padding] = take("<Q")
        start, places = file.tell() + padding, {}
        for name, shape, (_, kind, _, length) in zip(names, shapes, headers, strict=True):
            if start + length > size:
                raise ValueError(f"'{name}' ends at byte {start + length:,} of {size:,}")
            places[name] = self._binary_place(name, shape, kind, Block(start, length, None))
            start += length
        return places

    def _binary_place(self, name: str, shape: tuple[int, ...], kind: int, block: Block) -> Place:
        why = f"has the unknown type {kind:#x}"
        if kind & (_FBGEMM | _TILED):
            why = "is packed for FBGEMM" if kind & _FBGEMM else "is tiled for one kind of processor"
        require(
            kind in _TYPES,
            f"{self.path}: '{name}' {why}. Zhuyi reads floats, intgemm8 and intgemm16.",
        )
        is_quantised = kind in (_INTGEMM8, _INTGEMM16)
        end = math.prod(shape) * np.dtype(_TYPES[kind]).itemsize
        if end + 4 * is_quantised > block.size:
            raise ValueError(f"'{name}' is larger than its data")
        if is_quantised:
            self._multipliers[name] = float(self._bytes(block.start + end, 4).view("<f4")[0])
        is_turned = is_quantised and _is_stored_transposed(name)
        strides = _column_major_strides(shape) if is_turned else row_major_strides(shape)
        return Place(block, _TYPES[kind], shape, strides)


def _column_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return row_major_strides(shape[::-1])[::-1]


def _is_stored_transposed(name: str) -> bool:
    """Quantised bytes are transposed, though the shape doesn't say so. Embeddings are not."""
    return "Wemb" not in name


class Intgemm8(NamedTuple):
    """A matrix to be written as 8-bit integers, with one scale."""

    weights: Array


def binary_bytes(tensors: Mapping[str, Array | Intgemm8], settings: str) -> bytes:
    items = [(name, *_encoded(name, tensors[name])) for name in sorted(tensors)]
    text = settings.encode() + b"\0"
    items.append((SETTINGS, _BYTES, (len(text),), text))
    parts = [BINARY_START, struct.pack("<Q", len(items))]
    parts += [_HEADER.pack(len(n) + 1, kind, len(shape), len(d)) for n, kind, shape, d in items]
    parts += [name.encode() + b"\0" for name, *_ in items]
    parts += [struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items]
    padding = _ALIGNMENT - (sum(map(len, parts)) + 8) % _ALIGNMENT
    parts += [struct.pack("<Q", padding), bytes(padding)]
    return b"".join([*parts, *(data for *_, data in items)])


def _encoded(name: str, tensor: Array | Intgemm8) -> tuple[int, tuple[int, ...], bytes]:
    if isinstance(tensor, Intgemm8):
        weights = tensor.weights
        multiplier = np.float32(127 / (np.abs(weights).max() or 1))
        integers = np.rint(weights * multiplier).astype(np.int8)
        data = integers.tobytes("F" if _is_stored_transposed(name) else "C")
        kind, shape, data = _INTGEMM8, weights.shape, data + struct.pack("<f", multiplier)
    else:
        kind, shape, data = _FLOAT32, tensor.shape, tensor.astype("<f4").tobytes()
    return kind, shape, data + bytes(-len(data) % _ALIGNMENT)
