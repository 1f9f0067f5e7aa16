"""Options and streams that several commands share."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from zhuyi.errors import UserError, require
from zhuyi.files import atomic_file
from zhuyi.reading.tables import Pairs, Selection
from zhuyi.search.settings import SearchSettings

if TYPE_CHECKING:
    from zhuyi.loading import Translator


@dataclass(frozen=True)
class ModelOptions:
    model: tuple[str, ...] = ()
    """A model folder or a hub name, which may end in @REVISION. Repeat it for an ensemble."""
    source_lang: str | None = None
    """The language to translate from."""
    target_lang: str | None = None
    """The language to translate into."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """What runs the model."""
    precision: Literal["auto", "int8", "float32", "float16", "bfloat16"] = "auto"
    """auto is int8 on the native engine, and 16 bits on a CUDA device."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    cuda_graphs: Annotated[bool, Parameter(negative=())] = False
    """On CUDA, replay each step as a graph, with a Triton kernel for attention. Experimental."""
    threads: int | None = None
    """CPU threads (all cores)."""

    @property
    def languages(self) -> dict[str, Any]:
        return {"source_lang": self.source_lang, "target_lang": self.target_lang}

    def load(self) -> "Translator":
        from zhuyi.loading import load

        return load(self.model or None, **{k: v for k, v in vars(self).items() if k != "model"})

    @property
    def folders(self) -> list[Path]:
        return [Path(name) for name in self.model]

    def with_languages(self, pairs: Pairs) -> "ModelOptions":
        """A file's own languages serve where no flag names any."""
        source, target = pairs.source_lang, pairs.target_lang
        return replace(
            self, source_lang=self.source_lang or source, target_lang=self.target_lang or target
        )

    def selection(
        self, translator: "Translator | None", columns: Sequence[int], flag: str
    ) -> Selection:
        """Which columns of a table to read: the languages asked for, or else the model's."""
        source, target = self.source_lang, self.target_lang
        if translator:
            with suppress(UserError):  # with several pairs on offer, the table's header may choose
                direction = translator.direction(source, target)
                source, target = source or direction.source, target or direction.target
        return Selection(source, target, tuple(columns), flag)


@dataclass(frozen=True)
class SearchOptions(SearchSettings):
    """The flags of a search, some of which a model's own generation settings fill in."""

    max_extra_tokens: int | None = None  # type: ignore[assignment]
    """A translation may be this many tokens longer than its source (50; a summariser has a cap)."""
    no_repeat_ngram: int | None = None  # type: ignore[assignment]
    """Never repeat a run of this many tokens; 0 allows any. Unset, the model says."""
    min_length: int | None = None
    """The fewest tokens in a translation. Unset, the model says."""
    ignore_model_settings: bool = False
    """Leave out the model's own lengths, repeat block, and forced and banned tokens."""


Model = Annotated[ModelOptions, Parameter(name="*", group="Model")]
Search = Annotated[SearchOptions, Parameter(name="*", group="Search", negative=())]
Flag = Annotated[bool, Parameter(negative=())]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]  # see `given_texts`
Stream = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]  # - is the standard one
Numbers = Annotated[tuple[int, ...], Parameter(consume_multiple=True)]
DEFAULT_MODEL, DEFAULT_SEARCH = ModelOptions(), SearchOptions()
_OTHER_OPTIONS = "input output format encoding glossary split report join_lines scores align json"
_OTHER_OPTIONS += " help layers heads memory overwrite"

log = logging.getLogger(__name__)


def as_typed(argument: str) -> str:
    """An argument's text, also where a non-UTF-8 locale has garbled UTF-8 bytes."""
    try:
        return os.fsencode(argument).decode("utf-8")
    except UnicodeError:
        return argument


def given_texts(arguments: Sequence[str], advice: str, has_output: bool = False) -> list[str]:
    """Text may start with a dash, as a list item does. A misspelt flag must not pass for text.

    Nor must a file's name. `advice` says what to do instead, with {} for the name.
    """
    for argument in arguments:
        require(
            not re.fullmatch(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z]", argument),
            f"Unknown option {argument}. --help lists the options.",
        )
        require(
            not _is_an_option(argument),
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


def _is_an_option(argument: str) -> bool:
    """One of our options with a single dash, or with the long dash that editors make of two."""
    name = re.fullmatch(r"[-–—](?:no-)?([a-z_-]+)(=.*)?", argument)
    known = (*vars(DEFAULT_MODEL), *vars(DEFAULT_SEARCH), *_OTHER_OPTIONS.split())
    return name is not None and name[1].replace("-", "_") in known


@contextmanager
def results(path: Path | None) -> Iterator[Callable[[str], object]]:
    """A function that writes to standard output at once, or to a file that appears at the end."""
    if path is None or str(path) == "-":
        yield lambda text: print(text, end="", file=sys.stdout, flush=True)
        return
    with atomic_file(path) as file:
        yield lambda text: file.write(text.encode())
