"""The contract of a format: `read(source)` gives passages of typed runs, and takes runs back.

A document is its original with some stretches replaced, so all else stays byte for byte. If it is
`Patches`, an edited output is updated passage by passage. Any other is kept or replaced whole.
A format of messages with keys also has a `Catalogue`, and is updated entry by entry.
"""

import copy
import html
import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from zhuyi.errors import Message, UserError, require_within
from zhuyi.reading.lines import whole_text
from zhuyi.translation.runs import Kind, Run, Runs, as_text, merged, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled

MAX_DOCUMENT_BYTES = 50 * 2**20
MAX_PASSAGES = 200_000
MAX_TAGS = MAX_LINES = 1_000_000
MAX_DEPTH = 200  # of XML and JSON

_LINE_BREAK = re.compile(r" *\n|\\N|<br\b")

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
    original: str = ""  # its source text in a bilingual file; of a root, the locale that it names
    children: "dict[str | int, Entry] | None" = None  # a list's keys are numbers
    is_translatable: bool = True
    translations: tuple[str, ...] = ()  # in a bilingual file, as plain text: one for each form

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


@runtime_checkable
class Typeset(Protocol):
    """A document that draws its own letters, and so can't be written in every language."""

    def require_language(self, language: str) -> None: ...


@dataclass
class Source:
    name: str
    content: bytes
    encoding: str | None = None
    target_lang: str | None = None  # a standard tag, if the run has settled on one
    columns: Sequence[str] = ()  # of a table, to translate: headers, numbers or letters
    fonts: Sequence[Path] = ()  # to set a PDF's translation in, before the system's
    text_as: Literal["text", "markdown"] | None = None  # if only a PDF's text is wanted
    linked_anchors: Collection[str] = ()  # that other files of its folder link to
    only: Sequence[Span] | None = None  # a catalogue's entries to translate, sorted; None is all
    reviewed: Sequence[Span] = ()  # those of them that a person has settled, so they get no mark
    notices: list[Message] = field(default_factory=list)  # from reading and rendering it
    _counted: Span = (0, 1)  # a position in the text, and its line

    def part(self, name: str, content: bytes, encoding: str | None = None) -> "Source":
        """A file that is read for this one's sake, and whose notices join this one's."""
        return Source(name, content, encoding, self.target_lang, self.columns, notices=self.notices)

    def with_text(self, text: str) -> "Source":
        """The same file with other text."""
        return self.part(self.name, self.encode(text), "utf-8")

    def unheard(self) -> "Source":
        """A copy whose notices go nowhere."""
        other = copy.copy(self)
        other.notices = []
        return other

    def notify(self, text: str, place: str = "") -> None:
        self.notices.append(Message(text, code="file", place=place).at(self.name))

    def wants(self, position: int) -> bool:
        return self.only is None or _is_in(position, self.only)

    def is_reviewed(self, position: int) -> bool:
        return _is_in(position, self.reviewed)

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


def _is_in(position: int, spans: Sequence[Span]) -> bool:
    count = bisect_right(spans, position, key=lambda span: span[0])
    return count > 0 and position < spans[count - 1][1]


class Catalogue(ABC):
    """A format's part in an update. Its module has one of these as `CATALOGUE`.

    Missing and stale entries are copied from the template into the existing file. The module's
    `read` then gets that file, and makes passages only of the entries that `Source.wants`.
    """

    separator = ""  # what stands between two entries, besides white space
    is_bilingual = False  # whether an entry holds its source beside its translation
    is_keyed_by_source = False  # so that another source makes another entry

    @abstractmethod
    def entries(self, source: Source) -> Entry:
        """The whole file as a tree. An entry has the same keys in every language."""

    def template(self, source: Source) -> str:
        """The source's text, laid out for `source.target_lang`, as with its plural forms."""
        return source.text

    def fitted(self, source: Source, new: Entry, copied: Span, existing: Source, old: Entry) -> str:
        """A stretch of the template's entry `new`, as it is to be written in the existing file.

        `old` is the entry that it replaces, or its first sibling there, or else its parent.
        """
        return source.text[slice(*copied)]

    def gap(self, existing: Source, entry: Entry) -> str:
        """The white space that sets entries apart, going by the first of a group."""
        start = entry.span[0]
        before = existing.text[max(start - 200, 0) : start]
        return before[len(before.rstrip()) :] if before.strip() else "\n"

    def prepared(self, existing: Source, source: Source) -> str:
        """The existing file's text, with whatever it needs before entries are copied into it."""
        return existing.text

    def matched(self, new: Entry, old: Entry) -> Entry:
        """The template's root, with the existing file's keys where those differ by language."""
        return new

    def marked(self, existing: Source, old: Entry, source: Source, new: Entry) -> str | None:
        """What replaces a person's entry to show that its source has changed, if anything can."""
        return None

    def succeeding(self, entry: str, existing: Source, old: Entry) -> str:
        """With `is_keyed_by_source`: a new entry's text, noting the entry that it was before."""
        return entry

    def moved(self, existing: Source, old: Entry, source: Source, new: Entry) -> str | None:
        """A person's translation as the value of another entry, if it can be written there."""
        value = existing.text[slice(*old.value)]
        return None if "\n" in value else value  # its indentation might not fit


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

    def shown_runs(self, source: Source) -> list[Run]:
        """With what a reader sees of each word of markup, and a space for each line break."""

        def shown(run: Run) -> Run:
            if not isinstance(run.key, int) or run.kind in ("open", "close") or run.shown:
                return run
            markup = self.markup[run.key]
            written = source.text[slice(*markup)] if type(markup) is tuple else markup
            if not isinstance(written := getattr(written, "written", written), str):
                return run
            if run.kind == "point":
                return run._replace(shown=" ") if _LINE_BREAK.match(written) else run
            if written.startswith("<") and "</" in written:
                written = html.unescape(re.sub(r"<[^<>]*>", "", written))
            elif written.startswith("<") and "://" not in written:
                written = ""
            return run._replace(shown=" ".join(written.split()))

        return [*map(shown, self.runs)] if self.markup else self.runs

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


class Edit(NamedTuple):
    start: int
    end: int
    write: Writer
    passage: int | None  # whose translation it writes, or a part of that


@dataclass
class Patches:
    """A text document. A stretch may lie inside another's markup, as an attribute does."""

    source: Source
    source_lang: str | None = None
    target_lang: str | None = None
    passages: list[Passage] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)  # of the passages, in the text

    def passage(self, runs: Runs, start: int, place: str = "") -> int:
        """Returns its number."""
        check_cancelled()
        require_within(self.source.name, len(self.passages) + 1, MAX_PASSAGES, "passages")
        self.passages.append(Passage(runs, place or f"line {self.source.line_at(start)}"))
        self.starts.append(start)
        return len(self.passages) - 1

    def edit(self, start: int, end: int, write: Writer, passage: int | None = None) -> None:
        self.edits.append(Edit(start, end, write, passage))

    def replace(self, span: Span, text: str) -> None:
        self.edit(*span, lambda _: text)

    def add(self, span: Span, inline: Inline, write: PassageWriter, place: str = "") -> None:
        """A passage whose translation replaces one stretch."""
        if not inline.has_words:
            return
        number = self.passage(runs := inline.shown_runs(self.source), span[0], place)

        def changed(rendering: Rendering) -> str | None:
            translation = rendering.translations[number]
            is_same = inline.pieces(translation) == inline.pieces(runs)
            return None if is_same else write(translation, rendering)

        self.edit(*span, changed, number)

    def add_escaped(self, span: Span, inline: Inline, escape: Escape, place: str = "") -> None:
        self.add(span, inline, lambda runs, r: r.join(inline.pieces(runs), escape), place)

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        return self.source.encode(self.patched(translations, language))

    def patched(self, translations: Sequence[Runs], language: str | None) -> str:
        rendering = Rendering(self, translations, language)
        return rendering.stretch(0, len(self.source.text), is_whole=True)

    def sorted_edits(self) -> list[Edit]:
        """An insertion comes before a stretch that starts there, and that before any inside it."""
        self.edits.sort(key=lambda edit: (edit.start, edit.end > edit.start, -edit.end))
        return self.edits


class Rendering:
    def __init__(
        self, patches: Patches, translations: Sequence[Runs], language: str | None
    ) -> None:
        self.translations, self.language = translations, language
        self._text, self._edits = patches.source.text, patches.sorted_edits()
        self._writing: set[int] = set()

    def stretch(self, start: int, end: int, is_whole: bool = False) -> str:
        """A stretch of the original, with the edits inside it made."""
        parts, done = [], start
        for index in range(bisect_left(self._edits, start, key=lambda e: e[0]), len(self._edits)):
            first, last, write, _ = self._edits[index]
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
