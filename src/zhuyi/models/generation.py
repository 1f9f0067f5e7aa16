"""The settings that a checkpoint needs to generate as its makers meant."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zhuyi.errors import UserError
from zhuyi.models.config import ModelConfig
from zhuyi.settings import build, require_range

GENERATION_CONFIG = "generation_config.json"
_SUMMARY_TOKENS = 256  # if a summariser names no cap

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GenerationDefaults:
    """A user's flags overrule these. Lengths count neither forced tokens nor the end token."""

    first_id: int | None = None  # forced, unless a direction has a tag of its own
    banned: tuple[int, ...] = ()
    min_length: int = 0
    no_repeat_ngram: int = 0
    summary_length: int | None = None  # a summariser's cap, whatever the source's length

    def __post_init__(self) -> None:
        require_range(self, "first_id min_length no_repeat_ngram", 0)
        require_range(self, "summary_length", 1)


def read_generation(
    settings: Mapping[str, Any], config: ModelConfig, name: str, summarises: bool, is_tagged: bool
) -> GenerationDefaults:
    """From the settings of `transformers`, whose lengths count the start token and a forced one.

    `is_tagged`: each translation starts with its language's tag.
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    first_id = settings.get("forced_bos_token_id")
    forced = is_tagged or first_id is not None
    try:
        words = settings.get("bad_words_ids", [])
        banned = [*settings.get("suppress_tokens", []), *(ids[0] for ids in words if len(ids) == 1)]
        shortest = settings.get("min_new_tokens", settings.get("min_length", 0) - 1)
        longest = settings.get("max_new_tokens", settings.get("max_length", _SUMMARY_TOKENS) - 1)
        values = {
            "first_id": first_id,
            "banned": sorted(set(banned) - {config.masked_id}),
            "min_length": max(shortest - forced, 0),
            "no_repeat_ngram": settings.get("no_repeat_ngram_size", 0),
            "summary_length": longest - forced - 1 if summarises else None,
        }
    except TypeError as error:
        raise UserError(f"{name}: a generation setting has the wrong type ({error}).") from None
    ignored = ["bad words of several tokens"] if any(len(ids) > 1 for ids in words) else []
    ignored += [key for key in ("begin_suppress_tokens", "sequence_bias") if settings.get(key)]
    if settings.get("repetition_penalty", 1) != 1:
        ignored.append("repetition_penalty")
    if ignored:
        log.warning("These generation settings of %s aren't applied: %s.", name, ", ".join(ignored))
    return build(GenerationDefaults, values, f"{name}'s generation settings")


def generation_settings(
    defaults: GenerationDefaults, first_id: int | None, is_tagged: bool
) -> dict[str, Any]:
    """The reverse of `read_generation`, for a model whose forced token is `first_id`."""
    uncounted = 1 + (is_tagged or first_id is not None)
    settings = {
        "forced_bos_token_id": first_id,
        "suppress_tokens": list(defaults.banned) or None,
        "min_length": defaults.min_length + uncounted if defaults.min_length else None,
        "no_repeat_ngram_size": defaults.no_repeat_ngram or None,
        "max_length": defaults.summary_length and defaults.summary_length + uncounted + 1,
    }
    return {key: value for key, value in settings.items() if value is not None}
