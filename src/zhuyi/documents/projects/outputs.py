"""Write translations into a folder, and replace only what the lock file shows to be Zhuyi's."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from zhuyi import languages
from zhuyi.documents.base import Document, Source
from zhuyi.documents.formats import ARCHIVES, CATALOGUES, Format, is_document, parse
from zhuyi.documents.projects.catalogues import CatalogueUpdate, catalogue_of
from zhuyi.documents.projects.lock import (
    DIGEST_LENGTH,
    NOT_WRITTEN,
    FileRecord,
    Lock,
    digest,
    judge,
)
from zhuyi.documents.translating import Translated, translate_documents
from zhuyi.errors import Message, SettingSpeller, UserError, require, worded
from zhuyi.files import (
    atomic_file,
    file_digest,
    naming_failures,
    require_writable,
    write_atomically,
)
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.session import Session
from zhuyi.translation.translator import LINES_PER_BLOCK

_BYTES_PER_BATCH = 2**24
_MAX_NAMED = 10  # files or entries in one line
# Options that a document's translation doesn't depend on, or that count in another way.
_NOT_SETTINGS = ("source_lang", "target_lang", "split", "glossary", "memory")

log = logging.getLogger(__name__)


@dataclass
class FileResults:
    """Paths of inputs, by what became of them."""

    translated: list[Path] = field(default_factory=list)
    copied: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # already done, by Zhuyi or by a person
    failed: dict[Path, Message] = field(default_factory=dict)
    kept: list[Path] = field(default_factory=list)  # skipped, since the output is a person's
    # The source has changed under a person's text. A catalogue has the names of those entries.
    outdated: dict[Path, list[str]] = field(default_factory=dict)

    def log(self, is_folder: bool) -> None:
        counts = {
            "translated": self.translated,
            "copied": self.copied,
            "already done": self.skipped,
            "failed": self.failed,
        }
        if is_folder or self.skipped:
            listed = (f"{len(paths)} {kind}" for kind, paths in counts.items() if paths)
            log.info("Files: %s.", ", ".join(listed) or "none")
        if documents := [str(path) for path in self.copied if is_document(path)]:
            log.warning("Copied untranslated, since Zhuyi can't read them:%s", _lines(documents))
        if kept := [str(path) for path in self.kept if path not in self.outdated]:
            text = "The outputs of these are not as Zhuyi wrote them, so they are kept"
            log.warning(
                Message(f"{text}: {_some(kept)}.", "{overwrite} replaces them.", code="kept")
            )
        if self.outdated:
            names = [f"{p}: {_some(keys)}" if keys else str(p) for p, keys in self.outdated.items()]
            log.warning(
                "These sources have changed, but their translations are a person's and were kept. "
                "Update each, or delete it to have it translated again:%s",
                _lines(names),
            )

    def require_no_failures(self, spell: SettingSpeller) -> None:
        messages = [worded(message, spell) for message in self.failed.values()]
        require(not messages, f"{len(messages)} file(s) could not be translated:{_lines(messages)}")


def _lines(items: Sequence[str]) -> str:
    return "".join(f"\n  {item}" for item in items)


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_NAMED:,} more" if len(items) > _MAX_NAMED else ""
    return ", ".join(items[:_MAX_NAMED]) + more


@dataclass
class _Job:
    source: Source  # for messages and the report
    path: Path
    target: Path
    found: bytes | None  # at the target, when it was judged
    document: Document
    record: Callable[[Translated], FileRecord]


class Outputs:
    """Documents wait here to share their batches. The last are written when the `with` ends."""

    def __init__(
        self, session: Session, folder: Path, results: FileResults, overwrite: bool
    ) -> None:
        self._session, self._results, self._overwrite = session, results, overwrite
        target = session.translator.only_target(session.options)
        self._settings = _of_settings(session, target)
        self._language = target and (languages.recognise(target) or target)
        self._lock = Lock(folder)
        require_writable(self._lock.path)
        self._waiting: list[_Job] = []
        self._passages = self._bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error:
                self._flush()
        finally:
            self._lock.save()  # also after Ctrl-C, so that the run resumes

    def copy(self, path: Path, target: Path) -> None:
        source = _of_file(path)
        record = FileRecord(f"{source} {source}")
        if target.exists() and not self._overwrite:
            found, recorded = _of_file(target), self._lock.get(target)
            recorded = recorded if recorded.digests and found != source else record
            if not self._is_stale(path, target, recorded, source, found, ""):
                return
        _make_room(target)
        with atomic_file(target) as file, path.open("rb") as original:
            shutil.copyfileobj(original, file)
        shutil.copymode(path, target)
        self._lock.set(target, record)
        self._results.copied.append(path)

    def translate(self, path: Path, source: Source, format: Format, target: Path) -> None:
        plan = self._plan_catalogue if format in CATALOGUES else self._plan_document
        if job := plan(path, source, format, target):
            _make_room(target)
            self._waiting.append(job)
            self._passages += len(job.document.passages)
            self._bytes += len(source.content)
        if self._passages >= LINES_PER_BLOCK or self._bytes > _BYTES_PER_BATCH:
            self._flush()

    def _flush(self) -> None:
        waiting, self._waiting, self._passages, self._bytes = self._waiting, [], 0, 0
        self._write(waiting)
        self._lock.save()

    @contextmanager
    def noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            message = error.message if isinstance(error, UserError) else Message(str(error))
            self._results.failed[path] = message if str(path) in message else message.at(path)

    def _plan_document(
        self, path: Path, source: Source, format: Format, target: Path
    ) -> _Job | None:
        is_text = format not in (*ARCHIVES, "pdf")
        made_from = digest(source.text if is_text else source.content)
        asked = [*sorted(source.linked_anchors), *source.columns, *(f.name for f in source.fonts)]
        settings = digest(ascii((self._settings, format, asked)))

        def of_output(content: bytes) -> str:  # git may change a text's line ends
            return digest(content.replace(b"\r\n", b"\n") if is_text else content)

        def record(done: Translated) -> FileRecord:
            pairs = zip(done.document.passages, done.runs, strict=True) if is_text else ()
            passages = [f"{_of_runs(passage.runs)} {_of_runs(runs)}" for passage, runs in pairs]
            return FileRecord(f"{made_from} {of_output(done.content)}", settings, passages)

        found, recorded = _content(target), self._lock.get(target)
        if found is not None and not self._overwrite:
            if not recorded.digests:  # it is Zhuyi's only if Zhuyi would write just that
                recorded = FileRecord(f"{made_from} {NOT_WRITTEN}")
                unreported = Session(self._session.translator, self._session.options)
                with suppress(UserError):
                    trial = translate_documents(unreported, [(source, parse(source, format))])[0]
                    if of_output(trial.content) == of_output(found):
                        recorded = record(trial)
            if not self._is_stale(path, target, recorded, made_from, of_output(found), settings):
                return None
        return _Job(source, path, target, found, parse(source, format), record)

    def _is_stale(
        self, path: Path, target: Path, recorded: FileRecord, source: str, found: str, settings: str
    ) -> bool:
        """If it isn't, the file is noted as skipped."""
        state, digests = judge(recorded.digests, source, found)
        if state == "stale" or (state == "done" and recorded.settings != settings):
            return True
        self._lock.set(target, replace(recorded, digests=digests))
        self._results.skipped.append(path)
        if state != "done":
            self._results.kept.append(path)
        if state == "outdated":
            self._results.outdated[path] = []
        return False

    def _plan_catalogue(
        self, path: Path, source: Source, format: Format, target: Path
    ) -> _Job | None:
        found, recorded = _content(target), self._lock.get(target)
        existing = _existing(source, target, found) if found and not self._overwrite else None
        # A bilingual file may declare its own language.
        is_bilingual = catalogue_of(format).is_bilingual
        language = "" if is_bilingual else self._language or recorded.settings
        is_another_language = recorded.settings not in ("", language)
        update = CatalogueUpdate(source, existing, format, recorded.entries, is_another_language)
        if update.outdated:
            self._results.outdated[path] = update.outdated
        if not update.document:
            self._lock.set(target, FileRecord(settings=language, entries=update.records))
            self._results.skipped.append(path)
            return None

        def record(done: Translated) -> FileRecord:
            return FileRecord(settings=language, entries=update.written(done.content))

        return _Job(existing or source, path, target, found, update.document, record)

    def _write(self, jobs: Sequence[_Job]) -> None:
        try:
            translated = translate_documents(self._session, [(j.source, j.document) for j in jobs])
        except UserError:
            if len(jobs) == 1:
                with self.noting_failure(jobs[0].path):
                    raise
            else:
                for job in jobs:  # find out whose fault it was
                    self._write([job])
            return
        for job, done in zip(jobs, translated, strict=True):
            with self.noting_failure(job.path):
                record = job.record(done)
                require(
                    _content(job.target) == job.found,
                    f"{job.target} was changed during the run, and is kept. Run the command again.",
                )
                if done.content != job.found:
                    write_atomically(job.target, done.content)
                self._lock.set(job.target, record)
                is_done = done.content == job.found and not done.runs
                (self._results.skipped if is_done else self._results.translated).append(job.path)


def _existing(source: Source, target: Path, content: bytes) -> Source | None:
    """None for a blank catalogue. It is rewritten as UTF-8, so its encoding is never guessed."""
    trial = Source(str(target), content)
    if not trial.text.strip():
        return None
    is_guessed = any(notice.code == "encoding" for notice in trial.notices)
    require(
        source.encoding or not is_guessed,
        f"{target} is not UTF-8, and a wrong guess would garble its translations.",
        "Name its encoding with {encoding}.",
    )
    return source.part(str(target), content, source.encoding if is_guessed else None)


def _of_settings(session: Session, target: str | None) -> str:
    """A digest of the model and the options, the same however they were spelt."""
    translator, asked = session.translator, session.options
    options = {k: v for k, v in vars(asked).items() if k not in _NOT_SETTINGS}
    options |= vars(asked.search(translator.model.generation))
    options["min_length"] = asked.least_tokens(translator.model.generation)
    tables = [table and table.targets for table in (asked.glossary, asked.memory)]
    weights = [each.weights_file and each.weights_file.digest() for each in translator.members]
    source = asked.source_lang
    with suppress(UserError):  # each document may declare its own
        source = translator.direction(source, asked.target_lang).source
    return digest(ascii((weights, source, target, options, tables)))


def _of_file(path: Path) -> str:
    return file_digest(path)[:DIGEST_LENGTH]


def _of_runs(runs: Runs) -> str:
    return digest(" ".join(as_text(runs).split()))


def _content(target: Path) -> bytes | None:
    with naming_failures(target):
        return target.read_bytes() if target.exists() else None


def _make_room(target: Path) -> None:
    with naming_failures(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    require_writable(target)
