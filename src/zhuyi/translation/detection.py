"""The direction that the text itself calls for, where the user has named none."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from zhuyi import languages
from zhuyi.errors import Message, UserError
from zhuyi.models.directions import Direction, choose, describe, matching, narrow, reverse_of
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.chinese import to_simplified
from zhuyi.translation.checking.detector import (
    MARGIN,
    detect,
    language_group,
    language_scores,
    letters_of,
    main_letters,
    prose,
)
from zhuyi.translation.checking.language_check import fits_another, other_language
from zhuyi.translation.protecting.copying import is_only_data
from zhuyi.translation.scheduling.cancellation import check_cancelled

_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 50, 500

log = logging.getLogger(__name__)


def direction_for(
    model: StoredModel, texts: Sequence[str], source_lang: str | None, target_lang: str | None
) -> Direction:
    """With no language named, a two-way model is turned round for text in its usual target.

    Where a tenth of the text is in the usual source language, the rest is taken to be quoted.
    """
    usual = choose(model.directions, source_lang, target_lang, model.name)
    if source_lang or target_lang or not (back := reverse_of(model.directions, usual)):
        return usual
    few = texts[:: len(texts) // _SAMPLE_TEXTS + 1]
    samples = [sample for text in few if not is_only_data(sample := prose(text))]
    if not (found := [_side_of(sample, usual) for sample in samples]):
        return usual
    is_turned = 2 * found.count(usual.target) > len(found) > 10 * found.count(usual.source)
    return back if is_turned else usual


def _side_of(sample: str, direction: Direction) -> str | None:
    """The direction's source or target, or None for a third language."""
    source, target = direction.source or "und", direction.target or "und"
    if letters_of(source) == letters_of(target):
        found = detect(sample, source) if fits_another(sample, source) else None
    else:  # a few words of the other script are names or quotations
        is_in_target = letters_of(target).search(main_letters(sample))
        found = (other_language(sample, target, None) or target) if is_in_target else None
    if not found or language_group(found) == language_group(source):
        return source
    return target if language_group(found) == language_group(target) else None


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
            notice = f"Detected {languages.with_name(source)} as a source language."
            log.warning(Message(notice, "{source_lang} overrules."))
    return found


def _main_language(model: StoredModel, direction: Direction, samples: Sequence[str]) -> str:
    if not (scores := language_scores(_spread(samples))):
        return direction.sources[0] or ""  # any will do for text that is only copied
    best, offered = next(iter(scores)), _offered(direction, scores)
    main = next(offered, None)
    is_far_behind = main and scores[best] - scores[main] >= 2 * MARGIN
    if not main or (is_far_behind and language_group(best) != language_group(main)):
        raise UserError(
            f"The text seems to be in {languages.english_name(best)}, which {model.name} doesn't "
            "translate.",
            "If it isn't, give {source_lang}.",
        )
    # In doubt, a text isn't in the target language already. Chinese may be in the other script.
    if main != "zh" and matching([direction], None, main):
        second = next(offered, main)
        return second if scores[main] - scores[second] < 2 * MARGIN else main
    return main


def _own_language(direction: Direction, sample: str, main: str) -> str:
    if not (scores := language_scores(sample, [main])):
        return main
    own = next(_offered(direction, scores))
    is_clear = scores[own] - scores.get(main, scores[own]) >= MARGIN
    return own if is_clear or not letters_of(main).search(sample) else main


def _offered(direction: Direction, codes: Iterable[str]) -> Iterator[str]:
    return (code for code in codes if matching([direction], code, None))


def _spread(texts: Sequence[str]) -> str:
    """A few words from all over the texts."""
    few = texts[:: len(texts) // _SAMPLE_TEXTS + 1]
    return "\n".join(text[: max(_SAMPLE_CHARACTERS // len(few), 40)] for text in few)


def target_of(references: Sequence[str], model: StoredModel) -> str | None:
    """The one of the model's targets that the references are in. None leaves it to the model."""
    directions = model.directions
    targets = {language_group(d.target): d.target for d in directions if d.target}
    targets |= {language_group(d.target): d.target for d in directions if d.target and d.default}
    scores = language_scores(_spread(references), targets) if targets else {}
    found = language_group(best := next(iter(scores), "und"))
    if found in targets:
        return targets[found]
    is_a_source = any(language_group(d.source) == found for d in directions if d.source)
    if is_a_source and all(scores[best] - scores.get(t, scores[best]) >= MARGIN for t in targets):
        raise UserError(
            f"The references seem to be in {languages.english_name(found)}, but "
            f"{model.name} offers {describe(directions)}.",
            "If they aren't, give {target_lang}.",
        )
    return None
