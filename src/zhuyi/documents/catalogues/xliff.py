"""XLIFF 1.2 and 2.0. Units that lack a translation get one, marked for review."""

import re
from collections.abc import Iterator

from zhuyi.documents.base import Catalogue, Entry, Inline, Patches, Rendering, Source
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.documents.xml.namespaces import with_namespaces
from zhuyi.documents.xml.tree import Element, escape, group, parse_xml, with_attributes, xml_patches
from zhuyi.errors import require
from zhuyi.translation.remembering.shown import as_shown

_UNFINISHED = ("new", "needs-translation", "initial")
_STRUCTURE = ("file", "body", "group", "unit", "segment", "trans-unit")
_PAIRED = ("g", "mrk", "pc")
_FOR_REVIEW = "needs-review-translation"
_SOURCE = re.compile(r"<((?:[\w.-]+:)?source)[\s>].*?</\1\s*>", re.S)

Unit = tuple[Element, Element, Element | None]  # the unit or segment, its source and its target


class _Xliff(Catalogue):
    is_bilingual = True

    def entries(self, source: Source) -> Entry:
        return entries(source)

    def prepared(self, existing: Source, source: Source) -> str:
        return with_namespaces(existing, source)

    def matched(self, new: Entry, old: Entry) -> Entry:
        """The name of the only <file> may differ from language to language."""
        ours, theirs = new.children or {}, old.children or {}
        if len(ours) == len(theirs) == 1:
            return new._replace(children=dict(zip(theirs, ours.values(), strict=True)))
        return new

    def marked(self, existing: Source, old: Entry, source: Source, new: Entry) -> str | None:
        """It gets the new source, and a state that asks for a translator."""
        unit, original = existing.text[slice(*old.span)], _SOURCE.search(source.text, *new.span)
        unit = _SOURCE.sub(lambda found: original[0] if original else found[0], unit, count=1)
        if re.match(r"<([\w.-]+:)?segment\b", unit):
            return _with_first_tag(unit, "segment", state="initial", subState=None)
        unit = _with_first_tag(unit, "trans-unit", approved=None)
        return _with_first_tag(unit, "target", state=_FOR_REVIEW, state_qualifier=None)


CATALOGUE = _Xliff()


def _with_first_tag(text: str, name: str, **values: str | None) -> str:
    tag = rf"""<(?:[\w.-]+:)?{name}(?=[\s>])(?:[^>"']|"[^"]*"|'[^']*')*>"""
    return re.sub(tag, lambda found: with_attributes(found[0], **values), text, count=1)


def read(source: Source) -> Patches:
    root, patches = _root(source), xml_patches(source)
    patches.source_lang = _language(source, root, "source", "srcLang")
    patches.target_lang = _language(source, root, "target", "trgLang")
    for unit, original, target in _units(source, root):
        if not _is_finished(unit, target) and original.children and source.wants(unit.start):
            _add_target(patches, unit, original, target)

    def with_language(rendering: Rendering) -> str:
        require(rendering.language, f"{source.name} has no trgLang.", "Name it with {target_lang}.")
        tag = source.text[root.start : root.inner_start]
        return with_attributes(tag, trgLang=rendering.language)

    if root.attributes["version"].startswith("2.") and patches.passages and not patches.target_lang:
        patches.edit(root.start, root.inner_start, with_language)
    return patches


def entries(source: Source) -> Entry:
    def inside(element: Element | None) -> str:
        text = source.text[slice(*element.inside)] if element else ""
        return " ".join(text.split())

    def entry(element: Element) -> Entry:
        if element.name not in ("segment", "trans-unit"):
            members = element.elements(*_STRUCTURE)
            return group(element, element.name, ((key(each), entry(each)) for each in members))
        _, original, target = _unit(source, element)
        texts = element.elements("source", "seg-source", "target")
        states = [each.attributes.get("state") for each in (element, target) if each]
        text = repr((inside(original), inside(target), states, element.attributes.get("approved")))
        # Tools fill a new target with a copy of its source.
        is_copy = inside(target) == inside(original) and not _is_finished(element, target)
        # A segment's state is on its own tag, and has to be replaced along with its target.
        value = element.span if element.name == "segment" else (texts[0].start, texts[-1].end)
        said = (as_shown(_inline(target).shown_runs(source)),) if target else ()
        is_empty = is_copy or not inside(target)
        return Entry(element.span, value, text, is_empty, inside(texts[0]), translations=said)

    def key(element: Element) -> str:
        names = (element.attributes.get(name) for name in ("id", "original", "resname"))
        return next(filter(None, names), "")

    root = _root(source)
    return entry(root)._replace(text=root.attributes["version"][0])


def pairs(source: Source) -> Iterator[tuple[str, str]]:
    """Finished translations, to train on."""

    def plain(element: Element) -> str:
        shown = (each for each in element.children if isinstance(each, str) or each.name in _PAIRED)
        return "".join(each if isinstance(each, str) else plain(each) for each in shown)

    for unit, original, target in _units(source, _root(source)):
        if target and _is_finished(unit, target):
            yield plain(original), plain(target)


def _root(source: Source) -> Element:
    root = parse_xml(source)
    if root.name != "xliff" or root.attributes.get("version", "")[:2] not in ("1.", "2."):
        raise source.defect(source.line_at(root.start), "this is not XLIFF 1.2 or 2.0.")
    return root


def _language(source: Source, root: Element, side: str, key_in_version_2: str) -> str | None:
    keys, files = (key_in_version_2, f"{side}-language"), (root, *root.walk("file"))
    declared = {tag for each in files for key in keys if (tag := each.attributes.get(key))}
    require(len(declared) < 2, f"{source.name} has several {side} languages. Split it first.")
    return next(iter(declared), None)


def _units(source: Source, element: Element, translate: str = "yes") -> Iterator[Unit]:
    translate = element.attributes.get("translate", translate)
    if element.name not in ("segment", "trans-unit"):
        for child in element.elements(*_STRUCTURE):
            yield from _units(source, child, translate)
    elif translate == "yes":
        yield _unit(source, element)


def _unit(source: Source, element: Element) -> Unit:
    if not (sources := element.elements("source", "seg-source")):
        raise source.defect(source.line_at(element.start), f"this {element.name} has no source.")
    return element, sources[-1], next(iter(element.elements("target")), None)


def _is_finished(unit: Element, target: Element | None) -> bool:
    if not target or any(each.attributes.get("state") in _UNFINISHED for each in (unit, target)):
        return False
    return bool(target.text.strip() or next(target.walk("x", "ph"), None))


def _add_target(patches: Patches, unit: Element, original: Element, target: Element | None) -> None:
    text, inline = patches.source.text, _inline(original)
    is_reviewed = patches.source.is_reviewed(unit.start)
    number = patches.passage(inline.shown_runs(patches.source), original.start)
    name = original.qualified_name.removesuffix(original.name) + "target"
    tag = re.sub(r"\s*/>$", ">", text[target.start : target.inner_start]) if target else f"<{name}>"
    if unit.name == "segment":
        span = unit.start, unit.inner_start
        state = "reviewed" if is_reviewed else "translated"
        marked = with_attributes(text[slice(*span)], state=state, subState=None)
        patches.replace(span, marked)
    else:
        state = "translated" if is_reviewed else _FOR_REVIEW
        tag = with_attributes(tag, state=state, state_qualifier=None)
    before = text[unit.inner_start : original.start]
    indent = "" if target else before[len(before.rstrip()) :]

    def write(rendering: Rendering) -> str:
        content = rendering.join(inline.pieces(numbered(rendering.translations[number])), escape)
        return f"{indent}{tag}{content}</{name}>"

    patches.edit(*(target.span if target else (original.end, original.end)), write)


def _inline(element: Element) -> Inline:
    _add_content(element, inline := Inline())
    return inline


def _add_content(element: Element, inline: Inline) -> None:
    kept: Element | None = None  # an `sm` that says not to translate up to its `em`
    for child in element.children:
        if isinstance(child, str):
            if not kept:
                inline.add(*printf_runs(child, first=10_000 * len(inline.markup)))
            continue
        name, values = child.name, child.attributes
        protected = values.get("translate") == "no" or values.get("mtype") == "protected"
        partner = "pair " + next(filter(None, map(values.get, ("startRef", "rid", "id"))), "")
        if kept:
            if values.get("startRef") == kept.attributes.get("id"):
                inline.add_markup("word", (kept.start, child.end))
                kept = None
        elif name == "sm" and protected:
            kept = child
        elif name in _PAIRED and not protected and child.children:
            inline.add_markup("open", (child.start, child.inner_start), name)
            _add_content(child, inline)
            inline.add_markup("close", (child.inner_end, child.end), name)
        elif name in ("bx", "bpt", "sc", "sm"):
            inline.add_markup("open", child.span, partner)
        elif name in ("ex", "ept", "ec", "em"):
            inline.add_markup("close", child.span, partner)
        else:
            inline.add_markup("word" if name in ("ph", "x") or protected else "point", child.span)
    if kept:
        inline.add_fixed((kept.start, element.inner_end))
