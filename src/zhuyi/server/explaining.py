"""What the explainer's routes do, apart from HTTP. It blocks, so it runs in a thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from zhuyi.errors import require
from zhuyi.server.catalogue import Catalogue, Route
from zhuyi.server.detection import detect_sources
from zhuyi.server.fields import ExperimentFields, ExplainFields, PairFields
from zhuyi.server.queues import OneAtATime
from zhuyi.server.refusals import Refusal
from zhuyi.server.settings import ServerSettings
from zhuyi.server.texts import translate_texts
from zhuyi.system import installed

if TYPE_CHECKING:
    from zhuyi.explainer.live import LiveExplainer

# More than the explainer could ever show. Such a text is refused before PyTorch is loaded.
_MAX_CHARACTERS = 2000


class Explainer:
    def __init__(self, catalogue: Catalogue, settings: ServerSettings) -> None:
        self._catalogue, self._settings = catalogue, settings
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

    def page(self, fields: ExplainFields) -> str:
        route, texts = self.route(fields), [*map(_as_typed, fields.texts)]
        translations, is_own = [*map(_as_typed, fields.translations)], False
        is_paired = len(translations) in (0, len(texts))
        require(is_paired, "Give one 'translation' for each text, or none.")
        if translations or fields.glossary:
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

    def _own_translations(self, texts: list[str], fields: ExplainFields) -> list[list[str]]:
        """What `/translate` gives for each text, best first."""
        asked = fields.model_copy(update={"q": texts, "format": "text", "alignment": False})
        translated = translate_texts(asked, self._catalogue, self._settings.beam)
        return [[*map(_as_typed, text.versions)] for text in translated]

    @contextmanager
    def _explainer(self, route: Route) -> Iterator["LiveExplainer"]:
        with self._turn:
            from zhuyi.explainer.live import LiveExplainer
            from zhuyi.explainer.subject import own_module

            if route.name not in self._loaded:
                self._loaded.clear()
                module = own_module(route.translator)
                self._loaded[route.name] = LiveExplainer(route.translator.model, module)
            yield self._loaded[route.name]


def _as_typed(text: str) -> str:
    """A browser's form turns each line end into CRLF."""
    return text.replace("\r\n", "\n").strip()
