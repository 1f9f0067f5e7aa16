"""The keywords of `zhuyi.train`, for editors. A test holds them equal to `TrainSettings`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

from zhuyi.keywords import PathName
from zhuyi.nn.loading import Module
from zhuyi.training.settings import Preset, Unit


class TrainKeywords(TypedDict, total=False):
    out: PathName | None
    source: PathName | Sequence[PathName] | None
    target: PathName | Sequence[PathName] | None
    corpus: PathName | Sequence[PathName] | Iterable[tuple[str, str]] | None
    weights: Sequence[float] | None
    valid_source: PathName | None
    valid_target: PathName | None
    valid_corpus: PathName | Iterable[tuple[str, str]] | None
    columns: Sequence[int] | None
    encoding: str | None
    source_lang: str | None
    target_lang: str | None
    both_ways: bool | None
    clean: bool | None
    augment: bool | None
    split: bool | None
    teacher: PathName | None
    monolingual: PathName | Sequence[PathName] | None
    back_translations: PathName | None
    tag_back_translations: bool | None
    dry_run: bool | None
    minutes: float | None
    steps: int | None
    seed: int | None
    init: PathName | None
    rehearse: bool | None
    preset: Preset | None
    encoder_layers: int | None
    decoder_layers: int | None
    d_model: int | None
    d_ff: int | None
    heads: int | None
    d_k: int | None
    d_v: int | None
    norm: Literal["post", "pre"] | None
    positions: Literal["sinusoidal", "learned", "relative"] | None
    tie_output: bool | None
    vocabulary: Unit | None
    target_vocabulary: Unit | None
    separate_vocabularies: bool | None
    vocab_size: int | None
    max_length: int | None
    max_source_length: int | None
    split_digits: bool | None
    optimizer: Literal["muon", "adam"] | None
    learning_rate: float | None
    schedule: Literal["linear", "inverse-sqrt"] | None
    warmup_steps: int | None
    weight_decay: float | None
    dropout: float | None
    label_smoothing: float | None
    clip_norm: float | None
    batch_tokens: int | None
    accumulate: int | None
    valid_every: int | None
    valid_size: int | None
    patience: int | None
    save_every: int | None
    average_last: int | None
    keep_snapshots: int | None
    device: str | None
    threads: int | None
    kernels: bool | None
    corpora: Sequence[Mapping[str, object]] | None
    validation: Sequence[Mapping[str, object]] | None
    model: Module | Mapping[str, object] | None
