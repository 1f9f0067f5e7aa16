"""What a user can ask of a training run. Flags, keywords and recipe keys all come from here."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from zhuyi.errors import UserError, require, require_settings
from zhuyi.keywords import text_list
from zhuyi.models.config import ModelConfig
from zhuyi.reading.lines import read_all_lines
from zhuyi.reading.tables import Selection
from zhuyi.settings import check_values, given, require_range

MAX_RECIPE_CHARACTERS = 100_000
PATH_KEYS = (
    "source",
    "target",
    "corpus",
    "valid_source",
    "valid_target",
    "valid_corpus",
    "monolingual",
    "back_translations",
)
SHAPE_KEYS = (
    *("preset", "encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v"),
    *("norm", "positions", "tie_output"),
)

Preset = Literal[
    "tiny", "small", "base", "big", "firefox-tiny", "firefox-base-memory", "firefox-base"
]
Unit = Literal["subwords", "characters", "symbols"]


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    """One corpus. What it leaves unset is as for the whole run."""

    source: Path | None = None
    target: Path | None = None
    corpus: Path | None = None
    pairs: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    columns: tuple[int, ...] = ()
    source_lang: str | None = None
    target_lang: str | None = None
    weight: float = 1.0
    reverse_weight: float | None = None  # with both_ways; unset, it is `weight`
    both_ways: bool | None = None
    clean: bool | None = None

    def __post_init__(self) -> None:
        require_range(self, "weight reverse_weight", 0, 100.001)
        require(
            bool(self.source) + bool(self.corpus) + bool(self.pairs) == 1,
            "A corpus needs either 'source' and 'target', or 'corpus'.",
        )
        require(
            all(len(pair) == 2 for pair in self.pairs), "Each pair must be a source and a target."
        )

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.source, self.target, self.corpus) if path]

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.files)) or "The list of pairs"


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Whatever is left unset is chosen from the corpus and the budget, and printed."""

    out: Path | None = None
    """The model folder to write. Run the same command again to resume."""
    source: tuple[Path, ...] = ()
    """Source sentences, one a line. Repeat --source and --target for several corpora."""
    target: tuple[Path, ...] = ()
    """Their translations, line for line."""
    corpus: tuple[Path, ...] = ()
    """A file of pairs: TSV, CSV, a workbook, JSON, TMX, PO or XLIFF."""
    weights: tuple[float, ...] = ()
    """How often an epoch uses each corpus: first the --source ones, then the --corpus ones."""
    valid_source: Path | None = None
    """Validation sources. Without any, some training pairs are held out."""
    valid_target: Path | None = None
    """Validation targets."""
    valid_corpus: Path | None = None
    """Validation pairs in one file."""
    columns: tuple[int, ...] = ()
    """The source and target columns of a table, counted from 1."""
    encoding: str | None = None
    """The files' encoding, if it can't be told."""
    source_lang: str | None = None
    """The source language's code."""
    target_lang: str | None = None
    """The target language's code."""
    both_ways: bool | None = None
    """Also learn the reverse direction. --target-lang then turns the model round."""
    clean: bool | None = None
    """Drop faulty pairs, and those that are in the validation set (yes)."""
    augment: bool | None = None
    """Vary numbers, names, capitals and punctuation as it trains (yes, for translation)."""
    split: bool | None = None
    """Whether the model's inputs are to be split into sentences. Unset, the corpus says."""
    teacher: str | None = None
    """Also learn from this model's translations of the sources."""
    monolingual: tuple[Path, ...] = ()
    """Text in one of the two languages. The teacher or a reverse model makes its other side."""
    back_translations: Path | None = None
    """Keep the back-translations in this folder, and use those that another run left there."""
    tag_back_translations: bool | None = None
    """Mark back-translated sources, so that the model can tell them from real ones (yes)."""
    dry_run: bool | None = None
    """Print what cleaning would drop and the plan, and write nothing."""

    minutes: float | None = None
    """Budget in wall time, start to finish."""
    steps: int | None = None
    """Budget in updates. With both budgets, the first to run out ends the run."""
    seed: int | None = None
    """Seed for the weights, the batches and dropout (1)."""
    init: str | None = None
    """Fine-tune this model, keeping its shape and tokenizer. starter is the bundled one."""
    rehearse: bool | None = None
    """Keep the --init model from forgetting general text (yes, for up to 100,000 pairs)."""

    preset: Preset | None = None
    """The model's shape. The firefox ones export to a browser."""
    encoder_layers: int | None = None
    """Depth of the encoder."""
    decoder_layers: int | None = None
    """Depth of the decoder."""
    d_model: int | None = None
    """Width of the model."""
    d_ff: int | None = None
    """Width of the feed-forward layers."""
    heads: int | None = None
    """Attention heads."""
    d_k: int | None = None
    """Width of a head's queries and keys."""
    d_v: int | None = None
    """Width of a head's values."""
    norm: Literal["post", "pre"] | None = None
    """post is the paper's placement, and the one that exports to Marian."""
    positions: Literal["sinusoidal", "learned", "relative"] | None = None
    """The positional encoding."""
    tie_output: bool | None = None
    """Use the embedding matrix as the output map (yes)."""
    vocabulary: Unit | None = None
    """What a token is. symbols are set apart by spaces."""
    target_vocabulary: Unit | None = None
    """The same for the target, if it differs."""
    separate_vocabularies: bool | None = None
    """Give the source its own subwords and embeddings (no)."""
    vocab_size: int | None = None
    """The most tokens that the vocabulary may have."""
    max_length: int | None = None
    """Pairs with more tokens on a side are dropped (256)."""
    max_source_length: int | None = None
    """Translating cuts sentences of more tokens (1.5 times the longest in training)."""
    split_digits: bool | None = None
    """Make each digit a subword of its own (yes)."""

    optimizer: Literal["muon", "adam"] | None = None
    """muon: Muon on the layers' matrices, AdamW on the rest. adam: AdamW on everything."""
    learning_rate: float | None = None
    """The peak rate."""
    schedule: Literal["linear", "inverse-sqrt"] | None = None
    """After the warm-up: flat, then down to zero at the budget's end; or the paper's."""
    warmup_steps: int | None = None
    """Updates until the peak rate."""
    weight_decay: float | None = None
    """Decoupled weight decay on matrices."""
    dropout: float | None = None
    """Dropout on the embeddings and on each sub-layer's output."""
    label_smoothing: float | None = None
    """The share of probability that is spread over all tokens (0.1)."""
    clip_norm: float | None = None
    """The largest gradient norm (1); 0 turns clipping off."""
    batch_tokens: int | None = None
    """Tokens a side in one update, over all workers."""
    accumulate: int | None = None
    """Parts that an update's batch is cut into. More parts take less memory."""

    valid_every: int | None = None
    """Updates between validations."""
    valid_size: int | None = None
    """The most validation pairs to use."""
    patience: int | None = None
    """Stop after this many validations with no gain in score or loss (10); 0 never does."""
    save_every: int | None = None
    """Updates between checkpoints. Unset: each minute, and at each validation."""
    average_last: int | None = None
    """At the end, also try the average of the weights at the last N validations."""
    keep_snapshots: int | None = None
    """Keep N models from along the way, in the folder snapshots."""
    device: str | None = None
    """auto, cpu, cuda, cuda:N or mps."""
    threads: int | None = None
    """CPU threads (all cores)."""
    kernels: bool | None = None
    """Use native matmuls and attention on an x86-64 CPU (yes)."""


@dataclass(frozen=True, kw_only=True)
class TrainSettings(TrainOptions):
    """The options once the recipe's are merged in, and checked as a whole."""

    corpora: tuple[CorpusSettings, ...] = ()  # a recipe's tables, and lists of pairs from Python
    validation: tuple[CorpusSettings, ...] = ()
    model: Mapping[str, Any] | None = None  # a recipe's table of `ModelConfig`'s settings

    def __post_init__(self) -> None:
        require_range(self, "minutes learning_rate", 0, strict=True)
        require_range(self, "steps batch_tokens accumulate valid_every valid_size save_every", 1)
        require_range(self, "average_last threads d_k d_v", 1)
        require_range(self, "keep_snapshots", 0, 1001)
        require_range(self, "warmup_steps weight_decay clip_norm patience", 0)
        require_range(self, "seed", 0, 2**32)
        require_range(self, "vocab_size", 3)
        require_range(self, "max_length", 4, 2049)
        require_range(self, "dropout label_smoothing", 0, 1)
        self._check_data()
        require_settings(self.out or self.dry_run, "Name the model folder to write with {out}.")
        require_settings(self.init or not self.rehearse, "{rehearse} is for tuning, with {init}.")
        for key in ("vocab_size", "max_length", "max_source_length", "dropout"):
            require(key not in (self.model or ()), f"'{key}' belongs above the [model] table.")
        vocabulary_keys = ("vocabulary", "target_vocabulary", "separate_vocabularies", "vocab_size")
        for key in (*SHAPE_KEYS, "model", *vocabulary_keys):
            require_settings(
                not self.init or getattr(self, key) is None,
                f"{{init}} keeps the model's shape and tokenizer, so {named(key)} can't be set.",
            )

    def _check_data(self) -> None:
        corpora = len(self.source) + len(self.corpus) + len(self.corpora)
        require_settings(corpora, "Give {source} and {target}, or {corpus}.")
        require_settings(
            len(self.source) == len(self.target) or (self.teacher and not self.target),
            f"Each {{source}} needs its {{target}}: got {len(self.source)} and {len(self.target)}.",
        )
        require_settings(
            bool(self.valid_source) == bool(self.valid_target),
            "Give {valid_source} and {valid_target} together.",
        )
        require_settings(
            not (self.valid_source and self.valid_corpus),
            "Give either {valid_corpus}, or {valid_source} and {valid_target}.",
        )
        require_settings(
            len(self.weights) in (0, corpora) and all(0 < weight <= 100 for weight in self.weights),
            f"{{weights}} takes one number above 0 and up to 100 for each of {corpora} corpora.",
        )
        Selection(columns=self.columns)
        require_settings(
            not self.columns or any(c.corpus for c in (*self.training_sets, *self.validation_sets)),
            "{columns} is for a {corpus}. {source} and {target} take whole lines.",
        )
        for each in (*self.corpora, *self.validation):
            require(
                each.target or not each.source or (self.teacher and each in self.corpora),
                f"{each.name} needs its 'target'.",
            )
        require_settings(
            self.monolingual or not self.back_translations,
            "{back_translations} is for the text that {monolingual} gives.",
        )

    @property
    def training_sets(self) -> list[CorpusSettings]:
        found = [
            CorpusSettings(source=s, target=t) for s, t in zip_longest(self.source, self.target)
        ]
        found += [*(CorpusSettings(corpus=path) for path in self.corpus), *self.corpora]
        weights = self.weights or [each.weight for each in found]
        return [replace(each, weight=weight) for each, weight in zip(found, weights, strict=True)]

    @property
    def validation_sets(self) -> list[CorpusSettings]:
        files = {"source": self.valid_source, "target": self.valid_target}
        given = self.valid_source or self.valid_corpus
        own = [CorpusSettings(**files, corpus=self.valid_corpus)] if given else []  # type: ignore[arg-type]
        return [*own, *self.validation]


def named(key: str) -> str:
    """The setting as a message's advice names it. Some exist only in recipes."""
    if key in TrainOptions.__annotations__:
        return f"{{{key}}}"
    return "the [model] table" if key == "model" else f"'{key}'"


def gather(options: Mapping[str, Any], recipe: Path | None, data: Path | None) -> TrainSettings:
    """The recipe's values, overruled by `options`.

    File names start from `data`: the recipe's, or if there is no recipe, the options'.
    """
    values = _starting_from(data, _read_recipe(recipe)) if recipe else {}
    checked = _checked(_with_pairs_as_tables(given(options)))
    asked = {key: value for key, value in checked.items() if value != ()}
    for group in (
        ("minutes", "steps"),
        ("source", "target", "corpus", "corpora"),
        ("valid_source", "valid_target", "valid_corpus", "validation"),
    ):
        if asked.keys() & group:  # these replace the recipe's as a whole
            values = {key: value for key, value in values.items() if key not in group}
            if "corpus" in group:  # its weights were for its own files
                values.pop("weights", None)
    return TrainSettings(**values | (asked if recipe else _starting_from(data, asked)))


def _checked(values: dict[str, Any]) -> dict[str, Any]:
    table = values.pop("model", {})
    require(isinstance(table, Mapping), "'model' must be a table. To fine-tune one, use 'init'.")
    model = check_values(ModelConfig, table)
    for key in values.keys() & ModelConfig.__annotations__ - TrainOptions.__annotations__.keys():
        raise UserError(f"'{key}' belongs in a recipe's [model] table.")
    return check_values(TrainSettings, values) | ({"model": model} if model else {})


def _with_pairs_as_tables(options: dict[str, Any]) -> dict[str, Any]:
    """From Python, `corpus` and `valid_corpus` may hold the pairs themselves."""
    for key, tables in (("corpus", "corpora"), ("valid_corpus", "validation")):
        value = options.get(key)
        if isinstance(value, Iterable) and not isinstance(value, str):
            items = options[key] = list(value.items() if isinstance(value, Mapping) else value)
            if any(isinstance(item, Iterable) and not isinstance(item, str) for item in items):
                pairs = [text_list(item, key) for item in options.pop(key)]
                options[tables] = [{"pairs": pairs}, *options.get(tables, ())]
    return options


def _read_recipe(path: Path) -> dict[str, Any]:
    text = "\n".join(read_all_lines(path, limit=MAX_RECIPE_CHARACTERS))
    try:
        content = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
        return _checked(content)
    except (tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from None


def _starting_from(data: Path | None, values: dict[str, Any]) -> dict[str, Any]:
    def moved(value: Any) -> Any:
        if isinstance(value, CorpusSettings):
            return replace(value, **_starting_from(data, vars(value)))
        return tuple(map(moved, value)) if isinstance(value, tuple) else value and data / value

    keys = values.keys() & {*PATH_KEYS, "corpora", "validation"} if data else ()
    return values | {key: moved(values[key]) for key in keys}
