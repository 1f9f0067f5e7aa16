"""A file of reviews: JSON Lines for scripts, or one offline page for people."""

import html
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from zhuyi.errors import SettingSpeller, require, worded
from zhuyi.files import atomic_file
from zhuyi.translation.review import Review

MAX_PAGE_ROWS = 5000

Entry = tuple[Mapping[str, object], Review]  # where it stands, such as {"line": 3}, and the review


class Report:
    """The file appears when the block of `opened` ends."""

    def __init__(self, path: Path, spell: SettingSpeller) -> None:
        require(
            path.suffix.lower() in (".html", ".htm", ".jsonl"),
            f"A report's name must end in .html or .jsonl, unlike {path}.",
        )
        self._path, self._is_page = path, path.suffix.lower() != ".jsonl"
        self._spell = spell
        self._entries: list[Entry] = []
        self._total = self._flagged = 0
        self._file: BinaryIO | None = None
        self.is_rerun = False  # if so, and nothing was translated, the earlier report stays

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as self._stack:
            yield
            if self._file or self._total or not (self.is_rerun and self._path.exists()):
                self._write(self._page() if self._is_page else "")

    def _write(self, text: str) -> None:
        self._file = self._file or self._stack.enter_context(atomic_file(self._path))
        self._file.write(text.encode(errors="backslashreplace"))  # a file's name may not be UTF-8

    def add(self, entries: Iterable[Entry]) -> None:
        for place, review in entries:
            if not self._is_page:
                warnings = [warning.as_json(self._spell) for warning in review.warnings]
                line = {**place, **vars(review), "warnings": warnings}
                self._write(json.dumps(line, ensure_ascii=False) + "\n")
            elif review.source.strip() or review.warnings:
                self._entries.append((place, review))
                self._total, self._flagged = self._total + 1, self._flagged + bool(review.warnings)
        self._entries.sort(key=lambda entry: (not entry[1].warnings, entry[1].confidence))
        del self._entries[MAX_PAGE_ROWS:]

    def _page(self) -> str:
        summary = f"{self._flagged:,} of {self._total:,} translations have a warning."
        if len(self._entries) < self._total:
            summary += f" The first {len(self._entries):,} are shown."
        rows = "\n".join(_row(place, review, self._spell) for place, review in self._entries)
        template = (files("zhuyi.translation") / "report.html").read_text("utf-8")
        return template.replace("<!--summary-->", summary).replace("<!--rows-->", rows)


def _marked(text: str, stretches: Sequence[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(stretches):
        if start >= done:
            parts += [html.escape(text[done:start]), f"<mark>{html.escape(text[start:end])}</mark>"]
            done = end
    return "".join(parts) + html.escape(text[done:])


def _row(place: Mapping[str, object], review: Review, spell: SettingSpeller) -> str:
    found = ((review.source.find(w.text), len(w.text)) for w in review.warnings if w.text)
    source = _marked(review.source, [(start, start + size) for start, size in found if start >= 0])
    messages = (html.escape(worded(warning.message, spell)) for warning in review.warnings)
    warnings = "".join(f"<li>{message}</li>" for message in messages)
    where = html.escape(", ".join(str(value) for value in place.values()))
    return (
        f'<tr><th scope="row">{where}</th><td dir="auto" class="source">{source}</td>'
        f'<td><div dir="auto">{_marked(review.text, review.doubtful)}</div>'
        f"{f'<ul>{warnings}</ul>' if warnings else ''}</td>"
        f'<td class="confidence"><meter value="{review.confidence:.2f}" low="0.4" high="0.6" '
        f'optimum="1"></meter> {review.confidence:.0%}</td></tr>'
    )
