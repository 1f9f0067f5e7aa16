"""What a user can ask of a training run. Flags, keywords and recipe keys all come from here."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from zhuyi.errors import UserError, require
from zhuyi.reading.lines import read_all_lines
from zhuyi.settings import build, check_values, require_range

MAX_RECIPE_CHARACTERS = 100_000
PATH_KEYS = ("source", "target", "corpus", "valid_source", "valid_target", "valid_corpus")
SHAPE_KEYS = (
    *("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v"),
    *("norm", "positions", "tie_output"),
)

Unit = Literal["subwords", "characters", "symbols"]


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
    """A file of pairs: TSV, CSV, JSON Lines, TMX, PO or XLIFF."""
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

    minutes: float | None = None
    """Budget in wall time, start to finish."""
    steps: int | None = None
    """Budget in updates. With both budgets, the first to run out ends the run."""
    seed: int | None = None
    """Seed for the weights, the batches and dropout (1)."""
    init: str | None = None
    """Fine-tune this model, keeping its shape and tokenizer."""

    preset: Literal["tiny", "small", "base", "big"] | None = None
    """The model's shape."""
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
    positions: Literal["sinusoidal", "learned"] | None = None
    """The positional encoding."""
    tie_output: bool | None = None
    """Use the embedding matrix as the output map (yes)."""
    vocabulary: Unit | None = None
    """What a token is. symbols are set apart by spaces."""
    target_vocabulary: Unit | None = None
    """The same for the target, if it differs."""
    vocab_size: int | None = None
    """The most tokens that the vocabulary may have."""
    max_length: int | None = None
    """Pairs with more tokens on a side are dropped (256)."""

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
    device: str | None = None
    """auto, cpu, cuda, cuda:N or mps."""
    threads: int | None = None
    """CPU threads (all cores)."""
    kernels: bool | None = None
    """Use native products and attention on an AVX2 CPU (yes)."""


@dataclass(frozen=True, kw_only=True)
class TrainSettings(TrainOptions):
    """The options once the recipe's are merged in, and checked as a whole."""

    def __post_init__(self) -> None:
        require_range(self, "minutes learning_rate", 0, strict=True)
        require_range(self, "steps batch_tokens accumulate valid_every valid_size save_every", 1)
        require_range(self, "average_last threads d_k d_v", 1)
        require_range(self, "warmup_steps weight_decay clip_norm patience", 0)
        require_range(self, "seed", 0, 2**32)
        require_range(self, "vocab_size", 3)
        require_range(self, "max_length", 4, 2049)
        require_range(self, "dropout label_smoothing", 0, 1)
        require(self.out, "Name the model folder to write with --out.")
        require(self.source or self.corpus, "Give --source and --target, or --corpus.")
        require(
            len(self.source) == len(self.target),
            f"Each --source needs its --target: got {len(self.source)} and {len(self.target)}.",
        )
        require(
            bool(self.valid_source) == bool(self.valid_target),
            "Give --valid-source and --valid-target together.",
        )
        require(
            not (self.valid_source and self.valid_corpus),
            "Give either --valid-corpus, or --valid-source and --valid-target.",
        )
        corpora = len(self.source) + len(self.corpus)
        require(
            len(self.weights) in (0, corpora) and all(0 < weight <= 100 for weight in self.weights),
            f"--weights takes one number above 0 and up to 100 for each of {corpora} corpora.",
        )
        require(
            not self.columns or (len(self.columns) == 2 and min(self.columns) >= 1),
            "--columns takes two numbers, counted from 1.",
        )
        if self.init:
            for key in (*SHAPE_KEYS, "preset", "vocabulary", "target_vocabulary", "vocab_size"):
                require(
                    getattr(self, key) is None,
                    f"--init keeps the model's shape and tokenizer, so {flag(key)} can't be set.",
                )


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def gather(options: Mapping[str, Any], recipe: Path | None, data: Path | None) -> TrainSettings:
    """The recipe's values, overruled by `options`. The recipe's paths start from `data`."""
    values = _read_recipe(recipe, data) if recipe else {}
    checked = check_values(TrainSettings, {k: v for k, v in options.items() if v is not None})
    given = {key: value for key, value in checked.items() if value != ()}
    for group in (
        ("minutes", "steps"),
        ("source", "target", "corpus"),
        ("valid_source", "valid_target", "valid_corpus"),
    ):
        if given.keys() & group:  # these replace the recipe's as a whole
            values = {key: value for key, value in values.items() if key not in group}
    return build(TrainSettings, values | given)


def _read_recipe(path: Path, data: Path | None) -> dict[str, Any]:
    text = "\n".join(read_all_lines(path, limit=MAX_RECIPE_CHARACTERS))
    try:
        content = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
        values = check_values(TrainSettings, content)
    except (tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    if data:
        for key in values.keys() & PATH_KEYS:
            value = values[key]
            values[key] = [data / p for p in value] if isinstance(value, tuple) else data / value
    return values
