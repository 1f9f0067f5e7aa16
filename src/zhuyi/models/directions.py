"""The language pairs that a model offers, and how to ask it for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from zhuyi import languages
from zhuyi.errors import UserError


@dataclass(frozen=True)
class Direction:
    source: str | None = None  # None: the model doesn't say
    target: str | None = None
    prefix: str = ""  # put before each source: Marian's tag, or T5's task
    default: bool = False  # taken when the languages asked for leave several to choose from

    def __str__(self) -> str:
        return f"{self.source or 'any'} → {self.target or 'any'}"


def matching(
    directions: Sequence[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """The directions that fit. `pt-BR` settles for `pt`, and the reverse, if nothing is closer."""

    def fits(offered: str | None, wanted: str | None, key: Callable[[str], str]) -> bool:
        return not offered or not wanted or key(offered) == key(wanted)

    for key in (str.lower, languages.canonical, languages.base_code):
        found = [
            direction
            for direction in directions
            if fits(direction.source, source, languages.base_code)
            and fits(direction.target, target, key)
        ]
        if found:
            return found
    return []


def narrow(
    directions: Sequence[Direction], source: str | None, target: str | None, model: str
) -> tuple[Direction, ...]:
    if found := matching(directions, source, target):
        return tuple(
            replace(d, source=d.source or source, target=d.target or target) for d in found
        )
    offered = ", ".join(map(str, directions))
    raise UserError(f"{model} doesn't translate {Direction(source, target)}. It offers: {offered}.")


def choose(
    directions: Sequence[Direction], source: str | None, target: str | None, model: str
) -> Direction:
    found = narrow(directions, source, target, model)
    # Tags such as cmn and cmn_Hans both mean zh: take the most specific.
    if len({(each.source, languages.canonical(each.target or "")) for each in found}) == 1:
        return max(found, key=lambda each: len(each.target or ""))
    if default := next((each for each in found if each.default), None):
        return default
    raise UserError(
        f"{model} offers several language pairs: {', '.join(map(str, found))}. "
        "Choose one with --target-lang (and --source-lang)."
    )
