"""Records for a text output that has none of today's: a person's own, or one under format 1."""

from collections import defaultdict, deque
from collections.abc import Sequence

from zhuyi.documents.base import Patches, Rendering
from zhuyi.documents.projects.blocks import Block, record_of, rendered
from zhuyi.documents.projects.lock import NOT_WRITTEN, BlockRecord, FileRecord, digest
from zhuyi.documents.translating import FROM_MEMORY, Translated
from zhuyi.translation.runs import as_text

_UNKNOWN = Block("", "", "", "")


def tried(
    source: Patches, blocks: Sequence[Block], keys: Sequence[str], trial: Translated
) -> list[BlockRecord]:
    """As if Zhuyi had written its own translation, and a person had then made the output of it."""
    rendering = Rendering(source, trial.runs, trial.language)
    return [
        record_of(key, block, rendered(block, rendering, with_text=True))._replace(
            origin=trial.origins[block.passages[0]] if block.passages else NOT_WRITTEN
        )
        for key, block in zip(keys, blocks, strict=True)
    ]


def guessed(blocks: Sequence[Block], keys: Sequence[str], output_size: int) -> list[BlockRecord]:
    """With no model, passages are told by their frames, lengths, names and numbers."""
    frames = sum(len(block.before + block.after + block.tail) for block in blocks)
    ratio = max(output_size - frames, 1) / max(sum(len(block.text) for block in blocks), 1)
    return [_guess(key, block, ratio) for key, block in zip(keys, blocks, strict=True)]


def _guess(key: str, block: Block, ratio: float) -> BlockRecord:
    record = record_of(key, block, block)
    if not block.passages:
        return record
    size = len(block.before + block.after) + max(round(ratio * len(block.text)), 1)
    return record._replace(written=NOT_WRITTEN, size=size)


def from_format_1(
    record: FileRecord,
    source: Patches,
    blocks: Sequence[Block],
    keys: Sequence[str],
    output: Patches,
    output_blocks: Sequence[Block],
) -> list[BlockRecord]:
    """Format 1 has digests of the whole files, and of each passage's words without its markup."""
    made_from, written = record.digests.split()[:2]
    is_unedited = written == digest(output.source.content.replace(b"\r\n", b"\n"))
    is_current = made_from == digest(source.source.text)
    guesses = guessed(blocks, keys, len(output.source.text))
    ours, theirs = _by_words(source, blocks), _by_words(output, output_blocks)
    lines = {block.whole for block in output_blocks}
    pairs = [line.split()[:2] for line in record.passages]

    def as_written(guess: BlockRecord, block: Block, words: str, index: int) -> BlockRecord:
        """For the passage's block with that index."""
        if not theirs[words] or index >= len(theirs[words][0]):
            return guess
        found = output_blocks[theirs[words][0][index]]
        runs = output.passages[found.passages[0]].runs
        is_ours = is_unedited or all(run.kind == "text" for run in runs)  # no markup to edit
        origin = NOT_WRITTEN if is_ours else FROM_MEMORY
        return record_of(guess.key, block, found, origin)._replace(frame=guess.frame)

    if is_unedited and not is_current:  # all is Zhuyi's, so all is made again
        return [_gone(record_of("", block, block)) for block in output_blocks]
    records, done = list[BlockRecord](), set[int]()

    def add_lines_before(index: int) -> None:
        """A line that the output lacks may be new, so the source's replaces what is there."""
        start = index
        while start and start - 1 not in done and not blocks[start - 1].passages:
            start -= 1
        for line in range(start, index):
            is_there = is_current or blocks[line].whole in lines
            records.append(guesses[line] if is_there else _gone(guesses[line], NOT_WRITTEN))
        done.update(range(start, index))

    if is_current and len(pairs) == len(source.passages):
        counts: dict[int, int] = defaultdict(int)
        for guess, block in zip(guesses, blocks, strict=True):
            if block.passages:
                number = block.passages[0]
                guess = as_written(guess, block, pairs[number][1], counts[number])
                counts[number] += 1
            records.append(guess)
        return records
    size = len(output.source.text) // len(pairs) + 1
    for words, translation in pairs:
        indices = ours[words].popleft() if ours[words] else []
        for part, index in enumerate(indices):
            add_lines_before(index)
            records.append(as_written(guesses[index], blocks[index], translation, part))
            done.add(index)
        if not indices:
            guess = BlockRecord("-", 0, "-", NOT_WRITTEN, size, _UNKNOWN.frame, NOT_WRITTEN, "-")
            parts = theirs[translation][0] if theirs[translation] else [None]
            for part, found in enumerate(parts):
                block = _UNKNOWN if found is None else output_blocks[found]
                guess = guess._replace(frame=block.frame)
                records.append(_gone(as_written(guess, block, translation, part)))
    add_lines_before(len(blocks))
    return records


def _gone(record: BlockRecord, written: str | None = None) -> BlockRecord:
    """For a block that no source has any longer."""
    return record._replace(key="-", source="-", written=written or record.written)


def _by_words(document: Patches, blocks: Sequence[Block]) -> dict[str, deque[list[int]]]:
    """For each passage, under format 1's digest of it, the indices of its blocks."""
    indices: dict[int, list[int]] = defaultdict(list)
    for index, block in enumerate(blocks):
        if block.passages:
            indices[block.passages[0]].append(index)
    found: dict[str, deque[list[int]]] = defaultdict(deque)
    for number, own in indices.items():
        found[digest(" ".join(as_text(document.passages[number].runs).split()))].append(own)
    return found
