"""What the readers of other toolkits' checkpoints share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.folder import CONFIG, WEIGHTS, read_json, read_small_file
from zhuyi.models.stored import check_shapes
from zhuyi.models.tensors import TensorFile
from zhuyi.tokenizing.tokenizer import Tokenizer

AnyTokenizer = TypeVar("AnyTokenizer", bound=Tokenizer)

_PICKLED_WEIGHTS = "pytorch_model.bin"
_ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}


class Repository(Protocol):
    """A folder, or a model on the hub."""

    name: str

    def cached(self, file: str) -> bool: ...

    def fetch(self, file: str) -> Path | None: ...


class Checkpoint:
    def __init__(self, repository: Repository) -> None:
        self.name, self._repository = repository.name, repository
        self.config_path = self.path(CONFIG)
        self.settings = read_json(self.config_path)

    def path(self, file: str) -> Path:
        if (found := self._repository.fetch(file)) is None:
            raise UserError(f"{self.name} has no {file}.")
        return found

    def optional_json(self, file: str) -> dict[str, Any]:
        return read_json(found) if (found := self._repository.fetch(file)) else {}

    def setting(self, key: str, kind: type, default: Any = None) -> Any:
        """A value of config.json. `default` is for keys that the format itself lets go unsaid."""
        value = self.settings.get(key)
        value = default if value is None else value
        require(value is not None, f"{self.config_path} has no '{key}'.")
        require(
            type(value) is kind or (kind is float and type(value) is int),
            f"{self.config_path}: '{key}' has the unknown value {value!r}.",
        )
        return value

    def activation(self, key: str, name: str) -> str:
        require(
            name in _ACTIVATIONS,
            f"{self.config_path}: '{key}' has the unknown value '{name}'. "
            f"Known activations: {', '.join(_ACTIVATIONS)}.",
        )
        return _ACTIVATIONS[name]

    def expect(self, key: str, value: object) -> None:
        found = self.settings.get(key, value)
        require(
            found == value,
            f"{self.config_path}: '{key}' is {found!r}, and only {value!r} is supported.",
        )

    def tokenizer(self, cls: type[AnyTokenizer], names: list[str]) -> AnyTokenizer:
        files = {name: read_small_file(self.path(name)) for name in names}
        try:
            return cls.from_files(files)
        except (RuntimeError, ValueError, OSError) as error:
            raise UserError(
                f"{self.name}: a tokenizer file ({', '.join(names)}) is damaged: {error}"
            ) from None

    def tensors(self) -> TensorFile:
        repository = self._repository
        for file in sorted((WEIGHTS, _PICKLED_WEIGHTS), key=lambda f: not repository.cached(f)):
            if (found := repository.fetch(file)) is None:
                continue
            if file == WEIGHTS:
                return TensorFile(found)
            from zhuyi.models.torch_pickle import as_safetensors

            return TensorFile(as_safetensors(found), shown_as=found)
        raise UserError(
            f"{self.name} has neither {WEIGHTS} nor {_PICKLED_WEIGHTS}. "
            "Weights that are split over several files are not supported."
        )


def first_present(file: TensorFile, *names: str) -> str:
    """A tied matrix is saved under just one of its names. If under none, the first is missed."""
    return next((name for name in names if name in file.shapes), names[0])


def same_tensor(file: TensorFile, first: str, second: str) -> bool:
    present = first in file.shapes and second in file.shapes
    return first == second or (present and np.array_equal(file.read(first), file.read(second)))


def map_names(
    file: TensorFile, config: ModelConfig, known: Mapping[str, str], rename: Callable[[str], str]
) -> dict[str, str]:
    """Our name for each weight to the file's, with every shape checked."""
    shapes = weight_shapes(config)
    names = {name: known.get(name) or rename(name) for name in shapes}
    for name, shape in shapes.items():
        check_shapes(file, {names[name]: (1, *shape) if name == "output_bias" else shape})
    # More layers in the file than in the config would silently give another model.
    used = set(names.values())
    for name in file.shapes:
        in_layer = ".layers." in name or ".block." in name
        require(
            name in used or not in_layer or "EncDecAttention.relative_attention_bias" in name,
            f"{file.shown_as} has the tensor '{name}', which config.json doesn't call for.",
        )
    return names
