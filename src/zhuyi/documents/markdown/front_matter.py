"""A page's title and description, among its settings in YAML or TOML."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from zhuyi.documents.base import Inline, Patches, Rendering, Span
from zhuyi.translation.runs import Runs, as_text

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\s*(?:#.*\n\s*)*[\w\"'\[][^\n]*[:=\]])"
    r"(?P<settings>(?s:.*?))\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)"
)
_KEY = "(?i:(?:sub|link|short_?)?title|description|summary|excerpt|abstract|sidebar_label)"
_IN_YAML = re.compile(rf"^{_KEY}:[ \t]++(?P<value>[^\s&*!#\[{{].*(?:\n+[ \t].*)*)", re.M)
_IN_TOML = re.compile(rf"""^{_KEY} *= *(?P<value>"(?:[^"\\\n]|\\.)+"|'[^'\n]+')""", re.M)
_LONGEST = 20_000  # characters of a value


def add_front_matter(patches: Patches, text: str) -> int:
    """Returns where it ends, which is 0 if the page has none."""
    if not (found := _FRONT_MATTER.match(text)):
        return 0
    start, end = found.span("settings")
    values = _yaml_values if found[1] == "---" else _toml_values
    for span, value in values(text, start, end):
        is_bare = text[span[0]] not in "\"'|>"
        patches.add(span, Inline(value), partial(_write, is_bare))
    return found.end()


def _yaml_values(text: str, start: int, end: int) -> Iterator[tuple[Span, str]]:
    import yaml  # type: ignore[import-untyped]

    for found in _IN_YAML.finditer(text, start, end):
        with suppress(yaml.YAMLError, RecursionError):
            [(_, node)] = yaml.compose(entry := found[0][:_LONGEST], yaml.SafeLoader).value
            if node.tag.endswith(":str") and entry == found[0]:
                length = len(entry[: node.end_mark.index].rstrip())
                yield (found.start("value"), found.start() + length), node.value.strip()


def _toml_values(text: str, start: int, end: int) -> Iterator[tuple[Span, str]]:
    import tomllib

    first_table = text.find("\n[", start - 1, end)
    for found in _IN_TOML.finditer(text, start, end if first_table < 0 else first_table):
        with suppress(tomllib.TOMLDecodeError):
            [value] = tomllib.loads(found[0]).values()
            yield found.span("value"), value


def _write(is_bare: bool, runs: Runs, _: Rendering) -> str:
    """A JSON string is one in YAML and in TOML too."""
    text = as_text(runs)
    is_safe = re.fullmatch(r"[^\W\d_](?:[\w ,.?!()/'’，。：？！、（）-]*[^\s])?", text)
    is_keyword = text.lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    is_plain = is_bare and is_safe and not is_keyword and text[-1] not in ":#"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
