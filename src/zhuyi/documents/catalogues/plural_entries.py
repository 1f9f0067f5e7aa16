"""Give a catalogue that writes each plural form as an entry the forms of its target language."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from zhuyi.documents.base import Patches, Source, Span
from zhuyi.translation.protecting.plurals import CATEGORIES, form_to_copy, plural_forms
from zhuyi.translation.runs import Run, Runs, carved

_COUNT = re.compile(r"[%$]?\{\{?\s*count\b[^{}]{0,80}\}\}?|%count%|%<count>[-+#0-9.]*[a-z]")


class WrittenForm(NamedTuple):
    span: Span  # of its whole entry
    category: Span  # of the word in it that names the form, such as `one`
    text: str


class Plural(NamedTuple):
    forms: Mapping[str, WrittenForm]  # by category. It has `other`
    is_ordinal: bool = False
    keeps_zero: bool = False  # i18next and Rails take `zero` for 0 in every language


def with_plural_forms(source: Source, plurals: Iterable[Plural], separator: str = "") -> str:
    """The source's text, with the forms that the target lacks left out, and the others added."""
    text, patches = source.text, Patches(source)
    for plural in plurals:
        wanted, forms = plural_forms(source.target_lang, plural.is_ordinal), plural.forms
        texts = {category: form.text for category, form in forms.items()}
        copies = {"zero": "zero"} if plural.keeps_zero and "zero" in forms else {}
        copies |= {c: form_to_copy(c, form, texts) for c, form in wanted.items()}
        if not wanted or copies == {category: category for category in forms}:
            continue
        *earlier, last = sorted(form.span for form in forms.values())
        for start, end in earlier:  # another entry follows each, so its separator goes with it
            following = re.compile(rf"\s*{re.escape(separator)}\s*").match(text, end)
            patches.replace((start, following.end() if following else end), "")
        before = text[max(last[0] - 200, 0) : last[0]]
        gap = separator + before[len(before.rstrip()) :]
        written = (_renamed(text, forms[copied], category) for category, copied in copies.items())
        patches.replace(last, gap.join(written))
    return patches.patched([], None)


def _renamed(text: str, form: WrittenForm, category: str) -> str:
    return text[form.span[0] : form.category[0]] + category + text[form.category[1] : form.span[1]]


def is_plural_form(key: str) -> bool:
    return re.split(r"[_.]", key)[-1] in (*CATEGORIES, "plural")


def with_example(runs: Runs, language: str | None, category: str, is_ordinal: bool = False) -> Runs:
    """The runs of one form, in which the model will see a number that takes that form."""
    form = plural_forms(language, is_ordinal).get(category)
    return with_count(runs, form.example) if form else runs


def with_count(runs: Runs, example: str) -> Runs:
    runs = carved(
        runs, lambda text: ((*m.span(), Run("word", m[0])) for m in _COUNT.finditer(text))
    )
    named = (index for index, run in enumerate(runs) if _COUNT.fullmatch(run.text))
    counts = (index for index, run in enumerate(runs) if run.kind == "count")
    if (index := next(named, next(counts, None))) is not None:
        runs[index] = runs[index]._replace(kind="count", example=example)
    return runs
