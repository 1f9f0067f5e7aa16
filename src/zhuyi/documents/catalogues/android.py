"""Android's strings.xml."""

import re
from collections.abc import Iterator

from zhuyi.documents.base import Catalogue, Entry, Inline, Patches, Rendering, Source
from zhuyi.documents.catalogues.plural_entries import (
    Plural,
    WrittenForm,
    with_example,
    with_plural_forms,
)
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.documents.xml.namespaces import with_namespaces
from zhuyi.documents.xml.tree import Element, escape, group, parse_xml, xml_patches
from zhuyi.errors import require
from zhuyi.translation.runs import Kind, Runs

_SPECIAL = re.compile(r'\\u([0-9a-fA-F]{4})|\\(.)|"|\s+', re.S)
_QUANTITY = re.compile(r"""quantity\s*=\s*["'](\w+)""")


class _Android(Catalogue):
    def entries(self, source: Source) -> Entry:
        return entries(source)

    def template(self, source: Source) -> str:
        return with_plural_forms(source, _plurals(source))

    def prepared(self, existing: Source, source: Source) -> str:
        return with_namespaces(existing, source)

    def moved(self, existing: Source, old: Entry, source: Source, new: Entry) -> str | None:
        """An entry's value is its whole element, so it takes the other's start tag."""
        theirs, ours = (
            re.match(r"(<([\w-]+)[^>]*>)(.*)</", each.text[slice(*entry.span)], re.S)
            for each, entry in ((existing, old), (source, new))
        )
        return f"{ours[1]}{theirs[3]}</{ours[2]}>" if ours and theirs else None


CATALOGUE = _Android()


def read(source: Source) -> Patches:
    patches = xml_patches(source)
    for resource in filter(_is_translatable, _root(source).elements()):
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
        text = " ".join(source.text[slice(*element.inside)].split())
        return Entry(element.span, element.span, text, not text)

    def resource(element: Element) -> Entry:
        if _is_translatable(element):
            return entry(element)
        written = " ".join(source.text[element.start : element.end].split())
        return Entry(element.span, element.span, written, is_translatable=False)

    def key(element: Element) -> str:
        """An `<item type="string">` takes a string's name, and an `<array>` a string array's."""
        kind = element.attributes.get("type", element.name)
        name, product = element.attributes.get("name"), element.attributes.get("product")
        kind = "string-array" if kind == "array" else kind
        return f"{kind}/{name}/{product}" if product else f"{kind}/{name}"

    root = _root(source)
    named = (each for each in root.elements() if "name" in each.attributes)
    return group(root, root.name, ((key(each), resource(each)) for each in named))


def _plurals(source: Source) -> Iterator[Plural]:
    for plurals in filter(_is_translatable, _root(source).elements("plurals")):
        forms = {
            named[1]: WrittenForm(item.span, named.span(1), item.text)
            for item in plurals.elements("item")
            if (named := _QUANTITY.search(source.text, item.start, item.inner_start))
        }
        if "other" in forms:
            yield Plural(forms)


def _root(source: Source) -> Element:
    root = parse_xml(source)
    require(root.name == "resources", f"{source.name} is not an Android resource file.")
    return root


def _is_translatable(resource: Element) -> bool:
    is_text = resource.name in ("string", "string-array", "plurals")
    return is_text and resource.attributes.get("translatable") != "false"


def _add_string(patches: Patches, element: Element, name: str) -> None:
    inline, is_quoted = Inline(), element.text.strip().startswith('"')
    _add_content(element, inline, is_quoted)
    if quantity := element.attributes.get("quantity"):
        name = f"{name}.{quantity}"
        inline.runs[:] = with_example(inline.runs, patches.source.target_lang, quantity)

    def write(runs: Runs, rendering: Rendering) -> str:
        text = rendering.join(inline.pieces(numbered(runs)), _escape).strip()
        text = re.sub(r"^[@?]", r"\\\g<0>", text)
        before = " " if runs[0].kind == "text" and runs[0].text.startswith(" ") else ""
        after = " " if runs[-1].kind == "text" and runs[-1].text.endswith(" ") else ""
        return f'"{before}{text}{after}"' if is_quoted else text

    patches.add(element.inside, inline, write, name)


def _add_content(element: Element, inline: Inline, is_quoted: bool) -> None:
    def plain(special: re.Match[str]) -> str:
        if special[1]:
            return chr(int(special[1], 16))
        if special[2]:
            return {"n": "\n", "t": "\t"}.get(special[2], special[2])
        return "" if special[0] == '"' else special[0] if is_quoted else " "

    for child in element.children:
        if isinstance(child, str):
            halves = _SPECIAL.sub(plain, child)  # an escape may be half of a character
            text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            inline.add(*printf_runs(text, first=10_000 * len(inline.markup)))
        elif child.name == "g" or not child.children:  # xliff:g marks what is not to be translated
            is_count = re.fullmatch(r"%(\d\$)?,?d", child.text)
            kind: Kind = "count" if is_count else "word" if child.children else "point"
            inline.add_markup(kind, child.span)
        else:
            inline.add_markup("open", (child.start, child.inner_start), child.name)
            _add_content(child, inline, is_quoted)
            inline.add_markup("close", (child.inner_end, child.end), child.name)


def _escape(text: str) -> str:
    return escape(re.sub(r"""[\\'"]""", r"\\\g<0>", text).replace("\n", "\\n").replace("\t", "\\t"))
