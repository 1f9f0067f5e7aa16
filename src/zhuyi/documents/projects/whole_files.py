"""Update a file that is kept or replaced whole, such as an Office file or an EPUB."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from zhuyi.documents.base import Document, Source
from zhuyi.documents.formats import BINARY, parse
from zhuyi.documents.projects.lock import NOT_WRITTEN, FileRecord, State, digest, judge
from zhuyi.documents.projects.update import Compared, Request, Status, Update
from zhuyi.documents.translating import Translated
from zhuyi.errors import UserError
from zhuyi.translation.remembering.shown import as_shown

REVIEWED = "reviewed"  # in place of the settings: it holds a reviewer's corrections


@dataclass
class WholeUpdate(Update):
    def _digest(self, file: Source) -> str:
        """Git may change a text's line ends."""
        if self.format in BINARY:
            return digest(file.content)
        return digest(file.text if file is self.source else file.content.replace(b"\r\n", b"\n"))

    def _judged(self) -> tuple[State, str]:
        assert self.output
        made_from = self._digest(self.source)
        recorded = self.record.digests or f"{made_from} {NOT_WRITTEN}"
        return judge(recorded, made_from, self._digest(self.output))

    def is_behind(self) -> bool:
        return self._judged()[0] in ("stale", "outdated")

    @cached_property
    def _texts(self) -> list[str] | None:
        """The output's passages, if they still line up with the source's."""
        if self.output and self.format != "pdf":
            with suppress(UserError):
                passages = parse(self.output.unheard(), self.format).passages
                if len(passages) == len(self.document.passages):
                    return [as_shown(passage.runs).strip() for passage in passages]
        return None

    def compared(self) -> list[Compared]:
        state = self._judged()[0] if self.output else "stale"
        is_ours = state == "done" and self.record.settings != REVIEWED
        if state in ("stale", "outdated") or not (is_ours or self._texts):
            return []
        status: Status = "machine" if is_ours else "memory" if state == "done" else "edited"
        return [
            Compared(number, passage, status, self._texts[number] if self._texts else None)
            for number, passage in enumerate(self.document.passages)
        ]

    def plan(self, request: Request) -> Document | None:
        self._settings = REVIEWED if request.is_reviewed else request.settings
        if not self.output:
            return self.document
        if not self.record.digests:  # it is Zhuyi's only if Zhuyi would write just that
            with suppress(UserError):
                trial = request.try_out(self.source, self.document)
                if self._digest(self.source.part("", trial.content)) == self._digest(self.output):
                    self.record = self.recorded(trial)
        state, digests = self._judged()
        is_ours = state in ("done", "stale")
        if is_ours and self._settings == REVIEWED:
            return self.document
        if self.record.settings == REVIEWED:  # only another review may replace it
            state = "outdated" if state == "stale" else state
        elif state == "stale" or (is_ours and self.record.settings != self._settings):
            return self.document
        self.record = replace(self.record, digests=digests)
        self.is_kept, self.outdated = state != "done", [] if state == "outdated" else None
        return None

    def recorded(self, done: Translated | None) -> FileRecord:
        if not done:
            return self.record
        written = self._digest(self.source.part("", done.content))
        return FileRecord(f"{self._digest(self.source)} {written}", self._settings)
