"""Which plural forms a language has, by CLDR, and which of a source's forms each is made from."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from zhuyi import languages

if TYPE_CHECKING:
    from babel.plural import PluralRule

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
EXAMPLES = (1, *range(3, 200), 2, 0)  # in the order of preference. Models often spell 2 out


class Form(NamedTuple):
    example: str  # a number that takes this form, or "" if the model is best shown any
    is_only_for_one: bool


@cache
def _rule(language: str | None, is_ordinal: bool) -> "PluralRule | None":
    from babel import Locale, UnknownLocaleError

    if not language:
        return None
    try:
        is_european_portuguese = languages.canonical(language) == "pt-pt"  # there, 0 is plural
        locale = Locale.parse("pt_PT" if is_european_portuguese else languages.base_code(language))
    except (UnknownLocaleError, ValueError):
        return None
    return locale.ordinal_form if is_ordinal else locale.plural_form


def category_of(number: int, language: str | None) -> str:
    return rule(number) if (rule := _rule(language, False)) else "other"


@cache
def plural_forms(language: str | None, is_ordinal: bool = False) -> dict[str, Form]:
    """By category, in CLDR's order. Empty for a language that CLDR doesn't know."""
    if not (rule := _rule(language, is_ordinal)):
        return {}
    numbers: dict[str, list[int]] = {c: [] for c in CATEGORIES if c in rule.tags or c == "other"}
    for number in EXAMPLES:
        numbers[rule(number)].append(number)
    has_choice = len(numbers) > 2
    return {
        category: Form(
            str(found[0]) if found and (has_choice or category != "other") else "", found == [1]
        )
        for category, found in numbers.items()
    }


def form_to_copy(category: str, form: Form, texts: Mapping[str, str]) -> str:
    """Which of a source's forms, given by category, a target's form is translated from.

    Russian's `one` also serves 21, so it can't be made from "a file".
    """
    if category not in texts:
        return "other"
    shows_number = any(sign in texts[category] for sign in "#{%")
    lacks_number = not shows_number and any(sign in texts["other"] for sign in "#{%")
    return "other" if category == "one" and lacks_number and not form.is_only_for_one else category
