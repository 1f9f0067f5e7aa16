"""A translation memory: texts whose translation is already settled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from zhuyi.errors import UserError
from zhuyi.tokenizing.tokenizer import plain_source
from zhuyi.translation.protecting.glossary import Table, table_entries
from zhuyi.translation.remembering.carrying import carried_over, patterns
from zhuyi.translation.remembering.shown import as_shown, shown_parts
from zhuyi.translation.runs import Runs

if TYPE_CHECKING:
    from zhuyi.translation.remembering.similar import SimilarTexts

MAX_ENTRIES = 2_000_000

_TAGS = ("open", "close", "point")


class Match(NamedTuple):
    source: str
    target: str
    similarity: float = 1.0  # of its source to the text that was looked up, from 0 to 1


class Memory:
    """Spacing doesn't count. Of two entries for one source, the later does.

    Its indexes are built when they are first needed. Threads may share it.
    """

    def __init__(self, pairs: Table, name: str) -> None:
        self.targets: dict[str, str] = {}
        self.drafts: dict[str, str] = {}  # what a reviewer has corrected, by its source
        for source, target in table_entries(pairs, name):
            self.targets[spaced(source)] = target
            if len(self.targets) > MAX_ENTRIES:
                raise UserError(f"{name} is over the limit of 2 million entries.")

    @cached_property
    def keeping_targets(self) -> "Memory":
        """The memory for a text in which these entries are already translated."""
        return Memory({target: target for target in self.targets.values()}, "The memory")

    def match(self, source: str) -> Match | None:
        """An entry that differs at most in case, closing punctuation, numbers and placeholders.

        Its target has those of `source`.
        """
        if (target := self.targets.get(source := spaced(source))) is not None:
            return Match(source, target)
        for near in reversed(self._by_pattern.get(patterns([source])[0], ())):
            if (target := carried_over(near, self.targets[near], source)) is not None:
                return Match(near, target)
        return None

    def similar(self, source: str) -> Match | None:
        """The most similar entry, if it reaches 75%. It is for a person to look at."""
        found = self._similar.best(spaced(source))
        return found and Match(found[0], self.targets[found[0]], found[1])

    def has_settled(self, file: str, place: str, runs: Runs) -> bool:
        """Whether what it has for a passage is a person's choice."""
        return self.match(as_shown(runs)) is not None

    @cached_property
    def _by_pattern(self) -> dict[str, tuple[str, ...]]:
        """The last few sources of each pattern, since numbers can't always be carried over."""
        found: dict[str, tuple[str, ...]] = {}
        for pattern, source in zip(patterns([*self.targets]), self.targets, strict=True):
            found[pattern] = (*found[pattern][-4:], source) if pattern in found else (source,)
        return found

    @cached_property
    def _similar(self) -> "SimilarTexts":
        from zhuyi.translation.remembering.similar import SimilarTexts

        return SimilarTexts([*self.targets])


class ReviewedRow(NamedTuple):
    """A row of a report's spreadsheet, as a reviewer has left it."""

    file: str
    place: str
    language: str
    source: str
    text: str
    draft: str  # what `text` was when the report was written

    @property
    def is_corrected(self) -> bool:
        return spaced(self.text) not in ("", spaced(self.draft))


class ReviewedMemory(Memory):
    """A source that stands in several rows may have another translation in each place."""

    def __init__(self, rows: Iterable[ReviewedRow], name: str) -> None:
        complete = (row for row in rows if row.source.strip() and row.text.strip())
        self.name, self.rows = name, sorted(complete, key=lambda row: row.is_corrected)
        super().__init__([(row.source, row.text.strip()) for row in self.rows], name)
        self.drafts = {spaced(row.source): row.draft for row in self.rows if row.is_corrected}
        self._by_source: dict[str, list[ReviewedRow]] = defaultdict(list)
        self._by_place: dict[tuple[str, str, str], list[ReviewedRow]] = defaultdict(list)
        for row in self.rows:
            self._by_source[spaced(row.source)].append(row)
            self._by_place[PurePath(row.file).name, row.place, spaced(row.source)].append(row)
        self._variants: dict[ReviewedRow, Memory] = {}

    def row(self, file: str, place: str, source: str) -> ReviewedRow | None:
        """The row of that very place, or else a corrected one with that source, or else any."""
        source = spaced(source)
        rows: Sequence[ReviewedRow] = self._by_place.get((PurePath(file).name, place, source), ())
        rows = [row for row in rows if row.file == file] or rows or self._by_source.get(source, ())
        return rows[-1] if rows else None

    def keep(self, file: str, place: str, source: str, text: str) -> None:
        """Note what another review has put in a place, unless this one corrects it too."""
        row = self.row(file, place, source)
        if row and not row.is_corrected and spaced(text) != spaced(row.text):
            kept = row._replace(file=file, place=place, text=text)
            self._by_place[PurePath(file).name, place, spaced(source)].append(kept)

    def has_settled(self, file: str, place: str, runs: Runs) -> bool:
        row = self.row(file, place, as_shown(runs))
        return bool(row and row.is_corrected)

    def at(self, file: str, place: str, source: str) -> Memory:
        """The memory for one passage."""
        row = self.row(file, place, source)
        if not row or row.text.strip() == self.targets[spaced(source)]:
            return self
        return self._variants.setdefault(row, ReviewedMemory([row], self.name))


def look_up(runs: Runs, memory: Memory) -> tuple[Match, list[str]] | None:
    """A match, and what stands for each run in its source. Other tools leave more markup out."""
    parts = shown_parts(runs)
    if match := memory.match("".join(parts)):
        return match, parts
    bare = [
        "" if run.kind in _TAGS and run.text else part if run.text else run.shown.replace("`", "")
        for run, part in zip(runs, parts, strict=True)
    ]
    match = memory.match("".join(bare)) if bare != parts else None
    return match and (match, bare)


def spaced(text: str) -> str:
    """With single spaces, as texts are compared."""
    return " ".join(plain_source(text).split())
