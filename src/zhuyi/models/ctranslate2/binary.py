"""CTranslate2's `model.bin`, in versions 1 to 6, read a tensor or some rows at a time."""

import math
import os
import struct
from io import BufferedReader
from pathlib import Path

import numpy as np

from zhuyi.errors import require
from zhuyi.models.tensors import (
    ALL_ROWS,
    Array,
    Block,
    Place,
    TensorFile,
    numpy_type,
    row_major_strides,
)

_NEWEST_VERSION = 6
_TYPES = ("<f4", "i1", "<i2", "<i4", "<f2", "bfloat16")
_TYPES_BY_SIZE = {4: "<f4", 2: "<i2", 1: "i1"}  # before version 4
_INT16_SCALE = 1000  # of the oldest files, which store none
# The first revision kept TensorFlow's names. These replacements are made in order.
_FIRST_NAMES = {
    "transformer/": "",
    ":0": "",
    "w_embs": "embeddings/weight",
    "kernel": "weight",
    "LayerNorm": "layer_norm",
    "dense": "projection",
    "conv1d_": "linear_",
    "conv1d": "linear_0",
    "masked_multi_head": "self_attention",
}


class ModelBinary(TensorFile):
    """`read` gives quantised weights as floats. Settings are tensors with no dimensions."""

    def __init__(self, path: Path, unpacked: BufferedReader | None = None) -> None:
        """If `path` is an archive, `unpacked` holds its `model.bin`."""
        self._unpacked = unpacked
        self.spec = "TransformerBase"  # the kind of model, which version 1 doesn't name
        super().__init__(path)

    def read(self, name: str, rows: slice = ALL_ROWS) -> Array:
        array, scale_name = super().read(name, rows), f"{name}_scale"
        if array.dtype.kind != "i" or array.ndim != 2:
            return array
        if scale_name not in self.shapes:
            require(array.itemsize == 2, f"{self.path} lacks the tensor '{scale_name}'.")
            return np.divide(array, _INT16_SCALE, dtype=np.float32)
        scale = super().read(scale_name).astype(np.float32).reshape(-1, 1)
        require(
            len(scale) in (1, self.shapes[name][0]) and ((scale > 1e-30) & (scale < np.inf)).all(),
            f"{self.path} is damaged: '{scale_name}' doesn't hold the scales of '{name}'.",
        )
        return np.divide(array, scale[rows] if len(scale) > 1 else scale, dtype=np.float32)

    def _read_index(self) -> dict[str, Place]:
        if self._unpacked:
            self._stream.close()
            self._stream = self._unpacked
        size = self._stream.seek(0, os.SEEK_END)
        self._stream.seek(0)
        version, revision = self._number("I"), 1
        require(
            1 <= version <= _NEWEST_VERSION,
            f"{self.path} is no CTranslate2 model of the binary versions 1 to {_NEWEST_VERSION}.",
        )
        if version >= 2:
            self.spec, revision = self._text(), self._number("I")
        places = {}
        for _ in range(self._number("I")):
            name = self._text() if revision > 1 else _modern_name(self._text())
            places[name] = place = self._place(name, version)
            end = self._stream.seek(place.block.size, os.SEEK_CUR)
            require(end <= size, f"{self.path} is cut off, in the tensor {name!r}.")
        for _ in range(self._number("I") if version >= 3 else 0):  # equal tensors are stored once
            alias, name = self._text(), self._text()
            require(name in places, f"{self.path} lacks the tensor {name!r}.")
            places[alias] = places[name]
            if f"{name}_scale" in places:
                places[f"{alias}_scale"] = places[f"{name}_scale"]
        return places

    def _place(self, name: str, version: int) -> Place:
        shape = tuple(self._number("I") for _ in range(self._number("B")))
        code, size = self._number("B"), self._number("I")
        if version >= 4:
            dtype = dict(enumerate(_TYPES)).get(code, "")
        else:  # an item's size, and a count of items
            dtype, size = _TYPES_BY_SIZE.get(code, ""), size * code
        require(dtype, f"{self.path}: {name!r} has the unknown type {code}.")
        require(
            len(shape) <= 4 and 0 < size == math.prod(shape) * numpy_type(dtype).itemsize,
            f"{self.path} is damaged: the size of {name!r} doesn't fit its shape.",
        )
        return Place(Block(self._stream.tell(), size, None), dtype, shape, row_major_strides(shape))

    def _number(self, kind: str) -> int:
        return int.from_bytes(self._next(struct.calcsize(kind)), "little")

    def _text(self) -> str:
        return self._next(self._number("H"))[:-1].decode()

    def _next(self, size: int) -> bytes:
        content = self._stream.read(size)
        require(len(content) == size, f"{self.path} is cut off.")
        return content


def _modern_name(name: str) -> str:
    for old, new in _FIRST_NAMES.items():
        name = name.replace(old, new)
    return name.replace("multi_head", "self_attention" if "encoder" in name else "attention")
