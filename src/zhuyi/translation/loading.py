"""`zhuyi.load`: from model names to a translator."""

import os
from collections.abc import Sequence
from dataclasses import replace

from zhuyi.engines.ensemble import Ensemble
from zhuyi.engines.selection import make_engine
from zhuyi.errors import require
from zhuyi.models.directions import narrow
from zhuyi.models.locate import default_model, open_model
from zhuyi.models.stored import require_one_vocabulary
from zhuyi.translation.translator import Translator

ModelName = str | os.PathLike[str]


def load(
    model: ModelName | Sequence[ModelName] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Translator:
    """Open a model folder or a hub name. Several models with one vocabulary make an ensemble.

    The languages narrow what the model offers. Without a model, they choose one.
    """
    require(threads is None or 1 <= threads <= 1024, f"'threads' must be 1 to 1024, not {threads}.")
    names = [model] if isinstance(model, str | os.PathLike) else model
    models = [open_model(name) for name in names or [default_model(source_lang, target_lang)]]
    require_one_vocabulary(models)
    shortest = min(models, key=lambda each: each.config.max_length)
    directions = narrow(models[0].directions, source_lang, target_lang, models[0].name)
    front = replace(models[0], config=shortest.config, directions=directions)
    engines = [make_engine(each, engine, threads, device, precision) for each in models]
    return Translator(front, engines[0] if len(engines) == 1 else Ensemble(engines))
