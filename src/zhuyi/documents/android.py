"""Android's strings.xml."""

import re

from zhuyi.documents.base import Entry, Inline, Patches, Rendering, Source
from zhuyi.documents.printf import numbered, printf_runs
from zhuyi.documents.xml_tree import Element, escape, group, parse_xml, xml_patches
from zhuyi.errors import require
from zhuyi.translation.runs import Runs

_SPECIAL = re.compile(r'\\u([0-9a-fA-F]{4})|\\(.)|"|\s+', re.S)


def read(source: Source) -> Patches:
    patches = xml_patches(source)
    for resource in _resources(source)[1]:
        for element in resource.elements("item") if resource.name != "string" else [resource]:
            is_reference = re.fullmatch(r"[@?][\w.:+]+/[\w.]+", element.text.strip())
            if source.wants(element.start) and not is_reference:
                _add_string(patches, element, resource.attributes.get("name", ""))
    return patches


def entries(source: Source) -> Entry:
    """Plurals are one entry, since languages differ in their forms."""

    def entry(element: Element) -> Entry:
        if element.name == "string-array":
            return group(element, element.name, enumerate(map(entry, element.elements("item"))))
        text = " ".join(source.text[element.inner_start : element.inner_end].split())
        return Entry(element.span, element.span, text, not text)

    def key(element: Element) -> str:
        name, product = element.attributes.get("name"), element.attributes.get("product")
        return f"{element.name}/{name}/{product}" if product else f"{element.name}/{name}"

    root, resources = _resources(source)
    return group(root, root.name, ((key(each), entry(each)) for each in resources))


def _resources(source: Source) -> tuple[Element, list[Element]]:
    """The root, and those of its elements that are to be translated."""
    root = parse_xml(source)
    require(root.name == "resources", f"{source.name} is not an Android resource file.")
    found = root.elements("string", "string-array", "plurals")
    return root, [each for each in found if each.attributes.get("translatable") != "false"]


def _add_string(patches: Patches, element: Element, name: str) -> None:
    inline = Inline()
    _add_content(element, inline, is_quoted=element.text.strip().startswith('"'))

    def write(runs: Runs, rendering: Rendering) -> str:
        text = rendering.join(inline.pieces(numbered(runs)), _escape).strip()
        spaces = [" " * run.text.endswith(" ") * (run.kind == "text") for run in runs[-1:]]
        is_quoted = element.text.strip().startswith('"')
        lead = " " * (runs[0].kind == "text" and runs[0].text.startswith(" "))
        text = re.sub(r"^[@?]", r"\\\g<0>", text)
        return f'"{lead}{text}{spaces[0]}"' if is_quoted else text

    patches.add(element.inner_start, element.inner_end, inline, write, name)


def _add_content(element: Element, inline: Inline, is_quoted: bool) -> None:
    def plain(special: re.Match[str]) -> str:
        if special[1]:
            return chr(int(special[1], 16))
        if special[2]:
            return {"n": "\n", "t": "\t"}.get(special[2], special[2])
        return "" if special[0] == '"' else special[0] if is_quoted else " "

    for child in element.children:
        if isinstance(child, str):
            text = (
                _SPECIAL.sub(plain, child)
                .encode("utf-16", "surrogatepass")
                .decode("utf-16", "replace")
            )
            inline.add(*printf_runs(text, first=10_000 * len(inline.markup)))
        elif child.name == "g" or not child.children:  # xliff:g marks what is not to be translated
            inline.add_markup("word" if child.children else "point", child.span)
        else:
            inline.add_markup("open", (child.start, child.inner_start), child.name)
            _add_content(child, inline, is_quoted)
            inline.add_markup("close", (child.inner_end, child.end), child.name)


def _escape(text: str) -> str:
    return escape(re.sub(r"""[\\'"]""", r"\\\g<0>", text).replace("\n", "\\n").replace("\t", "\\t"))
