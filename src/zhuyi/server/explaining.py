"""What the explainer's routes do, apart from HTTP. It blocks, so it runs in a thread."""

from zhuyi.server.catalogue import Catalogue, Route
from zhuyi.server.detection import detect_sources
from zhuyi.server.fields import ExplainFields, PairFields
from zhuyi.server.queues import OneAtATime
from zhuyi.server.refusals import Refusal
from zhuyi.server.settings import ServerSettings
from zhuyi.system import installed


class Explainer:
    def __init__(self, catalogue: Catalogue, settings: ServerSettings) -> None:
        self._catalogue, self._settings = catalogue, settings
        self._turn = OneAtATime()
        self.is_on = settings.explainer and installed("torch")

    def require_on(self) -> None:
        if not self.is_on:
            reason = "has no PyTorch" if self._settings.explainer else "is set not to offer it"
            raise Refusal(404, "no_explainer", f"The explainer is off: this server {reason}.")

    def page(self, fields: ExplainFields) -> str:
        from zhuyi.explainer.explanation import explain_stored

        route = self._route(fields)
        with self._turn:
            targets = [fields.translation] if fields.translation else None
            return explain_stored(
                route.translator.model, fields.texts, targets, **route.languages
            ).html()

    def _route(self, fields: PairFields) -> Route:
        source = fields.source
        if fields.detects:
            source = detect_sources(["\n".join(fields.texts)], fields, self._catalogue)[0][
                "language"
            ]
        return self._catalogue.route(source, fields.target, fields.model)
