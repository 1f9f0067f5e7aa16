"""gettext PO. Empty entries are filled and marked fuzzy; every other line stays as it was."""

import gettext
import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polib

from zhuyi.documents import printf
from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.translation.runs import Runs, text_run

_STRING = re.compile(r'\s*(?:msg[a-z_]+(?:\[\d+\])?\s*)?"(?:[^"\\]|\\.)*"\s*')
_FIELD = re.compile(r'^[ \t]*(msg[a-z_]+)(?:\[\d+\])?((?:\s*"(?:[^"\\\n]|\\.)*+")+)', re.M)
_CHARSET = re.compile(r'^"Content-Type:[^"]*charset=(?!utf-8)([\w-]+)', re.I | re.M)
_PLAIN_ESCAPES = {"\\n": "\n", "\\t": "\t", '\\"': '"', "\\\\": "\\"}
_ESCAPE = re.compile(r"(\\(?:033|e|x1[bB])\[[\d;]*[A-Za-z]|\\[0-7]{1,3}|\\x[0-9a-fA-F]+|\\.)")
_LONGEST_LABEL = 60

log = logging.getLogger(__name__)


def pairs(source: Source) -> Iterator[tuple[str, str]]:
    """Finished translations, to train on."""
    for entry in _parse(source).translated_entries():
        forms = [entry.msgstr_plural[key] for key in sorted(entry.msgstr_plural)]
        if len(forms) != 1:
            yield entry.msgid, forms[0] if forms else entry.msgstr
        if forms:
            yield entry.msgid_plural, forms[-1]


def read(source: Source) -> Patches:
    metadata, patches = _parse(source).metadata, Patches(source)
    patches.target_lang = re.sub(r"[@.].*|LANGUAGE", "", metadata.get("Language", "")) or None
    if charset := _CHARSET.search(source.text):
        patches.edit(*charset.span(1), lambda _: "UTF-8")
    entries = list(_entries(source))
    sources = [_joined(fields["msgid"][0]) for _, fields in entries]
    # A mark inside a word is an accelerator only in a catalogue that has some at a word's start.
    marks = [
        mark
        for mark in "&_"
        if any(re.search(rf"(?<!\S){mark}[^\W_]+(?![\w;])", s) for s in sources)
    ]
    forms = _plural_forms(metadata.get("Plural-Forms", ""))
    for (start, fields), written in zip(entries, sources, strict=True):
        if written and not any(map(_joined, fields["msgstr"])):
            _add_entry(patches, start, fields, marks, forms)
    if "" not in sources:
        log.warning("%s: it has no header entry, so msgfmt --check will object.", source.name)
    elif not forms and any("msgid_plural" in fields for _, fields in entries):
        log.warning(
            "%s: it has plurals, but no Plural-Forms header, so msgfmt --check will object.",
            source.name,
        )
    return patches


def _parse(source: Source) -> polib.POFile:
    for number, line in enumerate(source.text.split("\n"), 1):  # polib lets an unclosed string pass
        if line.strip() and not line.lstrip().startswith("#") and not _STRING.fullmatch(line):
            raise source.defect(number, "this is neither a comment nor a quoted PO string.")
    # polib takes a string that happens to name a file for that file, so give it a real one.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "messages.po")
        path.write_text(source.text.replace("\r", " "), "utf-8")
        try:
            return polib.pofile(str(path), encoding="utf-8")
        except (OSError, ValueError) as error:
            place = re.search(r"line (\d+)", str(error))
            raise source.defect(
                int(place[1]) if place else 1, "this is not valid PO syntax."
            ) from None


Fields = dict[str, list[re.Match[str]]]


def _entries(source: Source) -> Iterator[tuple[int, Fields]]:
    """Where each entry's comments start, and its fields, as they are written."""
    start, fields = 0, Fields()
    for field in [*_FIELD.finditer(source.text), None]:
        if "msgid" in fields and (not field or field[1] in ("msgctxt", "msgid")):
            if "msgstr" not in fields:
                line = source.text.count("\n", 0, fields["msgid"][0].start()) + 1
                raise source.defect(line, "this entry has no msgstr.")
            yield start, fields
            start, fields = fields["msgstr"][-1].end(), {}
        if field:
            fields.setdefault(field[1], []).append(field)


def _joined(field: re.Match[str]) -> str:
    return "".join(re.findall(r'"((?:[^"\\]|\\.)*+)"', field[2]))


def _plural_forms(header: str) -> list[bool]:
    """For each form, whether it is the singular: the one for 1, unless it also serves 2."""
    if not (count := re.search(r"nplurals\s*=\s*([1-9])\b", header)):
        return []
    singular = 0 if int(count[1]) > 1 else None
    with suppress(ValueError, TypeError, ArithmeticError):
        form = gettext.c2py(re.search(r"plural\s*=([^;]+)", header)[1])  # type: ignore[index]
        singular = form(1) if form(1) != form(2) else None
    return [index == singular for index in range(int(count[1]))]


def _add_entry(
    patches: Patches, start: int, fields: Fields, marks: list[str], forms: list[bool]
) -> None:
    text, top = patches.source.text, min(each[0].start() for each in fields.values())
    flags = [*re.compile(r"^#,(.*)", re.M).finditer(text, start, top)]
    said = " ".join(each[1] for each in flags)
    if "fuzzy" not in said and flags:
        patches.edit(flags[-1].start(1), flags[-1].start(1), lambda _: " fuzzy,")
    elif "fuzzy" not in said:  # the flags go above the previous msgid
        previous = re.compile(r"^#\|", re.M).search(text, start, top)
        place = previous.start() if previous else top
        patches.edit(place, place, lambda _: "#, fuzzy\n")
    strings = [
        _String(patches, f[0], marks, said) for k, f in fields.items() if k.startswith("msgid")
    ]
    forms = forms or [index == 0 for index in range(max(len(fields["msgstr"]), 2))]

    def write(rendering: Rendering) -> str:
        written = [string.write(rendering) for string in strings]
        if len(written) == 1:
            return f'msgstr "{written[0]}"'
        return "\n".join(
            f'msgstr[{n}] "{written[not is_singular]}"' for n, is_singular in enumerate(forms)
        )

    patches.edit(fields["msgstr"][0].start(), fields["msgstr"][-1].end(), write)


class _String:
    def __init__(
        self, patches: Patches, field: re.Match[str], marks: list[str], flags: str
    ) -> None:
        self._inline, written, self._accelerator = Inline(), _joined(field), ""
        self._place = f"{patches.source.name}, line {patches.line_at(field.start())}"
        self._can_number = not re.search(r"(?<!no-)(python|lua|awk)-format", flags)
        for mark in marks if len(written) <= _LONGEST_LABEL else ():
            found = re.search(rf"\({mark}(\w)\)|{mark}([^\W_])(?!\w*;)", written)
            if (
                found
                and written.count(mark) == 1
                and not re.search(rf"[%{{][(\w]*{mark}|[A-Z]&[A-Z]", written)
            ):
                self._accelerator = mark + (found[1] or found[2])
                written = written[: found.start()] + (found[2] or "") + written[found.end() :]
                break
        is_c = bool(re.search(r"(?<![\w-])(c|objc|php)-format", flags))
        for index, part in enumerate(_ESCAPE.split(written)):
            if index % 2 == 0:
                self._inline.add(*printf.printf_runs(part, 10_000 * index, is_c))
            elif part in _PLAIN_ESCAPES:
                self._inline.add_text(_PLAIN_ESCAPES[part])
            else:
                self._inline.add_fixed(part)
        self._is_format = (
            "-format" in flags and "no-" not in flags and "brace" not in flags and "qt" not in flags
        )
        self._number = patches.passage(self._inline.runs, field.start())

    def write(self, rendering: Rendering) -> str:
        runs = rendering.translations[self._number]
        if self._is_format and any(run.name for run in runs):  # a bare % would start a directive
            runs = [
                text_run(run.text.replace("%", "%%")) if run.kind == "text" else run for run in runs
            ]
        if printf.is_reordered(runs) and not self._can_number:
            log.warning(
                "%s: the translation would reorder its placeholders, "
                "which this format can't. Check it.",
                self._place,
            )
            runs = printf.in_source_order(runs)
        runs = (
            _with_accelerator(printf.numbered(runs), self._accelerator)
            if self._accelerator
            else printf.numbered(runs)
        )
        return rendering.join(self._inline.pieces(runs), polib.escape)


def _with_accelerator(runs: Runs, accelerator: str) -> Runs:
    """On the same letter if the translation has it, else on its first, else in brackets."""
    mark, letter = accelerator[0], accelerator[1]
    runs = [
        text_run(run.text.replace(mark, mark * 2)) if run.kind == "text" else run for run in runs
    ]
    for pattern in (rf"(?i)\b{letter}", f"(?i){letter}", "[A-Za-zÀ-ɏΑ-ѕ]"):
        for index, run in enumerate(runs):
            if run.kind == "text" and (found := re.search(pattern, run.text)):
                marked = run.text[: found.start()] + mark + run.text[found.start() :]
                return [*runs[:index], text_run(marked), *runs[index + 1 :]]
    return [*runs, text_run(f"({mark}{letter.upper()})")]
