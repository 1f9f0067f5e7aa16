"""Place tags round the words that translate theirs. They stay nested, and none comes out empty."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zhuyi.translation.aligning.alignment import Attention, Span
from zhuyi.translation.runs import Runs, text_run
from zhuyi.translation.segmenting.segments import Mark, Segment

Placed = tuple[int, bool, Runs]  # where in the translation, whether it needs spaces, and what

_CJK = "\u2e80-\u9fff\uf900-\ufaff"
UNIT = re.compile(rf"[{_CJK}]|\d+(?:[.,]\d+)+|[^\W{_CJK}]+(?:['’](?=s\b|t\b)\w)?|\S")  # never split


@dataclass
class _Node:
    mark: Mark
    close: Mark | None = None
    children: list["_Node"] = field(default_factory=list)


def place_marks(
    segment: Segment,
    text: str,
    attention: Attention,
    whole: Sequence[Span],
    anchors: Sequence[tuple[int, int, int, int]],
) -> list[Placed]:
    """In the order of the translation. `whole` are stretches of it that no tag may enter, and
    `anchors` are stretches of the source with those of the translation known to match them."""
    units: list[Span] = []
    for start, end in (match.span() for match in UNIT.finditer(text)):
        joined = units and any(first < start < last for first, last in whole)
        units.append((units.pop()[0] if joined else start, end))
    stack: list[_Node] = [_Node(Mark(0, "open", ()))]
    for mark in segment.marks:
        if mark.role == "close":
            stack.pop().close = mark
            continue
        stack[-1].children.append(node := _Node(mark))
        if mark.role == "open":
            stack.append(node)
    placer = _Placer(segment.text, text, units, attention, anchors)
    placed, earliest = [], 0
    for place, is_loose, runs in placer.place(stack[0].children, 0, len(units)):
        earliest = max(earliest, place)
        placed.append((earliest, is_loose, runs))
    return placed


@dataclass
class _Placer:
    source: str
    text: str
    units: list[Span]
    attention: Attention
    anchors: Sequence[tuple[int, int, int, int]]

    def place(self, nodes: Sequence[_Node], low: int, high: int) -> Iterator[Placed]:
        """Among the units from `low` to `high`. Nothing moves across an unpaired tag."""
        start = 0
        for index, node in enumerate(nodes):
            if node.mark.role == "unpaired":
                gap = self._gap(node.mark.place, low, high)
                yield from self._place_freely(nodes[start:index], low, gap)
                yield self._at(gap, node.mark.runs[0].kind == "open"), False, node.mark.runs
                start, low = index + 1, gap
        yield from self._place_freely(nodes[start:], low, high)

    def _place_freely(self, nodes: Sequence[_Node], low: int, high: int) -> Iterator[Placed]:
        gains = {i: self._gains(node) for i, node in enumerate(nodes) if node.close}
        is_free = np.array([low <= index < high for index in range(len(self.units))], bool)
        is_word = np.array([self.text[start].isalnum() for start, _ in self.units], bool)
        ranges: dict[int, Span] = {}
        # The surest pair chooses first, and leaves a word for each of the others.
        for rank, index in enumerate(sorted(gains, key=lambda i: -gains[i].max(initial=0))):
            if spare := int((is_free & is_word).sum()):
                longest = max(1, spare - (len(gains) - rank - 1))
                ranges[index] = first, last = _best_range(gains[index], is_free, is_word, longest)
                is_free[first:last] = False
        events: list[tuple[int, int, list[Placed]]] = []
        for index, node in enumerate(nodes):
            if node.close and index in ranges:
                first, last = ranges[index]
                start, end = self.units[first][0], self.units[last - 1][1]
                inner = [
                    (min(max(at, start), end), is_loose, runs)
                    for at, is_loose, runs in self.place(node.children, first, last)
                ]
                opening, closing = (start, False, node.mark.runs), (end, False, node.close.runs)
                events.append((first, 1, [opening, *inner, closing]))
                continue
            gap = self._gap(node.mark.place, low, high)
            for first, last in ranges.values():  # it stood outside every pair, and stays so
                if first < gap < last:
                    gap = first if gap - first < last - gap else last
            is_loose = node.mark.role != "point"
            events.append((gap, 0, [(self._at(gap, False), is_loose, self._as_written(node))]))
        for *_, placed in sorted(events, key=lambda event: event[:2]):
            yield from placed

    def _as_written(self, node: _Node) -> Runs:
        """A pair for which the translation has no word left keeps the source's words."""
        if not node.close:
            return node.mark.runs
        runs, done = [*node.mark.runs], node.mark.place
        for child in node.children:
            runs += [text_run(self.source[done : child.mark.place]), *self._as_written(child)]
            done = (child.close or child.mark).place
        return [*runs, text_run(self.source[done : node.close.place]), *node.close.runs]

    def _gains(self, node: _Node) -> NDArray[np.float64]:
        """For each unit, what it counts for or against lying inside the pair."""
        assert node.close
        start, end = node.mark.place, node.close.place
        shares = np.array(self.attention.share((start, end), self.units))
        inside = self.source[start:end].strip()
        copies = [i for i, (a, b) in enumerate(self.units) if self.text[a:b] == inside]
        if len(copies) == self.source.count(inside) == 1 and not inside.islower():
            shares[copies[0]] += 1  # a name or a number
        for first, last, target_first, target_last in self.anchors:
            for index, (a, _) in enumerate(self.units):
                if target_first <= a < target_last:
                    shares[index] = 2.0 if start < last and first < end else -2.0
        gains: NDArray[np.float64] = shares - min(0.5, 0.65 * shares.max(initial=0))
        return gains

    def _gap(self, place: int, low: int, high: int) -> int:
        """How many units go before a place: the gap that the least attention crosses."""
        if not self.source[:place].strip():
            return low
        if not self.source[place:].strip():
            return high
        shares = np.array(self.attention.share((0, place), self.units[low:high]))
        return low + int(np.concatenate([[0], (shares - 0.5).cumsum()]).argmax())

    def _at(self, gap: int, before_the_next: bool) -> int:
        if before_the_next:
            return self.units[gap][0] if gap < len(self.units) else len(self.text)
        return self.units[gap - 1][1] if gap else 0


def _best_range(
    gains: NDArray[np.float64], is_free: NDArray[np.bool_], is_word: NDArray[np.bool_], longest: int
) -> Span:
    """The free units in a row with the largest sum. They hold one to `longest` words."""
    totals, words, taken = (np.concatenate([[0], a.cumsum()]) for a in (gains, is_word, ~is_free))
    counts = words[None] - words[:, None]  # (first, last)
    allowed = (counts >= 1) & (counts <= longest) & (taken[None] == taken[:, None])
    sums = np.where(allowed, totals[None] - totals[:, None], -np.inf)
    first, last = np.unravel_index(sums.argmax(), sums.shape)
    return int(first), int(last)
