"""A file of reviews: JSON Lines for scripts, one offline page, or a spreadsheet for a reviewer."""

import html
import json
import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from zhuyi.errors import SettingSpeller, require, require_within, worded
from zhuyi.files import atomic_file, write_atomically
from zhuyi.translation import review_sheet
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.jobs import Result
from zhuyi.translation.remembering.memory import Match, ReviewedRow, spaced
from zhuyi.translation.remembering.shown import as_shown, shown_parts
from zhuyi.translation.review import Review

MAX_PAGE_ROWS = 5000

Place = Mapping[str, object]  # where a text stands, such as {"line": 3}

_NOT_PUT_IN = "This correction is from the earlier spreadsheet, and is not in the output."

log = logging.getLogger(__name__)


class Row(NamedTuple):
    place: Place
    review: Review
    language: str = ""
    status: str = "machine"  # or, in an updated output: memory, edited, outdated or removed
    earlier: str = ""  # a person's translation of what the source was before it changed
    similar: Match | None = None  # in the memory
    draft: str | None = None  # for a correction from the spreadsheet that this one replaces

    @property
    def where(self) -> str:
        return ", ".join(str(value) for value in self.place.values() if value != "")


def as_reviewed(review: Review, result: Result) -> Review:
    """With what a reader sees of a document's own words, such as its code spans."""
    runs = result.runs()
    if not any(isinstance(run.key, int) for run in (*runs, *result.layout.source)):
        return review
    parts, inserted, place = shown_parts(runs), [], 0
    for run, part in zip(runs, parts, strict=True):
        inserted.append((place, len(part) - len(run.text)))
        place += len(run.text)
    shifts = (sum(size for at, size in inserted if at <= start) for start, _ in review.doubtful)
    doubtful = [
        (a + shift, b + shift) for (a, b), shift in zip(review.doubtful, shifts, strict=True)
    ]
    source = as_shown(result.layout.source)
    return replace(review, source=source, text="".join(parts), doubtful=doubtful)


class _NothingNewError(Exception):
    pass


class Report:
    """The file appears when the block of `opened` ends, unless it would tell nothing new."""

    def __init__(self, path: Path, spell: SettingSpeller) -> None:
        self.path, self._spell, self._kind = path, spell, path.suffix.lower()
        require(
            self._kind in (".html", ".htm", ".jsonl", ".xlsx"),
            f"A report's name must end in .html, .jsonl or .xlsx, unlike {path}.",
        )
        self._rows: list[Row] = []
        self._total = self._flagged = 0
        self._languages: set[str] = set()
        self._file: BinaryIO | None = None
        self._last_change: float | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        with suppress(_NothingNewError), ExitStack() as self._stack:
            yield
            with suppress(OSError):
                if self._last_change is not None and self._last_change <= self.path.stat().st_mtime:
                    raise _NothingNewError
            if self._kind == ".xlsx":
                self._write(review_sheet.sheet(map(self._cells, self._with_corrections())))
                self._save_reviewed_sheet()
            else:
                self._write("" if self._kind == ".jsonl" else self._page())

    def _save_reviewed_sheet(self) -> None:
        if review_sheet.is_reviewed(self.path):
            names = (self.path.with_stem(f"{self.path.stem}.{n}") for n in count(1))
            copy = next(name for name in names if not os.path.lexists(name))
            write_atomically(copy, self.path.read_bytes())
            log.warning("%s had been edited, so it is saved as %s.", self.path, copy)

    def _write(self, content: str | bytes) -> None:
        self._file = self._file or self._stack.enter_context(atomic_file(self.path))
        if isinstance(content, str):
            content = content.encode(errors="backslashreplace")  # a file's name may not be UTF-8
        self._file.write(content)

    def add(self, rows: Iterable[Row], last_change: float = math.inf) -> None:
        """`last_change` is a file's time, for rows about an output that this run has left alone."""
        self._last_change = max(self._last_change or 0, last_change)
        for row in rows:
            if self._kind == ".jsonl":
                self._write(json.dumps(self._as_json(row), ensure_ascii=False) + "\n")
            elif row.review.source.strip() or row.review.warnings or row.earlier:
                self._rows.append(row)
                self._languages.add(row.language)
                self._total += 1
                self._flagged += bool(row.review.warnings)
        if self._kind == ".xlsx":
            require_within(self.path, self._total, review_sheet.MAX_ROWS, "rows")
        elif len(self._rows) > 2 * MAX_PAGE_ROWS:
            self._rows = _worst_first(self._rows)[:MAX_PAGE_ROWS]

    def _as_json(self, row: Row) -> dict[str, object]:
        warnings = [warning.as_json(self._spell) for warning in row.review.warnings]
        line = {**row.place, **vars(row.review), "warnings": warnings}
        if "file" in row.place and row.language:
            line |= {"language": row.language, "status": row.status}
        extras = {"earlier": row.earlier, "similar": row.similar and row.similar._asdict()}
        return line | {key: value for key, value in extras.items() if value}

    def _messages(self, row: Row) -> list[str]:
        return [worded(warning.message, self._spell) for warning in row.review.warnings]

    def _cells(self, row: Row) -> list[str | float]:
        source, text = row.review.source.strip(), row.review.text.strip()
        return [
            *(row.where, source, text, "\n".join(self._messages(row)), row.review.confidence),
            *(row.earlier, _near_match(row), row.status, row.language),
            text if row.draft is None else row.draft,
        ]

    def _with_corrections(self) -> list[Row]:
        """A spreadsheet that this one replaces may hold corrections that are nowhere else."""
        rows = {
            (r.language, r.where, spaced(r.review.source), n): r for n, r in enumerate(self._rows)
        }
        present = {(r.language, spaced(r.review.source), spaced(r.review.text)) for r in self._rows}
        pending = [
            _from_sheet(old)
            for old in review_sheet.reviewed_rows(self.path) or ()
            if old.is_corrected
            and (old.language, spaced(old.source), spaced(old.text)) not in present
        ]
        taken = {(row.language, row.where, spaced(row.review.source)) for row in pending}
        return [*pending, *_worst_first(row for key, row in rows.items() if key[:3] not in taken)]

    def _page(self) -> str:
        rows = _worst_first(self._rows)[:MAX_PAGE_ROWS]
        summary = f"{self._flagged:,} of {self._total:,} translations have a warning."
        if len(rows) < self._total:
            summary += f" The first {len(rows):,} are shown."
        template = (files("zhuyi.translation") / "report.html").read_text("utf-8")
        table = "\n".join(map(self._table_row, rows))
        return template.replace("<!--summary-->", summary).replace("<!--rows-->", table)

    def _table_row(self, row: Row) -> str:
        review = row.review
        found = ((review.source.find(w.text), len(w.text)) for w in review.warnings if w.text)
        source = _marked(review.source, [(at, at + size) for at, size in found if at >= 0])
        warnings = "".join(f"<li>{html.escape(message)}</li>" for message in self._messages(row))
        notes = {"Earlier edit": row.earlier, "Near match": _near_match(row)}
        beside = "".join(
            f'<p>{label}: <span dir="auto">{html.escape(note)}</span></p>'
            for label, note in notes.items()
            if note
        )
        where = f"{row.where} ({row.language})" if len(self._languages - {""}) > 1 else row.where
        return (
            f'<tr><th scope="row">{html.escape(where)}</th>'
            f'<td dir="auto" class="source">{source}</td>'
            f'<td><div dir="auto">{_marked(review.text, review.doubtful)}</div>{beside}'
            f"{f'<ul>{warnings}</ul>' if warnings else ''}</td>"
            f'<td class="confidence"><meter value="{review.confidence:.2f}" low="0.4" high="0.6" '
            f'optimum="1"></meter> {review.confidence:.0%}</td></tr>'
        )


def _worst_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda r: (not r.earlier, not r.review.warnings, r.review.confidence))


def _near_match(row: Row) -> str:
    match = row.similar
    return f"{match.similarity:.0%}: {match.source} → {match.target}" if match else ""


def _from_sheet(old: ReviewedRow) -> Row:
    review = Review(old.source, old.text, 1.0, [Concern("edit", _NOT_PUT_IN)], [])
    return Row(
        {"file": old.file, "place": old.place}, review, old.language, "edited", draft=old.draft
    )


def _marked(text: str, stretches: Sequence[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(stretches):
        if start >= done:
            parts += [html.escape(text[done:start]), f"<mark>{html.escape(text[start:end])}</mark>"]
            done = end
    return "".join(parts) + html.escape(text[done:])
