"""`zhuyi.load`: from model names to a translator."""

import os
from collections.abc import Sequence
from dataclasses import replace

from zhuyi.decoding.choice import make_engine
from zhuyi.decoding.ensemble import Ensemble
from zhuyi.errors import require
from zhuyi.store.locate import open_model
from zhuyi.translator import Translator

ModelName = str | os.PathLike[str]


def load(
    model: ModelName | Sequence[ModelName] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
) -> Translator:
    """Open a model folder or a hub name. Several models with one vocabulary make an ensemble."""
    require(threads is None or 1 <= threads <= 1024, f"'threads' must be 1 to 1024, not {threads}.")
    names = [model] if model is None or isinstance(model, str | os.PathLike) else list(model)
    first, *others = models = [open_model(name) for name in names or [None]]
    for other in others:
        require(
            other.tokenizer.files() == first.tokenizer.files()
            and other.config.vocab_size == first.config.vocab_size,
            f"An ensemble needs one vocabulary, but {first.name} and {other.name} differ.",
        )
    engines = [make_engine(each, engine, threads, device, precision) for each in models]
    if not others:
        return Translator(first, engines[0])
    shortest = min((each.config for each in models), key=lambda config: config.max_length)
    return Translator(replace(first, config=shortest), Ensemble(engines))
