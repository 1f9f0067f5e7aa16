"""`zhuyi.load`: from model names to a translator."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from zhuyi.engines.selection import make_engine
from zhuyi.errors import require
from zhuyi.models.directions import narrow
from zhuyi.models.locate import default_model, open_model
from zhuyi.models.stored import require_one_vocabulary, shared_directions
from zhuyi.settings import check_values
from zhuyi.translation.options import LanguageOptions
from zhuyi.translation.translator import Translator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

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
    module: "Module | None" = None,
) -> Translator:
    """Open a model folder or a hub name. Several models with one vocabulary make an ensemble.

    The languages narrow what the model offers. Without a model, they choose one. `module` is the
    class of a model that was trained as a subclass of `zhuyi.nn.Transformer`.
    """
    require(
        threads is None or hasattr(threads, "__index__"),
        f"'threads' must be a whole number, not {threads!r}.",
    )
    check_values(LanguageOptions, {"source_lang": source_lang, "target_lang": target_lang})
    require(threads is None or 1 <= threads <= 1024, f"'threads' must be 1 to 1024, not {threads}.")
    if model is None:
        model = default_model(source_lang, target_lang)
    names = [model] if isinstance(model, str) or not isinstance(model, Iterable) else list(model)
    require(names, "The list of models is empty. Give None for the bundled model.")
    models = [open_model(name, as_subclass=module is not None) for name in names]
    require_one_vocabulary(models)
    directions = narrow(shared_directions(models), source_lang, target_lang, models[0].name)
    shortest = min(models, key=lambda each: each.config.max_length)
    front = replace(models[0], config=shortest.config, directions=directions)
    return Translator(
        front,
        make_engine(models, engine, threads, str(device), precision, module),
        target_lang=target_lang,
    )
