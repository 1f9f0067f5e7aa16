"""What `/translate` does, apart from HTTP. It blocks, so it runs in a thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from zhuyi import languages
from zhuyi.documents.base import Document, Source
from zhuyi.documents.formats import parse
from zhuyi.errors import require
from zhuyi.server import marks
from zhuyi.server.catalogue import Catalogue, Route, language_code
from zhuyi.server.detection import detect_sources
from zhuyi.server.fields import TranslateFields
from zhuyi.server.replies import Detection, Link, TextWarning
from zhuyi.tokenizing.chinese import to_simplified, to_traditional
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.runs import Run, Runs, as_text, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.translator import checked_text

_CHINESE_SCRIPTS = {"zh": to_simplified, "zt": to_traditional}


@dataclass
class Text:
    """One text of a request, and what has become of it."""

    text: str
    document: Document | None  # if it is HTML
    detected: Detection | None = None
    versions: list[str] = field(default_factory=list)  # distinct, best first
    warnings: list[TextWarning] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    @property
    def parts(self) -> list[Runs]:
        if self.document:
            return [passage.runs for passage in self.document.passages]
        return [[text_run(self.text)]]

    def render(self, parts: Sequence[Runs], target: str) -> str:
        if self.document:
            return self.document.render(parts, languages.canonical(target)).decode()
        return as_text(parts[0])


def translation_reply(fields: TranslateFields, catalogue: Catalogue, beam: int) -> dict[str, Any]:
    """A `Translation` or `Translations`, by the shape of `q`."""
    texts = translate_texts(fields, catalogue, beam)
    reply: dict[str, list[Any]] = {"translatedText": [text.versions[0] for text in texts]}
    if fields.detects:
        reply["detectedLanguage"] = [text.detected for text in texts]
    if fields.alternatives:
        reply["alternatives"] = [text.versions[1:] for text in texts]
    if any(text.warnings for text in texts):
        reply["warnings"] = [text.warnings for text in texts]
    if fields.alignment:
        reply["alignment"] = [text.links for text in texts]
    return {key: value[0] for key, value in reply.items()} if isinstance(fields.q, str) else reply


def translate_texts(fields: TranslateFields, catalogue: Catalogue, beam: int) -> list[Text]:
    is_html = fields.format == "html"
    require(not (is_html and fields.alignment), "'alignment' is for the format 'text' only.")
    texts = [_read(text, number, is_html) for number, text in enumerate(fields.texts, 1)]
    glossary = Glossary(fields.glossary) if fields.glossary else None
    n_best, split = fields.alternatives + 1, True if is_html else None
    asked = Options(beam=max(beam, n_best), n_best=n_best, split=split, glossary=glossary)
    by_source = {} if fields.detects else {fields.source: texts}
    if fields.detects:
        words = ["\n".join(map(outline, text.parts)) for text in texts]
        for text, detected in zip(texts, detect_sources(words, fields, catalogue), strict=True):
            text.detected = detected
            by_source.setdefault(detected["language"], []).append(text)

    for source, group in by_source.items():
        if _is_one_language(source, fields, catalogue):
            for text in group:
                text.versions = [_in_target_script(text, fields)]
            continue
        route = catalogue.route(source, fields.target, fields.model)
        parts = [part for text in group for part in text.parts]
        results = iter(route.translator.run(parts, replace(asked, **route.languages)))
        for text in group:
            _fill_in(text, list(islice(results, len(text.parts))), route, fields)
    return texts


def _read(text: str, number: int, is_html: bool) -> Text:
    check_cancelled()
    checked_text(text, number)
    return Text(text, parse(Source("q", text.encode(), "utf-8"), "html") if is_html else None)


def _is_one_language(source: str, fields: TranslateFields, catalogue: Catalogue) -> bool:
    """Whether the text is in the target language already, but perhaps for its script."""
    source, target = language_code(source), language_code(fields.target)
    if fields.detects and languages.distance(source, target) in range(languages.OTHER_SCRIPT):
        source = target
    is_same = source == target or {source, target} == _CHINESE_SCRIPTS.keys()
    is_listed = bool({source, target} & catalogue.codes)
    return is_same and is_listed and not catalogue.rewrites(target, fields.model)


def _in_target_script(text: Text, fields: TranslateFields) -> str:
    target = language_code(fields.target)
    convert = _CHINESE_SCRIPTS.get(target)
    if not convert or language_code(fields.source) == target:
        return text.text

    def converted(run: Run) -> Run:
        return text_run(convert(run.text)) if run.kind == "text" else run

    return text.render([[*map(converted, part)] for part in text.parts], fields.target)


def _fill_in(text: Text, results: Sequence[Result], route: Route, fields: TranslateFields) -> None:
    check_cancelled()
    versions = (
        text.render([result.runs(rank) for result in results], fields.target)
        for rank in range(fields.alternatives + 1)
    )
    text.versions = list(dict.fromkeys(versions))
    if text.document:
        text.warnings = [marks.warning(c) for result in results for c in result.concerns]
        return
    text.warnings = marks.placed_warnings(text.text, results[0])
    if fields.alignment:
        text.links = marks.alignment(text.text, results[0], route)
