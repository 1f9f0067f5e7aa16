"""YAML as a tree that knows where each value stands in the text, so that it can be patched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml  # type: ignore[import-untyped]

from zhuyi.documents.base import MAX_DEPTH, Keys, Source, Span
from zhuyi.errors import require_within

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s*)*")
_UP_TO_A_DASH = re.compile(r"(?:\s|#.*|[&!]\S*)*+")
_COLON = re.compile(r"\s*:?")


@dataclass
class Node:
    start: int  # of its key, or of its dash
    opening: int  # what follows the colon or the dash
    value: Span  # without its anchor and tag
    text: str | None = None  # of a scalar
    style: str = (
        ""  # a scalar's quote, | or >, and a collection's bracket; empty for the plain ones
    )
    is_list: bool = False
    children: "dict[str | int, Node]" = field(default_factory=dict)
    is_in_brackets: bool = False

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">")

    @property
    def end(self) -> int:
        return self.value[1]

    def walk(self, keys: Keys = ()) -> Iterator[tuple[Keys, "Node"]]:
        yield keys, self
        for key, child in self.children.items():
            yield from child.walk((*keys, key))


def parse_yaml(source: Source) -> Node:
    """Nothing is constructed, and no alias is expanded."""
    text, events, anchors = source.text, yaml.parse(source.text, LOADER), set[str]()

    def node(event: yaml.Event, start: int, opening: int, depth: int) -> Node:
        require_within(source.name, depth, MAX_DEPTH, "levels")
        first, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise source.defect(source.line_at(first), f"*{event.anchor} has no anchor.")
            return Node(start, opening, (first, end))
        anchors.add(event.anchor)
        if isinstance(event, yaml.ScalarEvent):
            first = _ANCHOR_AND_TAG.match(text, first, end).end()  # type: ignore[union-attr]
            value = first, first + len(text[first:end].rstrip(" \t\r\n"))
            is_text = event.tag in (None, "!", "tag:yaml.org,2002:str")
            return Node(start, opening, value, event.value if is_text else None, event.style or "")
        is_list, done = isinstance(event, yaml.SequenceStartEvent), first
        children: dict[str | int, Node] = {}
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            if is_list:
                dash = _UP_TO_A_DASH.match(text, done).end()  # type: ignore[union-attr]
                key: str | int = len(children)
                child = node(inner, dash, dash + 1, depth + 1)
            else:
                name = node(inner, 0, 0, depth + 1)
                colon = _COLON.match(text, name.end).end()  # type: ignore[union-attr]
                key = name.text or text[slice(*name.value)]
                child = node(next(events), inner.start_mark.index, colon, depth + 1)
                if key in children:  # the last one counts
                    children[f"{key} ({len(children)})"] = children.pop(key)
            children[key], done, child.is_in_brackets = child, child.end, event.flow_style
        style, done = (text[end - 1], inner.end_mark.index) if event.flow_style else ("", done)
        return Node(start, opening, (first, done), None, style, is_list, children)

    try:
        roots = [
            node(next(events), 0, 0, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = mark.line + 1 if mark else source.line_at(error.position)
        raise source.defect(line, f"not valid YAML ({problem or error.reason}).") from None
    roots = [root for root in roots if root.value[0] < root.end]
    if len(roots) > 1:
        raise source.defect(
            source.line_at(roots[1].value[0]), "a locale file is one YAML document."
        )
    return roots[0] if roots else Node(0, len(text), (len(text), len(text)), "")
