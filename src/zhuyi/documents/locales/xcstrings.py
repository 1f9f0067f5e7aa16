"""Xcode's string catalogues, which hold every language. The target's missing strings are added."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from zhuyi import languages
from zhuyi.documents.base import Catalogue, Entry, Inline, Keys, Patches, Source
from zhuyi.documents.catalogues import json_strings
from zhuyi.documents.catalogues.plural_entries import with_example
from zhuyi.documents.catalogues.printf import numbered, printf_runs
from zhuyi.errors import require
from zhuyi.translation.protecting.plurals import form_to_copy, plural_forms
from zhuyi.translation.runs import Kind, Run, Runs, as_text

# A substitution's own argument, an App Shortcut's parameter, and automatic grammar agreement.
_PLACEHOLDER = re.compile(
    r"(?P<count>%arg\b)|(?P<word>\$\{\w+\})|(?P<open>\^\[)|(?P<close>\]\((?:inflect|morphology)[^()]*\))"
)
_TRANSLATED = re.compile(r'(?<="state" : )"translated"|(?<="state": )"translated"')
_LANGUAGE = re.compile(r'"[a-z]{2,3}(?:[-_]\w+)*')
_NEW, _FOR_REVIEW = "new", "needs_review"


class _StringCatalogue(Catalogue):
    separator = ","
    is_bilingual = True

    def entries(self, source: Source) -> Entry:
        """A string's localization into one language is one entry."""
        root, language = _root(source)
        for key, string in _strings(root).items():
            localizations = _localizations(string)
            original = _said(localizations[language]) if language in localizations else (str(key),)
            for tag, entry in localizations.items():
                is_translation = tag != language
                localizations[tag] = Entry(
                    entry.span,
                    entry.span,
                    repr([(keys, leaf.text) for keys, leaf in sorted(entry.leaves(), key=repr)]),
                    is_empty=is_translation and _is_new(entry),
                    original="\n".join(original) if is_translation else "",
                    translations=_said(entry) if is_translation else (),
                )
        return root._replace(original="")

    def template(self, source: Source) -> str:
        """Each string that lacks the target language gets a copy of its source, marked as new."""
        (root, language), patches = _root(source), Patches(source)
        tag = _target_tag(source, root, language)
        for key, string in _strings(root).items():
            localizations, value = _localizations(string), _value(source, string)
            if not (key and _is_translatable(value)):
                continue
            original = {"stringUnit": {"state": _NEW, "value": key}}
            copy = _as_new(value.get("localizations", {}).get(language) or original, tag)
            if "localizations" not in (string.children or {}):
                _add_member(patches, string, "localizations", {tag: copy})
            elif tag not in localizations or _is_new(localizations[tag]):
                _add_member(patches, (string.children or {})["localizations"], tag, copy)
        return patches.patched([], None)

    def marked(self, existing: Source, old: Entry, source: Source, new: Entry) -> str | None:
        written = existing.text[slice(*old.span)]
        return _TRANSLATED.sub(f'"{_FOR_REVIEW}"', written) if old.original else None


CATALOGUE = _StringCatalogue()


def read(source: Source) -> Patches:
    """`source` is the template, or a file into which its entries have been copied."""
    root, language = _root(source)
    patches, tag = Patches(source, language), _target_tag(source, root, language)
    for key, string in _strings(root).items():
        entry = _localizations(string).get(tag)
        if entry and _is_new(entry) and source.wants(entry.span[0]):
            for keys, leaf in entry.leaves():
                if keys[-1:] == ("state",):
                    state = "translated" if source.is_reviewed(entry.span[0]) else _FOR_REVIEW
                    patches.replace(leaf.value, json.dumps(state))
                elif _is_text(keys, leaf):
                    _add_text(patches, str(key), keys, leaf)
    return patches


def _root(source: Source) -> tuple[Entry, str]:
    """The tree, and the source language."""
    root = json_strings.entries(source)
    language, strings = map((root.children or {}).get, ("sourceLanguage", "strings"))
    require(
        language and _LANGUAGE.fullmatch(language.text) and strings and strings.text == "{",
        f"{source.name} is not a string catalogue: it lacks strings, or a valid sourceLanguage.",
    )
    assert language
    for string in _strings(root).values():
        groups = (
            string,
            (string.children or {}).get("localizations", string),
            *_localizations(string).values(),
        )
        if any(each.text != "{" for each in groups):
            raise source.defect(source.line_at(string.span[0]), "expected an object.")
    return root, language.text[1:]


def _strings(root: Entry) -> dict[str | int, Entry]:
    return (root.children or {})["strings"].children or {}


def _localizations(string: Entry) -> dict[str | int, Entry]:
    found = (string.children or {}).get("localizations")
    return (found and found.children) or {}


def _value(source: Source, group: Entry) -> dict[str, Any]:
    return dict(json.loads(f"{{{source.text[slice(*group.value)]}}}"))


def _is_translatable(string: dict[str, Any]) -> bool:
    return string.get("shouldTranslate") is not False and string.get("extractionState") != "stale"


def _is_text(keys: Keys, leaf: Entry) -> bool:
    return leaf.text.startswith('"') and (keys[-1] == "value" or keys[-2:-1] == ("values",))


def _said(localization: Entry) -> tuple[str, ...]:
    return tuple(leaf.text[1:] for keys, leaf in localization.leaves() if _is_text(keys, leaf))


def _is_new(localization: Entry) -> bool:
    states = {leaf.text for keys, leaf in localization.leaves() if keys[-1:] == ("state",)}
    return states == {f'"{_NEW}'} or not any(_said(localization))


def _target_tag(source: Source, root: Entry, language: str) -> str:
    """As the file spells it, or else as Xcode would."""
    target = source.target_lang
    require(
        target, f"{source.name} holds many languages.", "Name the one to add with {target_lang}."
    )
    assert target
    wanted = languages.canonical(target)
    require(wanted != languages.canonical(language), f"{source.name} is written in {language}.")
    tags = sorted({str(tag) for each in _strings(root).values() for tag in _localizations(each)})
    same = [tag for tag in tags if languages.canonical(tag) == wanted]
    if target in tags or target == "zh-HK":
        return target
    return next(iter(same), {"zh": "zh-Hans", "zh-hant": "zh-Hant"}.get(wanted, target))


def _as_new(value: Any, language: str) -> Any:
    """A copy of a localization, with the plural forms of another language."""
    if not isinstance(value, dict):
        return value
    copy = {key: _NEW if key == "state" else _as_new(each, language) for key, each in value.items()}
    if (
        isinstance(forms := copy.get("plural"), dict)
        and "other" in forms
        and plural_forms(language)
    ):
        texts = {category: "".join(_strings_in(form)) for category, form in forms.items()}
        copies = {c: form_to_copy(c, form, texts) for c, form in plural_forms(language).items()}
        copies |= (
            {"zero": "zero"} if "zero" in forms else {}
        )  # Apple takes it for 0 in any language
        copy["plural"] = {category: forms[copies[category]] for category in sorted(copies)}
    return copy


def _strings_in(value: Any) -> Iterator[str]:
    for each in value.values() if isinstance(value, dict) else ():
        yield from [each] if isinstance(each, str) else _strings_in(each)


def _add_member(patches: Patches, group: Entry, key: str, value: object) -> None:
    """In Xcode's layout, and in its order. A member of that name is replaced."""
    text, members = patches.source.text, group.children or {}
    before = text[max(group.span[0] - 100, 0) : group.span[0]]
    margin = "\n" + before[len(before.rstrip(" \t")) :]
    gap = f"{margin}  "
    written = json.dumps(value, ensure_ascii=False, indent=2, separators=(",", " : "))
    member = f'"{key}" : {written}'.replace("\n", gap)
    if key in members:
        patches.replace(members[key].span, member)
    elif earlier := [entry.span[1] for name, entry in members.items() if str(name) < key]:
        patches.replace((earlier[-1], earlier[-1]), f",{gap}{member}")
    elif members:
        patches.replace((group.value[0], group.value[0]), f"{gap}{member},")
    else:
        patches.replace(group.value, gap + member + margin)


def _add_text(patches: Patches, name: str, keys: Keys, leaf: Entry) -> None:
    runs, text, done = list[Run](), leaf.text[1:].encode(errors="replace").decode(), 0
    for found in _PLACEHOLDER.finditer(text):
        runs += printf_runs(text[done : found.start()], first=done)
        kind = cast(Kind, found.lastgroup)
        runs.append(Run(kind, found[0], name="agreement" if kind in ("open", "close") else ""))
        done = found.end()
    runs += printf_runs(text[done:], first=done)
    category = str(keys[-3]) if keys[-4:-3] == ("plural",) else ""
    inline = Inline()
    inline.add(*with_example(runs, patches.source.target_lang, category))
    patches.add(leaf.value, inline, _written, name)


def _written(runs: Runs, _: object) -> str:
    return json.dumps(as_text(numbered(runs)), ensure_ascii=False)
