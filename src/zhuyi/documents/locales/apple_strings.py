"""Apple's .strings. Keys, comments and layout stay."""

import re
from collections.abc import Iterator

from zhuyi.documents.base import Catalogue, Entry, Inline, Patches, Source, Span
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.documents.catalogues.values import is_code
from zhuyi.errors import require
from zhuyi.translation.runs import Runs, as_text

_COMMENT = r"/\*.*?\*/|//[^\n]*"
_SPACE = rf"(?:\s|{_COMMENT})*+"
_STRING = r'"(?:[^"\\]++|\\.)*+"|[\w$.:/-]++'
_ENTRY = re.compile(
    rf"(?P<key>{_STRING}){_SPACE}(?:={_SPACE}(?P<value>{_STRING}){_SPACE})?;"
    r"(?:[ \t]*(?://[^\n]*|/\*(?:(?!\*/)[^\n])*+\*/(?=[ \t]*$)))?",
    re.S | re.M,
)
_BETWEEN = re.compile(_SPACE, re.S)
_OWN_COMMENT = re.compile(r"/\*(?:(?!/\*|\*/).)*+\*/[ \t]*\n?[ \t]*\Z", re.S)
_ESCAPE = re.compile(r"\\(?:[Uu]([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.S)
_ESCAPED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class _Strings(Catalogue):
    def entries(self, source: Source) -> Entry:
        whole, found = (0, len(source.text)), _entries(source)
        return Entry(whole, whole, "strings", children={key: entry for key, entry, _ in found})

    def gap(self, existing: Source, entry: Entry) -> str:
        return "\n\n" if existing.text.startswith("\n\n", entry.span[1]) else "\n"


CATALOGUE = _Strings()


def read(source: Source) -> Patches:
    patches = Patches(source)
    for key, entry, value in _entries(source):
        if source.wants(value[0]) and not is_code(entry.text):
            inline = Inline()
            inline.add(*printf_runs(entry.text))
            is_key_alone = value[0] == value[1]
            patches.add(value, inline, _assigned if is_key_alone else _written, key)
    return patches


def _entries(source: Source) -> Iterator[tuple[str, Entry, Span]]:
    """Each with its key and its quoted text. It has the comments above it and on its line."""
    is_compiled = source.content.startswith(b"bplist")
    require(not is_compiled, f"{source.name} is compiled. Translate the file in the app's project.")
    text, done = source.text, 0
    while (between := _BETWEEN.match(text, done)) and between.end() < len(text):
        if not (found := _ENTRY.match(text, between.end())):
            raise source.defect(source.line_at(between.end()), 'expected "key" = "value";')
        comment = _OWN_COMMENT.search(text, done, found.start())
        span = (comment or found).start(), found.end()
        value = found.span("value") if found["value"] else (found.end("key"), found.end("key"))
        said = _plain(found["value"] or found["key"])
        yield _plain(found["key"]), Entry(span, (found.start(), value[1]), said, not said), value
        done = found.end()


def _plain(string: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))

    halves = _ESCAPE.sub(character, string[1:-1] if string.startswith('"') else string)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _written(runs: Runs, _: object) -> str:
    return '"' + as_text(numbered(runs)).translate(str.maketrans(_ESCAPED)) + '"'


def _assigned(runs: Runs, rendering: object) -> str:
    return f" = {_written(runs, rendering)}"
