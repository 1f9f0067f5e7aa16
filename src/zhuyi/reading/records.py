"""Files whose entries are keyed by name or by language: JSON, JSON Lines, TMX and TBX."""

import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from zhuyi import languages
from zhuyi.errors import UserError, require
from zhuyi.reading.lines import open_binary, read_bytes, read_lines, whole_text
from zhuyi.reading.rows import SAMPLE_ROWS, Row, cell_text, make_row

Record = tuple[int, dict[str, str] | list[str]]  # its line, or its number in a JSON file

MAX_JSON_BYTES = 200 * 2**20

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_LINE_BREAK = re.compile(r"^lb |<br\b|\\n")
_SAFE_XML = {"resolve_entities": False, "no_network": True, "load_dtd": False, "strip_cdata": False}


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
            yield number, _entry(parse_json(line, path, number), f"{path}, line {number}")


def json_records(path: Path, encoding: str | None, quiet: bool) -> Iterator[Record]:
    """A list of objects or of lists, alone or under one key; or an object from source to target."""
    with open_binary(path) as stream:
        content = read_bytes(stream, str(path), MAX_JSON_BYTES)
    notify = None if quiet else logging.getLogger(__name__).warning
    text = whole_text(content, str(path), encoding, notify)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines, as pandas and datasets name them too
        yield from json_lines_records(path, encoding, quiet=True)
        return
    value = parse_json(text, path)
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


def parse_json(text: str, name: Path | str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        problem = getattr(error, "msg", "nested too deeply, or a number is too long")
        raise UserError(f"not valid JSON ({problem}).", place=f"{name}, line {line}") from None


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
    for unit in _elements(path, "end", "tu"):
        texts = {
            _language(segment.getparent()): _plain_text(segment)
            for segment in unit.iterfind("{*}tuv/{*}seg")
        }
        yield unit.sourceline, texts


def without_regions(records: Iterator[Record], wanted: Collection[str]) -> Iterator[Record]:
    """`en-US` and `en-GB` are both `en`, unless one is `wanted` or there is no other language."""

    @cache
    def name(tag: str) -> str:
        standard = languages.canonical(tag)
        return tag if standard in wanted else re.sub(r"-([a-z]{2}|\d{3})$", "", standard)

    first = list(islice(records, SAMPLE_ROWS))
    is_one_language = len({name(tag) for _, texts in first for tag in texts}) < 2
    for line, texts in chain(first, records):
        assert isinstance(texts, dict)
        merged: dict[str, str] = {}
        for tag, text in texts.items():
            key = tag if is_one_language else name(tag)
            merged[key] = merged.get(key) or text
        yield line, merged


def tbx_records(path: Path) -> Iterator[Record]:
    """Each language's preferred term, or else its first that isn't deprecated."""

    def status(term: Any) -> int:
        notes = " ".join(note.text or "" for note in term.getparent().iter("{*}termNote")).lower()
        if re.search("deprecated|superseded|forbidden|not ?recommended", notes):
            return 0
        return 2 if "preferred" in notes else 1

    for concept in _elements(path, "end", "termEntry", "conceptEntry"):
        texts = {}
        for section in concept.iter("{*}langSet", "{*}langSec"):
            if terms := list(filter(status, section.iter("{*}term"))):
                texts[_language(section)] = _plain_text(max(terms, key=status))
        yield concept.sourceline, texts


def _language(element: Any) -> str:
    return str(element.get(_XML_LANG) or element.get("lang", "")).lower()


def _plain_text(element: Any) -> str:
    """The text, without the native code that some inline elements carry."""
    parts = [element.text or ""]
    for child in element:
        if str(child.tag).rpartition("}")[2] in ("g", "mrk", "pc", "hi"):
            parts.append(_plain_text(child))
        elif _LINE_BREAK.search(f"{child.get('type') or child.get('ctype')} {child.text}"):
            parts.append(" ")
        parts.append(child.tail or "")
    return "".join(parts)


def _elements(path: Path, event: str, *names: str) -> Iterator[Any]:
    """Nothing is fetched or expanded, and a file with entities of its own is refused."""
    from lxml import etree

    tags = [f"{{*}}{name}" for name in names]
    with open_binary(path) as stream:
        try:
            for _, element in etree.iterparse(stream, (event,), tag=tags, **_SAFE_XML):
                dtd = element.getroottree().docinfo.internalDTD
                if (dtd is not None and dtd.entities()) or list(element.iter(etree.Entity)):
                    place = f"{path}, line {element.sourceline}"
                    raise UserError("XML entities are not supported.", place=place)
                yield element
                while element.getprevious() is not None:  # keeps memory flat
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            place = f"{path}, line {error.lineno or 1}"
            raise UserError(f"malformed XML ({error.msg}).", place=place) from None
        except EOFError:
            raise UserError(f"{path} is cut off.") from None
