"""A model as every reader hands it out: settings, a tokenizer, and arrays on request."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction, describe, matching
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.shortlist import Shortlist
from zhuyi.models.tensors import Array, Rows, Shards, TensorFile
from zhuyi.tokenizing.tokenizer import Tokenizer


@dataclass(frozen=True)
class StoredModel:
    name: str
    config: ModelConfig
    tokenizer: Tokenizer
    directions: tuple[Direction, ...]
    read: Callable[[str], Array | Rows]  # by our name for a weight; `weight` is the checked way
    weights_file: TensorFile | Shards | None = None  # None for a model that lives in memory
    split: bool | None = None  # whether inputs are split into sentences; None: it doesn't say
    translates: bool | None = None  # False for another task, such as correcting; None: likewise
    generation: GenerationDefaults = GenerationDefaults()  # noqa: RUF009 (frozen)
    family: str | None = None  # that of the checkpoint which it comes from, if there is one
    licence: str | None = None
    shortlist: Shortlist | None = None  # narrows the tokens that a search chooses from
    subclass: str | None = None  # the name of the user's own class, which it was trained as
    subclass_shapes: Mapping[str, tuple[int, ...]] | None = None  # of that class's weights

    def __post_init__(self) -> None:
        config, tokenizer = self.config, self.tokenizer
        source_rows = config.source_vocab_size or config.vocab_size
        require(
            not self.shortlist or self.shortlist.fits(source_rows, config.vocab_size),
            f"{self.name}: the shortlist is damaged, or was made for another vocabulary.",
        )
        for side, pieces, rows in (
            ("source", tokenizer.source_pieces, source_rows),
            ("target", tokenizer.target_pieces, config.vocab_size),
        ):
            require(
                tokenizer.silent_ids.issuperset(range(rows, len(pieces))),  # BART's <mask> has none
                f"{self.name}: the {side} vocabulary has {len(pieces):,} pieces, "
                f"but the model has only {rows:,} embeddings.",
            )

        tags = {direction.target_tag for direction in self.directions} - {""}
        require(tags <= tokenizer.tags.keys(), f"{self.name}: a language's tag has no token.")
        needed = [*self.generation.banned, self.generation.first_id, *map(tokenizer.tags.get, tags)]
        for id_ in needed:
            require(
                id_ is None or 0 <= id_ < config.vocab_size,
                f"{self.name} forces or bans the token {id_}, "
                f"but has only {config.vocab_size:,} embeddings.",
            )

    def weight(self, name: str) -> NDArray[np.float32]:
        array = np.ascontiguousarray(self.read(name), np.float32)
        if not np.isfinite(array).all():
            where = self.weights_file.path if self.weights_file else self.name
            raise UserError(f"{where}: '{name}' holds NaN or infinity.")
        return array

    def encode(self, text: str, direction: Direction) -> list[int]:
        if direction.source_tags and text:
            raise UserError(f"{self.name} must be told the source language.", "Give {source_lang}.")
        return self.tokenizer.encode_input(direction.prefix, text)

    def encode_target(self, text: str, direction: Direction) -> list[int]:
        """What the decoder writes: any forced token, the text, and the end token."""
        tokenizer = self.tokenizer
        return [*self.forced_ids(direction), *tokenizer.encode_target(text), tokenizer.eos_id]

    def forced_ids(self, direction: Direction) -> tuple[int, ...]:
        """What each translation starts with. It stands for no text, and isn't scored."""
        first = self.tokenizer.tags.get(direction.target_tag, self.generation.first_id)
        return () if first is None else (first,)

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self.subclass_shapes or weight_shapes(self.config)

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return {name: self.weight(name) for name in self.shapes}

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())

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


def check_shapes(file: TensorFile | Shards, expected: Mapping[str, tuple[int, ...]]) -> None:
    for name, shape in expected.items():
        require(name in file.shapes, f"{file.path} lacks the tensor '{name}'.")
        require(
            file.shapes[name] == shape,
            f"{file.path}: the tensor '{name}' has the shape {file.shapes[name]}, "
            f"but the model's settings call for {shape}.",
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
            if (theirs.prefix, theirs.target_tag) == (ours.prefix, ours.target_tag)
        )
        offers = (f"{m.name}: {describe(m.directions)}" for m in (models[0], other))
        require(shared, f"The models have no language pair in common ({'; '.join(offers)}).")
    return shared


def require_fit(model: StoredModel, precision: str) -> None:
    """float16 ends at 65,504, and a larger weight would be written as infinity."""
    for name in model.shapes if precision == "float16" else ():
        largest = float(np.abs(model.weight(name)).max())
        require(
            largest <= float(np.finfo(np.float16).max),
            f"{model.name} doesn't fit float16: '{name}' holds {largest:,.0f}.",
            "Use {precision:float32}.",
        )
