"""What every kind of output offers: a comparison with its source, and a way to catch up with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from zhuyi.documents.base import Document, Passage, Source
from zhuyi.documents.formats import Format, parse
from zhuyi.documents.projects.lock import FileRecord
from zhuyi.documents.projects.replaced import Replaced
from zhuyi.documents.translating import Translated
from zhuyi.errors import require
from zhuyi.translation.runs import Runs

# "stale" is Zhuyi's text for an earlier source, and "outdated" is a person's.
Status = Literal["missing", "stale", "outdated", "machine", "memory", "edited"]


class Compared(NamedTuple):
    """A passage of the source, and what the output has for it."""

    number: int
    passage: Passage
    status: Status
    text: str | None = None  # None if it can't be told without translating
    confidence: float | None = None  # of Zhuyi's translation, if that had no warning
    is_plural: bool = False  # one form of several, which may leave its number out


@dataclass
class Request:
    """What a run asks of one output."""

    settings: str  # a digest of the model and the options
    language: str | None
    try_out: Callable[[Source, Document], Translated]  # translates, and tells nobody
    earlier_edit: Callable[[str], str | None] | None  # by the key of a block
    corrected: Set[int] = frozenset()  # passages for which the memory has a person's text
    is_reviewed: bool = False  # whether a reviewer's spreadsheet corrects any passage


@dataclass
class Part:
    """Some of a document's passages, as a document that renders the whole output."""

    passages: Sequence[Passage]
    write: Callable[[Sequence[Runs], str | None], bytes]
    source_lang: str | None = None
    target_lang: str | None = None

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        return self.write(translations, language)


@dataclass
class Update(ABC):
    """`output` is None if there is none, or if it is to be replaced whatever it holds."""

    source: Source
    format: Format
    output: Source | None
    record: FileRecord
    is_kept: bool = False  # the output is not as Zhuyi wrote it
    outdated: list[str] | None = None  # names of people's entries; empty for a whole file
    replaced: list[Replaced] = field(default_factory=list)  # people's text that is taken out

    @cached_property
    def document(self) -> Document:
        return parse(self.source, self.format)

    @cached_property
    def existing(self) -> Source:
        """The output, to be read as text. It is rewritten, so its encoding is never guessed."""
        assert self.output
        trial = Source(self.output.name, self.output.content)
        is_guessed = bool(trial.text) and any(each.code == "encoding" for each in trial.notices)
        require(
            self.source.encoding or not is_guessed,
            f"{trial.name} is not UTF-8, and a wrong guess would garble its translations.",
            "Name its encoding with {encoding}.",
        )
        encoding = self.source.encoding if is_guessed else None
        return self.source.part(trial.name, trial.content, encoding)

    @abstractmethod
    def compared(self) -> list[Compared]:
        """A passage whose translation a person has deleted is left out. No model is needed."""

    @abstractmethod
    def is_behind(self) -> bool:
        """Whether the source has changed since the output was made. No model is needed."""

    @abstractmethod
    def plan(self, request: Request) -> Document | None:
        """What to translate, or None if the output stays as it is."""

    @abstractmethod
    def recorded(self, done: Translated | None) -> FileRecord:
        """The new record, once what `plan` gave has been translated."""
