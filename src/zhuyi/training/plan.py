"""Defaults that follow from the corpus and the budget."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from zhuyi.errors import require
from zhuyi.models.config import ModelConfig
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.training.corpus import Survey
from zhuyi.training.dataset import Dataset
from zhuyi.training.settings import SHAPE_KEYS, TrainSettings

DEFAULT_MAX_LENGTH = 256
MAX_WORKER_THREADS = 4  # beyond this, Python's interpreter lock holds the threads up

# The least corpus, in characters, and the least budget, in operations, that pay for a preset.
_PRESET_NEEDS = {"base": (3e8, 3e17), "small": (3e7, 5e15), "tiny": (0, 0)}
_VOCABULARY_CAPS = {"tiny": 8000, "small": 16000, "base": 32000, "big": 32000}
_EPOCHS_WITHOUT_BUDGET = 30


@dataclass(frozen=True)
class Plan:
    """Every optimisation setting of a run. It is saved, so that a resumed run keeps it."""

    seed: int
    optimizer: Literal["muon", "adam"]
    learning_rate: float
    schedule: Literal["linear", "inverse-sqrt"]
    warmup_steps: int
    weight_decay: float
    dropout: float
    label_smoothing: float
    clip_norm: float
    batch_tokens: int
    accumulate: int
    valid_every: int  # 0: by the clock
    valid_size: int
    patience: int
    average_last: int
    default_steps: int  # the budget if none is given
    kernels: bool = False  # a saved plan may lack it


@dataclass(frozen=True)
class Hardware:
    on_cpu: bool
    threads: int  # in this process
    processes: int

    @property
    def worker_threads(self) -> int:
        """Parts of a batch that this process works on at once, a thread each."""
        return min(self.threads, MAX_WORKER_THREADS) if self.on_cpu and self.processes == 1 else 1

    @property
    def flops(self) -> float:
        """A rough guess, and not a measurement, so that the same command gets the same plan."""
        return self.processes * (3e10 * min(self.threads, 16) if self.on_cpu else 1e13)


def choose_preset(settings: TrainSettings, survey: Survey, hardware: Hardware) -> str:
    operations = (settings.minutes or math.inf) * 60 * hardware.flops
    if hardware.on_cpu and not settings.minutes:
        operations = 0
    return settings.preset or next(
        preset
        for preset, (characters, needed) in _PRESET_NEEDS.items()
        if survey.characters >= characters and operations >= needed
    )


def learn_tokenizer(settings: TrainSettings, survey: Survey, preset: str) -> Tokenizer:
    sources, targets = zip(*survey.sample, strict=True)
    guesses = _guess_unit(sources), _guess_unit(targets)
    if "subwords" in guesses:
        guesses = ("subwords", "subwords")
    source_unit = settings.vocabulary or guesses[0]
    target_unit = settings.target_vocabulary or settings.vocabulary or guesses[1]
    if source_unit != "subwords" and target_unit != "subwords":
        return Symbols.learn(survey.sample, source_unit, target_unit, settings.vocab_size or 32000)
    require(
        source_unit == target_unit,
        "Subwords serve both sides or neither. Set --vocabulary and --target-vocabulary to "
        "characters or symbols.",
    )
    alphabet = len(set("".join(sources + targets)))
    size = min(2.5 * math.sqrt(survey.characters), _VOCABULARY_CAPS[preset])
    size = max(size, min(2 * alphabet + 300, _VOCABULARY_CAPS[preset]), 500)
    return Subwords.learn(sources + targets, settings.vocab_size or 100 * round(size / 100))


def _guess_unit(lines: tuple[str, ...]) -> str:
    """Single words are spelt out; runs of a few short symbols are split; the rest is language."""
    words = [word for line in lines[:5000] for word in line.split()]
    count = min(len(lines), 5000)
    text = "".join(words)
    if len(words) < 1.5 * count:
        return "characters" if len(set(text)) < 200 and text[:1] < "\u2e80" else "subwords"
    return "symbols" if len(set(words)) < 300 and len(text) < 2.2 * len(words) else "subwords"


def choose_config(settings: TrainSettings, preset: str, vocab_size: int) -> ModelConfig:
    changes = {key: value for key in SHAPE_KEYS if (value := getattr(settings, key)) is not None}
    longest = settings.max_length or DEFAULT_MAX_LENGTH
    return ModelConfig.preset(preset, vocab_size, max_length=2 * longest, **changes)


def fit_to_data(config: ModelConfig, plan: Plan, dataset: Dataset, fresh: bool) -> ModelConfig:
    """A new model is handed no source much longer than any that it was trained on."""
    if not fresh:
        return replace(config, dropout=plan.dropout)
    longest = min(max(int(dataset.lengths[:, 0].max()) * 3 // 2, 48), config.max_length * 3 // 4)
    return replace(config, dropout=plan.dropout, max_source_length=longest)


def make_plan(
    settings: TrainSettings, config: ModelConfig, dataset: Dataset, hardware: Hardware
) -> Plan:
    corpus_tokens = int(dataset.lengths[:, 1].sum(dtype=int))
    large = config.d_model >= 512 and not settings.init
    batch_tokens = settings.batch_tokens or (
        25000 if large and not hardware.on_cpu
        else 8192 if not hardware.on_cpu and corpus_tokens > 2e6
        else 1024 if settings.init or corpus_tokens < 1e5
        else 2048
    )  # fmt: skip
    epochs_wanted = 3 if settings.init else _EPOCHS_WITHOUT_BUDGET
    default_steps = math.ceil(epochs_wanted * corpus_tokens / batch_tokens)
    default_steps = min(max(default_steps, 100 if settings.init else 1500), 100_000)
    steps = _expected_steps(settings, config, hardware, batch_tokens) or default_steps
    epochs = steps * batch_tokens / corpus_tokens

    chosen: dict[str, Any] = {
        "seed": 1,
        "optimizer": "adam" if settings.init else "muon",
        "schedule": "linear",
        "warmup_steps": min(100 if steps < 20_000 else 1000, math.ceil(steps / 10)),
        # The more often the data comes round, the more the model must be kept from memorising it.
        "dropout": 0.0 if epochs < 3 else 0.1 if epochs < 12 else 0.2 if epochs < 60 else 0.3,
        "weight_decay": 0.05 if epochs < 12 else 0.1,
        "label_smoothing": 0.1,
        "kernels": True,
        "clip_norm": 1.0,
        "batch_tokens": batch_tokens,
        "valid_every": 0 if settings.minutes else min(max(steps // 10, 50), 5000),
        "valid_size": 2000,
        "patience": 10,
        "average_last": 1,
        "default_steps": default_steps,
    }
    if settings.minutes:  # keep a validation to a small share of the time
        affordable = 0.02 * steps * batch_tokens * len(dataset) / corpus_tokens
        chosen["valid_size"] = int(min(max(affordable, 100), 2000))
    if settings.init:
        chosen |= {"dropout": config.dropout, "weight_decay": 0.0}
    elif large:  # base and big keep the paper's dropout
        chosen["dropout"] = config.dropout
    names = {field.name for field in fields(Plan)}
    chosen |= {k: v for k, v in vars(settings).items() if k in names and v is not None}
    chosen.setdefault("learning_rate", _peak_rate(chosen, config, bool(settings.init)))
    workers = hardware.worker_threads * hardware.processes
    rounds = math.ceil(batch_tokens / workers / (2048 if hardware.on_cpu else 8192))
    chosen.setdefault("accumulate", workers * rounds)
    return Plan(**chosen)


def _expected_steps(
    settings: TrainSettings, config: ModelConfig, hardware: Hardware, batch_tokens: int
) -> int | None:
    if not settings.minutes:
        return settings.steps
    layer = 5 * config.d_model**2 + config.d_model * config.d_ff * (3 if config.gated else 2)
    layers = config.encoder_layers + config.decoder_layers
    flops_per_token = 6 * (layers * layer + config.vocab_size * config.d_model)
    tokens = settings.minutes * 60 * hardware.flops / flops_per_token
    return int(max(1, min(tokens / batch_tokens, settings.steps or math.inf)))


def _peak_rate(chosen: dict[str, Any], config: ModelConfig, fine_tuning: bool) -> float:
    if chosen["schedule"] == "inverse-sqrt" and not fine_tuning:
        return float((config.d_model * max(chosen["warmup_steps"], 1)) ** -0.5)  # the paper's
    if fine_tuning:  # T5's weights are much larger than the others', and so are its steps
        return 5e-4 if config.norm_kind == "rms" or config.d_model < 512 else 5e-5
    muon_rate = 0.008 if chosen["batch_tokens"] >= 2048 else 0.005  # small batches are noisier
    rate = muon_rate if chosen["optimizer"] == "muon" else 0.002
    return round(
        rate * math.sqrt(128 / max(config.d_model, 128)) / (1 + (config.norm == "post")), 5
    )
