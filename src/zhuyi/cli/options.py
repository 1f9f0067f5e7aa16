"""Options and streams that several commands share."""

import inspect
import logging
import os
import pkgutil
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from zhuyi.errors import UserError, require
from zhuyi.files import atomic_file
from zhuyi.loading import LoadSettings, open_translator, open_translators
from zhuyi.reading.tables import Pairs, Selection
from zhuyi.system import require_extra
from zhuyi.translation.detection import target_of
from zhuyi.translation.options import SearchOptions
from zhuyi.translation.translator import TextTranslator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module


@dataclass(frozen=True)
class ModelOptions(LoadSettings):
    module: str | None = None
    """The class that the model was trained as, written package.module:Class."""

    @property
    def languages(self) -> dict[str, Any]:
        return {"source_lang": self.source_lang, "target_lang": self.target_lang}

    def load(self) -> TextTranslator:
        return open_translator(self, imported(self.module))

    def load_each(self) -> list[TextTranslator]:
        """Translators whose models are known from the start, as `open_translators` gives them."""
        return open_translators(self, imported(self.module))

    @property
    def folders(self) -> list[Path]:
        return [Path(name) for name in self.model]

    def with_languages(self, pairs: Pairs) -> "ModelOptions":
        """A file's own languages serve where no flag names any."""
        source, target = pairs.source_lang, pairs.target_lang
        return replace(
            self, source_lang=self.source_lang or source, target_lang=self.target_lang or target
        )

    def selection(self, translator: TextTranslator | None, columns: Sequence[int]) -> Selection:
        """Which columns of a table to read: the languages asked for, or else the model's."""
        source, target = self.named_source, self.target_lang
        if translator:
            with suppress(UserError):  # with several pairs on offer, the table's header may choose
                direction = translator.direction(source, target)
                source, target = source or direction.source, target or direction.target
        return Selection(source, target, tuple(columns))

    def following(self, references: Sequence[str], *translators: TextTranslator) -> "ModelOptions":
        """All the models go one way: the one that is named, or else that of the references."""
        source, target = self.source_lang, self.target_lang
        for translator in translators:
            target = target or target_of(references, translator.model)
            if len(translators) > 1:
                direction = translator.direction(source, target)
                source, target = direction.source, target or direction.target
        return replace(self, source_lang=source, target_lang=target)


def imported(name: str | None) -> "Module | None":
    """The class that --module names. Its package may be in the current folder."""
    if name is None:
        return None
    require(
        re.fullmatch(r"[\w.]+:[\w.]+", name), f"--module takes package.module:Class, not {name}."
    )
    require_extra("torch", "torch", "--module")
    sys.path.append(str(Path.cwd()))
    try:
        module: Module = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Can't import {name}: {error}.") from None
    return module


Model = Annotated[ModelOptions, Parameter(name="*", group="Model", negative=())]
Search = Annotated[SearchOptions, Parameter(name="*", group="Search", negative=())]
Flag = Annotated[bool, Parameter(negative=())]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]  # see `given_texts`
Stream = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]  # - is the standard one
Numbers = Annotated[tuple[int, ...], Parameter(consume_multiple=True)]
DEFAULT_MODEL, DEFAULT_SEARCH = ModelOptions(), SearchOptions()

log = logging.getLogger(__name__)


def as_typed(argument: str) -> str:
    """An argument's text, also where a non-UTF-8 locale has garbled UTF-8 bytes."""
    try:
        return os.fsencode(argument).decode("utf-8")
    except UnicodeError:
        return argument


def given_texts(
    arguments: Sequence[str], command: Callable[..., object], advice: str, has_output: bool = False
) -> list[str]:
    """Text may start with a dash, as a list item does. A misspelt flag must not pass for text.

    Nor must a file's name. `advice` says what to do instead, with {} for the name.
    """
    for argument in arguments:
        require(
            not re.fullmatch(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z]", argument),
            f"Unknown option {argument}. --help lists the options.",
        )
        require(
            not _is_an_option(argument, command),
            f"Unknown option {argument}. Options start with two dashes: --{argument[1:]}",
        )
        # A word that happens to name a folder is text, unless it is used as a path would be.
        is_folder = os.path.isdir(argument) and (has_output or os.sep in argument)  # noqa: PTH112
        if os.path.isfile(argument) or (is_folder and re.search(r"\w", argument)):  # noqa: PTH113
            kind = "folder" if is_folder else "file"
            raise UserError(f"'{argument}' names a {kind}. {advice.format(shlex.quote(argument))}")
        if re.fullmatch(r"\S+\.(txt|md|html?|srt|vtt|pot?|xlf|xliff|docx|json|[ct]sv)", argument):
            log.warning("'%s' is taken as text. To translate a file, use --input.", argument)
    return [as_typed(argument) for argument in arguments]


def _is_an_option(argument: str, command: Callable[..., object]) -> bool:
    """One of our options with a single dash, or with the long dash that editors make of two."""
    name = re.fullmatch(r"[-–—](?:no-)?([a-z_-]+)(=.*)?", argument)
    known = [*vars(DEFAULT_MODEL), *vars(DEFAULT_SEARCH), "help"]
    known += inspect.signature(command).parameters
    return name is not None and name[1].replace("-", "_") in known


@contextmanager
def results(path: Path | None) -> Iterator[Callable[[str], object]]:
    """A function that writes to standard output at once, or to a file that appears at the end."""
    if path is None or str(path) == "-":
        yield lambda text: print(text, end="", file=sys.stdout, flush=True)
        return
    with atomic_file(path) as file:
        yield lambda text: file.write(text.encode())
