"""What the readers of other toolkits' checkpoints share."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from zhuyi.errors import UserError, require
from zhuyi.models.card import CARD, Card, read_card
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction
from zhuyi.models.folder import CONFIG, WEIGHTS, read_json, read_small_file
from zhuyi.models.generation import GENERATION_CONFIG, read_generation
from zhuyi.models.hub_errors import NoNetwork
from zhuyi.models.stored import StoredModel, check_shapes
from zhuyi.models.tensors import Array, Rows, Shards, TensorFile
from zhuyi.tokenizing.tokenizer import Tokenizer

AnyTokenizer = TypeVar("AnyTokenizer", bound=Tokenizer)

TOKENIZER_CONFIG = "tokenizer_config.json"
_PICKLE, _INDEX = "pytorch_model.bin", ".index.json"
_WEIGHT_FILES = (WEIGHTS, WEIGHTS + _INDEX, _PICKLE, _PICKLE + _INDEX)
_MOST_SPARE_ROWS = 1024  # published models round their matrices up by a few hundred
_ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}

log = logging.getLogger(__name__)


class Repository:
    """A model's files in a folder. `HubRepository` gets them from the hub instead."""

    def __init__(self, name: str) -> None:
        self.name = name

    def cached(self, file: str) -> bool:
        return Path(self.name, file).exists()

    def fetch(self, file: str) -> Path | None:
        """The file's local path, or None if the model has no such file."""
        return Path(self.name, file) if self.cached(file) else None

    def announce(self, files: Sequence[str]) -> None:
        """Say how much of these is about to be downloaded, which for a folder is nothing."""


class Checkpoint:
    def __init__(self, repository: Repository) -> None:
        self.name, self._repository = repository.name, repository
        self.config_path = self.path(CONFIG)
        self.settings = read_json(self.config_path)

    def path(self, file: str) -> Path:
        if (found := self._repository.fetch(file)) is None:
            raise UserError(f"{self.name} has no {file}.")
        return found

    def optional(self, file: str) -> Path | None:
        try:
            return self._repository.fetch(file)
        except NoNetwork:
            if any(map(self._repository.cached, _WEIGHT_FILES)):
                return None  # the weights come last, so whatever else exists is cached too
            raise

    def optional_json(self, file: str) -> dict[str, Any]:
        return read_json(found) if (found := self.optional(file)) else {}

    @cached_property
    def tokenizer_settings(self) -> dict[str, Any]:
        return self.optional_json(TOKENIZER_CONFIG)

    @property
    def tokenizer_class(self) -> str:
        """Empty if it goes unsaid."""
        key = "tokenizer_class"
        name = self.tokenizer_settings.get(key) or self.settings.get(key) or ""
        return str(name).removesuffix("Fast")

    @cached_property
    def added_tokens(self) -> dict[str, tuple[int, bool]]:
        """Each one's id, and whether it is special. The older file leaves that to its looks."""
        try:
            if entries := self.tokenizer_settings.get("added_tokens_decoder"):
                return {e["content"]: (int(id_), e["special"]) for id_, e in entries.items()}
            older = self.optional_json("added_tokens.json").items()
            return {t: (int(id_), bool(re.fullmatch(r"<.+>|\w+_\w+", t))) for t, id_ in older}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            if isinstance(error, UserError):
                raise
            raise UserError(f"{self.name}: its list of added tokens is damaged.") from None

    @property
    def has_added_words(self) -> bool:
        return not all(is_special for _, is_special in self.added_tokens.values())

    def require_no_added_words(self) -> None:
        require(
            not self.has_added_words,
            f"{self.name} has words added to its vocabulary, which needs a tokenizer.json.",
        )

    @cached_property
    def generation_settings(self) -> dict[str, Any]:
        """Older checkpoints keep them in config.json."""
        return self.optional_json(GENERATION_CONFIG) or self.settings

    @cached_property
    def card(self) -> Card:
        return read_card(self.optional(CARD))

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

    def tokenizer(
        self, cls: type[AnyTokenizer], names: Sequence[str], made: Mapping[str, bytes] = {}
    ) -> AnyTokenizer:
        """From the files that are named, and any that the reader has `made`."""
        files = {name: read_small_file(self.path(name)) for name in names} | dict(made)
        tokenizer = open_tokenizer(cls, files, self.name)
        self.expect("eos_token_id", tokenizer.eos_id)
        return tokenizer

    def tensors(self) -> Shards:
        repository = self._repository
        _ = self.generation_settings, self.card  # before the weights; see `optional`
        for file in sorted(_WEIGHT_FILES, key=lambda file: not repository.cached(file)):
            if not file.endswith(_INDEX):
                repository.announce([file])
            if (found := repository.fetch(file)) is None:
                continue
            paths = self._shard_paths(found) if file.endswith(_INDEX) else [found]
            if file.startswith(WEIGHTS):
                return Shards(found, [TensorFile(path) for path in paths])
            from zhuyi.models.pretrained.torch_pickle import PickleFile

            return Shards(found, [PickleFile(path) for path in paths])
        raise UserError(f"{self.name} has neither {WEIGHTS} nor {_PICKLE}, whole or in shards.")

    def _shard_paths(self, index: Path) -> list[Path]:
        homes = read_json(index).get("weight_map")
        names = list(homes.values()) if isinstance(homes, dict) else []
        require(
            names and all(isinstance(name, str) and Path(name).name == name for name in names),
            f"{index} has no 'weight_map' of files in its own folder.",
        )
        self._repository.announce(names := sorted(set(names)))
        return [self.path(name) for name in names]

    def stored(
        self,
        family: str,
        config: ModelConfig,
        tokenizer: Tokenizer,
        directions: Sequence[Direction],
        file: Shards,
        read: Callable[[str], Array | Rows],
    ) -> StoredModel:
        """The model, with the checkpoint's generation settings and its card's facts."""
        pieces = len(tokenizer.target_pieces)
        if config.vocab_size - pieces > _MOST_SPARE_ROWS:
            log.warning(
                "%s has %s embeddings, but its tokenizer only %s pieces. Is it the right one?",
                *(self.name, f"{config.vocab_size:,}", f"{pieces:,}"),
            )
        tasks = self.setting("task_specific_params", dict, {})
        summarises = self.card.task == "summarization" or list(tasks) == ["summarization"]
        summarises = summarises and not directions[0].source  # T5 also names translation tasks
        is_tagged = bool(directions[0].target_tag)
        generation = read_generation(
            self.generation_settings, config, self.name, summarises, is_tagged
        )
        first = [
            d for d in directions if tokenizer.tags.get(d.target_tag, -1) == generation.first_id
        ]
        if first:  # it is a language's tag, which a user's choice overrules
            generation = replace(generation, first_id=None)
            directions = replace(first[0], default=True), *directions
        is_multilingual = len(directions) > 1 and not any(each.source for each in directions)
        return StoredModel(
            *(self.name, config, tokenizer, tuple(directions), read, file),
            split=False if summarises else None,
            translates=False if summarises else is_multilingual or None,
            generation=generation,
            family=family,
            licence=self.card.licence,
        )


def open_tokenizer(cls: type[AnyTokenizer], files: Mapping[str, bytes], model: str) -> AnyTokenizer:
    try:
        return cls.from_files(files)
    except UserError as error:
        raise error.at(model) from None
    except (RuntimeError, ValueError, OSError) as error:
        raise UserError(
            f"{model}: a tokenizer file ({', '.join(files)}) is damaged: {error}"
        ) from None


def first_present(file: Shards, *names: str) -> str:
    """A tied matrix is saved under just one of its names. If under none, the first is missed."""
    return next((name for name in names if name in file.shapes), names[0])


def map_names(
    file: Shards,
    config: ModelConfig,
    known: Mapping[str, str],
    rename: Callable[[str], str],
    unused_positions: int = 0,
) -> dict[str, str]:
    """Our name for each weight to the file's, with every shape checked."""
    shapes = weight_shapes(config)
    names = {name: known.get(name) or rename(name) for name in shapes}
    for name, shape in shapes.items():
        if name.endswith("positions.table"):
            shape = (shape[0] + unused_positions, shape[1])
        check_shapes(file, {names[name]: (1, *shape) if name == "output_bias" else shape})
    # More layers in the file than in the config would silently give another model.
    used = set(names.values())
    for name in file.shapes:
        in_layer = ".layers." in name or ".block." in name
        require(
            name in used or not in_layer or "EncDecAttention.relative_attention_bias" in name,
            f"{file.path} has the tensor '{name}', which config.json doesn't call for.",
        )
    return names
