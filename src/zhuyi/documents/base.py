"""What the formats share: inline markup as protected spans, and edits to the original text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from zhuyi.errors import UserError
from zhuyi.translation.spans import MARK, Kind, mark

Markup = TypeVar("Markup")


class Document(Protocol):
    @property
    def texts(self) -> list[str]: ...

    def render(self, translations: Sequence[str]) -> str:
        """The whole file again, to be saved as UTF-8."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str  # with LF line ends
    target_lang: str | None = None

    def defect(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {problem}")


class Inline(Generic[Markup]):
    """A run of text in which each piece of markup has become a numbered span."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._markup: list[Markup] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add_text(self, text: str) -> None:
        self._parts.append(text.replace("\ufdd0", ""))  # a noncharacter, so never real text

    def add_markup(self, kind: Kind, markup: Markup) -> None:
        self._parts.append(mark(kind, len(self._markup)))
        self._markup.append(markup)

    def pieces(self, translation: str, escape: Callable[[str], str] = str) -> list[str | Markup]:
        """Escaped text and markup in turn, starting and ending with text."""
        return [
            self._markup[int(part)] if index % 2 else escape(part)
            for index, part in enumerate(MARK.split(translation))
        ]


@dataclass
class Patches:
    """A document that is its source with some stretches replaced. All else stays as it was."""

    source: str
    escape: Callable[[str], str]
    tidy: Callable[[str], str] = str
    _stretches: list[tuple[int, int, Inline[str]]] = field(default_factory=list)

    def add(self, start: int, end: int, inline: Inline[str]) -> None:
        if any(character.isalnum() for character in MARK.sub("", inline.text)):
            self._stretches.append((start, end, inline))

    @property
    def texts(self) -> list[str]:
        return [inline.text for *_, inline in self._stretches]

    def render(self, translations: Sequence[str]) -> str:
        parts, done = [], 0
        for (start, end, inline), translation in zip(self._stretches, translations, strict=True):
            if translation != inline.text:
                replacement = self.tidy("".join(inline.pieces(translation, self.escape)))
                parts += [self.source[done:start], replacement]
                done = end
        return "".join(parts) + self.source[done:]
