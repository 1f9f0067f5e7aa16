"""Make a source's changes in an output that people have edited.

The output is patched: its pieces stay where they are, with their present text, unless their source
has changed, moved or gone.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import groupby, pairwise
from typing import NamedTuple

from zhuyi.documents.projects.blocks import Block, all_samples, samples_of
from zhuyi.documents.projects.lock import BlockRecord
from zhuyi.documents.projects.matching import Piece, SourceChanges, rising, share

_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[。！？]|\Z)\s*", re.DOTALL)


class _Placed(NamedTuple):
    block: Block
    new: int | None  # the source's block that it stands for; of a joined piece, the last
    piece: int | None  # the output's piece that it is, or whose place it has


class Merge:
    """`blocks` are the source's. `renewed` are those that need a new translation."""

    def __init__(
        self,
        records: Sequence[BlockRecord],
        blocks: Sequence[Block],
        changes: SourceChanges,
        pieces: Sequence[Piece],
    ) -> None:
        self._records, self._blocks, self._changes = records, blocks, changes
        self.pieces = pieces
        self.old_of = changes.staying | changes.moved
        self._new_of = {old: new for new, old in self.old_of.items()}
        self.piece_of = {old: n for n, piece in enumerate(pieces) for old in piece.records}
        self.renewed: set[int] = set()
        self.stamps: dict[int, str] = {}  # of the split and joined pieces that `text` has kept

    def is_edited(self, piece: Piece) -> bool:
        return [self._records[old].written for old in piece.records] != [piece.block.digest]

    def renew(self, unwanted: Set[int]) -> None:
        """Besides the new blocks, renew those of some passages, and all that must go with them."""
        blocks, parts = self._blocks, dict[int, list[int]]()
        for new, block in enumerate(blocks):
            for passage in block.passages:
                parts.setdefault(passage, []).append(new)
        waiting = [new for passage in unwanted for new in parts[passage]]
        waiting += [
            n for n in range(len(blocks)) if n not in self.old_of and not self._stays_out(n)
        ]
        for piece in self.pieces:
            if not all(old in self._new_of for old in piece.records):
                waiting += self.sources_of(piece)
        while waiting:
            if (new := waiting.pop()) in self.renewed:
                continue
            self.renewed.add(new)
            waiting += [other for passage in blocks[new].passages for other in parts[passage]]
            if (number := self.piece_of.get(self.old_of.get(new, -1))) is not None:
                waiting += self.sources_of(self.pieces[number])
            elif self._is_deleted(new):  # a cell needs its row, and a subtitle its timing
                waiting += [n for n in (new - 1, new + 1) if self._is_needed_by(n, new)]

    def sources_of(self, piece: Piece) -> list[int]:
        return [self._new_of[old] for old in piece.records if old in self._new_of]

    def _is_deleted(self, new: int) -> bool:
        old = self.old_of.get(new, self._changes.changed.get(new))
        return old is not None and old not in self.piece_of

    def _is_needed_by(self, neighbour: int, new: int) -> bool:
        if not self._is_deleted(neighbour):
            return False
        line_ends = self._blocks[min(neighbour, new)].tail.count("\n")
        return line_ends < (1 if self._blocks[neighbour].passages else 2)

    def _stays_out(self, new: int) -> bool:
        """A changed line of code, say, in a stretch that a person has deleted."""
        if self._blocks[new].passages:
            return False
        return self._is_deleted(new) or (self._is_deleted(new - 1) and self._is_deleted(new + 1))

    def taken_out(self) -> Iterator[tuple[Piece, int | None]]:
        """The pieces that don't last, each with the source's block that takes its place."""
        successors = {old: new for new, old in self._changes.changed.items()}
        for piece in self.pieces:
            gone = [old for old in piece.records if old not in self._new_of]
            if gone:
                yield piece, successors.get(gone[0])
            elif piece.records and self._new_of[piece.records[0]] in self.renewed:
                yield piece, self._new_of[piece.records[0]]

    def cut_apart(self, piece: Piece) -> dict[int, str]:
        """Of passages that a person has joined, the sentences of those whose source remains."""
        samples = [samples_of(self._records[old]) for old in piece.records]
        parts, owner = [""] * len(samples), 0
        for sentence in _SENTENCE.findall(piece.block.text):
            found = all_samples(sentence)
            shares = [share(each, found) for each in samples]
            if max(shares) > shares[owner]:
                owner = max(range(owner + 1, len(shares)), key=shares.__getitem__, default=owner)
            parts[owner] += sentence
        if not all(
            share(each, all_samples(part)) >= 0.5 and _is_balanced(part)
            for each, part in zip(samples, parts, strict=True)
        ):
            return {}
        lasting = zip(piece.records, parts, strict=True)
        return {self._new_of[old]: part.strip() for old, part in lasting if old in self._new_of}

    def tears_a_frame(self, made: Sequence[Block]) -> bool:
        """Whether a passage goes, moves or gets other tags, though its own are on other lines."""
        successors = {old: new for new, old in self._changes.changed.items()} | self._new_of
        for number, piece in enumerate(self.pieces):
            near = self.pieces[max(number - 1, 0) : number + 2]
            if not piece.records or all(each.records or each.block.passages for each in near):
                continue
            frame, new = self._records[piece.records[0]].frame, successors.get(piece.records[0])
            if piece.block.frame != frame and (
                new is None or new in self._changes.moved or made[new].frame != frame
            ):
                return True
        return False

    def text(
        self,
        written: Mapping[int, Block],
        records: Sequence[BlockRecord],
        reframed: Callable[[Piece, int], Block],
    ) -> str:
        """`written` has the renewed blocks, and `records` are the new ones, one for each block."""
        slots: list[list[_Placed]] = [
            [] if piece.records else [_Placed(piece.block, None, number)]
            for number, piece in enumerate(self.pieces)
        ]
        added = self._added_after(-1)  # what a person put after the block that was last placed
        first: list[_Placed] = []
        cursor, used = slots[added[-1]] if added else first, set[int]()
        elsewhere = self._joined_from_elsewhere()
        for new in range(len(self._blocks)):
            if new in elsewhere:
                cursor += [_Placed(written[new], new, None)] if new in self.renewed else []
                continue
            old = self._changes.staying.get(new, self._changes.changed.get(new))
            number = self.piece_of.get(self._changes.moved.get(new, -1 if old is None else old))
            is_in_place = old is not None and number is not None and number not in used
            if new in self.renewed and not is_in_place:
                twin = next((n for n in added if self._says(self.pieces[n], records[new])), None)
                if twin is None:
                    cursor.append(_Placed(written[new], new, None))
                else:  # a person has already put it in
                    added.remove(twin)
                continue
            if number is None or number in used:
                continue
            piece = self.pieces[number]
            if new in self.renewed:
                placed = _Placed(written[new], new, None)
            elif new in self.old_of:
                placed = _Placed(reframed(piece, new), max(self.sources_of(piece)), number)
            else:
                continue
            if is_in_place:
                slots[number].append(placed)
                added = self._added_after(number)
                cursor = slots[added[-1] if added else number]
            elif not any(each in self._changes.staying for each in self.sources_of(piece)):
                cursor.append(placed)
                for follower in self._added_after(number) if self._blocks[new].passages else ():
                    cursor += [slots[follower].pop(0)] if slots[follower] is not cursor else []
            else:
                continue
            used.add(number)
        output = [*first, *(placed for slot in slots for placed in slot)]
        for block, _, number in output:
            if number is not None and self.pieces[number].is_recut:
                self.stamps |= dict.fromkeys(self.sources_of(self.pieces[number]), block.stamp)
        return self._joined(output, records)

    def _joined_from_elsewhere(self) -> set[int]:
        """A joined piece has the place of one of its passages. These are the others."""
        if all(len(piece.records) < 2 for piece in self.pieces):
            return set()
        in_place = sorted((self._changes.staying | self._changes.changed).items())
        pairs = [(self.piece_of[old], new) for new, old in in_place if old in self.piece_of]
        firsts = [next(same) for _, same in groupby(pairs, key=lambda pair: pair[0])]
        places = dict(rising(firsts))
        return {
            new
            for number, new in pairs
            if len(self.pieces[number].records) > 1
            and places.get(number, None if new in self.renewed else new) != new
        }

    def _added_after(self, number: int) -> list[int]:
        end = number + 1
        while end < len(self.pieces) and not self.pieces[end].records:
            end += 1
        return list(range(number + 1, end))

    @staticmethod
    def _says(piece: Piece, record: BlockRecord) -> bool:
        if piece.block.digest == record.written:
            return True
        samples, size = samples_of(record), len(piece.block.whole)
        is_as_long = 0.7 * record.size < size < 1.5 * record.size
        return (
            is_as_long and len(samples) > 4 and share(samples, all_samples(piece.block.whole)) > 0.8
        )

    def _joined(self, placed: Sequence[_Placed], records: Sequence[BlockRecord]) -> str:
        end = _Placed(Block("", "", "", ""), len(self._blocks), len(self.pieces))
        return "".join(
            a.block.whole + self._gap(a, b, records) for a, b in pairwise([*placed, end])
        )

    def _gap(self, left: _Placed, right: _Placed, records: Sequence[BlockRecord]) -> str:
        """The line ends between two blocks, from the document in which they are neighbours."""
        if left.piece is not None and left.piece + 1 == right.piece:
            old = self.old_of.get(-1 if left.new is None else left.new)
            is_same = old is None or self._records[old].source == records[left.new or 0].source
            if is_same or (left.new or 0) + 1 != right.new:
                return left.block.tail
        if left.new is not None and left.new + 1 == right.new:
            return self._blocks[left.new].tail
        if right.piece == len(self.pieces):
            return self._blocks[-1].tail
        gaps = [left.block.tail]
        gaps += [self._blocks[right.new - 1].tail] if right.new else []
        gaps += [self.pieces[right.piece - 1].block.tail] if right.piece else []
        if left.piece == len(self.pieces) - 1 or left.new == len(self._blocks) - 1:
            gaps += [block.tail for block in self._blocks[:2]]  # a last line needed no gap
        return max(gaps, key=lambda gap: gap.count("\n"))


def _is_balanced(text: str) -> bool:
    """Whether no markup seems to reach out of it."""
    opened = len(re.findall(r"<(?!br\b|img\b)[A-Za-z][^<>]*(?<!/)>", text))
    pairs_up = all(text.count(mark) % 2 == 0 for mark in ("*", "**", "`", "~~"))
    return pairs_up and opened == text.count("</") and text.count("[") == text.count("]")
