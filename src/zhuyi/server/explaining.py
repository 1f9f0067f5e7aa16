"""What the explainer's routes do, apart from HTTP. It blocks, so it runs in a thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from zhuyi.errors import require
from zhuyi.languages import base_code
from zhuyi.server.catalogue import UNNAMED, Route
from zhuyi.server.detection import detect, detect_sources
from zhuyi.server.fields import ExperimentFields, ExplainFields, PairFields
from zhuyi.server.queues import OneAtATime
from zhuyi.server.refusals import Refusal
from zhuyi.server.settings import ServerSettings
from zhuyi.server.texts import Texts
from zhuyi.system import installed

if TYPE_CHECKING:
    from zhuyi.explainer.live import LiveExplainer

# More than the explainer could ever show. Such a text is refused before PyTorch is loaded.
_MAX_CHARACTERS = 2000


class Explainer:
    def __init__(self, texts: Texts, settings: ServerSettings, threads: int | None) -> None:
        self._texts, self._catalogue, self._settings = texts, texts.catalogue, settings
        self._threads = threads
        self._turn = OneAtATime()
        self._loaded: dict[str, LiveExplainer] = {}  # one at most, since it is a model in float32
        self.is_on = settings.explainer and installed("torch")

    def admit(self, fields: PairFields) -> None:
        if not self.is_on:
            reason = "has no PyTorch" if self._settings.explainer else "is set not to offer it"
            raise Refusal(404, "no_explainer", f"The explainer is off: this server {reason}.")
        require(
            sum(map(len, fields.texts)) <= _MAX_CHARACTERS,
            f"The explainer takes at most {_MAX_CHARACTERS:,} characters. Try a shorter sentence.",
            code="too_long_to_explain",
        )

    def route(self, fields: PairFields) -> Route:
        source = fields.source
        if fields.detects:
            [detected] = detect_sources(["\n".join(fields.texts)], fields, self._catalogue)
            source = detected["language"]
        return self._catalogue.route(source, fields.target, fields.model)

    def empty_page(self) -> str:
        from zhuyi.explainer.html import empty_page

        usual = self._catalogue.default_languages
        return empty_page(usual["source"]["code"], usual["target"]["code"])

    def page(self, fields: ExplainFields) -> str:
        fields = self._turned_to_the_text(fields) if fields.either_way else fields
        route, texts = self.route(fields), [*map(_as_typed, fields.texts)]
        translations, is_own = [*map(_as_typed, fields.translations)], False
        is_paired = len(translations) in (0, len(texts))
        require(is_paired, "Give one 'translation' for each text, or none.")
        if translations or fields.glossary or self._settings.glossary or self._settings.memory:
            own = self._own_translations(texts, fields)
            translations = translations or [versions[0] for versions in own]
            is_own = all(each in versions for each, versions in zip(translations, own, strict=True))
        with self._explainer(route) as explainer:
            return explainer.page(texts, translations, own_translation=is_own, **route.languages)

    def run(self, fields: ExperimentFields) -> dict[str, Any]:
        route = self.route(fields)
        pair = {"source": route.source, "target": route.target}
        with self._explainer(route) as explainer:
            return explainer.run(fields.model_dump() | pair)

    def _turned_to_the_text(self, fields: ExplainFields) -> ExplainFields:
        text, target = "\n".join(fields.texts), base_code(fields.target)
        sources = self._catalogue.detectable_sources(fields.target, fields.model) or ()
        found = detect(text, {target, *sources})
        if not found or base_code(found["language"]) != target:
            return fields
        source = min(sources, default=UNNAMED) if fields.detects else fields.source
        if target not in (self._catalogue.detectable_sources(source, fields.model) or ()):
            return fields
        return fields.model_copy(update={"source": fields.target, "target": source})

    def _own_translations(self, texts: list[str], fields: ExplainFields) -> list[list[str]]:
        """What `/translate` gives for each text, best first."""
        asked = fields.model_copy(update={"q": texts, "alignment": False})
        translated = self._texts.translate(asked, "text")
        return [[_as_typed(version.text) for version in text.versions] for text in translated]

    @contextmanager
    def _explainer(self, route: Route) -> Iterator["LiveExplainer"]:
        with self._turn:
            from zhuyi.explainer.live import LiveExplainer
            from zhuyi.explainer.subject import own_module, use_threads

            use_threads(self._threads)
            if route.name not in self._loaded:
                self._loaded.clear()
                module = own_module(route.translator)
                self._loaded[route.name] = LiveExplainer(route.translator.model, module)
            yield self._loaded[route.name]


def _as_typed(text: str) -> str:
    """A browser's form turns each line end into CRLF."""
    return text.replace("\r\n", "\n").strip()
