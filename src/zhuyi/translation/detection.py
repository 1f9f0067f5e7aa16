"""The source language, for a model that must be told it when the user hasn't."""

import logging
from collections.abc import Sequence

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.models.directions import Direction, matching, narrow
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.chinese import to_simplified
from zhuyi.translation.cancellation import check_cancelled
from zhuyi.translation.language_check import language_group, letters_of

_MARGIN = 8  # in log-probability, for a text to differ from those around it
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 50, 500
# A few words fit many languages, and are likelier to be in a common one.
_COMMON, _COMMON_BONUS = "en zh es fr de pt ru ar ja it hi ko".split(), 4  # noqa: SIM905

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

    def is_offered(language: str) -> bool:
        return bool(matching([direction], language, None))

    def starting_from(language: str, text: str) -> Direction:
        is_traditional = language == "zh" and to_simplified(text) != text
        return narrow([direction], "zh-Hant" if is_traditional else language, None, model.name)[0]

    wordy = [text[:_SAMPLE_CHARACTERS] for text in texts if any(map(str.isalpha, text))]
    if not wordy:
        return [starting_from(direction.sources[0] or "", "")] * len(texts)
    scores = _scores("\n".join(wordy[:: len(wordy) // _SAMPLE_TEXTS + 1]))
    best, main = next(iter(scores)), next(filter(is_offered, scores), None)
    require(
        main
        and (scores[best] - scores[main] < _MARGIN or language_group(best) == language_group(main)),
        f"The text seems to be in {languages.english_name(best)}, which {model.name} doesn't "
        "translate. If it isn't, give --source-lang.",
    )
    assert main
    found, announced = [], set() if announced is None else announced
    for text in texts:
        check_cancelled()
        text, language = text[:_SAMPLE_CHARACTERS], main
        if has_letters := any(map(str.isalpha, text)):
            scores = _scores(text)
            own = next(filter(is_offered, scores))
            if scores[own] - scores[main] >= _MARGIN or not letters_of(main).search(text):
                language = own
        found.append(starting_from(language, text))
        if has_letters and (source := found[-1].source) and source not in announced:
            announced.add(source)
            log.warning(
                "Detected %s as a source language. --source-lang overrules.",
                languages.with_name(source),
            )
    return found


def _scores(text: str) -> dict[str, float]:
    """By language, the likeliest first."""
    scores: dict[str, float] = {}
    for code, score in languages.detector().rank(text.lower()):
        if code != "zxx":  # which stands for no language
            scores.setdefault(code, score + _COMMON_BONUS * (code in _COMMON))
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))
