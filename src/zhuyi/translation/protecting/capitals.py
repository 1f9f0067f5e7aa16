"""CAPITALS, which a model has seldom seen, shown to it in sentence case."""

import re
from collections.abc import Iterator

from zhuyi.tokenizing.tokenizer import Tokenizer

_WORD = re.compile(r"(?<![\w&])[^\W\d_]+(?:['’][^\W\d_]+)?(?![\w&])")
_UPPER = "A-ZÀ-ÖØ-ÞΑ-ΩА-ЯЁ"
_RUN = re.compile(rf"\b[{_UPPER}]{{2,}}(?:['’]?[ ,-]{{0,2}}[{_UPPER}]+\b)*\b")
_LONGEST_ACRONYM = 5
_ALWAYS_CAPITAL = ("I", "March", "May", "Sie")
_SYLLABLE = re.compile("[AEIOUY]")
# Short words that are written in capitals for stress, and are no acronyms or keywords.
_STRESSED = re.compile(
    "NO|NOT|NEVER|NONE|NOBODY|CANNOT|ONLY|MUST|ALWAYS|EVERY|VERY|REALLY|ALL|ANY|BOTH|NOW|BEFORE"
    "|NICHT|NIE|KEINE?|NUR|IMMER|SEHR|MUSS|JAMAIS|TRÈS|NUNCA|MUY"
)


def _usual_form(word: str, tokenizer: Tokenizer) -> str:
    """The case in which the word takes the fewest tokens, which keeps acronyms and names."""
    if word == "I" or word[:2] in ("I'", "I’"):
        return word.capitalize()
    if _STRESSED.fullmatch(word):
        return word.lower()
    forms = word.lower(), word.capitalize(), word
    lengths = {form: len(tokenizer.encode_source(form)) for form in forms}
    best = min(lengths, key=lengths.__getitem__)
    if len(word) <= _LONGEST_ACRONYM:
        # A word that is only rare, such as WET, has a vowel and is no shorter in capitals.
        is_sayable = len(word) > 2 and (not word.isascii() or _SYLLABLE.search(word))
        return word if lengths[best] > 1 and not is_sayable else best
    return word.lower() if best == word and lengths[word] > 1 else best


def in_usual_case(text: str, tokenizer: Tokenizer) -> str:
    return _WORD.sub(lambda word: _usual_form(word[0], tokenizer), text)


def is_in_capitals(text: str, tokenizer: Tokenizer) -> bool:
    """All of it, and not just an acronym or two."""
    if not text.isupper() or any(c.isalpha() and not c.isupper() and c != "ß" for c in text):
        return False
    words = _WORD.findall(text)
    return any(len(word) > 2 and _usual_form(word, tokenizer) != word for word in words)


def stretches_in_capitals(text: str, tokenizer: Tokenizer) -> Iterator[tuple[int, int]]:
    """Inside an ordinary sentence. One short word alone may well be a name or an acronym."""
    for run in _RUN.finditer(text):
        words = _WORD.findall(run[0])
        is_joined = "-" in text[max(run.start() - 1, 0) : run.end() + 1]  # as in NO-123
        if 0 < len(words) < 3 and _STRESSED.fullmatch(words[-1]) and not is_joined:
            yield run.span()
            continue
        if len(run[0]) < 7:
            continue
        common = [
            w
            for w in words
            if len(tokenizer.encode_source(w.lower())) == 1 and _usual_form(w, tokenizer) != w
        ]
        if len(common) > len(words) / 2 and max(map(len, common)) > 3:
            yield run.span()


def in_mid_sentence(text: str, tokenizer: Tokenizer) -> str:
    """Without its first capital, unless the vocabulary suggests that the word is a name."""
    first = re.match(r"[^\W\d_]+", text)
    if not first or not first[0].istitle() or first[0] in _ALWAYS_CAPITAL:
        return text
    lower, written = (tokenizer.encode_target(form) for form in (first[0].lower(), first[0]))
    is_commoner = len(written) > 1 or lower < written  # a vocabulary starts with its commonest
    return text[0].lower() + text[1:] if len(lower) == 1 and is_commoner else text
