"""Build frozen settings from untrusted keys and values: recipes, config files, keywords."""

import dataclasses
import difflib
import functools
import math
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from zhuyi.errors import UserError

Settings = TypeVar("Settings")

_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    Path: "a path",
}
_hints = functools.cache(get_type_hints)  # a server builds settings for every request


def build(cls: type[Settings], values: Mapping[str, Any], origin: str = "") -> Settings:
    """Make `cls` from `values`. An unknown key or a wrong type is an error naming `origin`."""
    try:
        checked = check_values(cls, values)
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            if field.default is dataclasses.MISSING and field.name not in checked:
                raise UserError(f"The setting '{field.name}' is missing.")
        return cls(**checked)
    except UserError as error:
        raise error.at(origin) from None


def check_values(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    hints = _hints(cls)
    checked = {}
    for key, value in values.items():
        if key not in hints:
            nearest = difflib.get_close_matches(key, hints, n=1, cutoff=0)[0]
            raise UserError(f"Unknown setting '{key}'. The nearest known one is '{nearest}'.")
        try:
            checked[key] = _convert(value, hints[key])
        except TypeError:
            raise UserError(f"'{key}' must be {_describe(hints[key])}, not {value!r}.") from None
    return checked


def user_path(path: str | os.PathLike[str]) -> Path:
    """No shell stands before the API or a recipe, so `~` is expanded here."""
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"Expected a path, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """None stands for a keyword's default."""
    return {key: value for key, value in keywords.items() if value is not None}


def require_range(
    settings: object, names: str, low: float, high: float = math.inf, *, strict: bool = False
) -> None:
    """Each named setting that is set lies in [low, high), or in (low, high) if `strict`."""
    for name in names.split():
        value = getattr(settings, name)
        if value is not None and not (low <= value < high and not (strict and value == low)):
            bounds = f"above {low}" if strict else f"at least {low}"
            bounds += f" and below {high}" if high < math.inf else ""
            raise UserError(f"'{name}' must be {bounds}, not {value}.")


def _convert(value: Any, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return None if value is None and NoneType in arguments else _convert(value, arguments[0])
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(item, arguments[0]) for item in items)
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        if isinstance(value, Mapping):
            return build(hint, {key.replace("-", "_"): item for key, item in value.items()})
        if isinstance(value, hint):
            return value
    elif origin is Literal:
        if value in arguments:
            return value
    elif hint in (Path, str) and isinstance(value, str | os.PathLike):
        return user_path(value) if hint is Path else os.fspath(value)
    elif type(value).__name__ == "bool":  # NumPy's too
        if hint is bool:
            return bool(value)
    elif hint is int and hasattr(value, "__index__"):
        return int(value)
    elif hint is float and isinstance(value, numbers.Real):
        return float(value)
    raise TypeError


def _describe(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if origin is tuple:
        return f"{_describe(arguments[0])} or a list of them"
    return _describe(arguments[0]) if origin else _KIND_NAMES.get(hint, "a table")
