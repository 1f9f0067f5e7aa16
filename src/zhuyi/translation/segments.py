"""Lay a text out as segments for the model, and literal text between them."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sentencex

from zhuyi.errors import require
from zhuyi.languages import base_code
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.translation.cutting import cut_to_fit, edges
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.spans import Span, find_spans

MAX_SPANS_PER_LINE = 100_000
STAND_IN_LETTERS = "XYZQKJWV"
_MAX_STAND_INS = 30  # in one segment

# While a line is cut up, each span is one private character, so that no cut can fall inside it.
_FIRST_PRIVATE = 0xF0000
_PRIVATE = re.compile("([\U000f0000-\U0010ffff])")
_MARKUP = ("open", "close", "point", "loose")
_LETTER_OR_DIGIT = re.compile(r"[^\W_ℹ]")  # ℹ is an emoji that counts as a letter
_COUNT = re.compile(r"%.*[diuf]")


class Term(NamedTuple):
    target: str  # must appear in the translation
    start: int  # where its source stands in the segment's text
    end: int


@dataclass
class Segment:
    """At most one sentence, as the model sees it."""

    text: str
    source: list[int]
    stand_ins: dict[str, str] = field(default_factory=dict)  # a stand-in to what it stands for
    terms: list[Term] = field(default_factory=list)
    markup: list[tuple[int, Span]] = field(default_factory=list)  # each with its place in `text`
    # For a model that loses a stand-in: the same sentence, with those spans treated as markup.
    without_stand_ins: "Segment | None" = None
    written: str = ""  # as it stands in the user's text, if that differs from `text`


@dataclass
class Layout:
    pieces: list[str | Segment] = field(default_factory=list)
    spans: set[str] = field(default_factory=set)
    overlong: list[tuple[int, int]] = field(default_factory=list)  # tokens and parts of each

    @property
    def segments(self) -> list[Segment]:
        return [piece for piece in self.pieces if isinstance(piece, Segment)]


@dataclass(frozen=True)
class Segmenter:
    tokenizer: Tokenizer
    encode: Callable[[str], list[int]]
    limit: int  # source tokens
    split: bool
    language: str | None
    glossary: Glossary | None

    def lay_out(self, text: str) -> Layout:
        layout = Layout()
        for line in re.split(r"(\r?\n)", text) if "\n" in text else [text]:
            folded, spans = self._fold(line)
            if spans:
                layout.spans.update(span.text for span in spans if not span.source)
            for sentence in self._sentences(folded, spans):
                self._add_sentence(sentence, spans, layout)
        return layout

    @property
    def _is_prose(self) -> bool:
        return self.split and not isinstance(self.tokenizer, Symbols)

    def _fold(self, line: str) -> tuple[str, list[Span]]:
        found = list(find_spans(line)) if self._is_prose else []
        if not found and not self.glossary:
            return line, []
        if self.glossary:
            gaps = zip(
                [0, *(end for _, end, _ in found)],
                [*(start for start, _, _ in found), None],
                strict=True,
            )
            found += [
                (offset + start, offset + end, self._spellable(span))
                for offset, stop in list(gaps)
                for start, end, span in self.glossary.find(line[offset:stop])
            ]
            if found and not self._is_prose:
                found += [(*m.span(), Span("word", m[0])) for m in _PRIVATE.finditer(line)]
        require(
            len(found) <= MAX_SPANS_PER_LINE,
            f"A line has over {MAX_SPANS_PER_LINE:,} protected spans.",
        )
        spans: list[Span] = []
        parts, done = [], 0
        for start, end, span in sorted(found):
            if start >= done:
                parts += [line[done:start], chr(_FIRST_PRIVATE + len(spans))]
                spans.append(span)
                done = end
        return "".join(parts) + line[done:], spans

    def _spellable(self, span: Span) -> Span:
        """A term that the model has no tokens for travels as a stand-in."""
        spelt = self.tokenizer.decode_line(self.tokenizer.encode_target(span.text))
        return span if spelt == span.text else span._replace(kind="word")

    def _sentences(self, folded: str, spans: Sequence[Span]) -> list[str]:
        if not self._is_prose:
            return [folded]
        ends = itertools.accumulate(
            map(len, split_sentences(_shadow(folded, spans), self.language))
        )
        return [folded[start:end] for start, end in itertools.pairwise([0, *ends])]

    def _add_sentence(self, sentence: str, spans: Sequence[Span], layout: Layout) -> None:
        parts = [self._cut_out(sentence, spans)]
        if (whole := parts[0][1]) and not self._fits(whole):
            texts = cut_to_fit(sentence, lambda part: self._fits(self._cut_out(part, spans)[1]))
            parts = [self._cut_out(text, spans) for text in texts]
            layout.overlong.append((len(whole.source), len(parts)))
        for part in parts:
            layout.pieces += filter(None, part)

    def _fits(self, segment: Segment | None) -> bool:
        return not segment or (
            len(segment.source) <= self.limit and len(segment.stand_ins) <= _MAX_STAND_INS
        )

    def _cut_out(self, sentence: str, spans: Sequence[Span]) -> tuple[str, Segment | None, str]:
        """Spaces and markup at a sentence's edges stay there, and never reach the model."""
        if not spans:
            before, core, after = edges(sentence)
            if self._has_content(core):
                return before, Segment(core, self.encode(core)), after
            return sentence, None, ""
        before, core, after = edges(_shadow(sentence, spans))
        start, end = len(before), len(before) + len(core)
        has_term = any(_span(key, spans).kind == "term" for key in _PRIVATE.findall(sentence))
        if not has_term and not self._has_content(sentence[start:end]):
            return _unfold(sentence, spans), None, ""
        segment = self._with_spans(sentence[start:end], spans)
        return _unfold(sentence[:start], spans), segment, _unfold(sentence[end:], spans)

    def _with_spans(self, core: str, spans: Sequence[Span] | Mapping[int, Span]) -> Segment:
        segment, parts = Segment("", []), _PRIVATE.split(core)
        inside = [_span(character, spans) for character in parts[1::2]]
        in_use = core + " ".join(s.source + s.text for s in inside if s.kind == "term")
        letters, numbers = _free(STAND_IN_LETTERS, in_use), _free(map(str, range(23, 100)), in_use)
        segment.text = parts[0]
        for span, after in zip(inside, parts[2::2], strict=True):
            if span.kind == "term":
                start = len(segment.text)
                segment.terms.append(Term(span.text, start, start + len(span.source)))
                segment.text += span.source
            elif span.kind == "word":
                name = "" if _COUNT.fullmatch(span.text) else next(letters, "")
                name = name or next(numbers, "") or f"X{len(segment.stand_ins)}"
                segment.stand_ins[name] = span.text
                # Spaces keep a stand-in from merging with a neighbouring word or number.
                segment.text += (
                    " " * _is_plain(segment.text[-1:]) + name + " " * _is_plain(after[:1])
                )
            else:
                segment.markup.append((len(segment.text), span))
                if segment.text[-1:].isspace() or not segment.text:
                    after = after.lstrip()
                elif span.kind in ("point", "loose") and _is_plain(segment.text[-1:]):
                    after = " " * _is_plain(after[:1]) + after
            segment.text += after
        segment.source = self.encode(segment.text)
        segment.written = _PRIVATE.sub(lambda m: (s := _span(m[0], spans)).source or s.text, core)
        if segment.stand_ins:
            loose = {
                ord(key) - _FIRST_PRIVATE: span._replace(kind="loose")
                if span.kind == "word"
                else span
                for key, span in zip(parts[1::2], inside, strict=True)
            }
            segment.without_stand_ins = self._with_spans(core, loose)
        return segment

    def _has_content(self, text: str) -> bool:
        """Whether there is anything to translate: not just spaces, punctuation, emoji or spans."""
        if _LETTER_OR_DIGIT.search(text):
            return True
        # In a task that isn't language, any run of known symbols is input.
        return (
            isinstance(self.tokenizer, Symbols)
            and len(text) > 1
            and self.tokenizer.unk_id not in self.tokenizer.encode_source(text)
        )


def split_sentences(text: str, language: str | None) -> list[str]:
    """Sentences that join to give `text`."""
    if not re.search(r"[.!?。！？؟।…].", text):
        return [text]
    # The splitter may drop whitespace, so find its sentences again and cut the original.
    starts, done = [], 0
    for sentence in sentencex.segment(base_code(language or "en"), text):
        if sentence.strip() and (start := text.find(sentence.strip(), done)) >= 0:
            starts.append(start)
            done = start + len(sentence.strip())
    return [text[a:b] for a, b in itertools.pairwise([0, *starts[1:], len(text)])]


def _span(character: str, spans: Sequence[Span] | Mapping[int, Span]) -> Span:
    return spans[ord(character) - _FIRST_PRIVATE]


def _shadow(folded: str, spans: Sequence[Span]) -> str:
    """The same length, with markup as spaces and any other span as a letter."""
    if not spans:
        return folded
    return _PRIVATE.sub(lambda key: " " if _span(key[0], spans).kind in _MARKUP else "X", folded)


def _unfold(folded: str, spans: Sequence[Span]) -> str:
    return _PRIVATE.sub(lambda key: _span(key[0], spans).text, folded)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _free(names: Iterable[str], text: str) -> Iterator[str]:
    return (name for name in names if name not in text)
