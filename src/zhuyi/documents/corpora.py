"""Pairs to train on, from translation memories: TMX, PO, XLIFF and JSON Lines."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from lxml import etree

from zhuyi import languages
from zhuyi.documents.base import Source
from zhuyi.documents.formats import extension, read_source
from zhuyi.documents.po import Catalogue
from zhuyi.documents.xliff import Xliff
from zhuyi.errors import UserError
from zhuyi.reading import xml
from zhuyi.reading.lines import open_binary, read_lines

EXTENSIONS = (".tmx", ".po", ".xlf", ".xliff", ".jsonl", ".ndjson")

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_KEY_PAIRS = (("source", "target"), ("src", "tgt"), ("src", "trg"), ("input", "output"))


def read_memory(
    path: Path, encoding: str | None, source_lang: str | None, target_lang: str | None
) -> Iterator[tuple[str, str]]:
    """A side that an entry lacks is empty. Line breaks inside an entry become spaces."""
    if extension(path) == ".tmx":
        pairs = _tmx_pairs(path, _Sides(source_lang, target_lang))
    elif extension(path) in (".jsonl", ".ndjson"):
        pairs = _json_pairs(path, encoding, _Sides(source_lang, target_lang))
    else:
        reader = Catalogue if extension(path) == ".po" else Xliff
        pairs = reader(read_source(path, encoding, None)[0]).pairs()
    for pair in pairs:
        source, target = (" ".join(filter(None, map(str.strip, side.split("\n")))) for side in pair)
        yield source, target


class _Sides:
    """Picks the two sides out of entries keyed by language. The first entry settles any doubt."""

    def __init__(self, source: str | None, target: str | None) -> None:
        self.source, self.target = source, target

    def pick(self, entry: Mapping[str, str], where: str) -> tuple[str, str]:
        if not (self.source and self.target):
            known = self._key(entry, self.source or self.target or "")
            others = [key for key in entry if key != known]
            if known is None or len(others) != 1:
                raise UserError(
                    f"{where}: can't tell the source from the target among {', '.join(entry)}. "
                    "Name them with --source-lang and --target-lang."
                )
            self.source, self.target = self.source or others[0], self.target or others[0]
        keys = self._key(entry, self.source), self._key(entry, self.target)
        source, target = ("" if key is None or keys[0] == keys[1] else entry[key] for key in keys)
        return source, target

    @staticmethod
    def _key(entry: Mapping[str, str], language: str) -> str | None:
        for form in (languages.canonical, languages.base_code):
            for key in entry:
                if form(key) == form(language):
                    return key
        return None


def _tmx_pairs(path: Path, sides: _Sides) -> Iterator[tuple[str, str]]:
    with open_binary(path) as stream:
        try:
            for _, element in etree.iterparse(stream, tag=("{*}header", "{*}tu"), **xml.SAFE):
                xml.refuse_entities(element, str(path))
                if xml.tag(element) == "header":
                    if not sides.source and not sides.target and element.get("srclang") != "*all*":
                        sides.source = element.get("srclang")
                    continue
                entry = {
                    variant.get(_XML_LANG) or variant.get("lang", ""): xml.plain_text(segment)
                    for variant in xml.children(element, "tuv")
                    for segment in xml.children(variant, "seg")
                }
                yield (
                    sides.pick(entry, f"{path}, line {element.sourceline}")
                    if len(entry) > 1
                    else ("", "")
                )
                while element.getprevious() is not None:  # keeps memory flat
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise xml.malformed(str(path), error) from None
        except EOFError:
            raise UserError(f"{path} is cut off.") from None


def _json_pairs(path: Path, encoding: str | None, sides: _Sides) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
            value = value["translation"] if isinstance(value.get("translation"), dict) else value
            entry = {key: text or "" for key, text in value.items() if isinstance(text, str | None)}
            "".join(entry.values()).encode()  # an escape can spell half a character
        except (ValueError, AttributeError, RecursionError) as error:
            raise Source(str(path), "").defect(
                number, f"not a JSON object of texts ({error})."
            ) from None
        named = [keys for keys in _KEY_PAIRS if set(keys) <= entry.keys()]
        yield (
            (entry[named[0][0]], entry[named[0][1]])
            if named
            else sides.pick(entry, f"{path}, line {number}")
        )
