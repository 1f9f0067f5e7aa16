"""An app's strings in JSON: i18next, ARB and Chrome's messages. Only values change."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from zhuyi.documents.base import MAX_DEPTH, Catalogue, Entry, Inline, Patches, Source, Span
from zhuyi.documents.plural_entries import Plural, WrittenForm, with_example, with_plural_forms
from zhuyi.documents.printf import numbered, printf_runs
from zhuyi.errors import require_within
from zhuyi.reading.records import parse_json
from zhuyi.translation.runs import Run, Runs, as_text

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[\w.+-]+')
# Chrome's $NAME$ and $1, i18next's $t(key), vue-i18n's @:key and the bar between its plurals,
# Symfony's %name%, and Ruby's %<name>d.
_PLACEHOLDER = re.compile(
    r"(\$\w+\$|\$\d|\$t\([^()]{0,200}\)|@:[\w.]*\w| \| "
    r"|(?<!\d)%[A-Za-z_]\w{1,40}%(?!\w)|%<\w+>[-+#0-9.]*[a-z])"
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
    is_icu = re.search(r",\s*(plural|select)", text)  # the pipeline must see that whole
    for index, part in enumerate([text] if is_icu else _PLACEHOLDER.split(text)):
        if part == " | ":
            inline.add(Run("text", "\t\t"))  # each side is a text of its own
        elif index % 2 or is_icu:
            inline.add(Run("text" if is_icu else "word", part))
        else:
            inline.add(*printf_runs(part, first=10_000 * index))
    if form := _PLURAL_KEY.fullmatch(place):
        runs, inline = inline.runs, Inline()
        inline.add(*with_example(runs, patches.source.target_lang, form[3], bool(form[2])))

    def write(runs: Runs, _: object) -> str:
        written = as_text(numbered(runs))
        written = written.replace("\t\t", " | ") if " | " in text else written
        return quote(written)

    patches.add(span, inline, write, place)
