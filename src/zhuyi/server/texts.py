"""What `/translate` does, apart from HTTP. It blocks, so it runs in a thread."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from zhuyi import languages
from zhuyi.documents.base import Document, Source
from zhuyi.documents.web import html
from zhuyi.errors import require
from zhuyi.server import marks
from zhuyi.server.catalogue import SIMPLIFIED, TRADITIONAL, Catalogue, Route, language_code
from zhuyi.server.detection import detect_sources, not_loaded
from zhuyi.server.fields import TranslateFields
from zhuyi.server.replies import Detection, Link, TextWarning
from zhuyi.server.tables import Tables
from zhuyi.server.xml_texts import read_xml
from zhuyi.tokenizing.chinese import to_simplified, to_traditional
from zhuyi.translation.jobs import Result
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.runs import Run, Runs, as_text, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.translator import checked_text

_CHINESE_SCRIPTS = {SIMPLIFIED: to_simplified, TRADITIONAL: to_traditional}


class Version(NamedTuple):
    text: str
    warnings: Sequence[TextWarning] = ()


@dataclass
class Text:
    """One text of a request, and what has become of it."""

    text: str
    document: Document | None  # if it is HTML or XML
    detected: Detection | None = None
    versions: list[Version] = field(default_factory=list)  # distinct, best first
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


@dataclass(frozen=True)
class Texts:
    catalogue: Catalogue
    tables: Tables

    def reply(self, fields: TranslateFields) -> dict[str, Any]:
        """A `Translation` or `Translations`, by the shape of `q`."""
        texts = self.translate(fields, fields.format)
        best, others = [text.versions[0] for text in texts], [text.versions[1:] for text in texts]
        reply: dict[str, list[Any]] = {"translatedText": [version.text for version in best]}
        if fields.detects:
            reply["detectedLanguage"] = [text.detected for text in texts]
        if fields.alternatives:
            reply["alternatives"] = [[version.text for version in each] for each in others]
        if any(version.warnings for version in best):
            reply["warnings"] = [version.warnings for version in best]
        if any(version.warnings for each in others for version in each):
            reply["alternativeWarnings"] = [[v.warnings for v in each] for each in others]
        if fields.alignment:
            reply["alignment"] = [text.links for text in texts]
        is_one = isinstance(fields.q, str)
        return {key: value[0] for key, value in reply.items()} if is_one else reply

    def translate(
        self, fields: TranslateFields, format: str, ignored_tags: Collection[str] = ()
    ) -> list[Text]:
        require(format == "text" or not fields.alignment, "'alignment' is for plain text only.")
        numbered = enumerate(fields.texts, 1)
        texts = [_read(checked_text(text, n), format, ignored_tags) for n, text in numbered]
        glossary = Glossary(fields.glossary) if fields.glossary else None
        n_best, split = fields.alternatives + 1, None if format == "text" else True
        for source, group in self._by_source(texts, fields).items():
            if _is_one_language(source, fields, self.catalogue):
                for text in group:
                    text.versions = [Version(_in_target_script(text, fields))]
                continue
            route = self.catalogue.route(source, fields.target, fields.model)
            options = self.tables.options(route, glossary)
            options = replace(options, beam=max(options.beam, n_best), n_best=n_best, split=split)
            parts = [part for text in group for part in text.parts]
            results = iter(route.translator.run(parts, options))
            for text in group:
                _fill_in(text, list(islice(results, len(text.parts))), route, fields)
        return texts

    def _by_source(self, texts: list[Text], fields: TranslateFields) -> dict[str, list[Text]]:
        """Those that no model reads are left out, and come back as they are, with a warning."""
        if not fields.detects:
            return {fields.source: texts}
        words = ["\n".join(map(outline, text.parts)) for text in texts]
        by_source: dict[str, list[Text]] = {}
        for text, found in zip(texts, detect_sources(words, fields, self.catalogue), strict=True):
            text.detected, source = found, found["language"]
            if self.catalogue.reads(source, fields.target, fields.model):
                by_source.setdefault(source, []).append(text)
            else:
                message = str(not_loaded(source, fields.target))
                warning = TextWarning(kind="language", message=message, text=text.text)
                text.versions = [Version(text.text, [warning])]
        return by_source


def _read(text: str, format: str, ignored_tags: Collection[str]) -> Text:
    check_cancelled()
    if format == "html":
        return Text(text, html.read(Source("q", text.encode(), "utf-8"), ignored_tags))
    return Text(text, read_xml(text, ignored_tags) if format == "xml" else None)


def _is_one_language(source: str, fields: TranslateFields, catalogue: Catalogue) -> bool:
    """Whether the text is in the target language already, but perhaps for its script."""
    source, target = language_code(source), language_code(fields.target)
    is_same = source == target or {source, target} == _CHINESE_SCRIPTS.keys()
    if fields.detects:  # the detector can't tell varieties apart
        is_same |= languages.distance(source, target) in range(languages.OTHER_SCRIPT)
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
    for rank in range(fields.alternatives + 1):
        rendered = text.render([result.runs(rank) for result in results], fields.target)
        if any(version.text == rendered for version in text.versions):
            continue
        if text.document:
            warnings = [marks.warning(c) for each in results for c in each.concerns_of(rank)]
        else:
            warnings = marks.placed_warnings(text.text, results[0], rank)
        text.versions.append(Version(rendered, warnings))
    if fields.alignment:
        text.links = marks.alignment(text.text, results[0], route)
