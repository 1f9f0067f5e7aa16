"""Lay a text out as segments for the model, and runs that are copied between them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from zhuyi import languages
from zhuyi.errors import UserError
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.checking.detector import language_group
from zhuyi.translation.checking.language_check import other_language
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.copying import is_only_data
from zhuyi.translation.protecting.formatting import with_words_whole
from zhuyi.translation.protecting.glossary import INFLECTED
from zhuyi.translation.protecting.icu import Message, find_messages
from zhuyi.translation.protecting.notation import split_labels, with_notation, without_struck_out
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.remembering.memory import Memory
from zhuyi.translation.runs import (
    BREAK,
    Finder,
    Run,
    Runs,
    carved,
    cut,
    merged,
    outline,
    starts,
    tag_pairs,
    text_run,
    ungrouped,
)
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.segmenting.markers import list_marker
from zhuyi.translation.segmenting.segments import Presenter, Segment
from zhuyi.translation.segmenting.sentences import cut_to_fit, split_sentences

MAX_SPANS_PER_LINE = 100_000
MAX_BRANCHES = 500  # of the plurals and selects in one text, multiplied out
MAX_NESTING = 100  # the plurals and selects of one sentence end up inside each other
_MAX_STAND_INS = 30  # in one segment
_MAX_TAGS = 200  # in one segment
_LETTER_OR_DIGIT = re.compile(r"[^\W_ℹ]")  # ℹ is an emoji that counts as a letter


@dataclass
class Layout:
    source: Runs
    pieces: list[Run | Segment] = field(default_factory=list)
    concerns: list[Concern] = field(default_factory=list)
    spans: set[str] = field(default_factory=set)
    branches: int = 0
    nesting: int = 0  # of the plural or select that is being laid out
    already_translated: int = 0  # sentences that were in the target language

    @property
    def segments(self) -> list[Segment]:
        return [piece for piece in self.pieces if isinstance(piece, Segment)]


# A passage's translation from a memory, with its markup put back.
Remembered = Callable[[Runs, Memory, Presenter], tuple[Runs, list[Concern]] | None]


class Planner:
    def __init__(self, presenter: Presenter, options: Options, remembered: Remembered) -> None:
        self._remembered = remembered
        self.presenter, self._glossary, self._memory = presenter, options.glossary, options.memory
        self._tokenizer, config = presenter.model.tokenizer, presenter.model.config
        self._limit = config.max_source_length or config.max_length
        # Each branch starts with a literal, which lets the search skip ahead.
        self._breaks = re.compile(r"\n|\r\n|\t\t*" if presenter.translates else r"\n|\r\n")
        self._takes_whole = presenter.summarises and not presenter.splits

    def lay_out(self, runs: Runs) -> Layout:
        layout = Layout(runs)
        if not self._add_remembered(runs, layout):
            self._add_text(self._typed(runs), layout)
        return layout

    def _add_remembered(self, runs: Runs, layout: Layout) -> bool:
        if not self._memory:
            return False
        before, core, after = _trimmed(runs)
        if found := self._remembered(core, self._memory, self.presenter):
            layout.pieces += [*before, *found[0], *after]
            layout.concerns += found[1]
        return bool(found)

    def _typed(self, runs: Runs) -> Runs:
        """With its messages, notation, protected spans and glossary terms as runs of their own."""
        if self.presenter.splits:
            runs = carved(runs, find_messages)
            runs = with_notation(runs) if self.presenter.translates else runs
            runs = with_words_whole(carved(runs, find_spans))
        if self._glossary:
            runs = carved(runs, partial(self._glossary.find, direction=self.presenter.direction))
        if len(runs) > 2 * MAX_SPANS_PER_LINE:
            raise UserError(f"A line has over {MAX_SPANS_PER_LINE:,} protected spans.")
        return runs

    def _add_text(self, runs: Runs, layout: Layout) -> None:
        layout.spans |= {r.text for r in runs if r.kind not in ("text", "term") and r.key is None}
        breaks = [place for found in self._breaks.finditer(outline(runs)) for place in found.span()]
        lines_and_breaks = cut(runs, breaks) if breaks and not self._takes_whole else [runs]
        for index, line in enumerate(lines_and_breaks):
            if index % 2:
                layout.pieces += line
                continue
            if self.presenter.translates and (length := list_marker(outline(line))):
                marker, line = cut(line, [len(outline(line)[:length].rstrip())])
                layout.pieces += [*marker, *self._gap(outline(marker), outline(line))]
            for sentence in self._sentences(line):
                check_cancelled()
                if not (self._memory and self._add_remembered(ungrouped(sentence), layout)):
                    self._add_with_asides(sentence, layout)

    def _add_with_asides(self, sentence: Runs, layout: Layout) -> None:
        asides, rest = without_struck_out(sentence)
        if asides:
            first = rest[0].text if rest[0].kind == "text" else ""
            space, rest = cut(rest, [len(first) - len(first.lstrip())])
            layout.pieces += space
        for part in (*asides, rest):
            self._add_sentence(part, layout)

    def _gap(self, marker: str, words: str) -> Runs:
        """Chinese may follow `1.2` or `[x]` with no space, and its translation may not."""
        target = languages.base_code(self.presenter.direction.target or "zh")
        is_unspaced = words[:1].isalpha() and not needs_space("a", words)
        is_needed = is_unspaced and needs_space(marker, "a") and target not in ("zh", "ja")
        return [text_run(" ")] if is_needed else []

    def _sentences(self, line: Runs) -> Iterable[Runs]:
        if not self.presenter.splits:
            return [line]
        found = split_sentences(outline(line), self.presenter.direction.source)
        if len(found) == len(line) == 1:
            return [line]
        # A tag that opens between two sentences belongs to the second.
        placed = list(zip(starts(line), line, strict=False))
        opening = {at for at, run in placed if run.kind == "open"}
        ends = {at for at, run in placed if run.kind == "point" and run.name == BREAK}
        for end in accumulate(map(len, found[:-1])):
            while end - 1 in opening:
                end -= 1
            ends.add(end)
        return [part for sentence in cut(line, sorted(ends)) for part in split_labels(sentence)]

    def _add_sentence(self, sentence: Runs, layout: Layout, is_part: bool = False) -> None:
        before, core, after = _trimmed(sentence)
        layout.pieces += before
        if any(run.kind == "message" for run in core):
            layout.nesting += 1
            if layout.nesting > MAX_NESTING:
                raise UserError(f"A sentence has over {MAX_NESTING} plurals and selects.")
            self._add_branches(core, layout)
            layout.nesting -= 1
        elif self._is_for_the_model(core, layout) and (shown := self.presenter.present(core)).text:
            if is_part or self._fits(shown):
                layout.pieces.append(shown)
            else:
                self._add_in_parts(core, len(shown.source), layout)
        else:
            layout.pieces += core
        layout.pieces += after

    def _is_for_the_model(self, runs: Runs, layout: Layout) -> bool:
        text = " ".join([run.text for run in runs if run.kind == "text"])
        if any(run.kind == "term" for run in runs):
            # A term alone is its own translation, unless it needs an ending.
            return bool(_LETTER_OR_DIGIT.search(text)) or any(run.key == INFLECTED for run in runs)
        if not _LETTER_OR_DIGIT.search(text):
            # In a task that isn't language, any run of known symbols is input.
            is_symbols = isinstance(self._tokenizer, Symbols) and len(text) > 1
            return is_symbols and self._tokenizer.unk_id not in self._tokenizer.encode_source(text)
        if not self.presenter.translates:
            return True
        if is_only_data(text):
            return False
        source, target = self.presenter.direction.source, self.presenter.direction.target
        if not source:
            return True
        found = other_language(text, source, target)
        if not found and not self.presenter.is_within_one_language:
            return True
        if not found or (target and language_group(found) == language_group(target)):
            layout.already_translated += 1
        else:
            name = "another language" if found == "und" else languages.english_name(found)
            message = f"A sentence seems to be in {name}, so it is copied as it stands."
            layout.concerns.append(Concern("language", message, text.strip()))
        return False

    def _fits(self, segment: Segment) -> bool:
        few = len(segment.stand_ins) <= _MAX_STAND_INS and len(segment.marks) <= _MAX_TAGS
        return few and len(segment.source) <= self._limit

    def _add_in_parts(self, runs: Runs, tokens: int, layout: Layout) -> None:
        parts = cut_to_fit(runs, lambda part: self._fits(self.presenter.present(_trimmed(part)[1])))
        for part in parts:
            self._add_sentence(part, layout, is_part=True)
        message = f"A sentence of {tokens} tokens is translated in {len(parts)} parts"
        message += f"; the model takes {self._limit} at once."
        layout.concerns.append(Concern("parts", message))

    def _add_branches(self, runs: Runs, layout: Layout) -> None:
        """The rest of the sentence moves into each branch, so that each is a whole sentence."""
        index = next(index for index, run in enumerate(runs) if run.kind == "message")
        message, before, after = runs[index].key, runs[:index], runs[index + 1 :]
        assert isinstance(message, Message)
        if 2 * len(tag_pairs(runs)) < sum(run.kind in ("open", "close") for run in runs):
            # A tag without its partner can't be repeated, so the message stands alone.
            for part in (before, [runs[index]], after):
                self._add_sentence(part, layout)
            return
        branches = message.branches_for(self.presenter.target_lang)
        layout.branches += len(branches)
        if layout.branches > MAX_BRANCHES:
            raise UserError(f"A text's plurals and selects make over {MAX_BRANCHES} sentences.")
        if message.is_plural:  # inside this one, another plural's # would change its meaning
            before, after = ([_by_name(run) for run in side] for side in (before, after))
        layout.pieces.append(Run("point", message.head))
        for branch in branches:
            inner = self._typed([text_run(branch.text)])
            if message.is_plural:
                inner = carved(inner, _counts(message.argument, branch.example))
            layout.pieces.append(Run("point", branch.opening))
            self._add_text(merged([*before, *inner, *after]), layout)
            layout.pieces.append(Run("point", "}"))
        layout.pieces.append(Run("point", message.tail))


class _Count(NamedTuple):
    argument: str


def _counts(argument: str, example: str) -> Finder:
    run = Run("count", "#", _Count(argument), example=example)
    return lambda text: ((*found.span(), run) for found in re.finditer("(?<!')#", text))


def _by_name(run: Run) -> Run:
    if isinstance(run.key, _Count):
        return run._replace(text=f"{{{run.key.argument}, number}}", key=None)
    return run


def _trimmed(runs: Runs) -> tuple[Runs, Runs, Runs]:
    """Spaces and markup at a sentence's edges stay there, but not a tag round some of its words."""
    shown = outline(runs)
    start, end = len(shown) - len(shown.lstrip()), len(shown.rstrip())
    if start == 0 and end == len(shown):
        return (), runs, ()
    if start >= end:
        return runs, (), ()
    places, first, last = starts(runs), start, end
    for opening, closing in tag_pairs(runs).items():
        left, right = places[opening], places[closing]
        if left < start < right < end:
            first = min(first, left)
        elif start < left < end <= right:
            last = max(last, right + 1)
    before, core, after = cut(runs, [first, last])
    return before, core, after
