"""A translation memory: texts whose translation is already settled."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from zhuyi.errors import require
from zhuyi.tokenizing.tokenizer import plain_source

MAX_ENTRIES = 2_000_000


class Memory:
    """Only an exact match counts, spacing aside. Of two entries for one source, the later does."""

    def __init__(self, pairs: Mapping[str, str] | Iterable[Iterable[str]], name: str) -> None:
        self.targets: dict[str, str] = {}
        for entry in pairs.items() if isinstance(pairs, Mapping) else pairs:
            pair = (
                tuple(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else ()
            )
            is_pair = len(pair) == 2 and all(isinstance(side, str) for side in pair)
            require(is_pair, f"{name}: each entry must be two texts.")
            self.targets[_key(pair[0])] = pair[1]
            require(
                len(self.targets) <= MAX_ENTRIES, f"{name} is over the limit of 2 million entries."
            )

    @cached_property
    def keeping_targets(self) -> "Memory":
        """The memory for a text in which these entries are already translated."""
        return Memory({target: target for target in self.targets.values()}, "The memory")

    def get(self, source: str) -> str | None:
        return self.targets.get(_key(source))


def _key(text: str) -> str:
    return " ".join(plain_source(text).split())
