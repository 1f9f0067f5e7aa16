"""ICU MessageFormat's plurals and selects."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.translation.runs import Run

_HEAD = re.compile(
    r"\{\s*([\w.]{1,80})\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?"
)
_SELECTOR = re.compile(r"\s*(=?[\w.-]{1,80})\s*\{")
_END = re.compile(r"\s*\}")
_BRACE = re.compile(r"''|'[{}#][^']{0,200}'|[{}]")  # an apostrophe quotes the braces after it


class Branch(NamedTuple):
    opening: str  # as written, up to its brace
    selector: str
    text: str


class Message(NamedTuple):
    head: str
    argument: str
    is_plural: bool
    branches: list[Branch]
    tail: str


def find_messages(text: str) -> Iterator[tuple[int, int, Run]]:
    """The outermost ones. The key of each run is its `Message`."""
    if not (head := _HEAD.search(text)):
        return
    closing, unclosed = {}, []
    for brace in _BRACE.finditer(text, head.start()):
        if brace[0] == "{":
            unclosed.append(brace.start())
        elif brace[0] == "}" and unclosed:
            closing[unclosed.pop()] = brace.start()
    while head:
        branches, place = [], head.end()
        while (selector := _SELECTOR.match(text, place)) and selector.end() - 1 in closing:
            place = closing[selector.end() - 1] + 1
            branches.append(Branch(selector[0], selector[1], text[selector.end() : place - 1]))
        if branches and (end := _END.match(text, place)):
            message = Message(head[0], head[1], head[2] != "select", branches, end[0])
            yield head.start(), end.end(), Run("message", text[head.start() : end.end()], message)
        head = _HEAD.search(text, place)
