"""What a tokenizer can't spell: in the source, and where a model writes its unknown token."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate

from zhuyi import languages
from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.tokenizing.tokenizer import Tokenizer

UNKNOWN = "\ufffd"  # holds an unknown token's place in a decoded text

_INVISIBLE = re.compile(
    "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufe00-\ufe0f]"
    "|(?<=[ -\u052f\u3000-\u9fff])[\u200c\u200d]"  # in Persian or Hindi these are spelling
)
_PLAINER = dict.fromkeys("“”„‟«»‹›「」『』", '"') | dict.fromkeys("‘’‚", "'")
_PLAINER |= dict.fromkeys("‐‑‒–—―", "-") | dict(zip("，。！？：；（）、", ",.!?:;(),", strict=True))
_SIGNS_THAT_TRANSLATE = "$€£°℃+´`"  # as into "dollars"; any other sign is protected
_UNSPACED = re.compile(f"[{UNSPACED}]")
_LETTER = rf"[^\W{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u0900-\u0dff]"  # with its marks
_TOKEN = re.compile(rf"[^\w\s] ?\d+(?:[.,]\d+)*(?!{_LETTER})|(?:{_LETTER})+|\S")
# How the words begin whose one rare letter a vocabulary often lacks. The longest match settles it.
_BEGINNINGS = {
    "de": "Äb Ächt Äck Ägä Ägy Ähn Ähre Ält Ämt Änd Ängs Äon Äpf Äqu Ära Ärg Ärm Ärz Äste Ästh Äth Ätz "
    "Äuß Äuss Äxt Öd Öfen Öff Öft Öko Öku Öl Ört Öse Österr Östl Östr Üb Üpp",
    "fr": "Âge Âgé Âme Âne Ça Êtes Être Île Ôte Œuf Œuvr Œil bœuf cœur chœur mœurs nœud sœur vœu "
    "manœuv œuf œuvr œil naï maïs haï héroï égoï coïn laï mosaï Noël Israël Haïti Thaï Taïw canoë",
    "ro": "Ăst Ţar Ţăr Ţin Şi Ştii Ştir Şco Şef",
}


class Spelling:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def knows(self, character: str) -> bool:
        """Whether it has a token, and comes through normalising as it was."""
        if self._tokenizer.is_byte_level:
            return True
        if (known := self._known.get(character)) is None:
            ids, pieces = self._tokenizer.encode_source(character), self._tokenizer.source_pieces
            spelt = "".join(pieces[id_] for id_ in ids)
            is_wide = unicodedata.east_asian_width(character) in "FH" or character == "…"
            known = character in spelt and not (spelt.endswith(">") and spelt[-6:-3] == "<0x")
            known = known or (is_wide and "<" not in spelt) or character.isspace()
            self._known[character] = known and "<unk>" not in spelt
        return self._known[character]

    @cached_property
    def _known(self) -> dict[str, bool]:
        """Normalising leaves Chinese characters alone, so those with a piece need no trial."""
        pieces = self._tokenizer.source_pieces
        return {
            piece: True for piece in pieces if len(piece) == 1 and "\u4e00" <= piece <= "\u9fff"
        }

    def visible(self, text: str) -> str:
        """Without soft hyphens and the like, and with plain marks for those that have no token."""
        if text.isascii():
            return text
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        return self._unknown_marks.sub(lambda mark: _PLAINER[mark[0]], text)

    @cached_property
    def _unknown_marks(self) -> re.Pattern[str]:
        marks = "".join(mark for mark in _PLAINER if not self.knows(mark))
        return re.compile(f"[{marks}]" if marks else r"\A(?!)")

    def unspellable(
        self, text: str, is_source_script: Callable[[str], object]
    ) -> list[tuple[int, int]]:
        """Words and signs that must be protected, each with any number that it stands before."""
        if not (lacking := {c for c in set(text) if self._is_lacking(c, is_source_script)}):
            return []
        found: list[tuple[int, int]] = []
        for token in _TOKEN.finditer(text):
            if lacking.intersection(token[0]):
                goes_on = found and text[found[-1][1] : token.start()] in ("", " ")
                found.append((found.pop()[0] if goes_on else token.start(), token.end()))
        return found

    def _is_lacking(self, character: str, is_source_script: Callable[[str], object]) -> bool:
        if character.isascii() and character.isalnum():  # any model is shown these
            return False
        category = unicodedata.category(character)
        if category[0] == "S" and character not in _SIGNS_THAT_TRANSLATE:
            return True
        if self.knows(character):
            return category == "Lo" and not is_source_script(character)
        if category in ("Cf", "Cc") or character in _PLAINER or _INVISIBLE.match(character):
            return False
        if self._has_bytes:  # a rare character of the language is better spelt out than copied
            is_its_own = _UNSPACED.match(character) and is_source_script(character)
            return category[0] != "P" and not is_its_own
        return True

    @cached_property
    def _has_bytes(self) -> bool:
        return "<0x80>" in self._tokenizer.source_pieces[:1000]

    def decode(self, ids: Sequence[int]) -> str:
        """One line, with `UNKNOWN` for each unknown token."""
        tokenizer = self._tokenizer
        if tokenizer.unk_id not in ids:
            return tokenizer.decode_line(ids)
        spelt = (UNKNOWN.encode() if i == tokenizer.unk_id else tokenizer.spell(i) for i in ids)
        return b"".join(spelt).decode("utf-8", "ignore").strip()

    def ends(self, ids: Sequence[int]) -> list[int]:
        """Where each token ends in the decoded text."""
        unknown, spell = self._tokenizer.unk_id, self._tokenizer.spell
        prefixes = accumulate(UNKNOWN.encode() if id_ == unknown else spell(id_) for id_ in ids)
        last = len(self.decode(ids))
        return [min(len(each.decode("utf-8", "ignore").strip()), last) for each in prefixes]

    def recover(self, text: str, source: str, language: str | None) -> str:
        """Put in each unknown letter that the source or the rest of its word settles."""

        def recovered(word: re.Match[str]) -> str:
            pattern = rf"\b{word[0].replace(UNKNOWN, '[^ -~]')}\b"
            if len(word[0]) > 2 and (like := set(re.findall(pattern, source))):
                return like.pop() if len(like) == 1 else word[0]
            beginnings = _BEGINNINGS.get(languages.base_code(language or "und"), "").split()
            for beginning in sorted(beginnings, key=len, reverse=True):
                spelt = "".join(c if c.isascii() or self.knows(c) else UNKNOWN for c in beginning)
                if UNKNOWN in spelt and word[0].startswith(spelt):
                    return beginning + word[0][len(beginning) :]
            return word[0]

        return re.sub(rf"\w*{UNKNOWN}[\w{UNKNOWN}]*", recovered, text)
