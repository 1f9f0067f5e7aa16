"""A model as every reader hands it out: settings, a tokenizer, and arrays on request."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction, matching
from zhuyi.models.tensors import Array, TensorFile
from zhuyi.tokenizing.tokenizer import Tokenizer


@dataclass(frozen=True)
class StoredModel:
    name: str
    config: ModelConfig
    tokenizer: Tokenizer
    directions: tuple[Direction, ...]
    read: Callable[[str], Array]  # by our name for a weight; `weight` is the checked way
    weights_file: TensorFile | None = None  # None for a model that lives in memory
    split: bool | None = None  # whether inputs are split into sentences; None: it doesn't say
    translates: bool | None = None  # False for another task, such as correcting; None: likewise

    def __post_init__(self) -> None:
        config, tokenizer = self.config, self.tokenizer
        for side, pieces, rows in (
            ("source", tokenizer.source_pieces, config.source_vocab_size or config.vocab_size),
            ("target", tokenizer.target_pieces, config.vocab_size),
        ):
            require(
                len(pieces) <= rows,
                f"{self.name}: the {side} vocabulary has {len(pieces):,} pieces, "
                f"but the model has only {rows:,} embeddings.",
            )

    def weight(self, name: str) -> NDArray[np.float32]:
        array = np.ascontiguousarray(self.read(name), dtype=np.float32)
        if not np.isfinite(array).all():
            where = self.weights_file.shown_as if self.weights_file else self.name
            raise UserError(f"{where}: '{name}' holds NaN or infinity.")
        return array

    def encode(self, text: str, direction: Direction) -> list[int]:
        return self.tokenizer.encode_input(direction.prefix, text)

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return {name: self.weight(name) for name in weight_shapes(self.config)}

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) for shape in weight_shapes(self.config).values())

    @property
    def summary(self) -> str:
        config = self.config
        return (
            f"{self.parameter_count:,} parameters; "
            f"{config.encoder_layers}+{config.decoder_layers} layers, d_model {config.d_model}, "
            f"d_ff {config.d_ff}, {config.heads} heads, {config.norm}-norm, "
            f"{config.positions} positions; {config.vocab_size:,} tokens ({self.tokenizer.units})"
        )


def no_weights(name: str) -> Array:
    """The reader of a model that is only described so far."""
    raise KeyError(name)


def check_shapes(file: TensorFile, expected: Mapping[str, tuple[int, ...]]) -> None:
    for name, shape in expected.items():
        require(name in file.shapes, f"{file.shown_as} lacks the tensor '{name}'.")
        require(
            file.shapes[name] == shape,
            f"{file.shown_as}: the tensor '{name}' has the shape {file.shapes[name]}, "
            f"but config.json calls for {shape}.",
        )


def require_one_vocabulary(models: Sequence[StoredModel]) -> None:
    def vocabulary(model: StoredModel) -> object:
        tokenizer = model.tokenizer
        return tokenizer.source_pieces, tokenizer.target_pieces, model.config.vocab_size

    for other in models[1:]:
        require(
            vocabulary(other) == vocabulary(models[0]),
            f"The models need one vocabulary, but {models[0].name} and {other.name} differ.",
        )


def shared_directions(models: Sequence[StoredModel]) -> tuple[Direction, ...]:
    """The directions that every model translates, and is asked for in the same way."""
    shared = models[0].directions
    for other in models[1:]:
        shared = tuple(
            replace(ours, source=ours.source or theirs.source, target=ours.target or theirs.target)
            for ours in shared
            for theirs in matching(other.directions, ours.source, ours.target)
            if theirs.prefix == ours.prefix
        )
        offers = (f"{m.name}: {', '.join(map(str, m.directions))}" for m in (models[0], other))
        require(shared, f"The models have no language pair in common ({'; '.join(offers)}).")
    return shared


def require_fit(model: StoredModel, precision: str) -> None:
    """float16 ends at 65,504, and a larger weight would be written as infinity."""
    for name in weight_shapes(model.config) if precision == "float16" else ():
        largest = float(np.abs(model.weight(name)).max())
        require(
            largest <= float(np.finfo(np.float16).max),
            f"{model.name} doesn't fit float16: '{name}' holds {largest:,.0f}. "
            "Use --precision float32.",
        )
