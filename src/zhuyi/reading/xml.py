"""XML without entities of its own: nothing is fetched or expanded."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from zhuyi.errors import UserError

Element = Any  # lxml's elements

_LINE_BREAK = re.compile(r"^lb |<br\b|\\n")

SAFE = {"resolve_entities": False, "no_network": True, "load_dtd": False, "strip_cdata": False}


def malformed(name: str, error: etree.XMLSyntaxError) -> UserError:
    return UserError(f"{name}, line {error.lineno or 1}: malformed XML ({error.msg}).")


def refuse_entities(element: Element, name: str) -> None:
    dtd = element.getroottree().docinfo.internalDTD
    if (dtd is not None and dtd.entities()) or next(element.iter(etree.Entity), None) is not None:
        raise UserError(f"{name}, line {element.sourceline}: XML entities are not supported.")


def tag(element: Element) -> str:
    """The name without its namespace; empty for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def children(element: Element, name: str) -> Iterator[Element]:
    return (child for child in element if tag(child) == name)


def plain_text(element: Element) -> str:
    """The text, without the native code that some inline elements carry."""
    parts = [element.text or ""]
    for child in element:
        if tag(child) in ("g", "mrk", "pc", "hi"):
            parts.append(plain_text(child))
        elif _LINE_BREAK.search(f"{child.get('type') or child.get('ctype')} {child.text}"):
            parts.append(" ")
        parts.append(child.tail or "")
    return "".join(parts)
