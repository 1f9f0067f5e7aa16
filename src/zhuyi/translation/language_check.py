"""Which language a sentence is in. Scripts and function words decide when to ask the detector."""

import re
from functools import cache
from typing import Any

from zhuyi import languages

_MARGIN = 8  # in log-probability, over the language that is expected
_SCRIPTS = {"Hans": "Han", "Hant": "Han", "Jpan": "Han Hira Kana", "Kore": "Hang Han"}
_WITH_SEVERAL_SCRIPTS = ("sr", "bs", "uz", "kk", "az", "ku", "tk")
# langcodes knows every language's script, but importing it would take a tenth of the start-up.
_COMMON_SCRIPTS = {"zh": "Han"} | dict.fromkeys(("en", "de", "fr", "es", "ro"), "Latn")
_FUNCTION_WORDS = {
    "en": "the of and to in is are was were be it that this for with you your we he she they not have has"
    " a an on at by from will i my do what",
    "de": "der die das und ist sind nicht ein eine einen ich wir sie es mit für auf zu den dem im in an am von wie ihre",
    "fr": "le la les des une un et est sont pas je nous vous il elle avec pour dans du de que qui ce votre",
    "es": "el la los las una un y es son está no yo con para por en del de que qué su muy",
    "it": "il la gli le una un e è sono non io con per di del della che questo",
    "pt": "o os as uma um e é são não eu você com para do da de que em",
    "nl": "de het een en is zijn niet ik wij je met voor op van dat dit",
    "ro": "și şi este sunt nu eu cu pentru în din de la că un o",
    "sv": "och är inte jag vi du med för på av att det som en ett",
    "pl": "jest są nie się na że to jak dla czy",
    "ru": "и в не на что это как я мы вы он она с",
    "uk": "і в не на що це як я ми ви він вона з",
}
_LANGUAGES_OF_WORD: dict[str, list[str]] = {}
for _code, _words in _FUNCTION_WORDS.items():
    for _word in _words.split():
        _LANGUAGES_OF_WORD.setdefault(_word, []).append(_code)
_WORD = re.compile(r"[^\W\d_]+")
_KANA = re.compile("[ぁ-ゖァ-ヺ]")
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


def detect(text: str, expected: str | None = None, margin: float = _MARGIN) -> str:
    """The likeliest language's group, or the expected one's unless the detector is sure."""
    ranked = languages.detector().rank(text[:500].lower())
    if expected:
        group = language_group(expected)
        own = next((score for code, score in ranked if language_group(code) == group), None)
        if own is None or ranked[0][1] - own < margin:
            return group
    return language_group(ranked[0][0])


@cache
def letters_of(language: str) -> Any:
    """A pattern for the words of the language's script. It takes any letter for an unknown one."""
    import regex

    try:
        code = languages.canonical(language)
        if code in _COMMON_SCRIPTS:
            return regex.compile(rf"\p{{Script={_COMMON_SCRIPTS[code]}}}+")
        script = "Latn Cyrl Arab" if code in _WITH_SEVERAL_SCRIPTS else ""
        script = script or languages.script_of(code) or ""
        if languages.is_known(code):
            classes = "".join(
                rf"\p{{Script={name}}}" for name in _SCRIPTS.get(script, script).split()
            )
            return regex.compile(f"[{classes}]+")
    except (ValueError, regex.error):
        pass
    return regex.compile(r"\p{L}+")


def other_language(text: str, expected: str, likely: str | None) -> str | None:
    """None if the text may well be in the `expected` language. `likely` is the pair's other one.

    Otherwise its language, or `und` if that can't be told.
    """
    own, code = letters_of(expected).findall(text), languages.base_code(expected)
    if not own:
        if not _WORD.search(text):
            return None
        if likely and letters_of(likely).search(text):
            return other_language(text, likely, None) or languages.base_code(likely)
        return detect(text) if len(text) > 10 else "und"
    if code == "zh":
        is_japanese = len(_KANA.findall(text)) > max(1, 0.2 * len("".join(own)))
        return "ja" if is_japanese else None
    words = _WORD.findall(text)
    votes: dict[str, int] = {}
    for word in words:
        for language in _LANGUAGES_OF_WORD.get(word.lower(), ()):
            votes[language] = votes.get(language, 0) + 1
    ours = votes.pop(code, 0)
    if not ours and not text.isascii() and all(word[0].isupper() for word in own):
        foreign = sum(map(len, words)) - sum(map(len, own))  # only names are in the expected script
        if foreign >= 2 * len(own) + 1 and foreign > 0.2 * len("".join(own)):
            return (
                likely
                if likely
                and letters_of(likely).search(text)
                and letters_of(likely) != letters_of(expected)
                else detect(text, expected)
            )
    theirs = max(votes.values(), default=0)
    if code in _FUNCTION_WORDS:
        is_suspect = theirs > ours or (
            not ours and not all(w.isascii() or w[0].isupper() for w in words)
        )
    else:
        is_suspect = theirs >= max(2, len(words) / 4)
    if not is_suspect or len(words) < 3 or all(word.istitle() for word in words):
        return None
    found = detect(text, expected)
    return None if found == language_group(expected) else found
