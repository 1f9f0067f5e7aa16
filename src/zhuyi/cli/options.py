"""Options and streams that several commands share."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from zhuyi.errors import require
from zhuyi.files import atomic_file
from zhuyi.search.settings import SearchSettings

if TYPE_CHECKING:
    from zhuyi.translation.translator import Translator


@dataclass(frozen=True)
class ModelOptions:
    model: tuple[str, ...] = ()
    """A model folder or a hub name. Repeat it for an ensemble."""
    source_lang: str | None = None
    """The language to translate from."""
    target_lang: str | None = None
    """The language to translate into."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """What runs the model."""
    precision: Literal["auto", "int8", "float32"] = "auto"
    """auto is int8 on the native engine."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    threads: int | None = None
    """CPU threads (all cores)."""

    @property
    def languages(self) -> dict[str, Any]:
        return {"source_lang": self.source_lang, "target_lang": self.target_lang}

    def load(self) -> "Translator":
        from zhuyi.translation.loading import load

        return load(**vars(self))


Model = Annotated[ModelOptions, Parameter(name="*", group="Model")]
Search = Annotated[SearchSettings, Parameter(name="*", group="Search", negative=())]
Flag = Annotated[bool, Parameter(negative=())]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]  # see `given_texts`
Stream = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]  # - is the standard one
DEFAULT_MODEL, DEFAULT_SEARCH = ModelOptions(), SearchSettings()


def as_typed(argument: str) -> str:
    """An argument's text, also where a non-UTF-8 locale has garbled UTF-8 bytes."""
    try:
        return os.fsencode(argument).decode("utf-8")
    except UnicodeError:
        return argument


def given_texts(arguments: Sequence[str]) -> list[str]:
    """Text may start with a dash, as a list item does. A misspelt flag must not pass for text."""
    for argument in arguments:
        require(
            not re.fullmatch(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z]", argument),
            f"Unknown option {argument}. --help lists the options.",
        )
    return [as_typed(argument) for argument in arguments]


@contextmanager
def results(path: Path | None) -> Iterator[Callable[[str], object]]:
    """A function that writes to standard output at once, or to a file that appears at the end."""
    if path is None or str(path) == "-":
        yield lambda text: print(text, end="", file=sys.stdout, flush=True)
        return
    with atomic_file(path) as file:
        yield lambda text: file.write(text.encode())
