"""The source language, for a model that must be told it when the user hasn't."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from zhuyi import languages
from zhuyi.errors import UserError
from zhuyi.models.directions import Direction, matching, narrow
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.chinese import to_simplified
from zhuyi.translation.cancellation import check_cancelled
from zhuyi.translation.language_check import language_group, letters_of

_MARGIN = 8  # in log-probability, for the detector to count as sure
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 50, 500
# A few words fit many languages, and are likelier to be in a common one.
_COMMON = ("en", "zh", "es", "fr", "de", "pt", "ru", "ar", "ja", "it", "hi", "ko")
_COMMON_BONUS = 4

log = logging.getLogger(__name__)


def with_source(
    model: StoredModel,
    direction: Direction,
    texts: Sequence[str],
    announced: set[str | None] | None = None,
) -> list[Direction]:
    """The direction for each text. One that is too short to tell follows the rest.

    A language gets a notice unless it is among the `announced`, to which it is then added.
    """
    if not direction.source_tags:
        return [direction] * len(texts)
    samples = [t[:_SAMPLE_CHARACTERS] if any(map(str.isalpha, t)) else "" for t in texts]
    main = _main_language(model, direction, [*filter(None, samples)])
    announced = set() if announced is None else announced
    found: list[Direction] = []
    for sample in samples:
        check_cancelled()
        language = _own_language(direction, sample, main) if sample else main
        if language == "zh" and to_simplified(sample) != sample:
            language = "zh-Hant"
        found += narrow([direction], language, None, model.name)
        if sample and (source := found[-1].source) and source not in announced:
            announced.add(source)
            name = languages.with_name(source)
            log.warning("Detected %s as a source language. --source-lang overrules.", name)
    return found


def _main_language(model: StoredModel, direction: Direction, samples: Sequence[str]) -> str:
    if not samples:
        return direction.sources[0] or ""  # any will do for text that is only copied
    scores = _scores("\n".join(samples[:: len(samples) // _SAMPLE_TEXTS + 1]))
    best, offered = next(iter(scores)), _offered(direction, scores)
    main = next(offered, None)
    if not main or (
        scores[best] - scores[main] >= _MARGIN and language_group(best) != language_group(main)
    ):
        raise UserError(
            f"The text seems to be in {languages.english_name(best)}, which {model.name} doesn't "
            "translate. If it isn't, give --source-lang."
        )
    # In doubt, a text isn't in the target language already. Chinese may be in the other script.
    if main != "zh" and matching([direction], None, main):
        second = next(offered, main)
        return second if scores[main] - scores[second] < _MARGIN else main
    return main


def _own_language(direction: Direction, sample: str, main: str) -> str:
    scores = _scores(sample)
    own = next(_offered(direction, scores))
    is_clear = scores[own] - scores[main] >= _MARGIN or not letters_of(main).search(sample)
    return own if is_clear else main


def _offered(direction: Direction, codes: Iterable[str]) -> Iterator[str]:
    return (code for code in codes if matching([direction], code, None))


def _scores(text: str) -> dict[str, float]:
    """By language, the likeliest first."""
    scores: dict[str, float] = {}
    for code, score in languages.detector().rank(text.lower()):
        if code != "zxx":  # which stands for no language
            scores.setdefault(code, score + _COMMON_BONUS * (code in _COMMON))
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))
