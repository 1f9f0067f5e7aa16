"""Public functions that share one typed list of keywords, and arguments that may be one or many."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_args

from zhuyi.errors import UserError

Function = TypeVar("Function", bound=Callable[..., Any])
PathName = str | os.PathLike[str]


def named_keywords(function: Function) -> Function:
    """Spell out `**options: Unpack[...]` for `help` and notebooks, which don't expand it."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    [keywords] = get_args(rest.annotation)
    named += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in keywords.__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    return function


def each_text(texts: str | Iterable[str], name: str) -> Iterable[str]:
    """One text stands for a list of one, and never for its characters."""
    if isinstance(texts, str):
        return [texts]
    is_table = getattr(texts, "ndim", 1) != 1  # a data frame would give its column names
    if is_table or isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise UserError(f"'{name}' must be a text or a list of texts, not {type(texts).__name__}.")
    return texts


def text_list(texts: str | Iterable[str], name: str) -> list[str]:
    if isinstance(texts, set | frozenset):
        raise UserError(f"'{name}' is a set, which has no order. Give a list.")
    found = list(each_text(texts, name))
    for number, text in enumerate(found, 1):
        if not isinstance(text, str):
            raise UserError(f"Line {number} of '{name}' is {type(text).__name__}, not text.")
    return [str(text) for text in found]
