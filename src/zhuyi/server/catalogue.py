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
from zhuyi.translation.translator import TextTranslator

UNNAMED = "und"  # the standard code for a language that isn't stated

_TAGS = {"zt": "zh-hant", "pb": "pt-br"}  # LibreTranslate's own codes
_CODES = {tag: code for code, tag in _TAGS.items()}
_MAX_LISTED_PAIRS = 12  # in a message


def language_tag(code: str) -> str:
    """A client's code, as the translator knows it."""
    return _TAGS.get(code.strip().lower(), code)


def language_code(tag: str | None) -> str:
    """A language as clients know it."""
    tag = languages.canonical(language_tag(tag or UNNAMED))
    return _CODES.get(tag, tag)


def language_name(code: str) -> str:
    import langcodes

    tag = language_tag(code)
    is_a_variety = "-" in tag and langcodes.tag_is_valid(tag)
    return langcodes.get(tag).display_name() if is_a_variety else languages.english_name(tag)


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
        self.translators = dict(zip(names, translators, strict=True))
        # A many-to-many model has tens of thousands of directions to look through.
        self._route = lru_cache(1024)(self._find_route)
        self.sources = lru_cache(1024)(self._find_sources)

    @cached_property
    def languages(self) -> list[Language]:
        return _languages(self._directions(None))

    @cached_property
    def models(self) -> list[Model]:
        return [Model(name=n, languages=_languages(self._directions(n))) for n in self.translators]

    @cached_property
    def codes(self) -> frozenset[str]:
        return frozenset(language["code"] for language in self.languages) - {UNNAMED}

    @cached_property
    def default_languages(self) -> DefaultLanguages:
        """The first model's default pair. Where there are several sources, they are detected."""
        directions = self._directions(None)
        first = next((each for each in directions if each.default), directions[0])
        source, target = (
            NamedLanguage(code=code, name=language_name(code))
            for code in map(language_code, (first.source, first.target))
        )
        if len({each.source for each in directions} - {None}) > 1:
            source = NamedLanguage(code="auto", name="Detect language")
        return DefaultLanguages(source=source, target=target)

    def unfinished_sentences(self) -> int:
        return sum(each.runner.scheduler.unfinished for each in self.translators.values())

    def rewrites(self, language: str, model: str | None) -> bool:
        """Whether a model goes from a language to itself, as a corrector or a summariser does."""
        return any(
            language_code(each.source) == language_code(each.target) == language_code(language)
            for each in self._directions(model)
        )

    def route(self, source: str, target: str, model: str | None) -> Route:
        route = self._route(source, target, model)
        note(model=route.name)
        return route

    def _find_route(self, source: str, target: str, model: str | None) -> Route:
        """A model that names the pair comes before one that names no languages."""
        directions, tags = self._directions(model), (language_tag(source), language_tag(target))
        named = [each for each in directions if each.source and each.target]
        if best := matching(named, *tags) or matching(directions, *tags):
            for name, translator in self._chosen(model).items():
                if best[0] in translator.model.directions:
                    return Route(name, translator, *tags)
        raise self.unsupported(source, target, model)

    def _find_sources(self, target: str, model: str | None) -> frozenset[str] | None:
        """The languages that can be translated into the target. None if a model takes any."""
        found = matching(self._directions(model), None, language_tag(target))
        if not all(each.source for each in found):
            return None
        return frozenset(languages.base_code(each.source or "") for each in found)

    def unsupported(self, source: str, target: str, model: str | None) -> Refusal:
        pairs = list(dict.fromkeys(map(str, self._directions(model))))
        listed = ", ".join(pairs) if len(pairs) <= _MAX_LISTED_PAIRS else "see /models"
        offer = f"{model or 'This server'} offers: {listed}."
        return Refusal(400, "pair", f"{Direction(source, target)} is not supported. {offer}")

    def _directions(self, model: str | None) -> list[Direction]:
        return [each for one in self._chosen(model).values() for each in one.model.directions]

    def _chosen(self, model: str | None) -> dict[str, TextTranslator]:
        if model is None:
            return self.translators
        for name, translator in self.translators.items():
            if model in (name, translator.model.name):
                return {name: translator}
        offered = ", ".join(self.translators)
        raise Refusal(400, "model", f"There is no model '{model}'. This server has: {offered}.")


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


def _languages(directions: Iterable[Direction]) -> list[Language]:
    code_of = lru_cache(None)(language_code)
    targets: dict[str, set[str]] = {}
    for direction in directions:
        source, target = code_of(direction.source), code_of(direction.target)
        # Simplified Chinese is converted on request, so it serves for Traditional too.
        offered = {target, "zt"} if target == "zh" else {target}
        targets.setdefault(source, set()).update(offered)
        for code in sorted(offered):
            targets.setdefault(code, set())
    # A model reads each variety of its source language.
    if "zh" in targets:
        targets["zt"] = targets.get("zt") or targets["zh"] - {"zh", "zt"}
    if "pb" in targets:
        targets["pb"] = targets["pb"] or targets.get("pt", set()) - {"pt", "pb"}
    return [
        Language(code=code, name=language_name(code), targets=sorted(offered))
        for code, offered in targets.items()
        if offered or any(code in others for others in targets.values())
    ]
