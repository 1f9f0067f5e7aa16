"""Write translations into a folder, and replace only what the lock file shows to be Zhuyi's."""

import math
import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from zhuyi.documents.base import Document, Source
from zhuyi.documents.formats import Format, known_format
from zhuyi.documents.projects.corrections import Corrections
from zhuyi.documents.projects.lock import DIGEST_LENGTH, FileRecord, Locks, digest, judge
from zhuyi.documents.projects.opening import content_of, open_update
from zhuyi.documents.projects.replaced import Replaced, ReplacedEdits
from zhuyi.documents.projects.reporting import rows_of
from zhuyi.documents.projects.results import FileResults
from zhuyi.documents.projects.texts import TextUpdate
from zhuyi.documents.projects.update import Request, Update
from zhuyi.documents.translating import Translated, target_tag, translate_documents
from zhuyi.errors import UserError
from zhuyi.files import (
    atomic_file,
    file_digest,
    naming_failures,
    require_writable,
    write_atomically,
)
from zhuyi.translation.remembering.memory import ReviewedMemory
from zhuyi.translation.report import Row
from zhuyi.translation.review import Review
from zhuyi.translation.routing import RoutingTranslator
from zhuyi.translation.session import Session
from zhuyi.translation.translator import LINES_PER_BLOCK

_BYTES_PER_BATCH = 2**24
# Options that a document's translation doesn't depend on, or that count in another way.
_NOT_SETTINGS = ("source_lang", "target_lang", "split", "glossary", "memory")


@dataclass
class _Job:
    path: Path
    target: Path
    found: bytes | None  # at the target, when it was judged
    source: Source  # as it was read
    update: Update
    document: Document


class Outputs:
    """Documents wait here to share their batches. The last are written when the `with` ends."""

    def __init__(
        self, session: Session, folder: Path, results: FileResults, overwrite: bool
    ) -> None:
        self._session, self._results, self._overwrite = session, results, overwrite
        self._settings = _of_settings(session)
        self._language = target_tag(session, session.options)
        self._locks, self._edits = Locks(folder), ReplacedEdits(folder, self._language)
        require_writable(self._locks.own.path)
        self._corrections = Corrections(session.options.memory)
        self._waiting: list[_Job] = []
        self._passages = self._bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error:
                self._flush()
                self._results.unused += self._corrections.unused()
        finally:
            self._locks.save()  # also after Ctrl-C, so that the run resumes

    def note_orphans(self, targets: Collection[Path]) -> None:
        """Name the outputs whose source has gone. Their edits follow passages that have moved."""
        for output in self._locks.others(targets):
            lock = self._locks.of(output)
            if not os.path.lexists(output):
                lock.set(output, FileRecord())
                continue
            self._results.orphaned.append(output)
            with suppress(UserError):
                if (record := lock.get(output)).blocks and (format := known_format(output)):
                    old = Source(str(output), content_of(output) or b"")
                    self._edits.offer(output, TextUpdate(old, format, old, record).edits())

    def copy(self, path: Path, target: Path) -> None:
        source = of_file(path)
        record = FileRecord(f"{source} {source}")
        if target.exists() and not self._overwrite:
            found, recorded = of_file(target), self._locks.of(target).get(target)
            recorded = recorded if recorded.digests and found != source else record
            state, digests = judge(recorded.digests, source, found)
            if state != "stale" and not (state == "done" and recorded.settings):
                self._locks.of(target).set(target, replace(recorded, digests=digests))
                self._note_skipped(path, is_kept=state != "done")
                if state == "outdated":
                    self._results.outdated[path] = []
                return
        _make_room(target)
        with atomic_file(target) as file, path.open("rb") as original:
            shutil.copyfileobj(original, file)
        shutil.copymode(path, target)
        self._locks.of(target).set(target, record)
        self._results.copied.append(path)

    def translate(
        self, path: Path, source: Source, format: Format, target: Path, is_named: bool = False
    ) -> None:
        """A file that the user has named is replaced, unless Zhuyi has a record of it."""
        found = content_of(target)
        record = self._locks.of(target).get(target, found)
        is_replaced = self._overwrite or (is_named and record == FileRecord())
        update = open_update(source, format, target, None if is_replaced else found, record)
        asked = [*sorted(source.linked_anchors), *source.columns, *(f.name for f in source.fonts)]
        settings = digest(ascii((self._settings, format, asked)))
        earlier_edit = None if self._overwrite else partial(self._edits.of_source, target)
        request = Request(settings, self._language, self._try_out, earlier_edit)
        self._corrections.add_to(request, update)
        document = update.plan(request)
        if update.outdated is not None:
            self._results.outdated[path] = update.outdated
        if not document:
            self._locks.of(target).set(target, update.recorded(None))
            self._note_skipped(path, update.is_kept)
            self._report(update, target, [], last_change=self._last_change(path, target))
            return
        _make_room(target)
        self._corrections.note_remade(request)
        self._edits.offer(target, update.replaced)
        self._waiting.append(_Job(path, target, found, source, update, document))
        self._passages += len(document.passages)
        self._bytes += len(source.content)
        if self._passages >= LINES_PER_BLOCK or self._bytes > _BYTES_PER_BATCH:
            self._flush()

    def _last_change(self, path: Path, target: Path) -> float:
        if self._session.options.memory or not path.is_file():
            return math.inf  # the report has the memory's near matches, which may be new
        return max(path.stat().st_mtime, target.stat().st_mtime)

    def _try_out(self, source: Source, document: Document) -> Translated:
        return translate_documents(self._session.unheard(), [(source, document)])[0]

    def _note_skipped(self, path: Path, is_kept: bool) -> None:
        self._results.skipped.append(path)
        if is_kept:
            self._results.kept.append(path)

    def _flush(self) -> None:
        waiting, self._waiting, self._passages, self._bytes = self._waiting, [], 0, 0
        self._write(waiting)
        self._locks.save()

    def _write(self, jobs: Sequence[_Job]) -> None:
        documents = [(job.source, job.document) for job in jobs]
        try:
            translated = translate_documents(self._session, documents, keeps_rows=True)
        except UserError:
            if len(jobs) == 1:
                with self._results.noting_failure(jobs[0].path):
                    raise
            else:
                for job in jobs:  # find out whose fault it was
                    self._write([job])
            return
        ready = []
        for job, done in zip(jobs, translated, strict=True):
            with self._results.noting_failure(job.path):
                ready.append((job, done, record := job.update.recorded(done)))
                self._locks.of(job.target).announce(job.target, done.content, record)
        self._locks.save()
        for job, done, record in ready:
            with self._results.noting_failure(job.path):
                self._replace(job, done, record)

    def _replace(self, job: _Job, done: Translated, record: FileRecord) -> None:
        if content_of(job.target) != job.found:
            self._locks.of(job.target).withdraw(job.target)
            raise UserError(
                f"{job.target} was changed during the run, and is kept. Run the command again."
            )
        self._edits.save(job.target, job.update.replaced)  # first, so that a kill loses none
        if done.content != job.found:
            write_atomically(job.target, done.content)
        self._locks.of(job.target).set(job.target, record)
        if done.content == job.found and not done.runs:
            self._note_skipped(job.path, job.update.is_kept)
        else:
            self._results.translated.append(job.path)
        if job.update.replaced:
            self._results.replaced[job.path] = [edit.text for edit in job.update.replaced]
        if self._session.report:
            now = open_update(job.source, job.update.format, job.target, done.content, record)
            self._report(now, job.target, done.rows, job.update.replaced)

    def _report(
        self,
        update: Update,
        target: Path,
        fresh: Sequence[Row],
        replaced: Sequence[Replaced] = (),
        last_change: float = math.inf,
    ) -> None:
        if not (report := self._session.report):
            return
        rows, shown = [], set()
        for row in rows_of(update, fresh, self._session):
            if row.status == "machine" and (edit := self._edits.before(target, row.review.source)):
                row = row._replace(earlier=edit)
                shown.add(edit)
            rows.append(row)
        place, blank = {"file": update.source.name, "place": ""}, Review("", "", 1.0, [], [])
        rows += [
            Row(place, blank, self._language or "", "removed", edit.text)
            for edit in replaced
            if edit.text not in shown
        ]
        report.add(rows, last_change)


def _of_settings(session: Session) -> str:
    """A digest of the model and the options, the same however they were spelt."""
    translator, asked = session.translator, session.options
    if isinstance(translator, RoutingTranslator) and (session.is_settled or asked.source_lang):
        with suppress(UserError):  # it is raised again if there is anything to translate
            translator = translator.for_pair(asked.source_lang, asked.target_lang)
    options = {k: v for k, v in vars(asked).items() if k not in _NOT_SETTINGS}
    options |= vars(asked.search(translator.model.generation))
    options["min_length"] = asked.least_tokens(translator.model.generation)
    memory = None if isinstance(asked.memory, ReviewedMemory) else asked.memory
    tables = [table and table.targets for table in (asked.glossary, memory)]
    weights = [each.weights_file and each.weights_file.digest() for each in translator.members]
    source = asked.source_lang
    with suppress(UserError):  # each document may declare its own
        source = translator.direction(source, asked.target_lang).source
    return digest(ascii((weights, source, translator.only_target(asked), options, tables)))


def of_file(path: Path) -> str:
    return file_digest(path)[:DIGEST_LENGTH]


def _make_room(target: Path) -> None:
    with naming_failures(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    require_writable(target)
