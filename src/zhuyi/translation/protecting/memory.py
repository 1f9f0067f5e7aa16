"""A translation memory: texts whose translation is already settled."""

from functools import cached_property

from zhuyi.errors import UserError
from zhuyi.tokenizing.tokenizer import plain_source
from zhuyi.translation.protecting.glossary import Table, table_entries

MAX_ENTRIES = 2_000_000


class Memory:
    """Only an exact match counts, spacing aside. Of two entries for one source, the later does."""

    def __init__(self, pairs: Table, name: str) -> None:
        self.targets: dict[str, str] = {}
        for source, target in table_entries(pairs, name):
            self.targets[_key(source)] = target
            if len(self.targets) > MAX_ENTRIES:
                raise UserError(f"{name} is over the limit of 2 million entries.")

    @cached_property
    def keeping_targets(self) -> "Memory":
        """The memory for a text in which these entries are already translated."""
        return Memory({target: target for target in self.targets.values()}, "The memory")

    def get(self, source: str) -> str | None:
        return self.targets.get(_key(source))


def _key(text: str) -> str:
    return " ".join(plain_source(text).split())
