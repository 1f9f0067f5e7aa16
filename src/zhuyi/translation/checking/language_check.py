"""Whether a sentence is in the expected language. Its script and function words mostly tell."""

import re

from zhuyi import languages
from zhuyi.translation.checking.detector import detect, language_group, letters_of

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
            script = letters_of(likely) if likely else None
            is_likely = script and script != letters_of(expected) and script.search(text)
            return likely if is_likely else detect(text, expected)
    theirs = max(votes.values(), default=0)
    if code in _FUNCTION_WORDS:
        is_plain = ours or all(word.isascii() or word[0].isupper() for word in words)
        is_suspect = theirs > ours or not is_plain
    else:
        is_suspect = theirs >= max(2, len(words) / 4)
    if not is_suspect or len(words) < 3 or all(word.istitle() for word in words):
        return None
    found = detect(text, expected)
    return None if found == language_group(expected) else found
