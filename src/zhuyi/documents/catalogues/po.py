"""gettext PO. Empty entries are filled and marked fuzzy; every other line stays as it was."""

import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import PurePath

from zhuyi.documents.base import Catalogue, Entry, Inline, Patches, Rendering, Source, Span
from zhuyi.documents.catalogues import printf, rest
from zhuyi.documents.catalogues.accelerators import (
    Accelerators,
    doubled,
    with_accelerator,
    without_accelerator,
)
from zhuyi.documents.catalogues.plural_entries import with_count
from zhuyi.documents.catalogues.po_header import Form, Header
from zhuyi.errors import UserError
from zhuyi.translation.runs import BREAK, Run, carved

_PART = re.compile(
    r"\s*+(?:(?P<comment>#.*)|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d+\])?)"
    r'(?P<strings>(?:\s*"(?:[^"\\\n]|\\.)*+")++)|(?P<other>\S))'
)
_ORDER = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d+\])+)")
_CHARSET = re.compile(r'^"Content-Type:[^"]*charset=(?!utf-8)([\w-]+)', re.I | re.M)
_PLAIN_ESCAPES = {"\\n": "\n", "\\t": "\t", '\\"': '"', "\\\\": "\\"}
_ESCAPES = _PLAIN_ESCAPES | {"\\r": "\r"}
_ESCAPE = re.compile(r"(\\(?:033|e|x1[bB])\[[\d;]*[A-Za-z]|\\[0-7]{1,3}|\\x[0-9a-fA-F]+|\\.)")
_AMPERSAND = Run("point", "&&", name=BREAK)  # which a model would turn into a word


@dataclass
class _Message:
    """An entry as it is written. Its strings keep their escapes."""

    start: int  # of its comments
    comments: list[re.Match[str]] = field(default_factory=list)
    fields: dict[str, re.Match[str]] = field(default_factory=dict)

    def __getitem__(self, keyword: str) -> str:
        strings = self.fields[keyword]["strings"] if keyword in self.fields else ""
        return "".join(re.findall(r'"((?:[^"\\]|\\.)*+)"', strings))

    def keywords(self, prefix: str = "") -> list[str]:
        return [keyword for keyword in self.fields if keyword.startswith(prefix)]

    def span(self, prefix: str = "") -> Span:
        keywords = self.keywords(prefix)
        return self.fields[keywords[0]].start("keyword"), self.fields[keywords[-1]].end()

    def comments_of(self, kind: str) -> list[re.Match[str]]:
        return [each for each in self.comments if each["comment"].startswith(kind)]

    @property
    def flags(self) -> str:
        return " ".join(each["comment"] for each in self.comments_of("#,"))

    @property
    def translations(self) -> list[str]:
        return [self[keyword] for keyword in self.keywords("msgstr")]

    @property
    def is_header(self) -> bool:
        return not self["msgid"] and "msgctxt" not in self.fields


class _Po(Catalogue):
    is_bilingual = is_keyed_by_source = True

    def entries(self, source: Source) -> Entry:
        return entries(source)

    def gap(self, existing: Source, entry: Entry) -> str:
        return "\n\n"

    def prepared(self, existing: Source, source: Source) -> str:
        if "#~" not in existing.text:
            return existing.text
        ours, theirs = ({*(entries(each).children or ())} for each in (existing, source))
        return _revived(existing, theirs - ours)

    def succeeding(self, entry: str, existing: Source, old: Entry) -> str:
        """As msgmerge does, it gives the previous source in `#|` lines."""
        earlier = re.split(r"\n\s*msgstr", existing.text[slice(*old.value)])[0]
        previous = "".join(f"#| {line.strip()}\n" for line in earlier.splitlines() if line.strip())
        entry = re.sub(r"(?m)^#\|.*\n", "", entry)
        return re.sub(r"(?m)^(?=msgctxt|msgid)", lambda _: previous, entry, count=1)


CATALOGUE = _Po()


def pairs(source: Source) -> Iterator[tuple[str, str]]:
    """Finished translations, to train on."""
    for message in _messages(source):
        forms = message.translations
        if message["msgid"] and all(forms) and "fuzzy" not in message.flags:
            is_plural = "msgid_plural" in message.fields
            if len(forms) > 1 or not is_plural:
                yield _unescape(message["msgid"]), _unescape(forms[0])
            if is_plural:
                yield _unescape(message["msgid_plural"]), _unescape(forms[-1])


def entries(source: Source) -> Entry:
    """The header is no entry, so an existing file keeps its own."""
    children: dict[str | int, Entry] = {}
    messages, accelerators = list(_messages(source)), None
    for message in messages:
        if message.is_header:
            continue
        key = "|".join(message[k] for k in ("msgctxt", "msgid") if k in message.fields)
        text = repr(([message[keyword] for keyword in message.fields], "fuzzy" in message.flags))
        span, is_empty = (message.start, message.span()[1]), not any(message.translations)
        plural, said = message["msgid_plural"], tuple(map(_unescape, message.translations))
        if not is_empty and re.search("[&_]", message["msgid"]):
            accelerators = accelerators or Accelerators(each["msgid"] for each in messages)
            if mark := accelerators.split(message["msgid"])[1][:1]:
                said = tuple(without_accelerator(each, mark) for each in said)
        children[key] = Entry(span, message.span(), text, is_empty, plural, translations=said)
    return Entry((0, len(source.text)), (0, len(source.text)), "po", children=children)


def _revived(existing: Source, wanted: Set[str | int]) -> str:
    """The text, with those of its obsolete entries back in use. gettext allows no second one."""

    def revive(block: re.Match[str]) -> str:
        text = re.sub(r"^#~ ?", "", block[0].replace("#~|", "#|"), flags=re.M)
        with suppress(UserError):
            if wanted & set(entries(Source(existing.name, text.encode(), "utf-8")).children or ()):
                return text
        return block[0]

    return re.sub(r"(^#~.*\n?)+", revive, existing.text, flags=re.M)


def read(source: Source) -> Patches:
    messages, patches = list(_messages(source)), Patches(source)
    header = _add_header(patches, messages)
    patches.target_lang = header.language
    accelerators = Accelerators(message["msgid"] for message in messages)
    forms = cache(header.forms)
    for message in messages:
        if message["msgid"] and not any(message.translations) and source.wants(message.start):
            _add_message(patches, message, accelerators, forms)
    return patches


def _add_header(patches: Patches, messages: list[_Message]) -> Header:
    """A template's header is filled in, and a file that has none gets one. An update keeps it."""
    source, entry = patches.source, next((each for each in messages if each.is_header), None)
    header = Header(_unescape(entry["msgstr"]) if entry else "", PurePath(source.name).stem)
    has_plurals = any("msgid_plural" in message.fields for message in messages)

    def write(rendering: Rendering) -> str | None:
        if has_plurals and not header.forms(rendering.language):
            source.notify("its plural forms are unknown, so msgfmt --check will object.")
        if not (lines := header.completed(rendering.language, has_plurals, source.only is None)):
            return None
        text = 'msgid ""\nmsgstr ""' + "".join(f'\n"{_escape(line)}\\n"' for line in lines)
        if not entry:
            return text + "\n\n"
        comments = source.text[entry.start : entry.span()[0]]
        return re.sub(r"(?m)^#, *fuzzy *\n", "", comments) + text

    patches.edit(*((entry.start, entry.span()[1]) if entry else (0, 0)), write)
    if charset := _CHARSET.search(source.text):
        patches.replace(charset.span(1), "UTF-8")
    return header


def _messages(source: Source) -> Iterator[_Message]:
    def defect(position: int, problem: str) -> UserError:
        return source.defect(source.line_at(position), problem)

    def checked(message: _Message) -> _Message:
        if not _ORDER.fullmatch(" ".join(message.fields)):
            problem = "is not valid PO syntax" if message.translations else "has no msgstr"
            raise defect(message.span()[0], f"this entry {problem}.")
        return message

    message = None
    for part in _PART.finditer(source.text.rstrip()):
        start, keyword = part.end() - len(part[0].lstrip()), part["keyword"] or ""
        if part["other"]:
            raise defect(start, "this is neither a comment nor a quoted PO string.")
        if message and message.keywords("msgstr") and not keyword.startswith("msgstr"):
            yield checked(message)
            message = None
        message = message or _Message(start)
        if keyword in message.fields:
            raise defect(start, f"a second {keyword}, where the entry needs one msgid and msgstr.")
        if keyword:
            message.fields[keyword] = part
        elif part["comment"].startswith("#~") and not message.fields:
            message = None  # the comments so far were those of an obsolete entry
        else:
            message.comments.append(part)
    if message and message.fields:
        yield checked(message)


def _unescape(written: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[0], found[0]), written)


def _escape(text: str) -> str:
    return text.translate({ord(character): escape for escape, character in _ESCAPES.items()})


def _add_message(
    patches: Patches,
    message: _Message,
    accelerators: Accelerators,
    forms_in: Callable[[str | None], list[Form]],
) -> None:
    flags, previous = message.comments_of("#,"), message.comments_of("#|")
    if patches.source.is_reviewed(message.start):
        _remove_marks(patches, message)
    elif flags and "fuzzy" not in message.flags:
        place = flags[-1].start("comment") + len("#,")
        patches.replace((place, place), " fuzzy,")
    elif not flags:  # the flags go above the previous msgid
        place = previous[0].start("comment") if previous else message.span()[0]
        patches.replace((place, place), "#, fuzzy\n")
    strings: dict[Form, _String] = {}
    plural = "msgid_plural" if "msgid_plural" in message.fields else ""
    # If the language is known by now, each form is translated with a number that takes it.
    known = forms_in(patches.source.target_lang) if plural else [Form(True, "")]
    for form in dict.fromkeys(known or [Form(True, ""), Form(False, "")]):
        keyword = "msgid" if form.is_singular else plural
        strings[form] = _String(patches, message, keyword, accelerators, form.example)
    as_in_english = [Form(index == 0, "") for index in range(max(len(message.translations), 2))]

    def write(rendering: Rendering) -> str:
        written = {form: string.write(rendering) for form, string in strings.items()}
        if not plural:
            return f'msgstr "{written[known[0]]}"'
        late = (Form(f.is_singular, "") for f in forms_in(rendering.language) or as_in_english)
        return "\n".join(f'msgstr[{n}] "{written[form]}"' for n, form in enumerate(known or late))

    patches.edit(*message.span("msgstr"), write)


def _remove_marks(patches: Patches, message: _Message) -> None:
    """Those that ask for a review: `fuzzy`, and the previous source."""
    span = message.start, message.span()[0]
    comments = re.sub(r"(?m)^(#\|.*|#, *fuzzy *)\n", "", patches.source.text[slice(*span)])
    patches.replace(span, re.sub(r"(?m)^(#(?:,.*?)?), *fuzzy\b", r"\1", comments))


class _String:
    def __init__(
        self,
        patches: Patches,
        message: _Message,
        keyword: str,
        accelerators: Accelerators,
        example: str,
    ) -> None:
        start, flags = message.span(keyword)[0], message.flags
        self._inline, self._source = Inline(), message[keyword]
        written, self._accelerator = accelerators.split(rest.for_translation(self._source))
        self._notify = partial(patches.source.notify, place=f"line {patches.source.line_at(start)}")
        self._can_number = not re.search(r"(?<!no-)(python|lua|awk)-format", flags)
        is_c = bool(re.search(r"(?<![\w-])(c|objc|php)-format", flags))
        for index, part in enumerate(_ESCAPE.split(written)):
            if index % 2 == 0:
                runs = list(printf.printf_runs(part, 10_000 * index, is_c))
                self._inline.add(*carved(runs, _ampersands))
            elif part in _PLAIN_ESCAPES:
                self._inline.add_text(_PLAIN_ESCAPES[part])
            else:
                self._inline.add_fixed(part)
        if example:
            self._inline.runs[:] = with_count(self._inline.runs, example)
        self._is_format = "-format" in flags and not re.search("no-|brace|qt", flags)
        self._number = patches.passage(self._inline.runs, start)

    def write(self, rendering: Rendering) -> str:
        runs = rest.repaired(self._source, rendering.translations[self._number])
        if self._is_format and any(map(printf.is_directive, runs)):  # a bare % would start one
            runs = doubled("%", runs)
        if printf.is_reordered(runs) and not self._can_number:
            self._notify(
                "the translation would reorder its placeholders, which this format can't. Check it."
            )
            runs = printf.in_source_order(runs)
        runs = printf.numbered(runs)
        if self._accelerator:
            runs = with_accelerator(runs, self._accelerator)
        return rendering.join(self._inline.pieces(runs), _escape)


def _ampersands(text: str) -> Iterator[tuple[int, int, Run]]:
    """In a label, `&&` is shown as `&`."""
    if "`" not in text:
        yield from (
            (*found.span(), _AMPERSAND) for found in re.finditer(r"(?<=\w )&&(?= \w)", text)
        )
