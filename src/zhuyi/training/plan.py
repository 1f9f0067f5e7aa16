"""Defaults that follow from the corpus and the budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from zhuyi.errors import require_settings
from zhuyi.models.config import ModelConfig
from zhuyi.settings import given
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.training.data.corpus import Pair
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.data.task import guess_unit
from zhuyi.training.settings import SHAPE_KEYS, TrainSettings

DEFAULT_MAX_LENGTH = 256
MAX_WORKER_THREADS = 4  # beyond this, Python's interpreter lock holds the threads up

# The least corpus, in characters, and the least budget, in operations, that pay for a preset.
_PRESET_NEEDS = {"base": (3e8, 3e17), "small": (3e7, 5e15), "tiny": (0, 0)}
_VOCABULARY_CAPS = {"tiny": 8000, "small": 16000}  # 32,000 for the others
_EPOCHS_WITHOUT_BUDGET = 30
_CORE_FLOPS = {"avx512-vnni": 7e10, "amx-bf16": 7e10}
_GPU_SECONDS_PER_LAYER = 6e-4  # what its kernels take however small the batch is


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
    # A plan of format 1 may lack these.
    kernels: bool = False
    instructions: str = ""  # those that the kernels use; empty: AVX2, on a CPU without AVX-512
    augment: bool = False


@dataclass(frozen=True)
class Hardware:
    on_cpu: bool
    threads: int  # in this process
    processes: int
    device_flops: float = 1e13  # of one GPU
    instructions: str = ""  # the best that the training kernels have for this CPU

    @property
    def worker_threads(self) -> int:
        """Parts of a batch that this process works on at once, a thread each."""
        return min(self.threads, MAX_WORKER_THREADS) if self.on_cpu and self.processes == 1 else 1

    @property
    def flops(self) -> float:
        """A rough guess, and not a measurement, so that the machine's load changes no plan."""
        cpu_flops = _CORE_FLOPS.get(self.instructions, 3e10) * min(self.threads, 16)
        return self.processes * (cpu_flops if self.on_cpu else self.device_flops)


def budget(settings: TrainSettings, plan: Plan) -> list[float | None]:
    """Minutes and steps."""
    return [settings.minutes, settings.steps or (None if settings.minutes else plan.default_steps)]


def choose_preset(settings: TrainSettings, characters: int, hardware: Hardware) -> str:
    operations = (settings.minutes or math.inf) * 60 * hardware.flops
    if hardware.on_cpu and not settings.minutes:
        operations = 0
    if not hardware.on_cpu:  # where a larger model costs little more time
        characters *= 3
    return settings.preset or next(
        preset
        for preset, (least_characters, least_operations) in _PRESET_NEEDS.items()
        if characters >= least_characters and operations >= least_operations
    )


def choose_units(settings: TrainSettings, sample: Sequence[Pair]) -> tuple[str, str]:
    source_guess, target_guess = map(guess_unit, zip(*sample, strict=True))
    if "subwords" in (source_guess, target_guess):
        source_guess = target_guess = "subwords"
    source_unit = settings.vocabulary or source_guess
    target_unit = settings.target_vocabulary or settings.vocabulary or target_guess
    require_settings(
        source_unit == target_unit or "subwords" not in (source_unit, target_unit),
        "Subwords serve both sides or neither. Set {vocabulary} and {target_vocabulary} to "
        "characters or symbols.",
    )
    return source_unit, target_unit


def learn_tokenizer(
    settings: TrainSettings,
    sample: Sequence[Pair],
    characters: int,
    preset: str,
    cap: int | None,
    tags: Sequence[str],
    for_firefox: bool,
) -> Tokenizer:
    source_unit, target_unit = choose_units(settings, sample)
    require_settings(
        not settings.separate_vocabularies
        or (source_unit == "subwords" and not settings.both_ways),
        "{separate_vocabularies} is for subwords, and for one way only.",
    )
    if source_unit != "subwords":
        require_settings(
            source_unit == target_unit or not settings.both_ways,
            f"{{both_ways}} needs one kind of token, not {source_unit} and {target_unit}. "
            "Set {vocabulary}.",
        )
        return Symbols.learn(sample, source_unit, target_unit, cap or 32000, tags)

    def learn(lines: Sequence[str]) -> Subwords:
        size = max(2.5 * math.sqrt(characters), 2 * len(set("".join(lines))) + 300, 500)
        size = cap or 100 * round(min(size, _VOCABULARY_CAPS.get(preset, 32000)) / 100)
        split_digits = settings.split_digits is not False
        # Some engines for Firefox's models take any vocabulary to be a unigram one.
        return Subwords.learn(lines, size, tags, split_digits, "unigram" if for_firefox else "bpe")

    sources, targets = zip(*sample, strict=True)
    if settings.separate_vocabularies:
        return learn(targets).with_source(learn(sources))
    return learn(sources + targets)


def choose_config(
    settings: TrainSettings, preset: str, vocab_size: int, source_vocab_size: int | None = None
) -> ModelConfig:
    flags = {key: getattr(settings, key) for key in SHAPE_KEYS if key != "preset"}
    changes = {**(settings.model or {}), **given(flags | {"source_vocab_size": source_vocab_size})}
    longest = settings.max_length or DEFAULT_MAX_LENGTH
    return ModelConfig.preset(preset, vocab_size, max_length=2 * longest, **changes)


def fit_to_data(
    settings: TrainSettings, config: ModelConfig, plan: Plan, dataset: Dataset
) -> ModelConfig:
    """A model is handed no source much longer than any that it was trained on, and none is cut
    that is as short as one of those."""
    longest = int(dataset.lengths[:, 0].max())
    limit = max(min(max(longest * 3 // 2, 48), config.max_length * 3 // 4), longest)
    if settings.init:
        limit = max(limit, config.max_source_length or config.max_length)
    limit = settings.max_source_length or min(limit, config.max_length)
    return replace(config, dropout=plan.dropout, max_source_length=limit)


def _batch_tokens(
    settings: TrainSettings, config: ModelConfig, tokens: int, hardware: Hardware
) -> int:
    if settings.init and tokens < 35_000:  # three passes should make about 100 updates
        return max(tokens // 2048, 2) * 64
    if hardware.on_cpu:
        return 1024 if settings.init or tokens < 1e5 else 2048
    if config.d_model >= 512 and not settings.init and tokens > 2e6:
        return 25000  # the paper's
    # A GPU takes a large batch in about the time of a small one. An epoch keeps 50 updates or more.
    largest = 4096 if settings.init else 32768
    return int(min(max(2 ** int(math.log2(max(tokens / 50, 1))), 1024), largest))


def make_plan(
    settings: TrainSettings, config: ModelConfig, dataset: Dataset, hardware: Hardware
) -> Plan:
    corpus_tokens = dataset.epoch_tokens
    large = config.d_model >= 512 and not settings.init
    batch_tokens = settings.batch_tokens or _batch_tokens(settings, config, corpus_tokens, hardware)
    epochs_wanted = 3 if settings.init else _EPOCHS_WITHOUT_BUDGET
    default_steps = math.ceil(epochs_wanted * corpus_tokens / batch_tokens)
    default_steps = min(max(default_steps, 1 if settings.init else 1500), 100_000)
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
        "instructions": hardware.instructions,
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
        if any(section.is_rehearsed for section in dataset.sections):
            chosen |= _gentler(config)
    elif large:  # base and big keep the paper's dropout
        chosen["dropout"] = config.dropout
    names = {field.name for field in fields(Plan)}
    chosen |= {k: v for k, v in vars(settings).items() if k in names and v is not None}
    chosen.setdefault("learning_rate", _peak_rate(chosen, config, bool(settings.init)))
    workers = hardware.worker_threads * hardware.processes
    rounds = math.ceil(batch_tokens / workers / 2048) if hardware.on_cpu else 1
    chosen.setdefault("accumulate", workers * rounds)
    return Plan(**chosen)


def _gentler(config: ModelConfig) -> dict[str, float]:
    """What a model that rehearses needs besides, if it is not to forget."""
    if config.norm_kind == "rms":  # T5 was never trained with label smoothing
        return {"learning_rate": 1.5e-4, "label_smoothing": 0.0, "dropout": 0.0}
    return {"learning_rate": 1.5e-4} if config.d_model < 512 else {}


def _step_seconds(config: ModelConfig, hardware: Hardware, batch_tokens: int) -> float:
    layer = 5 * config.d_model**2 + config.d_model * config.d_ff * (3 if config.gated else 2)
    layers = config.encoder_layers + config.decoder_layers
    flops_per_token = 6 * (layers * layer + config.vocab_size * config.d_model)
    launches = 0 if hardware.on_cpu else layers * _GPU_SECONDS_PER_LAYER
    return batch_tokens * flops_per_token / hardware.flops + launches


def _expected_steps(
    settings: TrainSettings, config: ModelConfig, hardware: Hardware, batch_tokens: int
) -> int | None:
    if not settings.minutes:
        return settings.steps
    steps = settings.minutes * 60 / _step_seconds(config, hardware, batch_tokens)
    return int(max(1, min(steps, settings.steps or math.inf)))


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
