"""Java's resource bundles. Keys, comments and layout stay."""

import re
from collections.abc import Iterator
from functools import partial

import javaproperties

from zhuyi.documents.base import Catalogue, Entry, Inline, Patches, Source
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.documents.catalogues.values import is_code
from zhuyi.translation.runs import Run, Runs, as_text

_BEFORE_VALUE = re.compile(r"(?:\\.|[^\s=:\\])*+[ \t\f]*+[=:]?[ \t\f]*+", re.S)
_ARGUMENT = re.compile(r"\{\d+[,}]")
# What MessageFormat takes literally, and its choices, which may hold arguments.
_KEPT = re.compile(r"((?<!')'[{}][^']*'|\{\d+\s*,\s*choice\s*,(?:[^{}]|\{[^{}]*\})*\})")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class _Properties(Catalogue):
    def entries(self, source: Source) -> Entry:
        """An entry is replaced with its key, since an empty one may lack its separator."""
        whole = 0, len(source.text)
        found = ((key, entry._replace(value=entry.span)) for key, entry in _entries(source))
        return Entry(whole, whole, "properties", children=dict(found))

    def gap(self, existing: Source, entry: Entry) -> str:
        return "\n"


CATALOGUE = _Properties()


def read(source: Source) -> Patches:
    """Every Java reads \\u escapes, so they are written unless the file is in UTF-8 already."""
    patches = Patches(source)
    is_utf8 = not source.content.isascii() and source.encode(source.text) == source.content
    for found in () if is_utf8 else _NOT_ASCII.finditer(source.text):
        patches.replace(found.span(), javaproperties.escape(found[0]))
    for key, entry in _entries(source):
        if not source.wants(entry.value[0]) or is_code(entry.text):
            continue
        # MessageFormat drops a lone apostrophe, so its patterns double them.
        bare = _KEPT.sub("", entry.text)
        doubles = "''" in bare or (bool(_ARGUMENT.search(entry.text)) and "'" not in bare)
        inline = Inline()
        for index, part in enumerate(_KEPT.split(entry.text)):
            if index % 2 == 0:
                inline.add(*printf_runs(part.replace("''", "'"), first=10_000 * index))
                continue
            inline.add(Run("word", part))
            if part.startswith("{"):
                source.notify("The branches of a choice are left as they are.", key)
        patches.add(entry.value, inline, partial(_written, doubles, is_utf8), key)
    return patches


def _entries(source: Source) -> Iterator[tuple[str, Entry]]:
    start = 0
    try:
        for element in javaproperties.parse(source.text):
            if isinstance(element, javaproperties.KeyValue):
                line = element.source_stripped
                first, end = start + len(line) - len(line.lstrip()), start + len(line)
                before = _BEFORE_VALUE.match(source.text, first, end)
                assert before
                text = element.value.encode(errors="replace").decode()
                yield element.key, Entry((first, end), (before.end(), end), text, not text)
            start += len(element.source)
    except javaproperties.InvalidUEscapeError as error:
        problem = f"{error.escape} is no \\u escape. Write a backslash as two."
        raise source.defect(source.line_at(start), problem) from None


def _written(doubles: bool, is_utf8: bool, runs: Runs, _: object) -> str:
    if doubles:
        runs = [
            r._replace(text=r.text.replace("'", "''")) if r.kind in ("text", "term") else r
            for r in runs
        ]
    escaped = javaproperties.escape(as_text(numbered(runs)), ensure_ascii=not is_utf8)
    # These need their backslash only at the start of a value.
    return re.sub(r"(\A\\.|\\\\)|\\([ #!=:])", r"\1\2", escaped)
