"""The routes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware

from zhuyi import __version__, languages
from zhuyi.server import deepl, progress, replies
from zhuyi.server.catalogue import Catalogue
from zhuyi.server.detection import detect
from zhuyi.server.downloads import Downloads
from zhuyi.server.explaining import Explainer
from zhuyi.server.fields import (
    DeepLFields,
    DeepLLanguageFields,
    ExperimentFields,
    ExplainFields,
    Fields,
    FileFields,
    PairFields,
    TextFields,
    TranslateFields,
)
from zhuyi.server.gate import Gate
from zhuyi.server.monitoring import Recorder
from zhuyi.server.openapi import DOWNLOAD_RESPONSES, described, described_errors
from zhuyi.server.pages import add_pages, error_page
from zhuyi.server.refusals import Refusal, as_refusal, json_response, refuse
from zhuyi.server.settings import ServerSettings
from zhuyi.server.tables import Tables
from zhuyi.server.texts import Texts
from zhuyi.server.uploads import EXTENSIONS, Upload
from zhuyi.translation.scheduling.cancellation import run_cancellable
from zhuyi.translation.translator import TextTranslator

_TYPING_PAUSE_MILLISECONDS = 250


def create_app(
    translators: Sequence[TextTranslator], settings: ServerSettings, threads: int | None = None
) -> FastAPI:
    """`threads` is for the explainer. The translators have their own."""
    catalogue, gate, metrics = Catalogue(translators), Gate(settings), CollectorRegistry()
    downloads = Downloads(settings.max_stored_bytes, settings.file_lifetime)
    texts = Texts(catalogue, Tables(catalogue, settings))
    explainer = Explainer(texts, settings, threads)
    app = FastAPI(title="Zhuyi", version=__version__, docs_url=None, redoc_url=None)
    app.state.gate = gate
    app.add_exception_handler(HTTPException, refuse)
    app.add_middleware(ExceptionMiddleware, handlers={Exception: refuse})  # inside CORS and the log
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Retry-After"],
        )
    readings = (
        ("queue_depth", "Requests in flight.", lambda: gate.requests.used),
        ("queue_characters", "Characters in flight.", lambda: gate.characters.used),
        ("unfinished_sentences", "Sentences in the schedulers.", catalogue.unfinished_sentences),
        ("explanations", "Requests to the explainer in flight.", lambda: gate.explanations.used),
        ("stored_bytes", "Translated files in memory.", lambda: downloads.stored_bytes),
    )
    app.add_middleware(Recorder, metrics, readings, logs=settings.request_log)

    _add_text_routes(app, gate, texts)
    _add_deepl_routes(app, gate, texts, metrics)
    _add_file_routes(app, gate, texts, downloads, settings)
    _add_explainer_routes(app, gate, explainer, len(translators))
    _add_descriptions(app, catalogue, explainer, settings)
    _add_checks(app, gate, metrics)
    add_pages(app)
    return app


def _add_text_routes(app: FastAPI, gate: Gate, texts: Texts) -> None:
    catalogue = texts.catalogue
    any_shape = replies.Translation | replies.Translations | replies.DeepLXTranslation

    @app.post("/translate", **described(TranslateFields, any_shape))
    async def translate(request: Request) -> Response:
        """Translate a text, or a list of texts. The reply is shaped like `q`.

        DeepLX's requests, which have `text` and `target_lang`, get DeepLX's reply.
        """
        fields: Fields = await gate.read(request, TranslateFields, DeepLFields)
        if isinstance(fields, DeepLFields):
            return await gate.answer_queued(
                request, fields, partial(deepl.deeplx_reply, fields, texts)
            )
        assert isinstance(fields, TranslateFields)
        return await gate.answer_queued(request, fields, partial(texts.reply, fields))

    @app.post("/detect", **described(TextFields, list[replies.Detection]))
    async def detect_language(request: Request) -> Response:
        """The likeliest language. For a text with no words, the confidence is 0."""
        fields = await gate.read(request, TextFields)

        def work() -> list[replies.Detection]:
            loaded = set(map(languages.base_code, catalogue.codes))
            unknown = replies.Detection(confidence=0, language=catalogue.languages[0]["code"])
            return [detect(" ".join(fields.texts), loaded) or unknown]

        return await gate.answer_queued(request, fields, work)


def _add_deepl_routes(app: FastAPI, gate: Gate, texts: Texts, metrics: CollectorRegistry) -> None:
    @app.post("/v2/translate", **described(DeepLFields, replies.DeepLTranslations))
    async def deepl_translate(request: Request) -> Response:
        """DeepL's way to translate texts. The key may come as `Authorization: DeepL-Auth-Key`."""
        fields = await gate.read(request, DeepLFields)
        work = partial(deepl.translation_reply, fields, texts)
        return await gate.answer_queued(request, fields, work)

    @app.get("/v2/languages", include_in_schema=False)
    @app.post("/v2/languages", **described(DeepLLanguageFields, list[replies.DeepLLanguage]))
    async def deepl_languages(request: Request) -> Response:
        """The source or the target languages, by DeepL's codes. GET serves too."""
        fields = await gate.read(request, DeepLLanguageFields)
        return json_response(deepl.listed_languages(fields.type, texts.catalogue))

    @app.get("/v2/usage", include_in_schema=False)
    @app.post("/v2/usage", **described(Fields, replies.DeepLUsage))
    async def deepl_usage(request: Request) -> Response:
        """Clients ask this to check their key. GET serves too."""
        await gate.read(request, Fields)
        count = int(metrics.get_sample_value("zhuyi_characters_total") or 0)
        return json_response({"character_count": count, "character_limit": deepl.NO_LIMIT})


def _add_file_routes(
    app: FastAPI, gate: Gate, texts: Texts, downloads: Downloads, settings: ServerSettings
) -> None:
    @app.post("/translate_file", **described(FileFields, replies.TranslatedFile))
    async def translate_file(request: Request) -> Response:
        """Translate a file, and give a link to the result.

        With `Accept: application/x-ndjson`, lines of `{"progress": {"done", "total"}}` come first.
        """
        fields = await gate.read(request, FileFields)
        upload = Upload(fields, texts.catalogue, texts.tables, settings)

        async def work() -> replies.TranslatedFile:
            with gate.requests.holding(1), gate.upload_bytes.holding(len(fields.file)):
                downloads.make_room(len(fields.file))  # a full store is found before the work
                source, document = await run_cancellable(upload.read)
                with gate.holding_text(upload.progress["total"], spare=settings.max_characters):
                    content = await run_cancellable(partial(upload.translate, source, document))
            token = downloads.add(upload.translated_name, content)
            base = (settings.public_url or str(request.base_url)).rstrip("/")
            return upload.reply(f"{base}/download_file/{token}")

        answer = partial(gate.answer, request, work)
        if progress.MEDIA_TYPE in request.headers.get("accept", ""):
            return progress.ProgressResponse(answer, upload.progress.copy)
        return await answer()

    @app.get("/download_file/{token}", response_class=Response, responses=DOWNLOAD_RESPONSES)
    async def download_file(token: str) -> Response:
        """A translated file. Its link is a secret, so it needs no key."""
        return downloads.fetch(token)


def _add_explainer_routes(app: FastAPI, gate: Gate, explainer: Explainer, model_count: int) -> None:
    async def answer(request: Request, fields: PairFields, work: Callable[[], object]) -> Response:
        explainer.admit(fields)
        with gate.explanations.holding(1):
            return await gate.answer(request, partial(run_cancellable, work))

    @app.get("/explain", include_in_schema=False)
    def explain_from_the_address() -> Response:
        """For a bookmark or a reload. The sentence is in the fragment, which no log sees."""
        return HTMLResponse(explainer.empty_page())

    @app.post("/explain", response_class=HTMLResponse, **described(ExplainFields, None, 404))
    async def explain(request: Request) -> Response:
        """The explainer's page for a sentence, or for a few. It needs PyTorch."""
        opens_in_a_tab = "text/html" in request.headers.get("accept", "")

        def page() -> Response:
            if opens_in_a_tab and model_count > 1 and "model" not in request.query_params:
                # The page's own requests repeat its query, and so reach the same model.
                query = urlencode({"model": explainer.route(fields).name})
                return RedirectResponse(f"explain?{query}&{request.url.query}".rstrip("&"), 307)
            return HTMLResponse(explainer.page(fields))

        try:
            fields = await gate.read(request, ExplainFields)
            return await answer(request, fields, page)
        except Exception as error:
            if not opens_in_a_tab:
                raise
            return error_page(as_refusal(error))

    @app.post("/explain/run", **described(ExperimentFields, replies.Experiment, 404))
    async def run_experiment(request: Request) -> Response:
        """Translate `without` some parts of the model, and score `target_ids`."""
        fields = await gate.read(request, ExperimentFields)
        return await answer(request, fields, partial(explainer.run, fields))


def _add_descriptions(
    app: FastAPI, catalogue: Catalogue, explainer: Explainer, settings: ServerSettings
) -> None:
    @app.post("/languages", include_in_schema=False)  # some clients post
    @app.get("/languages", response_model=list[replies.Language])
    def list_languages() -> Response:
        """Each language, and those that it can be translated into."""
        return json_response(catalogue.languages)

    @app.get("/models", response_model=list[replies.Model])
    def list_models() -> Response:
        """Each model's name, for the field `model`, and its own languages."""
        return json_response(catalogue.models)

    @app.get("/frontend/settings")
    def frontend_settings() -> replies.FrontendSettings:
        """What a page needs to know about this server."""
        return replies.FrontendSettings(
            apiKeys=bool(settings.keys),
            keyRequired=bool(settings.keys),
            charLimit=settings.max_characters,
            frontendTimeout=_TYPING_PAUSE_MILLISECONDS,
            suggestions=False,
            filesTranslation=True,
            supportedFilesFormat=EXTENSIONS,
            fileByteLimit=settings.max_file_bytes,
            language=catalogue.default_languages,
            explainer=explainer.is_on,
        )

    @app.get("/spec")
    def spec() -> dict[str, Any]:
        """The OpenAPI description, under the title that LibreTranslate's clients look for."""
        info = {"title": "LibreTranslate", "description": "Zhuyi, which speaks this API."}
        return app.openapi() | {"info": info | {"version": __version__}}


def _add_checks(app: FastAPI, gate: Gate, metrics: CollectorRegistry) -> None:
    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> replies.Status:
        """Whether the process is alive."""
        return replies.Status(status="ok")

    @app.head("/ready", include_in_schema=False)
    @app.get("/ready", responses=described_errors(503))
    async def ready() -> replies.Status:
        """Whether a request would be taken now."""
        if gate.requests.is_full or gate.characters.is_full:
            raise Refusal(503, "busy", "The queue is full.")
        return replies.Status(status="ok")

    @app.get("/metrics", response_class=PlainTextResponse)
    async def read_metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)
