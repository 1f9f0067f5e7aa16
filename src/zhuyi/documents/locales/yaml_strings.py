"""An app's strings in YAML, as in Rails, Symfony and Hugo. Only values and the locale change."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml  # type: ignore[import-untyped]

from zhuyi.documents.base import Catalogue, Entry, Keys, Patches, Source, Span
from zhuyi.documents.catalogues.json_strings import add_message
from zhuyi.documents.catalogues.plural_entries import Plural, WrittenForm, with_plural_forms
from zhuyi.documents.catalogues.values import is_code
from zhuyi.documents.locales.recognising import is_language_tag
from zhuyi.documents.locales.yaml_tree import LOADER, Node, parse_yaml
from zhuyi.errors import require
from zhuyi.translation.protecting.plurals import CATEGORIES

_SYMBOL = re.compile(r":\S+")  # Ruby's, which refers to another key
_TIME_FORMAT = re.compile(r"%[-_0^]?[YyHIMBbAal](?![A-Za-z_%])|%[-_0^]?[md][^\w%]%[-_0^]?[md]")
_END_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _Yaml(Catalogue):
    def entries(self, source: Source) -> Entry:
        locale, messages = _messages(source)
        root = _entry(source, messages)
        kind = "under a locale" if locale else "messages"
        return root._replace(span=root.value, text=kind, original=locale)

    def template(self, source: Source) -> str:
        return with_plural_forms(source, _plurals(source, _messages(source)[1]))

    def fitted(self, source: Source, new: Entry, copied: Span, existing: Source, old: Entry) -> str:
        """The two files may differ in how far they indent."""
        ours, theirs = _indent(source, new), _indent(existing, old)
        return source.text[slice(*copied)].replace(f"\n{ours}", f"\n{theirs}")

    def gap(self, existing: Source, entry: Entry) -> str:
        return f"\n{_indent(existing, entry)}"


CATALOGUE = _Yaml()


def read(source: Source) -> Patches:
    (locale, messages), patches = _messages(source), Patches(source)
    if locale and source.only is None:  # a file that is being updated has its own
        patches.source_lang = locale
        written = messages.start, messages.opening - 1
        patches.edit(*written, lambda r: r.language and _one_line("", r.language))
    for keys, node in messages.walk():
        if node.text and source.wants(node.value[0]) and _is_message(keys, node.text):
            text = node.text.rstrip("\n") if node.is_block else node.text
            quote = partial(_written, source.text[slice(*node.value)], node)
            add_message(patches, node.value, text, ".".join(map(str, keys)), quote)
    return patches


def _messages(source: Source) -> tuple[str, Node]:
    """Rails has them all under one key, which names their locale."""
    root = parse_yaml(source)
    require(not root.text, f"{source.name} is not a locale file: it has no keys.")
    locales = [
        str(key)
        for key, node in root.children.items()
        if not (node.text or node.is_list) and is_language_tag(str(key))
    ]
    if not locales or len(locales) < len(root.children):
        return "", root
    require(len(locales) == 1, f"{source.name} has several languages. Split it first.")
    return locales[0], root.children[locales[0]]


def _is_message(keys: Keys, text: str) -> bool:
    is_id = keys[1:] == ("id",) and isinstance(keys[0], int)  # in Hugo's list of messages
    is_setting = keys[:2] == ("date", "order") or keys[:1] == ("i18n",)  # Rails'
    return not (
        is_id or is_setting or is_code(text) or _SYMBOL.fullmatch(text) or _TIME_FORMAT.search(text)
    )


def _entry(source: Source, node: Node) -> Entry:
    """A collection in brackets is one entry. An entry has the comment that ends its line."""
    end = _END_OF_LINE.match(source.text, node.end).end()  # type: ignore[union-attr]
    span, value = (node.start, end), (node.opening, end)
    if node.children and not node.style:
        children = {key: _entry(source, child) for key, child in node.children.items()}
        return Entry(span, value, "list" if node.is_list else "mapping", children=children)
    written = source.text[slice(*node.value)]
    if node.children:
        return Entry(span, value, ", ".join(each.text or "" for _, each in node.walk()))
    text = written if node.text is None else node.text.rstrip("\n")
    return Entry(span, value, text, not text or written in ("~", "null", "{}", "[]"))


def _indent(source: Source, entry: Entry) -> str:
    start = entry.span[0]
    is_root = entry.span == entry.value
    return " " * (0 if is_root else start - source.text.rfind("\n", 0, start) - 1)


def _plurals(source: Source, messages: Node) -> Iterator[Plural]:
    for _, node in messages.walk():
        forms = node.children
        if "other" in forms and forms.keys() <= {*CATEGORIES} and not node.style:
            written = {}
            for key, form in forms.items():
                start = source.text.index(category := str(key), form.start)
                span = _entry(source, form).span
                written[category] = WrittenForm(
                    span, (start, start + len(category)), form.text or ""
                )
            # Hugo writes any message as an `other` alone.
            if len(forms) > 1 or re.search(r"(?i)\bcount\b", written["other"].text):
                yield Plural(written, keeps_zero=True)


def _written(original: str, node: Node, text: str) -> str:
    """In the original's style, if that can hold the text."""
    if not node.is_block:
        return _one_line(node.style, text, node.is_in_brackets)
    header, _, lines = original.partition("\n")
    indent = re.search(r"^ *(?=\S)", lines, re.M)[0]  # type: ignore[index]
    text = text.strip()
    text = re.sub(r"\n+", r"\g<0>\n", text) if node.style == ">" else text
    return header + re.sub(r"\n(?=.)", f"\n{indent}", "\n" + _UNPRINTABLE.sub(" ", text))


def _one_line(style: str, text: str, is_in_brackets: bool = False) -> str:
    written = "'" + text.replace("'", "''") + "'" if style == "'" else text
    # To Ruby, a plain :word is a symbol, and y and n are booleans.
    if style != '"' and "\n" not in text and not re.fullmatch(r"(?i)[:\[{].*|[yn]", written):
        with suppress(yaml.YAMLError, ValueError):
            if yaml.load(f"[{written}]" if is_in_brackets else f"- {written}", LOADER) == [text]:
                return written
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
