"""The languages of a request's texts, for `/detect` and `source=auto`."""

import math
import re
from collections.abc import Collection, Sequence
from operator import ne

from zhuyi import languages
from zhuyi.server.catalogue import TRADITIONAL, Catalogue, language_code
from zhuyi.server.fields import PairFields
from zhuyi.server.refusals import Refusal
from zhuyi.server.replies import Detection
from zhuyi.tokenizing.chinese import to_simplified, to_traditional
from zhuyi.translation.checking.detector import language_scores, letters_of, main_script
from zhuyi.translation.scheduling.cancellation import check_cancelled

_SENTENCE_END = re.compile(r"(?<=[。！？\n])|(?<=[.!?])\s")
_SCRIPT_SAMPLE = 1000  # characters


def detect(text: str, expected: Collection[str]) -> Detection | None:
    """None for a text with no words. `expected` languages win where the text says little."""
    if not (scores := language_scores(text, expected)):
        return None
    best = next(iter(scores))
    share = 1 / sum(math.exp(score - scores[best]) for score in scores.values())
    is_traditional = best == "zh" and _is_traditional(text[:_SCRIPT_SAMPLE])
    language = TRADITIONAL if is_traditional else language_code(best)
    return Detection(confidence=round(100 * share, 1), language=language)


def _is_traditional(text: str) -> bool:
    return sum(map(ne, text, to_simplified(text))) > sum(map(ne, text, to_traditional(text)))


def detect_sources(
    texts: Sequence[str], fields: PairFields, catalogue: Catalogue
) -> list[Detection]:
    """For `source=auto`: each text's language. The request is refused if none can be read."""
    sources = catalogue.detectable_sources(fields.target, fields.model)
    if sources is not None and not sources and language_code(fields.target) not in catalogue.codes:
        raise catalogue.unsupported(fields.source, fields.target, fields.model)
    target = languages.base_code(fields.target)
    expected = {target, *(sources or ())}
    detections = []
    for text in texts:
        check_cancelled()
        if not (found := detect(text, expected)):
            detections.append(Detection(confidence=0, language=language_code(fields.target)))
            continue
        if (base := _base_of(found)) == target:  # but some sentences may still need translating
            rest = detect(_sentences_in_other_scripts(text), expected)
            found = rest if rest and _base_of(rest) in (sources or ()) else found
        elif base not in expected and len(texts) > 1 and _is_a_word_or_two(text):
            whole = detect(" ".join(texts), expected)  # a word or two go with their neighbours
            found = whole if whole and letters_of(_base_of(whole)).search(text) else found
        detections.append(found)
    codes = [each["language"] for each in detections if each["confidence"]]
    if codes and not any(catalogue.reads(each, fields.target, fields.model) for each in codes):
        raise not_loaded(codes[0], target)
    return detections


def _base_of(found: Detection) -> str:
    return languages.base_code(found["language"])


def not_loaded(source: str, target: str) -> Refusal:
    message = (
        f"The text seems to be in {languages.english_name(source)} ({source}), which this server "
        f"doesn't translate into {languages.english_name(target)}. If it isn't, give 'source'."
    )
    return Refusal(400, "detected", message, language=source)


def _sentences_in_other_scripts(text: str) -> str:
    main = main_script(text)
    sentences = _SENTENCE_END.split(text)
    others = (each for each in sentences if main_script(each) not in (main, None))
    return " ".join(each for each in others if not _is_a_word_or_two(each))


def _is_a_word_or_two(text: str) -> bool:
    """Such as a name or a label. Scripts without spaces can't be judged by their spaces."""
    return len(text) < 30 and len(text.split()) <= 2 and main_script(text) != "CJK"
