"""The models on offer: their names, their languages, and which one serves a request."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from zhuyi import languages
from zhuyi.models.directions import Direction, matching
from zhuyi.server.monitoring import note
from zhuyi.server.refusals import Refusal
from zhuyi.server.replies import DefaultLanguages, Language, Model, NamedLanguage
from zhuyi.translation.checking.detector import known_languages
from zhuyi.translation.pivot import PIVOT, PivotTranslator
from zhuyi.translation.translator import TextTranslator

UNNAMED = "und"  # the standard code for a language that isn't stated
SIMPLIFIED, TRADITIONAL, BRAZILIAN = "zh-Hans", "zh-Hant", "pt-BR"  # as LibreTranslate lists them

_CODES = {"zh": SIMPLIFIED, "zh-hant": TRADITIONAL, "pt-br": BRAZILIAN}
_MAX_LISTED_PAIRS = 12  # in a message


def language_code(language: str | None) -> str:
    """A language as clients know it."""
    tag = languages.canonical(language or UNNAMED)
    return _CODES.get(tag, tag)


class Route(NamedTuple):
    name: str
    translator: TextTranslator
    source: str
    target: str

    @property
    def languages(self) -> dict[str, Any]:
        return {"source_lang": self.source, "target_lang": self.target}


class Catalogue:
    def __init__(self, translators: Sequence[TextTranslator]) -> None:
        names = _short_names([translator.model.name for translator in translators])
        self._translators = dict(zip(names, translators, strict=True))
        self._route = lru_cache(1024)(self._find_route)
        self.detectable_sources = lru_cache(1024)(self._find_detectable_sources)

    @cached_property
    def languages(self) -> list[Language]:
        return _languages(self._directions(None), through_english=True)

    @cached_property
    def models(self) -> list[Model]:
        return [Model(name=n, languages=_languages(self._directions(n))) for n in self._translators]

    @cached_property
    def codes(self) -> frozenset[str]:
        return frozenset(language["code"] for language in self.languages) - {UNNAMED}

    @cached_property
    def default_languages(self) -> DefaultLanguages:
        """The first model's default pair. Where there are several sources, they are detected."""
        first = max(
            self._directions(next(iter(self._translators))),
            key=lambda each: (each.default, language_code(each.target) == "en"),
        )
        source, target = (
            NamedLanguage(code=code, name=languages.name_with_variety(code))
            for code in map(language_code, (first.source, first.target))
        )
        if len({code for each in self._directions(None) for code in each.sources} - {None}) > 1:
            source = NamedLanguage(code="auto", name="Detect language")
        return DefaultLanguages(source=source, target=target)

    def unfinished_sentences(self) -> int:
        return sum(each.runner.scheduler.unfinished for each in self._translators.values())

    def rewrites(self, language: str, model: str | None) -> bool:
        """Whether a model goes from a language to itself, as a corrector or a summariser does."""
        return any(
            language_code(each.source) == language_code(each.target) == language_code(language)
            for each in self._directions(model)
        )

    def reads(self, source: str, target: str, model: str | None) -> bool:
        """Whether a detected language is the target, or can be translated into it."""
        sources, base = self.detectable_sources(target, model), languages.base_code(source)
        return sources is None or base in sources or base == languages.base_code(target)

    def route(self, source: str, target: str, model: str | None) -> Route:
        route = self._route(source, target, model)
        note(model=route.name)
        return route

    def unsupported(self, source: str, target: str, model: str | None) -> Refusal:
        pairs = list(dict.fromkeys(map(str, self._directions(model))))
        listed = ", ".join(pairs) if len(pairs) <= _MAX_LISTED_PAIRS else "those that /models lists"
        offer = f"{model or 'This server'} offers: {listed}."
        return Refusal(400, "pair", f"{Direction(source, target)} is not supported. {offer}")

    def _find_route(self, source: str, target: str, model: str | None) -> Route:
        if route := self._direct_route(source, target, model):
            return route
        if model is None and _can_pivot(source, target):
            first = self._direct_route(source, PIVOT, None)
            if first and (second := self._direct_route(PIVOT, target, None)):
                both = PivotTranslator(first.translator, second.translator, target, source)
                return Route(f"{first.name}, then {second.name}", both, source, target)
        raise self.unsupported(source, target, model)

    def _direct_route(self, source: str, target: str, model: str | None) -> Route | None:
        """A model that names the pair comes before one that names no languages."""
        directions = self._directions(model)
        named = [each for each in directions if all(each.sources) and each.target]
        best = matching(named, source, target) or matching(directions, source, target)
        if not best or _lacks_the_script(best[0], target):
            return None
        return next(
            Route(name, translator, source, target)
            for name, translator in self._chosen(model).items()
            if best[0] in translator.model.directions
        )

    def _find_detectable_sources(self, target: str, model: str | None) -> frozenset[str] | None:
        """Of the detector's languages, those that go into the target. None if a model takes any."""
        directions = self._directions(model)
        if not all(all(each.sources) for each in matching(directions, None, target)):
            return None
        may_pivot = model is None and matching(directions, PIVOT, target)
        return frozenset(
            code
            for code in known_languages()
            if matching(directions, code, target)
            or (may_pivot and _can_pivot(code, target) and matching(directions, code, PIVOT))
        )

    def _directions(self, model: str | None) -> list[Direction]:
        return [each for one in self._chosen(model).values() for each in one.model.directions]

    def _chosen(self, model: str | None) -> dict[str, TextTranslator]:
        if model is None:
            return self._translators
        for name, translator in self._translators.items():
            if model in (name, translator.model.name):
                return {name: translator}
        offered = ", ".join(self._translators)
        raise Refusal(400, "model", f"There is no model '{model}'. This server has: {offered}.")


def _can_pivot(source: str, target: str) -> bool:
    return len({languages.base_code(source), languages.base_code(target), PIVOT}) == 3


def _lacks_the_script(direction: Direction, target: str) -> bool:
    """Whether a script is asked for by name, which the model neither writes nor is converted to."""
    is_other = languages.distance(direction.target or target, target) == languages.OTHER_SCRIPT
    return is_other and "-" in language_code(target) and languages.base_code(target) != "zh"


def _short_names(names: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell the models apart. The rest is private."""
    paths = [Path(name).absolute().parts[1:] for name in names]
    short: list[str] = []
    for path in paths:
        depth = 1
        while any(other != path and other[-depth:] == path[-depth:] for other in paths):
            depth += 1
        repeats = paths[: len(short)].count(path)
        short.append("/".join(path[-depth:]) + (f"-{repeats + 1}" if repeats else ""))
    return short


def _languages(directions: Iterable[Direction], through_english: bool = False) -> list[Language]:
    targets: dict[str, set[str]] = {}
    for direction in directions:
        target = language_code(direction.target)
        for source in map(language_code, direction.sources):
            if source != target or not direction.source_tags:
                targets.setdefault(source, set()).add(target)
        targets.setdefault(target, set())
    for source, offered in targets.items():
        if through_english and PIVOT in offered:
            offered |= {target for target in targets[PIVOT] if _can_pivot(source, target)}
    # Chinese is converted from one script to the other on its way in and out.
    chinese = {SIMPLIFIED, TRADITIONAL}
    for source, offered in targets.items():
        if SIMPLIFIED in offered and source not in chinese:
            offered.add(TRADITIONAL)
    if SIMPLIFIED in targets:
        targets[TRADITIONAL] = targets.get(TRADITIONAL) or targets[SIMPLIFIED] - chinese
    if BRAZILIAN in targets:  # a model that reads Portuguese reads it from any country
        targets[BRAZILIAN] = targets[BRAZILIAN] or targets.get("pt", set()) - {"pt", BRAZILIAN}
    return [
        Language(code=code, name=languages.name_with_variety(code), targets=sorted(offered))
        for code, offered in targets.items()
        if offered or any(code in others for others in targets.values())
    ]
