"""An app's strings in JSON: i18next, ARB and Chrome's messages. Only values change."""

import json
import re
from collections.abc import Iterator

from zhuyi.documents.base import Inline, Patches, Source
from zhuyi.documents.printf import numbered, printf_runs
from zhuyi.translation.runs import Run, Runs, as_text

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},:]')
# Chrome's $NAME$ and $1, i18next's $t(key), and vue-i18n's @:key and the bar between plurals.
_PLACEHOLDER = re.compile(r"(\$\w+\$|\$\d|\$t\([^()]{0,200}\)|@:[\w.]*\w| \| )")


def read(source: Source) -> Patches:
    try:
        value = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", "nested too deeply")
        raise source.defect(getattr(error, "lineno", 1), f"not valid JSON ({problem}).") from None
    is_chrome = isinstance(value, dict) and all(
        isinstance(each, dict)
        and "message" in each
        and each.keys() <= {"message", "description", "placeholders"}
        for each in value.values()
    )
    patches = Patches(source)
    for path, found in _values(source.text):
        if path == ["@@locale"]:
            patches.source_lang = json.loads(found[0])
            patches.edit(
                *found.span(), lambda r: r.language and json.dumps(r.language.replace("-", "_"))
            )
        elif not any(key.startswith("@") or key == "$schema" for key in path) and (
            not is_chrome or path[1:] == ["message"]
        ):
            _add_value(patches, found, ".".join(path))
    return patches


def _values(text: str) -> Iterator[tuple[list[str], re.Match[str]]]:
    """Each string that is no key, with the keys and indices that lead to it."""
    path: list[str] = []
    brackets, previous = [], ""
    for token in _TOKEN.finditer(text):
        if token[0] in "[{":
            brackets.append(token[0])
            path.append("0")
        elif token[0] in "]}":
            del brackets[-1], path[-1]
        elif token[0] == "," and brackets[-1] == "[":
            path[-1] = str(int(path[-1]) + 1)
        elif token[0][0] == '"' and brackets[-1:] == ["{"] and previous != ":":
            path[-1] = json.loads(token[0])
        elif token[0][0] == '"':
            yield path, token
        previous = token[0]


def _add_value(patches: Patches, found: re.Match[str], place: str) -> None:
    inline, text = Inline(), json.loads(found[0])
    if re.search("[\ud800-\udfff]", text):
        raise patches.source.defect(
            patches.line_at(found.start()), "an escape is half a character."
        )
    is_icu = re.search(r",\s*(plural|select)", text)  # the pipeline must see that whole
    for index, part in enumerate([text] if is_icu else _PLACEHOLDER.split(text)):
        if part == " | ":
            inline.add(Run("text", "\t\t"))  # each side is a text of its own
        elif index % 2 or is_icu:
            inline.add(Run("text" if is_icu else "word", part))
        else:
            inline.add(*printf_runs(part, first=10_000 * index))

    def write(runs: Runs, _: object) -> str:
        written = as_text(numbered(runs))
        written = written.replace("\t\t", " | ") if " | " in text else written
        return json.dumps(written, ensure_ascii=False)

    patches.add(*found.span(), inline, write, place)
