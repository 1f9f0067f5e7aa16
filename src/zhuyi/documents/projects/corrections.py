"""Which passages of an existing output a memory corrects."""

from pathlib import PurePath

from zhuyi.documents.projects.update import Compared, Request, Update
from zhuyi.documents.projects.whole_files import WholeUpdate
from zhuyi.translation.remembering.memory import (
    Memory,
    ReviewedMemory,
    ReviewedRow,
    look_up,
    spaced,
)
from zhuyi.translation.remembering.shown import as_shown


class Corrections:
    """Any memory corrects Zhuyi's text. A reviewer also corrects a person's, having seen it."""

    def __init__(self, memory: Memory | None) -> None:
        self._memory = memory
        self._used: set[ReviewedRow] = set()
        self._files: set[str] = set()

    def add_to(self, request: Request, update: Update) -> None:
        memory, name = self._memory, update.source.name
        if isinstance(memory, ReviewedMemory) and isinstance(update, WholeUpdate):
            self._files.add(PurePath(name).name)
            rows = (memory.row(name, p.place, as_shown(p.runs)) for p in update.document.passages)
            self._of_whole_file = {row for row in rows if row and row.is_corrected}
            request.is_reviewed = bool(self._of_whole_file)
            for _, passage, status, text, *_ in update.compared():
                if status == "memory" and text:  # the file is made again, from the memory alone
                    memory.keep(name, passage.place, as_shown(passage.runs), text)
        elif isinstance(memory, ReviewedMemory):
            self._files.add(PurePath(name).name)
            request.corrected = {
                each.number for each in update.compared() if self._is_reviewed(each, memory, name)
            }
        elif memory and update.output and not isinstance(update, WholeUpdate):
            request.corrected = {
                each.number
                for each in update.compared()
                if each.status in ("machine", "memory")
                and (found := look_up(each.passage.runs, memory))
                and spaced(found[0].target) != spaced(each.text or "")
            }

    def note_remade(self, request: Request) -> None:
        """For a whole file, whose corrections go in only if it is made again."""
        if request.is_reviewed:
            self._used |= self._of_whole_file

    def _is_reviewed(self, compared: Compared, memory: ReviewedMemory, name: str) -> bool:
        row = memory.row(name, compared.passage.place, as_shown(compared.passage.runs))
        if not (row and row.is_corrected):
            return False
        present = spaced(compared.text or "")
        is_in = present == spaced(row.text) and compared.status in ("edited", "memory")
        if compared.status == "edited" and not is_in and present != spaced(row.draft):
            return False  # a person has edited it since
        self._used.add(row)
        return not is_in

    def unused(self) -> list[str]:
        """The corrections for this run's files that are in none of them."""
        rows = self._memory.rows if isinstance(self._memory, ReviewedMemory) else []
        return [
            f"{row.file}, {row.place}"
            for row in rows
            if row.is_corrected and row not in self._used and PurePath(row.file).name in self._files
        ]
