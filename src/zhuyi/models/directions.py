"""The language pairs that a model offers, and how to ask it for one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from zhuyi import languages
from zhuyi.errors import UserError

_MOST_LISTED = 12  # directions in a message


@dataclass(frozen=True)
class Direction:
    source: str | None = None  # None: the model doesn't say
    target: str | None = None
    prefix: str = ""  # put before each source: a language's tag, or T5's task
    default: bool = False  # taken when the languages asked for leave several to choose from
    target_tag: str = ""  # the token that each translation is made to start with
    # A many-to-many model has one direction a target. One of these must become its prefix.
    source_tags: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.source or 'any'} → {self.target or 'any'}"

    @property
    def sources(self) -> tuple[str | None, ...]:
        return _languages_of(self.source_tags) or (self.source,)


def many_to_many(tags: Iterable[str]) -> tuple[Direction, ...]:
    tags = tuple(tags)
    return tuple(
        Direction(None, language, target_tag=tag, source_tags=tags)
        for tag, language in zip(tags, _languages_of(tags), strict=True)
    )


@lru_cache(maxsize=16)
def _languages_of(tags: tuple[str, ...]) -> tuple[str, ...]:
    """M2M-100 writes `__ja__`. mBART writes `ja_XX` and `ar_AR`, whose regions mean nothing."""
    return tuple(re.sub(r"^__|__$|_[A-Z]{2}$", "", tag) for tag in tags)


@lru_cache(maxsize=4096)
def _closest(offered: tuple[str | None, ...], wanted: str | None) -> tuple[int, int] | None:
    """The distance and the place of the language that serves best. None takes any."""
    distances = (languages.distance(each, wanted) if each and wanted else 0 for each in offered)
    return min(((d, place) for place, d in enumerate(distances) if d is not None), default=None)


def matching(
    directions: Sequence[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """The directions that fit. `pt-BR` settles for `pt`, and the reverse, if nothing is closer."""
    fitting = [
        ((to[0], max(start[0], 1)), direction)  # a source's spelling doesn't matter
        for direction in directions
        if (to := _closest((direction.target,), target))
        and (start := _closest(direction.sources, source))
    ]
    least = min((distances for distances, _ in fitting), default=None)
    return [direction for distances, direction in fitting if distances == least]


def narrow(
    directions: Sequence[Direction], source: str | None, target: str | None, model: str
) -> tuple[Direction, ...]:
    if found := matching(directions, source, target):
        return tuple(_filled_in(direction, source, target) for direction in found)
    instead = _offers(directions, source, target)
    raise UserError(f"{model} doesn't translate {Direction(source, target)}. {instead}")


def _filled_in(direction: Direction, source: str | None, target: str | None) -> Direction:
    if source and direction.source_tags and (found := _closest(direction.sources, source)):
        tag, language = direction.source_tags[found[1]], direction.sources[found[1]]
        return replace(direction, source=language, prefix=tag, source_tags=())
    return replace(direction, source=direction.source or source, target=direction.target or target)


def reverse_of(directions: Sequence[Direction], direction: Direction) -> Direction | None:
    """The way back, if a model with these directions has one."""
    source, target = direction.source, direction.target
    if not source or not target or languages.base_code(source) == languages.base_code(target):
        return None
    found = matching(directions, target, source)
    return _filled_in(found[0], target, source) if any(each.target for each in found) else None


def choose(
    directions: Sequence[Direction], source: str | None, target: str | None, model: str
) -> Direction:
    """With no `source`, that of a many-to-many model is left to be detected."""
    found = narrow(directions, source, target, model)
    # Tags such as cmn and cmn_Hans both mean zh: take the most specific.
    if len({(each.source, languages.canonical(each.target or "")) for each in found}) == 1:
        return max(found, key=lambda each: len(each.target or ""))
    if default := next((each for each in found if each.default), None):
        return default
    if target and (general := [each for each in found if not each.source]):
        found = tuple(general)  # which cover those that were fine-tuned
    if len(found) == 1:
        return found[0]
    if len(found) > _MOST_LISTED and not target:
        raise UserError(
            f"{model} translates into many languages, which `zhuyi info` lists.",
            "Choose one with {target_lang}.",
        )
    raise UserError(
        f"{model} offers several language pairs: {_listed(found)}.",
        "Choose one with {target_lang} (and {source_lang}).",
    )


def _offers(directions: Sequence[Direction], source: str | None, target: str | None) -> str:
    """All that a small model offers, or a large one's languages that are nearest."""
    if len(directions) > _MOST_LISTED or any(each.source_tags for each in directions):
        sources = tuple(dict.fromkeys(code for each in directions for code in each.sources))
        for wanted, offered in ((source, sources), (target, tuple(d.target for d in directions))):
            if wanted and not _closest(offered, wanted):
                nearest = languages.nearest(wanted, filter(None, offered))
                names = ", ".join(map(languages.with_name, nearest))
                return f"The nearest to '{wanted}' that it offers: {names}. `zhuyi info` lists all."
    return f"It offers: {_listed(directions)}."


def _listed(directions: Sequence[Direction]) -> str:
    more = len(directions) - _MOST_LISTED
    rest = f" and {more} more, which `zhuyi info` lists" if more > 0 else ""
    return ", ".join(map(str, directions[:_MOST_LISTED])) + rest


def describe(directions: Sequence[Direction]) -> str:
    """All of them, with each language of a multilingual model named once."""
    if len(directions) <= _MOST_LISTED and not any(each.source_tags for each in directions):
        return ", ".join(map(str, directions))
    targets: dict[tuple[str | None, ...], dict[str, None]] = {}
    for direction in directions:
        targets.setdefault(direction.sources, {})[direction.target or "any"] = None
    return "; ".join(
        f"between any two of {len(to)}: {' '.join(to)}"
        if len(to) > 1 and set(sources) == set(to)
        else f"{' '.join(each or 'any' for each in sources)} → {' '.join(to)}"
        for sources, to in targets.items()
    )
