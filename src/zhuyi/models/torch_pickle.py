"""Read `pytorch_model.bin` without PyTorch, and without running anything that it names."""

import math
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from zhuyi.errors import UserError
from zhuyi.files import cache_folder, file_digest, naming_failures
from zhuyi.models.tensors import Array, write_tensors

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",  # NumPy has no such type: these are a float32's upper bits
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


def as_safetensors(path: Path) -> Path:
    """The same tensors as a safetensors file, converted once and kept in the cache."""
    converted = cache_folder("converted") / f"{file_digest(path)}.safetensors"
    if not converted.exists():
        arrays = read_checkpoint(path)
        with naming_failures(converted):
            converted.parent.mkdir(parents=True, exist_ok=True)
        write_tensors(converted, arrays)
    return converted


def read_checkpoint(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            tensors, read = (_open_zip if is_zip else _open_legacy)(file)
            return {
                name: _materialise(tensor, read(tensor.storage.key))
                for name, tensor in tensors.items()
                if isinstance(tensor, _Tensor)
            }
    except Exception as error:  # a damaged pickle can fail in any way at all
        raise UserError(
            f"{path} can't be read as a PyTorch checkpoint: {error or type(error).__name__}."
        ) from None


def _open_zip(file: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
        raise ValueError("its entries are compressed, which torch.save never does")
    root = archive.namelist()[0].split("/")[0]
    if f"{root}/byteorder" in archive.namelist() and archive.read(f"{root}/byteorder") == b"big":
        raise ValueError("it is big-endian")
    with archive.open(f"{root}/data.pkl") as index:
        return _TensorsOnly(index).load(), lambda key: archive.read(f"{root}/data/{key}")


def _open_legacy(file: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    """Five pickles in a row, then each storage behind its element count."""
    if _TensorsOnly(file).load() != _LEGACY_MAGIC:
        raise ValueError("it doesn't start like one")
    _version, system = _TensorsOnly(file).load(), _TensorsOnly(file).load()
    if not system["little_endian"]:
        raise ValueError("it is big-endian")
    unpickler = _TensorsOnly(file)
    tensors, contents = unpickler.load(), {}
    for key in _TensorsOnly(file).load():
        count = int.from_bytes(file.read(8), "little")
        contents[key] = file.read(count * np.dtype(unpickler.storages[key].dtype).itemsize)
    return tensors, contents.__getitem__


def _materialise(tensor: _Tensor, content: bytes) -> Array:
    dtype = np.dtype(tensor.storage.dtype)
    if math.prod(tensor.shape) * dtype.itemsize > max(len(content), 2**20):
        raise ValueError("a tensor is larger than its data, so it may be cut off")
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    # NumPy refuses an offset or strides that reach outside the buffer.
    array = np.ndarray(tensor.shape, dtype, content, tensor.offset * dtype.itemsize, strides)
    return (array.astype("<u4") << 16).view("<f4") if dtype == "<u2" else array
