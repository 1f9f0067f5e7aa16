"""An app's strings in JSON: i18next, ARB and Chrome's messages. Only values change."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from zhuyi.documents.base import MAX_DEPTH, Catalogue, Entry, Inline, Patches, Source, Span
from zhuyi.documents.catalogues.plural_entries import (
    Plural,
    WrittenForm,
    with_example,
    with_plural_forms,
)
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.errors import require_within
from zhuyi.reading.records import parse_json
from zhuyi.translation.runs import BREAK, Run, Runs, as_text

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[\w.+-]+')
_INTERVAL = r"(?:[\[\]{][-+\d,.*Inf ]{1,40}[\]\[}] ?)"  # Symfony's, such as {0} or ]1,Inf[
_NOTATION = re.compile(
    # Chrome's $NAME$ and $1, i18next's $t(key), vue-i18n's @:key, Symfony's %name%, Ruby's %<n>d.
    r"(\$\w+\$|\$\d|\$t\([^()]{0,200}\)|@:[\w.]*\w"
    r"|(?<!\d)%[A-Za-z_]\w{1,40}%(?!\w)|%<\w+>[-+#\d.]*[a-z])"
    # The bar between plural forms, unless it is a filter inside braces.
    rf"|(?: \| |\|(?=[^|]*%count%|{_INTERVAL}))(?![^{{}}]{{0,200}}\}}\}}){_INTERVAL}?"
    rf"|\A{_INTERVAL}(?=.*\|{_INTERVAL})"
)
_PLURAL_KEY = re.compile(r"(.+?(_ordinal)?)[_.](zero|one|two|few|many|other)")
_quoted = partial(json.dumps, ensure_ascii=False)


class _Json(Catalogue):
    separator = ","

    def entries(self, source: Source) -> Entry:
        return entries(source)

    def template(self, source: Source) -> str:
        if '_other"' not in source.text:
            return source.text
        return with_plural_forms(source, _plurals(source, entries(source)), self.separator)


CATALOGUE = _Json()


def read(source: Source) -> Patches:
    root, patches = entries(source), Patches(source)
    is_chrome = root.text == "{" and all(
        {"message"} <= set(each.children or ()) <= {"message", "description", "placeholders"}
        for each in (root.children or {}).values()
    )
    patches.source_lang = root.original or None
    for keys, entry in root.leaves():
        path = list(map(str, keys))
        if not (entry.text.startswith('"') and source.wants(entry.value[0])):
            continue
        if path == ["@@locale"]:
            patches.edit(
                *entry.value, lambda r: r.language and json.dumps(r.language.replace("-", "_"))
            )
        elif not any(key.startswith("@") or key == "$schema" for key in path) and (
            not is_chrome or path[1:] == ["message"]
        ):
            add_message(patches, entry.value, entry.text[1:], ".".join(path), _quoted)
    return patches


def entries(source: Source) -> Entry:
    whole = parse_json(source.text, source.name)
    tokens = _TOKEN.finditer(source.text)

    def entry(start: int, token: re.Match[str], depth: int) -> Entry:
        if token[0] not in "[{":
            # A string keeps its opening quote, to tell it from a number or null.
            text = f'"{json.loads(token[0])}' if token[0][0] == '"' else token[0]
            return Entry((start, token.end()), token.span(), text, text in ('"', "null"))
        require_within(source.name, depth + 1, MAX_DEPTH, "levels")
        children: dict[str | int, Entry] = {}
        while (inner := next(tokens))[0] not in "]}":
            if token[0] == "[":
                children[len(children)] = entry(inner.start(), inner, depth + 1)
            else:
                children[json.loads(inner[0])] = entry(inner.start(), next(tokens), depth + 1)
        return Entry(
            (start, inner.end()), (token.end(), inner.start()), token[0], children=children
        )

    locale = whole.get("@@locale") if isinstance(whole, dict) else None
    root = entry((first := next(tokens)).start(), first, 0)
    return root._replace(original=locale) if isinstance(locale, str) else root


def _plurals(source: Source, group: Entry) -> Iterator[Plural]:
    found: dict[str, dict[str, WrittenForm]] = defaultdict(dict)
    for key, entry in (group.children or {}).items():
        if entry.children is not None:
            yield from _plurals(source, entry)
        elif named := _PLURAL_KEY.fullmatch(str(key)):  # as in i18next
            end = source.text.rindex('"', entry.span[0], entry.value[0])
            found[named[1]][named[3]] = WrittenForm(
                entry.span, (end - len(named[3]), end), entry.text
            )
    for name, forms in found.items():  # `step_two` and `gender_other` are no plurals
        has_count = any(re.search(r"\{\s*count\b", form.text) for form in forms.values())
        if "other" in forms and (has_count or {*forms} - {"zero"} == {"one", "other"}):
            yield Plural(forms, name.endswith("_ordinal"), keeps_zero=True)


def add_message(
    patches: Patches, span: Span, text: str, place: str, quote: Callable[[str], str]
) -> None:
    """`place` is its key. If that ends in a plural form's name, the message is that form."""
    inline = Inline()
    if re.search("[\ud800-\udfff]", text):
        line = patches.source.line_at(span[0])
        raise patches.source.defect(line, "an escape is half a character.")
    runs = _message_runs(text)
    if form := _PLURAL_KEY.fullmatch(place):
        runs = with_example(runs, patches.source.target_lang, form[3], bool(form[2]))
    inline.add(*runs)
    patches.add(span, inline, lambda translation, _: quote(as_text(numbered(translation))), place)


def _message_runs(text: str) -> Runs:
    if re.search(r",\s*(plural|select)", text):  # the pipeline must see an ICU message whole
        return [Run("text", text)]
    runs, done = list[Run](), 0
    for found in _NOTATION.finditer(text):
        runs += printf_runs(text[done : found.start()], first=done)
        runs.append(Run("word", found[0]) if found[1] else Run("point", found[0], name=BREAK))
        done = found.end()
    return [*runs, *printf_runs(text[done:], first=done)]
