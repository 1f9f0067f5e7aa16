"""Which of the lock file's blocks each block of a changed source, or of an edited output, is."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise

from rapidfuzz.distance import LCSseq

from zhuyi.documents.projects.blocks import Block, all_samples, is_passage, samples_of
from zhuyi.documents.projects.lock import BlockRecord
from zhuyi.translation.scheduling.cancellation import check_cancelled

Pair = tuple[int, int]  # the index of a record, and that of a block

_MAX_CELLS = 10**9  # of the table that compares two stretches, a bit each
_MAX_SPLIT, _MAX_JOINED = 6, 4
_MAX_CHOICES = 400_000  # that are weighed in one edited stretch
_SLACK = 6  # how far a block may stand from its place, beyond what the counts explain


@dataclass
class SourceChanges:
    """Each maps a source's block to a record."""

    staying: dict[int, int]
    moved: dict[int, int]
    changed: dict[int, int]  # a new block to the one in whose place it stands


def source_changes(
    records: Sequence[BlockRecord], blocks: Sequence[Block], keys: Sequence[str]
) -> SourceChanges:
    old_keys, kept = [record.key for record in records], list[Pair]()
    anchors = rising(_unique_pairs(old_keys, keys, blocks))
    for olds, news in _between(anchors, len(records), len(keys)):
        found = _common([old_keys[i] for i in olds], [keys[j] for j in news])
        kept += [(olds[i], news[j]) for i, j in found]
    kept = sorted([*kept, *anchors])
    changes = SourceChanges({new: old for old, new in kept}, {}, {})
    gaps = list(_between(kept, len(records), len(keys)))
    unused: dict[str, deque[int]] = defaultdict(deque)
    for old in (old for olds, _ in gaps for old in olds):
        unused[old_keys[old]].append(old)
    for new in (new for _, news in gaps for new in news):
        if unused[keys[new]] and _is_distinctive(blocks[new]):
            changes.moved[new] = unused[keys[new]].popleft()
    taken = set(changes.moved.values())
    for olds, news in gaps:
        gone, come = (
            [i for i in olds if i not in taken],
            [j for j in news if j not in changes.moved],
        )
        kinds = [is_passage(records[i]) for i in gone], [bool(blocks[j].passages) for j in come]
        changes.changed |= {come[j]: gone[i] for i, j in _common(*kinds)}
    return changes


def _is_distinctive(block: Block) -> bool:
    """A rule, a fence or a cue's number says nothing about where it came from."""
    return bool(block.passages) or any(map(str.isalpha, block.whole))


def _unique_pairs(old: Sequence[str], new: Sequence[str], blocks: Sequence[Block]) -> list[Pair]:
    """The values that each side has just once, in the order of `new`."""
    in_old, in_new, places = Counter(old), Counter(new), {v: i for i, v in enumerate(old)}
    return [
        (places[value], j)
        for j, value in enumerate(new)
        if in_old[value] == in_new[value] == 1 and _is_distinctive(blocks[j])
    ]


def rising(pairs: Sequence[Pair]) -> list[Pair]:
    """The most pairs that are in order on both sides."""
    ends: list[int] = []  # for each length of a chain, the index of the pair that ends the best
    last_olds, previous = list[int](), []
    for index, (old, _) in enumerate(pairs):
        length = bisect_left(last_olds, old)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1], last_olds[length : length + 1] = [index], [old]
    chain, index = [], ends[-1] if ends else -1
    while index >= 0:
        chain.append(pairs[index])
        index = previous[index]
    return chain[::-1]


def _between(pairs: Sequence[Pair], olds: int, news: int) -> Iterator[tuple[range, range]]:
    for (a, b), (c, d) in pairwise([(-1, -1), *pairs, (olds, news)]):
        if c > a + 1 or d > b + 1:
            yield range(a + 1, c), range(b + 1, d)


def _common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """A longest common subsequence."""
    if len(old) * len(new) > _MAX_CELLS:
        return [(i, i) for i, (a, b) in enumerate(zip(old, new, strict=False)) if a == b]
    numbers: dict[Hashable, int] = {}
    sides = ([numbers.setdefault(value, len(numbers)) for value in side] for side in (old, new))
    runs = LCSseq.editops(*sides).as_matching_blocks()
    return [(run.a + n, run.b + n) for run in runs for n in range(run.size)]


@dataclass
class Piece:
    """A stretch of the output. The blocks of a passage that a person has split are one piece."""

    block: Block
    records: list[int] = field(default_factory=list)  # none if added, and several if joined
    is_split: bool = False

    @property
    def is_recut(self) -> bool:
        return self.is_split or len(self.records) > 1


def pieces_of(records: Sequence[BlockRecord], blocks: Sequence[Block]) -> list[Piece]:
    """An edited output, in its own order. A record that no piece has was deleted by a person."""
    digests = [block.digest for block in blocks]
    links = _known_edits(records, blocks)  # by the first block: records, and a count of blocks
    is_linked = {old for own, _ in links.values() for old in own}
    is_taken = {first + n for first, (_, count) in links.items() for n in range(count)}
    exact = _unique_pairs([record.written for record in records], digests, blocks)
    links |= {j: ([i], 1) for i, j in exact if i not in is_linked and j not in is_taken}
    is_linked.update(own[0] for own, _ in links.values())
    is_taken.update(links)
    anchors = rising([(links[j][0][0], j) for j in sorted(links)])
    for olds, news in _between(anchors, len(records), len(blocks)):
        free = [i for i in olds if i not in is_linked], [j for j in news if j not in is_taken]
        links |= _Aligner(records, blocks, digests, *free).links()
    pieces, index = [], 0
    while index < len(blocks):
        own, count = links.get(index, ([], 1))
        block = _as_one(blocks[index : index + count])
        if len(own) == 1 and block.frame != records[own[0]].frame:
            block = block.framed_as(records[own[0]])
        pieces.append(Piece(block, own, count > 1))
        index += count
    _link_far_apart(records, pieces)
    return pieces


def _known_edits(
    records: Sequence[BlockRecord], blocks: Sequence[Block]
) -> dict[int, tuple[list[int], int]]:
    """Split and joined passages that an update has kept needn't be guessed at again."""
    owners: dict[str, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        if record.edited:
            owners[record.edited].append(index)
    sizes = {int(stamp.partition(",")[0]) for stamp in owners}
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for first, block in enumerate(blocks if owners else ()):
        for count, last in enumerate(blocks[first : first + _MAX_SPLIT], 1):
            if last.end - block.start in sizes:
                places[_as_one(blocks[first : first + count]).stamp].append((first, count))
    return {
        places[stamp][0][0]: (own, places[stamp][0][1])
        for stamp, own in owners.items()
        if len(places[stamp]) == 1
    }


def _as_one(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    first, last = blocks[0], blocks[-1]
    whole = "".join(block.whole + block.tail for block in blocks[:-1]) + last.before + last.text
    return last._replace(before=first.before, text=whole[len(first.before) :], start=first.start)


def share(samples: Sequence[int], found: set[int]) -> float:
    """How much of a recorded text is in another."""
    return sum([sample in found for sample in samples]) / max(len(samples), 1)


class _Aligner:
    """Pairs the edited blocks between two unedited ones, as Gale and Church pair sentences."""

    def __init__(
        self,
        records: Sequence[BlockRecord],
        blocks: Sequence[Block],
        digests: Sequence[str],
        olds: Sequence[int],
        news: Sequence[int],
    ) -> None:
        self._olds, self._news = olds, news
        self._records, self._blocks = [records[i] for i in olds], [blocks[j] for j in news]
        self._digests = [digests[j] for j in news]
        self._are_passages = [is_passage(record) for record in self._records]
        self._sizes = [len(block.whole) for block in self._blocks]
        self._frames = [block.frame for block in self._blocks]
        self._samples = [samples_of(record) for record in self._records]
        self._found = lru_cache(2000)(lambda j: all_samples(self._blocks[j].whole))
        self._hits = cache(self._hits_in)

    def _hits_in(self, i: int, j: int) -> int:
        """A bit for each sample of a record that a block has."""
        found = self._found(j)
        return sum([1 << n for n, sample in enumerate(self._samples[i]) if sample in found])

    def links(self) -> dict[int, tuple[list[int], int]]:
        rows, columns = len(self._olds), len(self._news)
        if not rows or not columns:
            return {}
        if rows == columns == 1 and self._are_passages[0] == bool(self._blocks[0].passages):
            return {self._news[0]: ([self._olds[0]], 1)}
        width = min(abs(rows - columns), _MAX_CHOICES // rows) + _SLACK + columns // rows
        best: dict[Pair, tuple[float, Pair]] = {(0, 0): (0.0, (0, 0))}  # a score, and whence
        for i in range(rows + 1):
            check_cancelled()
            middle = i * columns // rows
            for j in range(max(middle - width, 0), min(middle + width, columns) + 1):
                for gain, end in self._steps(i, j) if (i, j) in best else ():
                    if end not in best or best[i, j][0] + gain > best[end][0]:
                        best[end] = best[i, j][0] + gain, (i, j)
        links, end = {}, (rows, columns)
        while end != (0, 0):
            i, j = start = best[end][1]
            if end[0] > i and end[1] > j:
                links[self._news[j]] = list(self._olds[i : end[0]]), end[1] - j
            end = start
        return links

    def _steps(self, i: int, j: int) -> Iterator[tuple[float, Pair]]:
        """The ways on from record `i` and block `j`, each with what speaks for it."""
        if i < len(self._olds):
            yield 0.0, (i + 1, j)  # deleted
        if j < len(self._news):
            yield 0.0, (i, j + 1)  # added
        if i == len(self._olds) or j == len(self._news):
            return
        record, size = self._records[i], self._sizes[j]
        if record.written == self._digests[j]:
            yield 8.0 if self._are_passages[i] else 4.0, (i + 1, j + 1)
            return
        if not (self._are_passages[i] and self._blocks[j].passages):
            is_alike = self._are_passages[i] == bool(self._blocks[j].passages)
            yield _fit(size, record.size) - (0 if is_alike else 0.7), (i + 1, j + 1)
            return
        base, hits = 1.5 if record.frame == self._frames[j] else 1.0, self._hits(i, j)
        kept = self._share(i, hits)
        yield base + 4 * kept + _fit(size, record.size), (i + 1, j + 1)
        for last in range(j + 1, min(j + _MAX_SPLIT, len(self._news))):  # split
            if size > 2 * record.size or self._news[last] != self._news[last - 1] + 1:
                break
            size, hits = size + self._sizes[last], hits | self._hits(i, last)
            if self._blocks[last].passages:
                gain = 4 * self._share(i, hits) + _fit(size, record.size) - 0.15 * (last - j)
                yield base + gain, (i + 1, last + 1)
        size, wanted = self._sizes[j], record.size
        for last in range(i + 1, min(i + _MAX_JOINED, len(self._olds))):  # joined
            if wanted > size or not self._are_passages[last]:
                break
            wanted += self._records[last].size
            kept += self._share(last, self._hits(last, j))
            gain = 4 * kept * min(1, size / wanted) ** 2 + _fit(size, wanted) - 0.3 * (last - i)
            yield base + gain, (last + 1, j + 1)

    def _share(self, i: int, hits: int) -> float:
        return hits.bit_count() / max(len(self._samples[i]), 1)


def _fit(size: int, other: int) -> float:
    return min(size, other) / max(size, other, 1)


def _link_far_apart(records: Sequence[BlockRecord], pieces: Sequence[Piece]) -> None:
    """What seems deleted may have been edited and moved, or joined to a passage elsewhere."""
    linked = {index for piece in pieces for index in piece.records}
    lost = {i: samples_of(r) for i, r in enumerate(records) if i not in linked and is_passage(r)}
    if not (wanted := {sample for samples in lost.values() for sample in samples}):
        return
    holders: dict[int, list[int]] = defaultdict(list)
    for number, piece in enumerate(pieces):
        if all(records[index].written != piece.block.digest for index in piece.records):
            for sample in all_samples(piece.block.whole) & wanted:
                holders[sample].append(number)
    for index, samples in lost.items():
        counts = Counter(number for sample in samples for number in holders[sample][:100])
        for number, count in counts.most_common(3):
            piece = pieces[number]
            size = sum(records[each].size for each in (*piece.records, index))
            least = 0.75 if piece.records else 0.5
            if (
                count >= max(least * len(samples), 3)
                and len(piece.block.whole) >= least * size * 1.1
            ):
                piece.records.append(index)
                break
