"""The header of a PO file: what it declares, and what a template leaves to be filled in."""

import gettext
import re
from contextlib import suppress
from typing import NamedTuple

from zhuyi.translation.protecting.plurals import EXAMPLES

_PLACEHOLDER = re.compile(r"PACKAGE|YEAR-MO-DA|FULL NAME|LANGUAGE|CHARSET|ENCODING|INTEGER")
_LOCALES = {"zh-Hans": "zh_CN", "zh-Hant": "zh_TW"}


class Form(NamedTuple):
    is_singular: bool  # it is the one for 1, and doesn't also serve 2
    example: str  # a number that takes it, if the model is to see one


class Header:
    def __init__(self, text: str, project: str) -> None:
        self._lines, self._project = text.splitlines(), project
        fields = re.findall(r"^([\w-]+):(.*)", text, re.M)
        self._given = {k: v.strip() for k, v in fields if v.strip() and not _PLACEHOLDER.search(v)}
        self.language = re.sub(r"[@.].*", "", self._given.get("Language", "")) or None

    def forms(self, language: str | None) -> list[Form]:
        rule = self._given.get("Plural-Forms") or _plural_rule(self.language or language) or ""
        if not (count := re.search(r"nplurals\s*=\s*([1-9])\b", rule)):
            return []
        indices, singular = range(int(count[1])), 0 if int(count[1]) > 1 else None
        examples: dict[int, str] = {}
        with suppress(ValueError, TypeError, ArithmeticError):
            form = gettext.c2py(re.search(r"plural\s*=([^;]+)", rule)[1])  # type: ignore[index]
            singular = form(1) if form(1) != form(2) else None
            numbers = EXAMPLES if len(indices) > 2 else [1] if singular is not None else []
            examples = {form(number): str(number) for number in reversed(numbers)}
        return [Form(index == singular, examples.get(index, "")) for index in indices]

    def completed(self, language: str | None, has_plurals: bool, is_new: bool) -> list[str] | None:
        """Its lines, or None if it needs no change. One that is in use gains only plural forms."""
        wanted = {}
        if is_new and language and not self.language:
            wanted = {  # much as msginit fills them in
                "Project-Id-Version": self._project,
                "PO-Revision-Date": self._given.get("POT-Creation-Date", "1970-01-01 00:00+0000"),
                "Last-Translator": "Automatically generated",
                "Language-Team": "none",
                "Language": _LOCALES.get(language, language.replace("-", "_")),
                "MIME-Version": "1.0",
                "Content-Type": "text/plain; charset=UTF-8",
                "Content-Transfer-Encoding": "8bit",
            }
        if (wanted or has_plurals) and (rule := _plural_rule(self.language or language)):
            wanted["Plural-Forms"] = rule
        missing = {
            key: f"{key}: {value}" for key, value in wanted.items() if key not in self._given
        }
        if not missing:
            return None
        lines = [missing.pop(line.partition(":")[0], line) for line in self._lines]
        lines = [re.sub(r"(?i)(?<=charset=)(?!utf-8)[\w-]+", "UTF-8", line) for line in lines]
        return [*lines, *missing.values()]


def _plural_rule(language: str | None) -> str | None:
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    with suppress(UnknownLocaleError, ValueError):
        return get_plural(language.replace("-", "_")).plural_forms if language else None
    return None
