"""From model names, or from languages alone, to a translator of texts."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

from zhuyi.engines.selection import make_engine
from zhuyi.errors import Message, UserError, require
from zhuyi.files import cache_folder
from zhuyi.languages import base_code, canonical, recognise
from zhuyi.models.directions import Direction, narrow
from zhuyi.models.downloading.candidates import candidates, downloaded_candidates
from zhuyi.models.downloading.opus import PUBLISHER
from zhuyi.models.downloading.registries import split_name
from zhuyi.models.hub_errors import HubError, NoAccess, NoNetwork, NoSuchModel, ServerFailure
from zhuyi.models.locate import STARTER, open_model
from zhuyi.models.stored import StoredModel, require_one_vocabulary, shared_directions
from zhuyi.settings import require_range
from zhuyi.system import is_offline, offline_mode
from zhuyi.translation.pivot import PIVOT, PivotTranslator
from zhuyi.translation.routing import RoutingTranslator, translator_for
from zhuyi.translation.self_test import self_test
from zhuyi.translation.translator import TextTranslator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

Pair = tuple[str, str]

_BUNDLED_PAIRS = (("zh", "en"), ("en", "zh"))  # the first is the usual one

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadSettings:
    model: tuple[str, ...] = ()
    """A path, firefox:en-de, argos:en-de or a hub's NAME[@REVISION]. Repeat it for an ensemble."""
    source_lang: str | None = None
    """The language to translate from."""
    target_lang: str | None = None
    """The language to translate into."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """What runs the model."""
    precision: Literal["auto", "int8", "float32", "float16", "bfloat16"] = "auto"
    """auto is int8 on the native engine, and 16 bits on a CUDA device."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps. auto translates on the CPU."""
    threads: int | None = None
    """CPU threads (all cores)."""
    offline: bool = False
    """Contact nothing: use only the models that are on this machine."""

    def __post_init__(self) -> None:
        require_range(self, "threads", 1, 1025)

    @property
    def named_source(self) -> str | None:
        return None if self.source_lang == "auto" else self.source_lang


def open_translator(asked: LoadSettings, module: "Module | None" = None) -> TextTranslator:
    """One translator for all that is asked. It may open further models as texts call for them."""
    source, target = asked.named_source, asked.target_lang
    if asked.model or source:
        return open_translators(asked, module)[0]
    if target:
        require(len(target) == 2 or recognise(target), f"'{target}' is no language's code or name.")
        usual_source = next((s for s, t in _BUNDLED_PAIRS if t == base_code(target)), None)
        directions = Direction(usual_source, target, default=True), Direction(None, target)
        usual_pair = (usual_source, target) if usual_source else None
    elif any(downloaded_candidates(*pair) for pair in _BUNDLED_PAIRS):
        usual_pair, back = _BUNDLED_PAIRS
        directions = Direction(*usual_pair, default=True), Direction(*back)
    else:
        return open_translators(asked, module)[0]
    loader = Loader(asked, module)
    usual = loader.at_hand(usual_pair) if usual_pair else loader.named([str(STARTER)], None, None)

    def open_pair(source: str, target: str) -> TextTranslator:
        if (base_code(source), target) == usual_pair:
            return usual
        return (loader.at_hand if is_bundled((source, target)) else loader.best)((source, target))

    return RoutingTranslator(usual, directions, open_pair, target)


def open_translators(asked: LoadSettings, module: "Module | None" = None) -> list[TextTranslator]:
    """Each has its own models. There are two only if no language is named: one each way."""
    source, target, loader = asked.named_source, asked.target_lang, Loader(asked, module)
    if asked.model:
        return [loader.named(asked.model, source, target)]
    if source and target:
        return [loader.best((source, target))]
    pairs = [(source or s, target or t) for s, t in _BUNDLED_PAIRS]
    pairs = [pair for pair in pairs if is_bundled(pair)]
    require(
        pairs,
        "The bundled model is only for Chinese and English.",
        "Name a model with {model}, or give both {source_lang} and {target_lang} to use that "
        "pair's best model.",
    )
    if not any(downloaded_candidates(*pair) for pair in pairs):
        return [loader.named([str(STARTER)], source, target)]
    return [loader.at_hand(pair) for pair in pairs]


def default_model(source: str | None, target: str | None, texts: Sequence[str] = ()) -> str:
    """The name of the one model that these languages choose, or else the texts."""
    translator = open_translator(LoadSettings(source_lang=source, target_lang=target))
    first, *others = translator_for(translator, texts, source, target).members
    require(not others, "This pair goes through English.", "Name one model with {model}.")
    return first.name


def suggest_better_model(translator: TextTranslator) -> None:
    """Once on a machine, after the bundled model has translated a document."""
    opened = translator.opened if isinstance(translator, RoutingTranslator) else [translator]
    if any(each.model.name == str(STARTER) for each in opened):
        with suppress(OSError):
            (cache_folder("notices") / "better-model").mkdir(parents=True)
            log.warning(
                "The bundled model is small. `zhuyi models get zh-en en-zh` downloads far better "
                "ones, which then take its place."
            )


@dataclass
class Loader:
    asked: LoadSettings
    module: "Module | None" = None
    _failures: list[HubError] = field(default_factory=list)  # of the search that is under way

    def named(self, names: Sequence[str], source: str | None, target: str | None) -> TextTranslator:
        with offline_mode(self.asked.offline):
            models = [open_model(name, as_subclass=self.module is not None) for name in names]
        translator = self._translator(models, _front(models, source, target), target)
        if len(names) == 1 and is_self_tested(names[0]) and (fault := self_test(translator)):
            assert models[0].weights_file
            raise UserError(
                f"{models[0].name} fails its self-test: {fault}. To use it all the same, name its "
                f"folder, {models[0].weights_file.path.parent}."
            )
        return translator

    def at_hand(self, pair: Pair) -> TextTranslator:
        """For one of the bundled model's pairs, with no download."""
        with offline_mode():
            found = self._first_passing(iter(downloaded_candidates(*pair)), pair)
        return _announced(found) if found else self.named([str(STARTER)], *pair)

    def best(self, pair: Pair) -> TextTranslator:
        """Once a pair has been searched for, what that brought serves with no network."""
        if _record_of_search(pair).exists() and (found := self._search_offline(pair)):
            return _announced(found)
        try:
            return _announced(self.search(pair, settles_for_bundled=True))
        except ServerFailure as failure:
            advice = "{offline} keeps to the models on this machine, and {model} names another."
            if not (found := self._search_offline(pair)):
                raise ServerFailure(failure.message, advice) from None
            log.warning(Message(failure.message.text, advice))  # what served before still does
            return _announced(found)

    def search(self, pair: Pair, settles_for_bundled: bool = False) -> TextTranslator:
        """The pair's own best model, or else two through English."""
        source, target = pair
        routes = [[pair]]
        if len({base_code(source), base_code(target), PIVOT}) == 3:
            routes.append([(source, PIVOT), (PIVOT, target)])
        self._failures = []
        with offline_mode(self.asked.offline):
            for route in routes:
                if legs := self._open_route(route, settles_for_bundled):
                    self._conclude(pair, legs)
                    return PivotTranslator(legs[0], legs[1], target) if legs[1:] else legs[0]
            if is_offline() and all(isinstance(each, NoNetwork) for each in self._failures):
                raise NoNetwork(
                    f"No model for {source} → {target} is downloaded, and Zhuyi is told to stay "
                    f"offline. `zhuyi models get {base_code(source)}-{base_code(target)}` gets one."
                )
        for failure in self._failures:
            why = f"No model for {source} → {target} can be had. {failure.message.text}"
            raise type(failure)(why, *failure.message.advice)
        raise NoSuchModel(
            f"Neither Firefox nor OPUS-MT has a model for {source} → {target}"
            + (", nor is there a way through English." if routes[1:] else "."),
            "Name another with {model}, such as facebook/m2m100_418M.",
        )

    def _conclude(self, pair: Pair, found: list[TextTranslator]) -> None:
        """A search that didn't reach every source of models is made again at the next run."""
        if not any(isinstance(failure, NoNetwork) for failure in self._failures):
            with suppress(OSError):
                _record_of_search(pair).mkdir(parents=True)
        unreached = (f.message.text for f in self._failures if isinstance(f, NoNetwork | NoAccess))
        why = next(unreached, None)
        if any(each.model.name == str(STARTER) for each in found):
            why = why or "There is no better model."
            log.warning("%s The bundled model serves instead, and it is much weaker.", why)
        elif why and not is_offline():
            log.warning("%s There may be a better model.", why)

    def _search_offline(self, pair: Pair) -> TextTranslator | None:
        with offline_mode(), suppress(HubError):
            return self.search(pair)
        return None

    def _open_route(self, route: list[Pair], settles_for_bundled: bool) -> list[TextTranslator]:
        """Empty unless each leg has a model. None is downloaded until each has a candidate."""
        waiting = []
        for leg in route:
            names = candidates(*leg, self._failures)
            has_fallback = settles_for_bundled and is_bundled(leg)
            if not (first := next(names, None)) and not has_fallback:
                return []
            waiting.append((leg, chain([first] if first else [], names), has_fallback))
        legs = []
        for leg, remaining, has_fallback in waiting:
            if not (found := self._first_passing(remaining, leg)):
                if not has_fallback:
                    return []
                found = self.named([str(STARTER)], *leg)
            legs.append(found)
        return legs

    def _first_passing(self, names: Iterator[str], pair: Pair) -> TextTranslator | None:
        for name in names:
            try:
                models = [open_model(name)]
                front = _front(models, *pair)
            except UserError as error:
                if isinstance(error, ServerFailure) or isinstance(error.__cause__, OSError):
                    raise  # neither an outage nor a full disk may choose the model
                failure = error if isinstance(error, HubError) else HubError(error.message)
            else:
                translator = self._translator(models, front, pair[1])
                if not (fault := self_test(translator)):
                    return translator
                failure = HubError(f"{name} fails its self-test: {fault}.")
            self._failures.append(failure)
            if not isinstance(failure, NoNetwork | NoAccess):  # `_conclude` names one of those
                log.warning(Message(f"{failure.message.text} It is passed over."))
        return None

    def _translator(
        self, models: Sequence[StoredModel], front: StoredModel, target: str | None
    ) -> TextTranslator:
        asked = self.asked
        engine = make_engine(
            models, asked.engine, asked.threads, asked.device, asked.precision, self.module
        )
        return TextTranslator(front, engine, target, models)


def _front(models: Sequence[StoredModel], source: str | None, target: str | None) -> StoredModel:
    """The first model, with only the directions that are asked for and that all of them have."""
    require_one_vocabulary(models)
    directions = narrow(shared_directions(models), source, target, models[0].name)
    shortest = min(models, key=lambda each: each.config.max_length)
    return replace(models[0], config=shortest.config, directions=directions)


def _announced(translator: TextTranslator) -> TextTranslator:
    if isinstance(translator, PivotTranslator):
        log.warning("The text goes through English, using %s.", translator.model.name)
    elif translator.model.name != str(STARTER):
        log.warning("No model is named, so using %s.", translator.model.name)
    return translator


def is_self_tested(name: str) -> bool:
    """Any other model may be for another task, or for a narrow field."""
    return bool(split_name(name)) or name.startswith(f"{PUBLISHER}/opus-")


def is_bundled(pair: Pair) -> bool:
    return tuple(map(base_code, pair)) in _BUNDLED_PAIRS


def _record_of_search(pair: Pair) -> Path:
    """It exists once every source of models has had its say about the pair."""
    return cache_folder("searches") / quote(" ".join(map(canonical, pair)), safe="")
