"""Which language a text is in. In a few words the detector is unsure, so priors decide."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

from zhuyi import languages
from zhuyi.server.catalogue import Catalogue, language_code
from zhuyi.server.fields import PairFields
from zhuyi.server.refusals import Refusal
from zhuyi.server.replies import Detection
from zhuyi.translation.cancellation import check_cancelled
from zhuyi.translation.language_check import language_group, letters_of
from zhuyi.translation.spans import find_spans

_SAMPLE_CHARACTERS = 2000
_NO_LANGUAGE = "zxx"
# Log-priors, which are added to the detector's log-likelihoods.
_EXPECTED = 4.0
_WIDELY_WRITTEN = {"en": 6.0} | dict.fromkeys(
    ("zh", "es", "fr", "de", "pt", "ru", "ja", "ar", "it", "ko", "hi"), 3.0
)
_LETTERS_IN_A_CHARACTER = 4  # a Chinese character says as much as several letters do
_SENTENCE_END = re.compile(r"(?<=[。！？\n])|(?<=[.!?])\s")


def detect(text: str, expected: Collection[str]) -> Detection | None:
    """None for a text with no words. `expected` languages win where the text says little."""
    sample = _words(text)
    if not (script := _main_script(sample)):
        return None
    # Names and terms in another script would only mislead the detector.
    letters = "".join(c if _script(c) in (script, None) else " " for c in sample)
    scores: dict[str, float] = {}
    ranked = languages.detector().rank(" ".join(letters.lower().split()))
    for found, score in ranked:
        if found == _NO_LANGUAGE:
            continue
        code = found if len(found) == 2 else _standard(found)
        if found in expected and code not in expected:  # a model for that variety alone
            code = found
        prior = _WIDELY_WRITTEN.get(code, 0) + _EXPECTED * (code in expected)
        if prior and not letters_of(code).search(letters):
            prior = -_EXPECTED
        # Where the detector finds nothing to go by, every score is too low to add a prior to.
        scores.setdefault(code, float(score - ranked[0][1]) + prior)
    best = max(scores, key=scores.__getitem__)
    share = 1 / sum(math.exp(score - scores[best]) for score in scores.values())
    return Detection(confidence=round(100 * share, 1), language=best)


def detect_sources(
    texts: Sequence[str], fields: PairFields, catalogue: Catalogue
) -> list[Detection]:
    """For `source=auto`: each text's language, which is the target or one that a model reads."""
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
        if found["language"] == target:  # but some sentences may still need translating
            rest = detect(_sentences_in_other_scripts(text), expected)
            found = rest if rest and rest["language"] in (sources or ()) else found
        elif found["language"] not in expected and len(texts) > 1 and _is_a_word_or_two(text):
            whole = detect(" ".join(texts), expected)  # a word or two go with their neighbours
            found = whole if whole and letters_of(whole["language"]).search(text) else found
        if sources is not None and found["language"] not in expected:
            raise _not_loaded(found["language"], target)
        detections.append(found)
    return detections


def _not_loaded(source: str, target: str) -> Refusal:
    message = (
        f"The text seems to be in {languages.english_name(source)} ({source}), which this server "
        f"doesn't translate into {languages.english_name(target)}. If it isn't, give 'source'."
    )
    return Refusal(400, "detected", message, language=source)


def _words(text: str) -> str:
    """The start of the text, without its addresses, code and placeholders."""
    sample = text.strip()[:_SAMPLE_CHARACTERS].encode("utf-8", "ignore").decode()
    for start, end, _ in reversed(list(find_spans(sample))):
        sample = f"{sample[:start]} {sample[end:]}"
    return sample


def _sentences_in_other_scripts(text: str) -> str:
    main = _main_script(_words(text))
    sentences = _SENTENCE_END.split(text)
    others = (each for each in sentences if _main_script(each) not in (main, None))
    return " ".join(each for each in others if not _is_a_word_or_two(each))


def _is_a_word_or_two(text: str) -> bool:
    """Such as a name or a label. Scripts without spaces can't be judged by their spaces."""
    return len(text) < 30 and len(text.split()) <= 2 and _main_script(text) != "CJK"


def _main_script(text: str) -> str | None:
    scripts = Counter(filter(None, map(_script, text)))
    # Chinese often holds English words, but English seldom starts with a Chinese one.
    scripts["CJK"] *= _LETTERS_IN_A_CHARACTER * (2 if next(iter(scripts), None) == "CJK" else 1)
    script, count = scripts.most_common(1)[0]
    return script if count else None


@cache
def _script(character: str) -> str | None:
    """By the first word of a letter's name. The scripts of East Asia are mixed, so they are one."""
    if not character.isalpha():
        return None
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "CJK")
    is_east_asian = name.startswith(("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL"))
    return "CJK" if is_east_asian else name.split()[0]


@cache
def _standard(variety: str) -> str:
    """The language that a variety counts as, if there is one: `zh` for `yue`."""
    group = language_group(variety)
    return variety if group == languages.base_code(variety) else group
