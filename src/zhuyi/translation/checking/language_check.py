"""Whether a sentence is in the expected language. Its script and function words mostly tell."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain

from zhuyi import languages
from zhuyi.translation.checking.detector import detect, language_group, letters_of

_FUNCTION_WORDS = {
    "en": "the of and to in is are was were be it that this for with you your we he she they not have has"
    " a an no on at by from will i my do what as am or but if his her their who can should would been",
    "de": "der die das und ist sind nicht ein eine einen ich wir sie es mit für auf zu den dem im in an am von wie ihre"
    " einer einem eines des bei um aus nach als auch sich hat wird",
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
FEW_WORDS, _LONG_SENTENCE = 3, 7
_WORD = re.compile(r"[^\W\d_]+")
_HAN = re.compile("[\u4e00-\u9fff]")
_KANA = re.compile("[ぁ-ゖァ-ヺ]")


def other_language(
    text: str, expected: str, likely: str | None, least_words: int = _LONG_SENTENCE
) -> str | None:
    """None if the text may well be in the `expected` language. `likely` is the pair's other one.

    Otherwise its language, or `und` if that can't be told. In fewer than `least_words`, only
    another script overrules what is expected.
    """
    if _plainly_fits(text, languages.base_code(expected)):
        return None
    if not (own := letters_of(expected).findall(text)):
        if not _WORD.search(text):
            return None
        if likely and letters_of(likely).search(text):
            return other_language(text, likely, None, FEW_WORDS) or languages.base_code(likely)
        return detect(text) if len(text) > 10 else "und"
    if languages.base_code(expected) == "zh":
        is_japanese = len(_KANA.findall(text)) > max(1, 0.2 * len("".join(own)))
        return "ja" if is_japanese else None
    if not text.isascii() and all(word[0].isupper() for word in own):  # perhaps only names are
        foreign = sum(map(len, _WORD.findall(text))) - sum(map(len, own))
        is_mostly_foreign = foreign >= 2 * len(own) + 1 and foreign > 0.2 * len("".join(own))
        if is_mostly_foreign and not _votes(own)[languages.base_code(expected)]:
            script = letters_of(likely) if likely else None
            is_likely = script and script != letters_of(expected) and script.search(text)
            return likely if is_likely else detect(text, expected)
    if len(own) < least_words or not fits_another(text, expected):
        return None
    if all(word.istitle() for word in own):
        return None
    found = detect(text, expected)
    return None if found == language_group(expected) else found


def _plainly_fits(text: str, code: str) -> bool:
    """A shortcut for the usual sentence, which has nothing of another language."""
    if code == "zh":
        return bool(_HAN.search(text)) and not _KANA.search(text)
    if code not in _FUNCTION_WORDS or code in ("ru", "uk"):
        return False
    words = _WORD.findall(text.lower())
    return _foreign_words(code).isdisjoint(words) and "".join(words).isascii()


@cache
def _foreign_words(code: str) -> set[str]:
    return _LANGUAGES_OF_WORD.keys() - _FUNCTION_WORDS[code].split()


def fits_another(text: str, language: str) -> bool:
    """A quick test, by function words, of whether the detector is worth asking."""
    words, code = _WORD.findall(text), languages.base_code(language)
    votes = _votes([*words[:1], *(word for word in words[1:] if not word.istitle())])  # no names
    ours, theirs = votes.pop(code, 0), max(votes.values(), default=0)
    if code not in _FUNCTION_WORDS:
        return theirs >= max(2, len(words) / 4)
    return theirs > ours or not (ours or all(w.isascii() or w[0].isupper() for w in words))


def _votes(words: Sequence[str]) -> Counter[str]:
    known = filter(None, map(_LANGUAGES_OF_WORD.get, map(str.lower, words)))
    return Counter(chain.from_iterable(known))
