"""Android's strings.xml."""

import re

from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.documents.printf import numbered, printf_runs
from zhuyi.documents.xml_tree import Element, escape, parse_xml, xml_patches
from zhuyi.errors import require
from zhuyi.translation.runs import Runs

_SPECIAL = re.compile(r'\\u([0-9a-fA-F]{4})|\\(.)|"|\s+', re.S)


def read(source: Source) -> Patches:
    root, patches = parse_xml(source), xml_patches(source)
    require(root.name == "resources", f"{source.name} is not an Android resource file.")
    for resource in root.elements("string", "string-array", "plurals"):
        if resource.attributes.get("translatable") != "false":
            for element in resource.elements("item") if resource.name != "string" else [resource]:
                if not re.fullmatch(r"[@?][\w.:+]+/[\w.]+", element.text.strip()):  # a reference
                    _add_string(patches, element, resource.attributes.get("name", ""))
    return patches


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
