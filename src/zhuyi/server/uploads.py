"""An uploaded file on its way to being translated. Each step blocks, so it runs in a thread."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zhuyi import languages
from zhuyi.documents.base import Document, Passage, Source
from zhuyi.documents.formats import BINARY, BY_EXTENSION, parse
from zhuyi.documents.in_memory import source_in_memory
from zhuyi.documents.translating import template_of, translate_documents
from zhuyi.errors import UserError
from zhuyi.keywords import text_list
from zhuyi.reading.lines import extension
from zhuyi.server.catalogue import SIMPLIFIED, Catalogue, language_code
from zhuyi.server.detection import detect, detect_sources
from zhuyi.server.fields import FileFields
from zhuyi.server.queues import OneAtATime
from zhuyi.server.refusals import Refusal, for_clients
from zhuyi.server.replies import Detection, FileWarning, TranslatedFile
from zhuyi.server.settings import ServerSettings
from zhuyi.server.tables import Tables
from zhuyi.system import installed
from zhuyi.translation.jobs import Result
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.runs import as_text, outline
from zhuyi.translation.session import Session

# An .xml file is Android's, or XLIFF. PDF needs an extra.
EXTENSIONS = sorted({*BY_EXTENSION, ".xml"} - (set() if installed("pypdf") else {".pdf"}))

_MAX_LISTED_WARNINGS = 200
_MAX_MARKUP_FACTOR = 3  # of the limit on a file's text
_MOSTLY_DATA = (*BINARY, "csv", "tsv", "ipynb", "xcstrings")
_EMBEDDED_DATA = re.compile(r";base64,[A-Za-z0-9+/=]+")
_PROGRESS_STEPS = 50
_MIN_BLOCK_CHARACTERS = 2000  # less would leave the engine's batches half empty
_parsing = OneAtATime()  # a small archive may unpack to hundreds of megabytes


class Upload:
    def __init__(
        self, fields: FileFields, catalogue: Catalogue, tables: Tables, settings: ServerSettings
    ) -> None:
        self._tables = tables
        self._fields, self._catalogue, self._settings = fields, catalogue, settings
        self._name = _safe_name(fields.name)
        self._detected: Detection | None = None
        self._warnings: list[FileWarning] = []
        self._changed_characters, self._is_mostly_in_target = 0, False
        self.progress = {"done": 0, "total": 0}  # in characters

    @property
    def translated_name(self) -> str:
        """`report.en.docx` for `report.docx`. A compressed file comes back unpacked."""
        suffix = extension(Path(self._name))
        stem = self._name.rsplit(".", 1 if self._name.lower().endswith(suffix) else 2)[0]
        code = language_code(self._fields.target)
        return f"{stem}.{'zh' if code == SIMPLIFIED else code}{suffix}"

    def read(self) -> tuple[Source, Document]:
        fields = self._fields
        if extension(Path(self._name)) not in EXTENSIONS:
            message = f"{self._name} is not in a format that this server reads."
            raise Refusal(400, "format", f"{message} It reads {', '.join(EXTENSIONS)}.")
        with _parsing, _as_a_damaged_file():
            source, format = source_in_memory(fields.file, self._name, None, fields.encoding)
            source.target_lang = languages.recognise(fields.target)
            source.columns = text_list(fields.columns, "columns")
            if format not in _MOSTLY_DATA:  # parsing one far too long would take a minute
                written = len(_EMBEDDED_DATA.sub("", source.text))
                self._require_within_limit(written, _MAX_MARKUP_FACTOR, " with its markup")
            document = parse(template_of(source, format), format)
        self.progress["total"] = sum(len(as_text(passage.runs)) for passage in document.passages)
        self._require_within_limit(self.progress["total"])
        return source, document

    def translate(self, source: Source, document: Document) -> bytes:
        fields = self._fields
        route = self._catalogue.route(self._language(document), fields.target, fields.model)
        glossary = Glossary(fields.glossary) if fields.glossary else None
        options = self._tables.options(route, glossary)
        block = max(self.progress["total"] // _PROGRESS_STEPS, _MIN_BLOCK_CHARACTERS)
        session = Session(route.translator, options, characters_per_block=block)
        [translated] = translate_documents(session, [(source, document)], self._advance)
        self._notice_the_target_language(route.source, document)
        self._warnings[:0] = [
            FileWarning(
                kind="file", code=notice.code, message=for_clients(notice), text="", place=""
            )
            for notice in session.notices
        ]
        return translated.content

    def reply(self, url: str) -> TranslatedFile:
        reply = TranslatedFile(translatedFileUrl=url, name=self.translated_name)
        if self._detected:
            reply["detectedLanguage"] = self._detected
        if self._is_mostly_in_target:
            reply["mostlyInTarget"] = True
        if self._warnings:
            reply["warnings"] = self._warnings[:_MAX_LISTED_WARNINGS]
            reply["warningCount"] = len(self._warnings)
        return reply

    def _require_within_limit(self, characters: int, factor: int = 1, counted: str = "") -> None:
        limit = self._settings.max_file_characters
        if characters > (allowed := factor * limit):
            message = f"The file has {characters:,} characters{counted}; the limit is {allowed:,}."
            raise Refusal(400, "file_too_long", message, limit=limit)

    def _language(self, document: Document) -> str:
        fields = self._fields
        if not fields.detects:
            return fields.source
        self._detected = detect_sources([_words_of(document)], fields, self._catalogue)[0]
        if not self._detected["confidence"]:
            raise Refusal(400, "no_text", f"{self._name} has no text to translate.")
        if self._is_target(self._detected["language"]):
            raise self._in_target_already()
        return self._detected["language"]

    def _notice_the_target_language(self, source: str, document: Document) -> None:
        """With the wrong source named, a file comes back as it was. That is no translation."""
        if 2 * self._changed_characters >= self.progress["total"] or self._is_target(source):
            return
        expected = set(map(languages.base_code, (source, self._fields.target)))
        found = detect(_words_of(document), expected)
        self._is_mostly_in_target = bool(found and self._is_target(found["language"]))
        if self._is_mostly_in_target and not self._changed_characters:
            raise self._in_target_already()

    def _is_target(self, language: str) -> bool:
        return languages.base_code(language) == languages.base_code(self._fields.target)

    def _in_target_already(self) -> Refusal:
        language = language_code(languages.base_code(self._fields.target))
        message = f"{self._name} seems to be in {languages.english_name(language)} already."
        return Refusal(400, "same_language", message, language=language)

    def _advance(self, passage: Passage, result: Result) -> None:
        text = as_text(passage.runs)
        self.progress["done"] += len(text)
        if as_text(result.runs()) != text:
            self._changed_characters += len(text)
        self._warnings += [
            FileWarning(kind=kind, message=for_clients(message), text=words, place=passage.place)
            for kind, message, words in result.concerns
        ]


@contextmanager
def _as_a_damaged_file() -> Iterator[None]:
    """That is what a reader's error means, unless its code says otherwise."""
    try:
        yield
    except UserError as error:
        if error.message.code != "invalid":
            raise
        raise Refusal(400, "damaged", for_clients(error.message)) from None


def _words_of(document: Document) -> str:
    return "\n".join(outline(passage.runs) for passage in document.passages)


def _safe_name(name: str) -> str:
    """Without folders, and short and plain enough for any file system."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    return plain.encode()[-200:].decode(errors="ignore").strip(". ") or "file"
