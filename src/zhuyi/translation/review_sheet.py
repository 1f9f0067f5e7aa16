"""A report as a spreadsheet, and the way back from one that a reviewer has corrected."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.reading.rows import MAX_WORKBOOK_BYTES, cell_text
from zhuyi.translation.remembering.memory import ReviewedRow

# Each column's heading and width. The last is hidden, and shows which rows have been corrected.
COLUMNS = {
    "Place": 22, "Source": 50, "Translation": 50, "Warnings": 36, "Confidence": 13,
    "Earlier edit": 36, "Near match": 36, "Status": 11, "Language": 11, "Draft": 50,
}  # fmt: skip
MAX_ROWS, MAX_CELL_CHARACTERS = 2**20 - 1, 32_767  # Excel's limits
_UNTOUCHED = b"As Zhuyi wrote it"  # the archive's comment, which a spreadsheet drops on saving
_NEEDED = {"Place", "Source", "Translation", "Draft"}


def sheet(rows: Iterable[Sequence[str | float]]) -> bytes:
    """Each row has a cell for each column. No text becomes a formula, a link or a number."""
    from xlsxwriter import Workbook

    with Workbook(content := BytesIO(), {"in_memory": True}) as workbook:
        page = workbook.add_worksheet("Review")
        text = workbook.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        percent = workbook.add_format({"num_format": "0%", "valign": "top"})
        page.write_row(0, 0, COLUMNS, workbook.add_format({"bold": True}))
        for column, (heading, width) in enumerate(COLUMNS.items()):
            page.set_column(column, column, width, text, {"hidden": heading == "Draft"})
        number = 0
        for number, cells in enumerate(rows, 1):
            for column, cell in enumerate(cells):
                if not isinstance(cell, str):
                    page.write_number(number, column, cell, percent)
                elif cell:
                    _write_text(page, number, column, cell, text)
        page.freeze_panes(1, 0)
        page.autofilter(0, 0, number, len(COLUMNS) - 1)  # sorting then takes the drafts along
        page.ignore_errors({"number_stored_as_text": "A:C"})
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = _UNTOUCHED
    return content.getvalue()


def is_reviewed(path: Path) -> bool:
    """Whether it is a report that has been saved again, perhaps with a reviewer's own notes."""
    if reviewed_rows(path) is None:
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment != _UNTOUCHED


def _write_text(page: Any, row: int, column: int, cell: str, style: object) -> None:
    cell = cell.encode(errors="backslashreplace").decode()[:MAX_CELL_CHARACTERS]
    if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own XML
        page.write_rich_string(row, column, cell[:1], cell[1:2], cell[2:], style)
    else:
        page.write_string(row, column, cell, style)


def reviewed_rows(path: Path) -> list[ReviewedRow] | None:
    """None for any other file. A reviewer may sort the rows, and add or move columns."""
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".ods") or not zipfile.is_zipfile(path):
        return None
    from python_calamine import CalamineError, CalamineWorkbook

    table = []
    with suppress(CalamineError, zipfile.BadZipFile, OSError):  # reading it as pairs says why
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require(size <= MAX_WORKBOOK_BYTES, f"{path} unpacks to over the limit of 500 MB.")
        with CalamineWorkbook.from_path(path) as workbook:
            pages = map(workbook.get_sheet_by_name, workbook.sheet_names)
            page = next((p for p in pages if _NEEDED.issubset(chain(*p.to_python(nrows=1)))), None)
            table = page.to_python() if page else []
    if not table:
        return None
    rows = []
    for values in table[1:]:
        cells = dict(zip(table[0], map(cell_text, values), strict=True))
        found = re.fullmatch(r"(?:(.*?\.\w+), )?(.*)", cells["Place"], re.DOTALL)
        assert found
        texts = cells["Source"], cells["Translation"], cells["Draft"]
        rows.append(ReviewedRow(found[1] or "", found[2], cells.get("Language", ""), *texts))
    return rows


def in_language(rows: Sequence[ReviewedRow], language: str | None, path: Path) -> list[ReviewedRow]:
    """One sheet may hold several target languages."""
    offered = sorted({row.language for row in rows if row.language})
    if not language:
        require(
            len(offered) < 2, f"{path} has {' and '.join(offered)}.", "Choose with {target_lang}."
        )
        return list(rows)
    distances = {each: languages.distance(each, language) for each in offered}
    near = {
        each: d for each, d in distances.items() if d is not None and d < languages.OTHER_SCRIPT
    }
    best = min(near, key=near.__getitem__, default="")
    return [row for row in rows if row.language in ("", best)]
