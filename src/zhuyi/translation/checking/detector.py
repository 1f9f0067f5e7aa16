"""The one language detector: py3langid, on a text's main script, with priors for short texts."""

import threading
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Any

from zhuyi import languages
from zhuyi.translation.protecting.spans import find_spans

MARGIN = 4.0  # the lead in log-probability, priors included, at which the detector counts as sure

# A few words fit many languages. These log-priors are added to the detector's log-likelihoods.
_EXPECTED = 4.0
_WIDELY_WRITTEN = {"en": 6.0} | dict.fromkeys(
    ("zh", "es", "fr", "de", "pt", "ru", "ja", "ar", "it", "ko", "hi"), 3.0
)
_SAMPLE_CHARACTERS = 2000
_NO_LANGUAGE = "zxx"
_LETTERS_IN_A_CHARACTER = 4  # a Chinese character says as much as several letters do
_LOADING = threading.Lock()
_SCRIPTS = {"Hans": "Han", "Hant": "Han", "Jpan": "Han Hira Kana", "Kore": "Hang Han"}
_WITH_SEVERAL_SCRIPTS = ("sr", "bs", "uz", "kk", "az", "ku", "tk")
# langcodes knows every language's script, but importing it would take a tenth of the start-up.
_COMMON_SCRIPTS = {"zh": "Han"} | dict.fromkeys(("en", "de", "fr", "es", "ro"), "Latn")
# The detector can't tell these apart in a sentence.
_CLOSE = (
    "zh yue wuu",
    "no nb nn da",
    "hr bs sr",
    "id ms",
    "es gl ast an ext",
    "ar ary arz",
    "en pcm",
    "de lb",
)


def language_group(language: str) -> str:
    code = languages.base_code(language)
    return next((group[:2] for group in _CLOSE if code in group.split()), code)


def language_scores(text: str, expected: Collection[str] = ()) -> dict[str, float]:
    """Log-probabilities up to a constant, the likeliest first. A text with no words has none."""
    if not (letters := main_letters(prose(text))):
        return {}
    ranked = _detector().rank(" ".join(letters.lower().split()))
    scores: dict[str, float] = {}
    for found, score in ranked:
        code = found if len(found) == 2 else _standard(found)
        if found in expected and code not in expected:  # a model for that variety alone
            code = found
        prior = _WIDELY_WRITTEN.get(code, 0) + _EXPECTED * (code in expected)
        if prior and not letters_of(code).search(letters):
            prior = -_EXPECTED
        # Where the detector finds nothing to go by, every score is too low to add a prior to.
        scores.setdefault(code, float(score - ranked[0][1]) + prior)
    scores.pop(_NO_LANGUAGE, None)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def detect(text: str, expected: str | None = None, margin: float = MARGIN) -> str:
    """The likeliest language's group, or the expected one's unless the detector is sure."""
    group = language_group(expected or "und")
    scores = language_scores(text, [group])
    best = next(iter(scores), group)
    if expected:
        own = next((score for code, score in scores.items() if language_group(code) == group), None)
        if own is None or scores[best] - own < margin:
            return group
    return language_group(best)


def known_languages() -> list[str]:
    return [code for code, _ in _detector().rank("") if code != _NO_LANGUAGE]


def _detector() -> Any:
    """py3langid's model, which takes about a second to load."""
    with _LOADING:  # or each thread would load its own
        return _load_detector()


@cache
def _load_detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def prose(text: str) -> str:
    """The start of the text, without its addresses, code and placeholders."""
    sample = text.strip()[:_SAMPLE_CHARACTERS].encode("utf-8", "ignore").decode()
    for start, end, _ in reversed(list(find_spans(sample))):
        sample = f"{sample[:start]} {sample[end:]}"
    return sample


def main_letters(sample: str) -> str:
    """Without the names and terms in another script, which would only mislead the detector."""
    if not (script := _main_script(sample)):
        return ""
    if sample.isascii():
        return sample
    return "".join([c if _script(c) in (script, None) else " " for c in sample])


def main_script(text: str) -> str | None:
    return _main_script(prose(text))


def _main_script(sample: str) -> str | None:
    scripts = Counter(filter(None, map(_script, sample)))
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


@cache
def letters_of(language: str) -> Any:
    """A pattern for the words of the language's script. It takes any letter for an unknown one."""
    import regex

    try:
        code = languages.canonical(language)
        if code in _COMMON_SCRIPTS:
            return regex.compile(rf"\p{{Script={_COMMON_SCRIPTS[code]}}}+")
        script = "Latn Cyrl Arab" if code in _WITH_SEVERAL_SCRIPTS else languages.script_of(code)
        if script and languages.is_known(code):
            names = _SCRIPTS.get(script, script).split()
            classes = "".join(rf"\p{{Script={name}}}" for name in names)
            return regex.compile(f"[{classes}]+")
    except (ValueError, regex.error):
        pass
    return regex.compile(r"\p{L}+")
