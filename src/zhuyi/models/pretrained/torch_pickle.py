"""Read `pytorch_model.bin` in place, with no PyTorch, and running nothing that it names."""

import math
import os
import pickle
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

from zhuyi.errors import UserError
from zhuyi.models.tensors import Block, Place, TensorFile, numpy_type, zip_block

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


class _Storage(NamedTuple):
    key: str
    dtype: str


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _TensorsOnly(pickle.Unpickler):
    """Every name that it allows stands for plain data here. Nothing is imported."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2" | "_rebuild_tensor":
                return lambda *arguments: _Tensor(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGE_TYPES:
                return name
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only tensors are allowed")

    def persistent_load(self, pid: Any) -> _Storage:
        _, kind, key, _, _, *view = pid
        if any(view):
            raise pickle.UnpicklingError("it has storage views, from before PyTorch 0.4")
        return self.storages.setdefault(key, _Storage(key, _STORAGE_TYPES[kind]))


class PickleFile(TensorFile):
    def _read_index(self) -> dict[str, Place]:
        file = self._stream
        try:
            is_zip = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            tensors, blocks = (_index_zip if is_zip else _index_legacy)(file)
            return {
                name: _place(tensor, blocks[tensor.storage.key])
                for name, tensor in tensors.items()
                if isinstance(tensor, _Tensor)
            }
        except Exception as error:  # a damaged pickle can fail in any way at all
            raise UserError(
                f"{self.path} can't be read as a PyTorch checkpoint: "
                f"{error or type(error).__name__}."
            ) from None


def _index_zip(file: IO[bytes]) -> tuple[Any, dict[str, Block]]:
    archive = zipfile.ZipFile(file)
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
        raise ValueError("its entries are compressed, which torch.save never does")
    root = archive.namelist()[0].split("/")[0]
    if f"{root}/byteorder" in archive.namelist() and archive.read(f"{root}/byteorder") == b"big":
        raise ValueError("it is big-endian")
    with archive.open(f"{root}/data.pkl") as index:
        unpickler = _TensorsOnly(index)
        tensors, blocks = unpickler.load(), {}
    for key in unpickler.storages:
        blocks[key] = zip_block(file, archive.getinfo(f"{root}/data/{key}"))
    return tensors, blocks


def _index_legacy(file: IO[bytes]) -> tuple[Any, dict[str, Block]]:
    """Five pickles in a row, then each storage behind its element count."""
    if _TensorsOnly(file).load() != _LEGACY_MAGIC:
        raise ValueError("it doesn't start like one")
    _version, system = _TensorsOnly(file).load(), _TensorsOnly(file).load()
    if not system["little_endian"]:
        raise ValueError("it is big-endian")
    unpickler = _TensorsOnly(file)
    tensors, blocks = unpickler.load(), {}
    for key in _TensorsOnly(file).load():
        count = int.from_bytes(file.read(8), "little")
        size = count * numpy_type(unpickler.storages[key].dtype).itemsize
        blocks[key] = Block(file.tell(), size, None)
        file.seek(size, os.SEEK_CUR)
    if file.tell() > file.seek(0, os.SEEK_END):
        raise ValueError("it is cut off")
    return tensors, blocks


def _place(tensor: _Tensor, block: Block) -> Place:
    dtype = tensor.storage.dtype
    place = Place(block, dtype, tuple(tensor.shape), tuple(tensor.strides), tensor.offset)
    room = block.size // numpy_type(dtype).itemsize
    if any(type(n) is not int or n < 0 for n in (place.offset, *place.shape, *place.strides)):
        raise ValueError("a tensor has an impossible shape")
    if place.offset + place.extent > room or math.prod(place.shape) > max(room, 2**20):
        raise ValueError("a tensor is larger than its data, so it may be cut off")
    return place
