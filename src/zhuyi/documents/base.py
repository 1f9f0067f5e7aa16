"""The contract of a format: `read(source)` gives passages of typed runs, and takes runs back.

A document is its original with some stretches replaced, so all else stays byte for byte.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from zhuyi.errors import Message, UserError, require_within
from zhuyi.reading.lines import whole_text
from zhuyi.translation.runs import Kind, Run, Runs, as_text, merged, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled

MAX_DOCUMENT_BYTES = 50 * 2**20
MAX_PASSAGES = 200_000
MAX_TAGS = MAX_LINES = 1_000_000
MAX_DEPTH = 200  # of XML and JSON

Span = tuple[int, int]
Keys = tuple[str | int, ...]  # that lead from a catalogue's root to an entry


class Passage(NamedTuple):
    runs: Runs
    place: str  # for a report, such as "line 12"


class Entry(NamedTuple):
    """A message of a catalogue, or a group of them."""

    span: Span
    value: Span  # what a new translation replaces; of a group, what lies inside it
    text: str  # what it says, however it is laid out; of a group, its kind
    is_empty: bool = False
    original: str = ""  # its source text in a bilingual file; of ARB's root, its locale
    children: "dict[str | int, Entry] | None" = None  # a list's keys are numbers
    is_translatable: bool = True

    def leaves(self, keys: Keys = ()) -> Iterator[tuple[Keys, "Entry"]]:
        if self.children is None:
            yield keys, self
        for key, child in (self.children or {}).items():
            yield from child.leaves((*keys, key))


class Document(Protocol):
    source_lang: str | None  # as far as the file declares them
    target_lang: str | None

    @property
    def passages(self) -> Sequence[Passage]: ...

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        """The whole file again, now in `language`."""


@dataclass
class Source:
    name: str
    content: bytes
    encoding: str | None = None
    linked_anchors: Collection[str] = ()  # that other files of its folder link to
    only: Sequence[Span] | None = None  # a catalogue's entries to translate, sorted; None is all
    notices: list[Message] = field(default_factory=list)  # from reading and rendering it
    _counted: Span = (0, 1)  # a position in the text, and its line

    def part(self, name: str, content: bytes, encoding: str | None = None) -> "Source":
        """A file that is read for this one's sake, and whose notices join this one's."""
        return Source(name, content, encoding, notices=self.notices)

    def notify(self, text: str, place: str = "") -> None:
        self.notices.append(Message(text, code="file", place=place).at(self.name))

    def wants(self, position: int) -> bool:
        if self.only is None:
            return True
        count = bisect_right(self.only, position, key=lambda span: span[0])
        return count > 0 and position < self.only[count - 1][1]

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        text = whole_text(self.content, self.name, self.encoding, self.notices.append)
        require_within(self.name, text.count("<"), MAX_TAGS, "tags")
        require_within(self.name, text.count("\n"), MAX_LINES, "lines")
        is_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
        line_end = "\r\n" if is_crlf else "\r" if "\r" in text and "\n" not in text else "\n"
        return text.replace(line_end, "\n"), line_end

    @property
    def text(self) -> str:
        """With LF line ends. A file that mixes its line ends keeps the CRs."""
        return self._decoded[0]

    def encode(self, text: str) -> bytes:
        """As UTF-8, with the original's line ends and its byte-order mark."""
        mark = "\ufeff" if self.content.startswith(b"\xef\xbb\xbf") else ""
        return (mark + text.replace("\n", self._decoded[1])).encode()

    def line_at(self, position: int) -> int:
        done, line = self._counted
        line += self.text.count("\n", done, position) - self.text.count("\n", position, done)
        self._counted = position, line
        return line

    def defect(self, line: int, problem: str) -> UserError:
        return UserError(problem, place=f"{self.name}, line {line}")


class Inline:
    """A passage in the making. The key of a run is the number of its markup."""

    def __init__(self, text: str = "") -> None:
        self._runs = [text_run(text)]
        self.markup: list[Any] = []

    @property
    def runs(self) -> list[Run]:
        self._runs = merged(self._runs)
        return self._runs

    @property
    def has_words(self) -> bool:
        return any(any(map(str.isalnum, run.text)) for run in self._runs if run.kind == "text")

    def add(self, *runs: Run) -> None:
        self._runs += runs

    def add_text(self, text: str) -> None:
        self._runs.append(text_run(text))

    def add_markup(self, kind: Kind, markup: Any, name: str = "") -> None:
        """`markup` is text to write as it is, a span of the original, or the format's own value."""
        self._runs.append(Run(kind, "", len(self.markup), name))
        self.markup.append(markup)

    def add_fixed(self, markup: Any) -> None:
        """Markup that nothing may move across. A closing tag with no partner is just that."""
        self.add_markup("close", markup, f"fixed {len(self.markup)}")

    def pieces(self, translation: Runs) -> list[tuple[bool, Any]]:
        """Text and markup in turn, each with whether it is text."""
        pieces, start = [], 0
        for index, run in enumerate(translation):
            if isinstance(run.key, int):
                pieces += [(True, as_text(translation[start:index])), (False, self.markup[run.key])]
                start = index + 1
        return [*pieces, (True, as_text(translation[start:]))]


Writer = Callable[["Rendering"], str | None]  # None leaves its stretch as it was
PassageWriter = Callable[[Runs, "Rendering"], str]
Escape = Callable[[str], str]


@dataclass
class Patches:
    """A text document. A stretch may lie inside another's markup, as an attribute does."""

    source: Source
    source_lang: str | None = None
    target_lang: str | None = None
    passages: list[Passage] = field(default_factory=list)
    edits: list[tuple[int, int, Writer]] = field(default_factory=list)

    def passage(self, runs: Runs, start: int, place: str = "") -> int:
        """Returns its number."""
        check_cancelled()
        require_within(self.source.name, len(self.passages) + 1, MAX_PASSAGES, "passages")
        self.passages.append(Passage(runs, place or f"line {self.source.line_at(start)}"))
        return len(self.passages) - 1

    def edit(self, start: int, end: int, write: Writer) -> None:
        self.edits.append((start, end, write))

    def replace(self, span: Span, text: str) -> None:
        self.edit(*span, lambda _: text)

    def add(self, span: Span, inline: Inline, write: PassageWriter, place: str = "") -> None:
        """A passage whose translation replaces one stretch."""
        if not inline.has_words:
            return
        number = self.passage(runs := inline.runs, span[0], place)

        def changed(rendering: Rendering) -> str | None:
            translation = rendering.translations[number]
            is_same = inline.pieces(translation) == inline.pieces(runs)
            return None if is_same else write(translation, rendering)

        self.edit(*span, changed)

    def add_escaped(self, span: Span, inline: Inline, escape: Escape, place: str = "") -> None:
        self.add(span, inline, lambda runs, r: r.join(inline.pieces(runs), escape), place)

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        self.edits.sort(key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1]))
        rendering = Rendering(self, translations, language)
        return self.source.encode(rendering.stretch(0, len(self.source.text), is_whole=True))


class Rendering:
    def __init__(
        self, patches: Patches, translations: Sequence[Runs], language: str | None
    ) -> None:
        self.translations, self.language = translations, language
        self._text, self._edits = patches.source.text, patches.edits
        self._writing: set[int] = set()

    def stretch(self, start: int, end: int, is_whole: bool = False) -> str:
        """A stretch of the original, with the edits inside it made."""
        parts, done = [], start
        for index in range(bisect_left(self._edits, start, key=lambda e: e[0]), len(self._edits)):
            first, last, write = self._edits[index]
            if first >= end + is_whole:
                break
            if first >= done and last <= end and index not in self._writing:
                self._writing.add(index)
                if (replacement := write(self)) is not None:
                    parts += [self._text[done:first], replacement]
                    done = last
                self._writing.remove(index)
        return "".join(parts) + self._text[done:end]

    def markup(self, markup: str | Span) -> str:
        return markup if isinstance(markup, str) else self.stretch(*markup)

    def join(self, pieces: Sequence[tuple[bool, Any]], escape: Escape) -> str:
        return "".join(escape(each) if is_text else self.markup(each) for is_text, each in pieces)
