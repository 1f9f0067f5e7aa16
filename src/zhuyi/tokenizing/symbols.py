"""Plain vocabularies for tasks that aren't language: characters, or space-separated symbols."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

from zhuyi.tokenizing.tokenizer import Tokenizer, plain_source

_SPECIAL = ["</s>", "<unk>"]


def _split(text: str, unit: str) -> list[str]:
    return list(text) if unit == "characters" else text.split()


class Symbols(Tokenizer):
    """One list of symbols for both sides. A side's unit is `characters` or `symbols`."""

    kind = "symbols"
    eos_id = source_eos_id = 0
    unk_id = 1

    def __init__(
        self, symbols: Sequence[str], source_unit: str, target_unit: str, tags: Sequence[str] = ()
    ) -> None:
        self.source_unit, self.target_unit = source_unit, target_unit
        self.units = f"{source_unit} to {target_unit}"
        self.source_pieces = self.target_pieces = [*_SPECIAL, *tags, *symbols]
        self.tags = {tag: id_ for id_, tag in enumerate(tags, len(_SPECIAL))}
        self.banned_ids = (self.unk_id, *self.tags.values())
        self.silent_ids = frozenset({self.eos_id, *self.banned_ids})
        self._ids = {symbol: id_ for id_, symbol in enumerate(symbols, len(_SPECIAL) + len(tags))}

    @classmethod
    def learn(
        cls,
        pairs: Sequence[tuple[str, str]],
        source_unit: str,
        target_unit: str,
        max_size: int,
        tags: Sequence[str] = (),
    ) -> Self:
        counts: Counter[str] = Counter()
        for source, target in pairs:
            counts.update(_split(plain_source(source), source_unit))
            counts.update(_split(target, target_unit))
        commonest = counts.most_common(max_size - len(_SPECIAL) - len(tags))
        return cls([symbol for symbol, _ in commonest], source_unit, target_unit, tags)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(**json.loads(files["symbols.json"]))

    def files(self) -> dict[str, bytes]:
        content = {
            "source_unit": self.source_unit,
            "target_unit": self.target_unit,
            "symbols": list(self._ids),
        } | ({"tags": list(self.tags)} if self.tags else {})
        return {"symbols.json": json.dumps(content, ensure_ascii=False).encode()}

    def encode_source(self, text: str) -> list[int]:
        return self._encode(plain_source(text), self.source_unit)

    def encode_target(self, text: str) -> list[int]:
        return self._encode(text, self.target_unit)

    def _encode(self, text: str, unit: str) -> list[int]:
        return [self._ids.get(symbol, self.unk_id) for symbol in _split(text, unit)]

    def decode(self, ids: Sequence[int]) -> str:
        symbols = [self.target_pieces[id_] for id_ in ids if id_ not in self.silent_ids]
        return ("" if self.target_unit == "characters" else " ").join(symbols)

    def continues_a_word(self, id_: int) -> bool:
        return False

    def is_blank(self, id_: int) -> bool:
        return not self.decode_line([id_])
