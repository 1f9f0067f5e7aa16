"""XML as a tree that knows where each part stands in the text, so that it can be patched."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from xml.parsers import expat

from zhuyi.documents.base import MAX_DEPTH, Entry, Patches, Source, Span

_START_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DECLARED_ENCODING = re.compile(r"""<\?xml[^>]*?encoding\s*=\s*["'](?!utf-8["'])([\w.-]+)""", re.I)


@dataclass(slots=True)
class Element:
    qualified_name: str  # "!--" for a comment
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int
    end: int
    children: "list[Element | str]"

    @property
    def name(self) -> str:
        return self.qualified_name.rpartition(":")[2]

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def inside(self) -> Span:
        return self.inner_start, self.inner_end

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def elements(self, *names: str) -> "list[Element]":
        found = (child for child in self.children if not isinstance(child, str))
        return [child for child in found if not names or child.name in names]

    def walk(self, *names: str) -> "Iterator[Element]":
        """Every element below this one with one of the names, in the order of the text."""
        waiting = self.elements()[::-1]
        while waiting:
            if (element := waiting.pop()).name in names:
                yield element
            waiting += element.elements()[::-1]


def group(element: Element, kind: str, members: Iterable[tuple[str | int, Entry]]) -> Entry:
    """An element as a group of a catalogue's entries. A key that comes again gets a number."""
    children: dict[str | int, Entry] = {}
    counts: Counter[str | int] = Counter()
    for key, entry in members:
        counts[key] += 1
        children[key if counts[key] == 1 else f"{key} ({counts[key]})"] = entry
    is_empty = element.inner_start == element.end
    return Entry(element.span, element.inside, kind, is_empty, children=children)


def parse_xml(source: Source) -> Element:
    """Nothing is fetched, and a file that declares entities is refused."""
    text, parser = source.text, expat.ParserCreate("utf-8")
    content, stack = text.encode(), [Element("", {}, 0, 0, 0, 0, [])]
    done_bytes = done = 0

    def here() -> int:
        nonlocal done_bytes, done
        done += len(content[done_bytes : parser.CurrentByteIndex].decode())
        done_bytes = parser.CurrentByteIndex
        return done

    def opened(name: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            raise source.defect(parser.CurrentLineNumber, f"over the limit of {MAX_DEPTH} levels.")
        tag = _START_TAG.match(text, here())
        assert tag
        element = Element(name, attributes, tag.start(), *[tag.end()] * 3, [])  # type: ignore[call-arg, arg-type]
        stack[-1].children.append(element)
        stack.append(element)

    def closed(name: str) -> None:
        element = stack.pop()
        if text[element.inner_start - 2] != "/":
            element.inner_end = here()
            element.end = text.index(">", element.inner_end) + 1

    def comment(_: str) -> None:
        start = here()
        end = text.index("-->", start) + 3
        stack[-1].children.append(Element("!--", {}, start, end, end, end, []))

    def entity(*_: object) -> None:
        raise source.defect(parser.CurrentLineNumber, "XML entities are not supported.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.CharacterDataHandler = lambda data: stack[-1].children.append(data)
    parser.CommentHandler = comment
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        problem = f"malformed XML ({expat.ErrorString(error.code)})."
        raise source.defect(error.lineno, problem) from None
    return next(element for element in stack[0].elements() if element.name != "!--")


def xml_patches(source: Source) -> Patches:
    """With the declared encoding corrected, since the output is UTF-8."""
    patches = Patches(source)
    if declared := _DECLARED_ENCODING.match(source.text):
        patches.replace(declared.span(1), "UTF-8")
    return patches


def escape(text: str) -> str:
    return _NOT_XML.sub("", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_attribute(text: str) -> str:
    return re.sub("[\"'\n\t]", lambda found: f"&#{ord(found[0])};", escape(text))


def attribute_spans(text: str, element: Element) -> dict[str, Span]:
    """Where the value of each attribute stands, inside its quotes."""
    found = _ATTRIBUTE.finditer(text, element.start, element.inner_start)
    return {each[1]: (each.start(2) + 1, each.end(2) - 1) for each in found}


def with_attributes(tag: str, **values: str | None) -> str:
    """A start tag with some attributes set, or with None, removed. `_` in a name is a dash."""
    for key, value in values.items():
        name = key.replace("_", "-")
        new = "" if value is None else f' {name}="{escape(value)}"'.replace("\\", "")
        tag, count = re.subn(rf"""\s+{name}\s*=\s*(?:"[^"]*"|'[^']*')""", new, tag, count=1)
        tag = tag if count else re.sub(r"(?=\s*/?>$)", new, tag, count=1)
    return tag
