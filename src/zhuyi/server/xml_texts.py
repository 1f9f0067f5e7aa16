"""XML as DeepL's clients send it: any tags, round the words of a sentence or round whole texts."""

from collections.abc import Collection

from zhuyi.documents.base import Inline, Patches, Source
from zhuyi.documents.xml.tree import Element, escape, parse_xml


def read_xml(text: str, ignored: Collection[str]) -> Patches:
    """The content of the `ignored` elements stays as it is."""
    needs_a_root = not text.startswith(("<?xml", "<!DOCTYPE"))
    source = Source("text", (f"<q>{text}</q>" if needs_a_root else text).encode(), "utf-8")
    patches, root = Patches(source), parse_xml(source)
    if needs_a_root:
        patches.replace((root.start, root.inner_start), "")
        patches.replace((root.inner_end, root.end), "")
        root.qualified_name = ""
    _add_passages(root, patches, ignored)
    return patches


def _add_passages(element: Element, patches: Patches, ignored: Collection[str]) -> None:
    """An element with text of its own is a passage. One without only holds others."""
    if element.qualified_name in ignored:
        return
    if any(isinstance(child, str) and child.strip() for child in element.children):
        _add_content(element, inline := Inline(), ignored)
        patches.add_escaped(element.inside, inline, escape)
    else:
        for child in element.elements():
            _add_passages(child, patches, ignored)


def _add_content(element: Element, inline: Inline, ignored: Collection[str]) -> None:
    for child in element.children:
        if isinstance(child, str):
            inline.add_text(child)
        elif child.qualified_name in ignored:
            inline.add_markup("word", child.span)
        elif not child.children:
            inline.add_markup("point", child.span)
        else:
            inline.add_markup("open", (child.start, child.inner_start), child.name)
            _add_content(child, inline, ignored)
            inline.add_markup("close", (child.inner_end, child.end), child.name)
