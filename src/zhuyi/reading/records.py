"""Files whose entries are keyed by name or by language: JSON, JSON Lines, TMX and TBX."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.reading.lines import open_binary, read_lines, read_whole
from zhuyi.reading.rows import SAMPLE_ROWS, Row, cell_text, make_row

Record = tuple[int, dict[str, str] | list[str]]  # its line, or its number in a JSON file

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def as_rows(records: Iterator[Record]) -> tuple[Iterable[Row], list[str]]:
    """The records as a table, and the keys that name its columns."""
    sample = list(islice(records, SAMPLE_ROWS))
    keys = list({key: 0 for _, entry in sample if isinstance(entry, dict) for key in entry})
    rows = (
        make_row(line, [entry.get(key, "") for key in keys] if isinstance(entry, dict) else entry)
        for line, entry in chain(sample, records)
    )
    return rows, keys


def json_lines_records(path: Path, encoding: str | None, quiet: bool) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path, encoding, quiet=quiet), 1):
        if line.strip():
            yield number, _entry(_parse_json(line, path, number), f"{path}, line {number}")


def json_records(path: Path, encoding: str | None, quiet: bool) -> Iterator[Record]:
    """A list of objects or of lists, alone or under one key; or an object from source to target."""
    text = read_whole(path, encoding, quiet)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines, as pandas and datasets name them too
        yield from json_lines_records(path, encoding, quiet=True)
        return
    value = _parse_json(text, path, 1)
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        if len(lists) == 1:
            value = lists[0]
        elif lists and len(lists) == len(value):  # a list for each column
            require(len(set(map(len, lists))) == 1, f"{path}: its lists differ in length.")
            value = [dict(zip(value, cells, strict=True)) for cells in zip(*lists, strict=True)]
        else:
            is_flat = all(isinstance(each, str | None) for each in value.values())
            require(is_flat, f"{path} holds no list of pairs, and is not an object of texts.")
            value = [{"source": source, "target": target} for source, target in value.items()]
    require(isinstance(value, list), f"{path} holds no list of pairs.")
    for number, entry in enumerate(value, 1):
        yield number, _entry(entry, f"{path}, entry {number}")


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        problem = getattr(error, "msg", error)
        raise UserError(f"{path}, line {line}: not valid JSON ({problem}).") from None


def _entry(value: Any, where: str) -> dict[str, str] | list[str]:
    if isinstance(value, dict) and isinstance(value.get("translation"), dict):
        value = value["translation"]
    require(isinstance(value, dict | list), f"{where}: not a JSON object or list of texts.")
    values = value.values() if isinstance(value, dict) else value
    cells = ["" if isinstance(each, dict | list) else cell_text(each) for each in values]
    require(
        not re.search("[\ud800-\udfff]", "".join(cells)), f"{where}: an escape is half a character."
    )
    return dict(zip(value, cells, strict=True)) if isinstance(value, dict) else cells


def xml_source_language(path: Path) -> str | None:
    """The header's `srclang` in TMX, and the root's language in TBX."""
    for element in _elements(path, "start", "header", "martif", "tbx"):
        language = element.get("srclang") or element.get(_XML_LANG)
        return None if language == "*all*" else language
    return None


def tmx_records(path: Path) -> Iterator[Record]:
    from zhuyi.reading import xml

    for unit in _elements(path, "end", "tu"):
        texts = {
            _language(variant): xml.plain_text(segment)
            for variant in xml.children(unit, "tuv")
            for segment in xml.children(variant, "seg")
        }
        yield unit.sourceline, texts


def tbx_records(path: Path) -> Iterator[Record]:
    """Each language's preferred term, or else its first that isn't deprecated."""
    from zhuyi.reading import xml

    def status(term: Any) -> int:
        notes = " ".join(note.text or "" for note in term.getparent().iter("{*}termNote")).lower()
        if re.search("deprecated|superseded|forbidden|not ?recommended", notes):
            return 0
        return 2 if "preferred" in notes else 1

    for concept in _elements(path, "end", "termEntry", "conceptEntry"):
        texts = {}
        for section in concept.iter("{*}langSet", "{*}langSec"):
            if terms := list(filter(status, section.iter("{*}term"))):
                texts[_language(section)] = xml.plain_text(max(terms, key=status))
        yield concept.sourceline, texts


def _language(element: Any) -> str:
    return str(element.get(_XML_LANG) or element.get("lang", "")).lower()


def _elements(path: Path, event: str, *names: str) -> Iterator[Any]:
    from lxml import etree

    from zhuyi.reading import xml

    tags = [f"{{*}}{name}" for name in names]
    with open_binary(path) as stream:
        try:
            for _, element in etree.iterparse(stream, (event,), tag=tags, **xml.SAFE):
                xml.refuse_entities(element, str(path))
                yield element
                while element.getprevious() is not None:  # keeps memory flat
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise xml.malformed(str(path), error) from None
        except EOFError:
            raise UserError(f"{path} is cut off.") from None
