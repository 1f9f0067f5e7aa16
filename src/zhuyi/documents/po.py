"""gettext PO. Empty entries are filled and marked fuzzy; every other line stays as it was."""

import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import polib

from zhuyi.documents.base import Source
from zhuyi.translation.runs import Runs, as_text, text_run

_STRING = re.compile(r'\s*(?:msg[a-z_]+(?:\[\d+\])?\s*)?"(?:[^"\\]|\\.)*"\s*')
_CHARSET = re.compile(r'^("Content-Type:[^"]*charset=)(?!utf-8)[\w-]+', re.I | re.M)

log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = _CHARSET.sub(r"\1UTF-8", source.text, count=1).split("\n")
        for number, line in enumerate(self._lines, 1):  # polib lets an unclosed string pass
            if line.strip() and not line.lstrip().startswith("#") and not _STRING.fullmatch(line):
                raise source.defect(number, "this is neither a comment nor a quoted PO string.")
        self._file = self._parse()
        starts = [n for n, line in enumerate(self._lines) if re.match(r"\s*msgid[\s\"]", line)]
        entries = [entry for entry in self._file if not entry.obsolete]
        has_header = len(starts) > len(entries)
        located = list(zip(starts[has_header:], entries, strict=False))
        self._empty = [
            (line, entry)
            for line, entry in located
            if entry.msgid and not entry.msgstr and not any(entry.msgstr_plural.values())
        ]
        declared = re.search(
            r"nplurals\s*=\s*([1-9])\b", self._file.metadata.get("Plural-Forms", "")
        )
        self._plural_forms = int(declared[1]) if declared else None
        self.defects = [] if has_header else ["it has no header entry"]
        if not declared and any(entry.msgid_plural for entry in entries):
            self.defects.append("it has plurals, but no Plural-Forms header")

    def _parse(self) -> polib.POFile:
        # polib takes a string that happens to name a file for that file, so give it a real one.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "messages.po")
            path.write_text("\n".join(self._lines).replace("\r", " "), "utf-8")
            try:
                return polib.pofile(str(path), encoding="utf-8")
            except (OSError, ValueError) as error:
                line = re.search(r"line (\d+)", str(error))
                raise self._source.defect(
                    int(line[1]) if line else 1, "this is not valid PO syntax."
                ) from None

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Finished translations, to train on."""
        for entry in self._file.translated_entries():
            forms = [entry.msgstr_plural[key] for key in sorted(entry.msgstr_plural)]
            if len(forms) != 1:
                yield entry.msgid, forms[0] if forms else entry.msgstr
            if forms:
                yield entry.msgid_plural, forms[-1]

    @property
    def texts(self) -> list[Runs]:
        return [
            [text_run(text)] for _, e in self._empty for text in (e.msgid, e.msgid_plural) if text
        ]

    def render(self, translations: Sequence[Runs]) -> str:
        for defect in self.defects:
            log.warning("%s: %s, so msgfmt --check will object.", self._source.name, defect)
        lines, results = list(self._lines), map(as_text, translations)
        for start, entry in self._empty:
            values = {"msgstr": next(results)}
            if entry.msgid_plural:
                count = self._plural_forms or max(len(entry.msgstr_plural), 1)
                singular, plural = values.pop("msgstr"), next(results)
                values = {
                    f"msgstr[{n}]": singular if n == 0 < count - 1 else plural for n in range(count)
                }
            self._fill(
                lines, start, [f'{key} "{polib.escape(text)}"' for key, text in values.items()]
            )
            if not entry.fuzzy:
                self._mark_fuzzy(lines, start)
        return "\n".join(line for line in lines if line != "\x00")

    def _fill(self, lines: list[str], start: int, strings: list[str]) -> None:
        """Lines keep their numbers: one holds all the new text, and the rest are struck out."""
        first = start
        while first < len(lines) and not self._lines[first].lstrip().startswith("msgstr"):
            first += 1
            if first == len(lines) or re.match(r'\s*msgid[\s"]', self._lines[first]):
                raise self._source.defect(start + 1, "this entry has no msgstr.")
        end = first + 1
        while end < len(lines) and self._lines[end].lstrip().startswith(("msgstr", '"')):
            end += 1
        lines[first:end] = ["\n".join(strings), *["\x00"] * (end - first - 1)]

    def _mark_fuzzy(self, lines: list[str], start: int) -> None:
        top = start  # the flags go above the context and the previous msgid
        for number in range(start - 1, -1, -1):
            line = self._lines[number].lstrip()
            if line.startswith("#,"):
                lines[number] = f"#, fuzzy,{line[2:]}"
                return
            if line.startswith(("msgctxt", "#|")):
                top = number
            elif not line.startswith(('"', "#")) or line.startswith("#~"):
                break
        lines[top] = f"#, fuzzy\n{lines[top]}"
