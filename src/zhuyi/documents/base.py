"""What the formats share: inline markup as typed runs, and edits to the original text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from zhuyi.errors import UserError
from zhuyi.translation.runs import Kind, Run, Runs, as_text, merged, text_run

Markup = TypeVar("Markup")


class Document(Protocol):
    @property
    def texts(self) -> list[Runs]: ...

    def render(self, translations: Sequence[Runs]) -> str:
        """The whole file again, to be saved as UTF-8."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str  # with LF line ends
    target_lang: str | None = None

    def defect(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {problem}")


class Inline(Generic[Markup]):
    """A stretch of a document as runs. The key of a run is the number of its markup."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._markup: list[Markup] = []

    @property
    def runs(self) -> list[Run]:
        return merged(self._runs)

    def add_text(self, text: str) -> None:
        self._runs.append(text_run(text))

    def add_markup(self, kind: Kind, markup: Markup, name: str = "") -> None:
        shown = markup if isinstance(markup, str) else ""
        self._runs.append(Run(kind, shown, len(self._markup), name))
        self._markup.append(markup)

    def pieces(self, translation: Runs, escape: Callable[[str], str] = str) -> list[str | Markup]:
        """Escaped text and markup in turn, starting and ending with text."""
        pieces: list[str | Markup] = []
        start = 0
        for index, run in enumerate(translation):
            if isinstance(run.key, int):
                pieces += [escape(as_text(translation[start:index])), self._markup[run.key]]
                start = index + 1
        return [*pieces, escape(as_text(translation[start:]))]


@dataclass
class Patches:
    """A document that is its source with some stretches replaced. All else stays as it was."""

    source: str
    escape: Callable[[str], str]
    tidy: Callable[[str], str] = str
    _stretches: list[tuple[int, int, Inline[str]]] = field(default_factory=list)

    def add(self, start: int, end: int, inline: Inline[str]) -> None:
        if any(any(map(str.isalnum, run.text)) for run in inline.runs if run.kind == "text"):
            self._stretches.append((start, end, inline))

    @property
    def texts(self) -> list[Runs]:
        return [inline.runs for *_, inline in self._stretches]

    def render(self, translations: Sequence[Runs]) -> str:
        parts, done = [], 0
        for (start, end, inline), translation in zip(self._stretches, translations, strict=True):
            if inline.pieces(translation) != inline.pieces(inline.runs):
                replacement = self.tidy("".join(inline.pieces(translation, self.escape)))
                parts += [self.source[done:start], replacement]
                done = end
        return "".join(parts) + self.source[done:]
