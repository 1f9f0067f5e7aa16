"""From model names to a translator of texts."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from zhuyi.engines.selection import make_engine
from zhuyi.languages import base_code
from zhuyi.models.directions import narrow
from zhuyi.models.hub_errors import HubError, NoSuchModel
from zhuyi.models.locate import default_model, open_model
from zhuyi.models.stored import require_one_vocabulary, shared_directions
from zhuyi.settings import require_range
from zhuyi.translation.pivot import PIVOT, PivotTranslator
from zhuyi.translation.translator import TextTranslator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadSettings:
    model: tuple[str, ...] = ()
    """A model folder or a hub name, which may end in @REVISION. Repeat it for an ensemble."""
    source_lang: str | None = None
    """The language to translate from."""
    target_lang: str | None = None
    """The language to translate into."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """What runs the model."""
    precision: Literal["auto", "int8", "float32", "float16", "bfloat16"] = "auto"
    """auto is int8 on the native engine, and 16 bits on a CUDA device."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps. auto translates on the CPU."""
    threads: int | None = None
    """CPU threads (all cores)."""

    def __post_init__(self) -> None:
        require_range(self, "threads", 1, 1025)


def open_translator(asked: LoadSettings, module: "Module | None" = None) -> TextTranslator:
    source, target = asked.source_lang, asked.target_lang
    try:
        names = asked.model or (default_model(source, target),)
    except HubError as error:
        return _through_english(asked, error)
    models = [open_model(name, as_subclass=module is not None) for name in names]
    require_one_vocabulary(models)
    directions = narrow(shared_directions(models), source, target, models[0].name)
    shortest = min(models, key=lambda each: each.config.max_length)
    front = replace(models[0], config=shortest.config, directions=directions)
    engine = make_engine(models, asked.engine, asked.threads, asked.device, asked.precision, module)
    return TextTranslator(front, engine, target, models)


def _through_english(asked: LoadSettings, failure: HubError) -> PivotTranslator:
    """`failure` is why the pair has no model of its own."""
    source, target = asked.source_lang or "", asked.target_lang or ""
    if len({base_code(source), base_code(target), PIVOT}) < 3:
        raise failure
    legs = (source, PIVOT), (PIVOT, target)
    try:
        names = [default_model(*pair) for pair in legs]
    except NoSuchModel as error:
        why = f"{failure.message.text} Nor is there a way through English. {error.message.text}"
        raise type(failure)(why, *error.message.advice) from None
    except HubError as error:
        raise (error if isinstance(failure, NoSuchModel) else failure) from None
    log.warning(
        "There is no model to be had for %s → %s, so the text goes through English.", source, target
    )
    first, second = (
        open_translator(replace(asked, model=(name,), source_lang=pair[0], target_lang=pair[1]))
        for name, pair in zip(names, legs, strict=True)
    )
    return PivotTranslator(first, second, target)
