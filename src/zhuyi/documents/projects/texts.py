"""Update a text document passage by passage."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from zhuyi.documents.base import Document, Patches, Rendering, Source
from zhuyi.documents.formats import parse
from zhuyi.documents.projects import adopting
from zhuyi.documents.projects.blocks import (
    Block,
    all_samples,
    blocks_of,
    is_made_from,
    keys_of,
    record_of,
    rendered,
    samples_of,
    source_stamp,
    unedited_blocks,
)
from zhuyi.documents.projects.lock import BlockRecord, FileRecord
from zhuyi.documents.projects.matching import Piece, pieces_of, share, source_changes
from zhuyi.documents.projects.merging import Merge
from zhuyi.documents.projects.replaced import Replaced
from zhuyi.documents.projects.structure import (
    delimiter_of,
    has_moved_columns,
    is_sound,
    redelimited,
)
from zhuyi.documents.projects.update import Compared, Part, Request, Status, Update
from zhuyi.documents.translating import FROM_MEMORY, Translated
from zhuyi.errors import require
from zhuyi.translation.remembering.shown import as_shown
from zhuyi.translation.runs import Runs, text_run

_NEAREST = 40  # new passages among which the successor of a replaced edit is looked for


@dataclass
class TextUpdate(Update):
    @cached_property
    def _patches(self) -> Patches:
        assert isinstance(self.document, Patches)
        return self.document

    @cached_property
    def _blocks(self) -> list[Block]:
        return blocks_of(self._patches)

    @cached_property
    def _keys(self) -> list[str]:
        return keys_of(self._blocks)

    @cached_property
    def _delimiters(self) -> tuple[str, str]:
        """The output's and the source's. A spreadsheet saves a table with its own."""
        if self.format != "csv":
            return "", ""
        return delimiter_of(self.existing.text), delimiter_of(self.source.text)

    @cached_property
    def _output(self) -> Source:
        text = redelimited(self.existing.text, *self._delimiters)
        return self.existing if text is self.existing.text else self.existing.with_text(text)

    @cached_property
    def _parsed_output(self) -> tuple[Patches, list[Block]]:
        # What its reader would notice is no news about this run.
        document = parse(self._output.unheard(), self.format)
        assert isinstance(document, Patches)
        return document, blocks_of(document)

    @cached_property
    def _records(self) -> list[BlockRecord]:
        if not self.output:
            return []
        if self.record.blocks:
            return [*map(BlockRecord.read, self.record.blocks)]
        if self.record.passages:
            source = self._patches, self._blocks, self._keys
            return adopting.from_format_1(self.record, *source, *self._parsed_output)
        return adopting.guessed(self._blocks, self._keys, len(self._output.text))

    @cached_property
    def _unedited(self) -> list[Block] | None:
        return unedited_blocks(self._output.text, self._records) if self.output else []

    @cached_property
    def _merge(self) -> Merge:
        if self._unedited is not None:
            pieces = [Piece(block, [index]) for index, block in enumerate(self._unedited)]
        else:
            pieces = pieces_of(self._records, self._parsed_output[1])
        changes = source_changes(self._records, self._blocks, self._keys)
        self._changed = changes.changed
        return Merge(self._records, self._blocks, changes, pieces)

    @property
    def is_edited(self) -> bool:
        """Whether any of the output is a person's, as a memory's text is too."""
        return self._unedited is None or any(r.origin == FROM_MEMORY for r in self._records)

    @property
    def has_as_many_passages(self) -> bool:
        """A subtitle's lines are counted, since its translation may group them otherwise."""
        sides = self._blocks, self._parsed_output[1] if self.output else []
        return len({sum(bool(block.passages) for block in side) for side in sides}) == 1

    def is_behind(self) -> bool:
        return not is_made_from(self.source.text, self._records)

    def compared(self) -> list[Compared]:
        merge, passages = self._merge, self.document.passages
        statuses: dict[int, list[Status]] = defaultdict(list)
        texts: dict[int, list[str]] = defaultdict(list)
        origins, first_of, joined = {}, dict[int, int](), defaultdict(list)
        for new, block in enumerate(self._blocks):
            old = merge.old_of.get(new, self._changed.get(new, -1))
            if not block.passages:
                continue
            if (number := merge.piece_of.get(old)) is None:
                for passage in block.passages if new not in merge.old_of else ():
                    statuses[passage].append("missing")
                continue
            piece, origin = merge.pieces[number], self._records[old].origin
            first = first_of.setdefault(number, block.passages[0])
            if first != block.passages[0] and new in merge.old_of:
                joined[first].append(block.passages[0])
                continue
            status: Status = "memory" if origin == FROM_MEMORY else "machine"
            status = "edited" if merge.is_edited(piece) else status
            if new not in merge.old_of:
                status = "stale" if status == "machine" else "outdated"
            found = self._texts_in(piece)
            if len(found) != len(block.passages):
                found = [" ".join(found), *[""] * (len(block.passages) - 1)]
            for passage, text in zip(block.passages, found, strict=True):
                statuses[passage].append(status)
                texts[passage].append(text)
                origins[passage] = origin if len(block.passages) == 1 else ""
        compared = []
        for number, found_statuses in sorted(statuses.items()):
            order = ("outdated", "stale", "missing", "edited", "memory", "machine")
            status, whole = min(found_statuses, key=order.index), passages[number]
            for other in joined[number]:  # a person has made one passage of them
                runs = [*whole.runs, text_run(" "), *passages[other].runs]
                whole = whole._replace(runs=runs)
            origin = origins.get(number, "")
            confidence = float(origin) if origin[:1].isdigit() else None
            compared.append(Compared(number, whole, status, " ".join(texts[number]), confidence))
        return compared

    def _texts_in(self, piece: Piece) -> list[str]:
        """What a reader sees in a piece of the output, for each passage that it has there."""
        passages = self._parsed_output[0].passages
        return [
            as_shown(passages[n].runs).strip() if self._sizes[n] == 1 else block.text
            for block in self._blocks_in(piece)
            for n in block.passages
        ] or [piece.block.text]

    def _blocks_in(self, piece: Piece) -> list[Block]:
        """As the format's reader cuts them."""
        blocks, ends = self._parsed_output[1], (piece.block.start, piece.block.end)
        return blocks[slice(*(bisect_left(blocks, n, key=lambda b: b.start) for n in ends))]

    @cached_property
    def _sizes(self) -> Counter[int]:
        """How many blocks each passage of the output fills."""
        return Counter(n for block in self._parsed_output[1] for n in block.passages)

    def plan(self, request: Request) -> Document | None:
        self._request = request
        is_other = self.record.settings != request.settings
        if self.output and not (self.record.blocks or self.record.passages):
            # It is Zhuyi's as far as Zhuyi would write just that.
            trial = request.try_out(self.source, self.document)
            self._records = adopting.tried(self._patches, self._blocks, self._keys, trial)
            vars(self).pop("_unedited", None), vars(self).pop("_merge", None)
            is_other = False
        self.is_kept = self._unedited is None
        if self.output and not (is_other or request.corrected or self.is_behind()):
            return None
        merge, unwanted = self._merge, set(request.corrected)
        if is_other and not self.is_kept:  # in an edited file, a person has approved the rest
            for new, old in merge.old_of.items():
                if self._records[old].origin != FROM_MEMORY:
                    unwanted.update(self._blocks[new].passages)
        merge.renew(unwanted)
        self._taken_out = [
            (piece, new)
            for piece, new in merge.taken_out()
            if merge.is_edited(piece) or self._records[piece.records[0]].origin == FROM_MEMORY
        ]
        self.replaced = [self._replaced(piece) for piece, _ in self._taken_out]
        self._numbers = sorted({n for new in merge.renewed for n in self._blocks[new].passages})
        passages = [self.document.passages[number] for number in self._numbers]
        return Part(passages, self._write, self.document.source_lang, self.document.target_lang)

    def edits(self) -> list[Replaced]:
        """All that people have edited in an output whose source has gone."""
        if not self.record.blocks or self._unedited is not None:
            return []
        return [
            Replaced(piece.block.text, key=self._records[piece.records[0]].key)
            for piece in pieces_of(self._records, self._parsed_output[1])
            if len(piece.records) == 1
            and piece.block.digest != self._records[piece.records[0]].written
        ]

    def _replaced(self, piece: Piece) -> Replaced:
        """Only a passage whose source has left this file may come back."""
        [old, *others], block = piece.records, piece.block
        if others or not block.text or self._records[old].key in self._key_set:
            return Replaced(block.whole.strip())
        if block.frame != self._records[old].frame:
            return Replaced(block.whole.strip())
        return Replaced(block.text, key=self._records[old].key)

    @cached_property
    def _key_set(self) -> set[str]:
        return set(self._keys)

    def _write(self, translations: Sequence[Runs], language: str | None) -> bytes:
        merge, runs = self._merge, [passage.runs for passage in self.document.passages]
        for number, translation in zip(self._numbers, translations, strict=True):
            runs[number] = translation
        rendering = Rendering(self._patches, runs, language)
        made = [rendered(b, rendering, n in merge.renewed) for n, b in enumerate(self._blocks)]
        self._new_records = [self._record(new, block) for new, block in enumerate(made)]
        written = self._with_peoples_text({new: made[new] for new in merge.renewed})
        self.replaced = [
            self._replaced(piece)._replace(new_source=self._successor(piece, new))
            for piece, new in self._taken_out
            if new not in written or written[new].whole != piece.block.whole
        ]

        def reframed(piece: Piece, new: int) -> Block:
            old, block = self._records[merge.old_of[new]], piece.block
            if made[new].frame == old.frame or len(piece.records) > 1:
                return block
            if block.frame not in (old.frame, made[new].frame):
                self.replaced.append(Replaced(block.whole.strip()))
            return block._replace(before=made[new].before, after=made[new].after)

        text = merge.text(written, self._new_records, reframed)
        for new, record in enumerate(self._new_records):
            if (edited := merge.stamps.get(new, "")) != record.edited:
                self._new_records[new] = record._replace(edited=edited)
        if not self.output:
            return self.source.encode(text)
        require(
            self.format not in ("csv", "tsv") or not has_moved_columns(text, self.source.text),
            f"Columns of {self._output.name} have been moved, so new rows wouldn't fit. Put them "
            "back in the source's order, with any of your own at the end.",
            "{overwrite} replaces it.",
        )
        is_torn = self.format == "html" and merge.tears_a_frame(made)
        if is_torn or (self.is_kept and not is_sound(text, self._output, self.source, self.format)):
            text = self._laid_out_as_the_source(made, written)
        return self.existing.encode(redelimited(text, *reversed(self._delimiters)))

    def _laid_out_as_the_source(self, made: Sequence[Block], written: dict[int, Block]) -> str:
        """Passages keep their text. Whatever else people have changed is only saved."""
        texts = {}
        for piece in self._merge.pieces:
            if news := self._merge.sources_of(piece):
                parts = [block.text for block in self._blocks_in(piece)]
                is_split = piece.is_split and all(parts) and self.format == "html"
                texts[min(news)] = piece.block.text if is_split else next(filter(None, parts), "")
        texts |= {new: block.text for new, block in written.items()}
        text = "".join(
            b.before + texts.get(new, "") + b.after + b.tail for new, b in enumerate(made)
        )
        require(
            is_sound(text, self._output, self.source, self.format),
            f"The source's changes don't fit the edits in {self._output.name}, which is kept.",
            "{overwrite} replaces it.",
        )
        present = "".join(text.split()) + "".join("".join(e.text.split()) for e in self.replaced)
        edited = (piece.block.whole for piece in self._merge.pieces if self._merge.is_edited(piece))
        self.replaced += [Replaced(e.strip()) for e in edited if "".join(e.split()) not in present]
        return text

    def _record(self, new: int, made: Block) -> BlockRecord:
        """It is of what Zhuyi wrote, or would have, whatever a person has made of that."""
        merge, source = self._merge, self._blocks[new]
        if new in merge.renewed or new not in merge.old_of:
            return record_of(self._keys[new], source, made)
        record = self._records[old := merge.old_of[new]]
        size, stamp = source_stamp(source)
        if stamp != record.source:
            record = record._replace(source_size=size, source=stamp)
        if made.frame == record.frame:
            return record
        piece = merge.pieces[merge.piece_of[old]] if old in merge.piece_of else None
        if piece and not merge.is_edited(piece):
            made = made._replace(text=piece.block.text)
            return record_of(record.key, source, made, record.origin)
        lengths = sum(map(int, record.frame.split(",")[:2]))
        size = record.size - lengths + len(made.before + made.after)
        return record._replace(frame=made.frame, size=size)

    def _with_peoples_text(self, written: dict[int, Block]) -> dict[int, Block]:
        """What can be kept of people's work in the blocks that have a new translation."""
        merge, texts = self._merge, dict[int, str]()
        for new, block in written.items():
            is_new, earlier = block.passages and new not in merge.old_of, self._request.earlier_edit
            if is_new and earlier and (edit := earlier(self._keys[new])) is not None:
                texts[new] = edit
        for piece, successor in self._taken_out:
            old, new = self._records[piece.records[0]], -1 if successor is None else successor
            if len(piece.records) > 1:
                texts |= merge.cut_apart(piece)
            elif new in written and not piece.is_split and written[new].frame == old.frame:
                framed = piece.block._replace(text=written[new].text)  # a person's frame stays
                written[new] = framed if piece.block.text and framed.text else written[new]
        for new, text in texts.items():
            if self._request.corrected.isdisjoint(self._blocks[new].passages):
                written[new] = written[new]._replace(text=text)
        return written

    def _successor(self, piece: Piece, new: int | None) -> str:
        """The source of the new passage that is most like a replaced one, or else in its place."""
        if not piece.block.text:
            return ""
        if new not in self._merge.old_of:
            found, middle = all_samples(piece.block.text), bisect_left(self._fresh, new or 0)
            near = self._fresh[max(middle - _NEAREST, 0) : middle + _NEAREST]
            shares = {n: share(samples_of(self._new_records[n]), found) for n in near}
            best = max(shares, key=shares.__getitem__, default=-1)
            new = (
                best
                if shares.get(best, 0) > shares.get(-1 if new is None else new, 0) + 0.3
                else new
            )
        if new is None or not self._blocks[new].passages:
            return ""
        return as_shown(self.document.passages[self._blocks[new].passages[0]].runs).strip()

    @cached_property
    def _fresh(self) -> list[int]:
        return sorted(self._merge.renewed - self._merge.old_of.keys())

    def recorded(self, done: Translated | None) -> FileRecord:
        records = self._new_records if done else self._records
        if done:
            origins = dict(zip(self._numbers, done.origins, strict=True))
            for new in self._merge.renewed:
                if passages := self._blocks[new].passages:
                    records[new] = records[new]._replace(origin=origins[passages[0]])
        return FileRecord(settings=self._request.settings, blocks=[*map(str, records)])
