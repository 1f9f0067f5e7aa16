"""An uploaded file on its way to being translated. Each step blocks, so it runs in a thread."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from zhuyi import languages
from zhuyi.documents.base import Document, Passage, Source
from zhuyi.documents.formats import ARCHIVES, BY_EXTENSION, Format, format_of, parse, read_source
from zhuyi.documents.translating import translate_documents
from zhuyi.errors import UserError
from zhuyi.reading.lines import extension
from zhuyi.server.catalogue import Catalogue, language_code
from zhuyi.server.detection import detect_sources
from zhuyi.server.fields import FileFields
from zhuyi.server.queues import OneAtATime
from zhuyi.server.refusals import Refusal, for_clients
from zhuyi.server.replies import Detection, FileWarning, TranslatedFile
from zhuyi.server.settings import ServerSettings
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.runs import as_text, outline
from zhuyi.translation.session import Session

EXTENSIONS = sorted([*BY_EXTENSION, ".xml"])  # the last is Android's, or XLIFF

_MAX_LISTED_WARNINGS = 200
_MAX_MARKUP_FACTOR = 3  # of the limit on a file's text
_EMBEDDED_DATA = re.compile(r";base64,[A-Za-z0-9+/=]+")
_PROGRESS_STEPS = 50
_MIN_BLOCK_CHARACTERS = 2000  # less would leave the engine's batches half empty
_parsing = OneAtATime()  # a small archive may unpack to hundreds of megabytes


class Upload:
    def __init__(self, fields: FileFields, catalogue: Catalogue, settings: ServerSettings) -> None:
        self._fields, self._catalogue, self._settings = fields, catalogue, settings
        self._name = _safe_name(fields.name)
        self._detected: Detection | None = None
        self._warnings: list[FileWarning] = []
        self.progress = {"done": 0, "total": 0}  # in characters

    @property
    def translated_name(self) -> str:
        """`report.en.docx` for `report.docx`. A compressed file comes back unpacked."""
        suffix = extension(Path(self._name))
        stem = self._name[: self._name.lower().rindex(suffix)]
        return f"{stem}.{language_code(self._fields.target)}{suffix}"

    def read(self) -> tuple[Source, Document]:
        with _parsing:
            source, format = self._unpacked()
            if format not in ARCHIVES:  # parsing one far too long would take a minute
                written = len(_EMBEDDED_DATA.sub("", source.text))
                self._require_within_limit(written, _MAX_MARKUP_FACTOR, " with its markup")
            document = parse(source, format)
        self.progress["total"] = sum(len(as_text(passage.runs)) for passage in document.passages)
        self._require_within_limit(self.progress["total"])
        return source, document

    def _unpacked(self) -> tuple[Source, Format]:
        """Formats are told apart by a path and its content, as on the command line."""
        if extension(Path(self._name)) not in EXTENSIONS:
            message = f"{self._name} is not in a format that this server reads."
            raise Refusal(400, "format", f"{message} It reads {', '.join(EXTENSIONS)}.")
        with TemporaryDirectory(prefix="zhuyi-") as folder:
            path = Path(folder, self._name)
            path.write_bytes(self._fields.file)
            try:
                format = format_of(path)
                source = read_source(path, self._fields.encoding, format)
            except UserError as error:
                raise UserError(for_clients(error.message).replace(folder + os.sep, "")) from None
        source.name = self._name
        return source, format

    def translate(self, source: Source, document: Document) -> bytes:
        fields = self._fields
        route = self._catalogue.route(self._language(document), fields.target, fields.model)
        glossary = Glossary(fields.glossary) if fields.glossary else None
        options = Options(beam=self._settings.beam, glossary=glossary, **route.languages)
        block = max(self.progress["total"] // _PROGRESS_STEPS, _MIN_BLOCK_CHARACTERS)
        session = Session(route.translator, options, characters_per_block=block)
        [translated] = translate_documents(session, [(source, document)], self._advance)
        self._warnings[:0] = [
            FileWarning(kind="file", message=for_clients(notice), text="", place="")
            for notice in session.notices
        ]
        return translated.content

    def reply(self, url: str) -> TranslatedFile:
        reply = TranslatedFile(translatedFileUrl=url, name=self.translated_name)
        if self._detected:
            reply["detectedLanguage"] = self._detected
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
        words = "\n".join(outline(passage.runs) for passage in document.passages)
        self._detected = detect_sources([words], fields, self._catalogue)[0]
        source = self._detected["language"]
        if not self._detected["confidence"]:
            raise Refusal(400, "no_text", f"{self._name} has no text to translate.")
        if source == languages.base_code(fields.target):
            message = f"{self._name} seems to be in {languages.english_name(source)} already."
            raise Refusal(400, "same_language", message, language=source)
        return source

    def _advance(self, passage: Passage, result: Result) -> None:
        self.progress["done"] += len(as_text(passage.runs))
        self._warnings += [
            FileWarning(kind=kind, message=for_clients(message), text=text, place=passage.place)
            for kind, message, text in result.concerns
        ]


def _safe_name(name: str) -> str:
    """Without folders, and short and plain enough for any file system."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    return plain.encode()[-200:].decode(errors="ignore").strip(". ") or "file"
