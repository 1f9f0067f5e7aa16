"""HTML. A run of text with its inline tags is one passage; the rest of the page is not touched."""

import html
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

from zhuyi import languages
from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.documents.xml.tree import xml_patches
from zhuyi.translation.runs import Runs
from zhuyi.translation.segmenting.sentences import unwrap


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEPT_AS_A_WORD = _names("code kbd samp tt var math svg")
_RUBY_TEXT = _names("rt rp rtc")
_KEPT = _KEPT_AS_A_WORD | _RUBY_TEXT | _names("script style pre textarea template xmp")
_INLINE = (
    _KEPT_AS_A_WORD
    | _RUBY_TEXT
    | _names(
        "a abbr acronym b bdi bdo big button cite data del dfn em font i ins label "
        "mark nobr output q rb ruby s small span strike strong sub sup time u"
    )
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_BLOCKS = _names(
    "address article aside blockquote details dialog div dl fieldset figure footer form "
    "h1 h2 h3 h4 h5 h6 header hgroup hr main menu nav ol p pre section table ul li dt dd"
)
# For each element whose end tag may be left out, the start tags that end it.
_ENDED_BY = {
    "p": _BLOCKS | _names("td th tr"),
    "li": _names("li"),
    "head": _names("body"),
    "option": _names("option optgroup"),
    "optgroup": _names("optgroup"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
    **dict.fromkeys(("thead", "tbody", "caption"), _names("thead tbody tfoot")),
    **dict.fromkeys(("rt", "rp", "rb"), _names("rt rp rb")),
}
_TEXT_ATTRIBUTES = _names("alt title label placeholder aria-label aria-description")
_DESCRIPTIONS = _names("description og:title og:description twitter:title twitter:description")
_RIGHT_TO_LEFT = _names("ar he fa ur yi ps sd ug dv ckb")
_ATTRIBUTE = re.compile(r"""([^\s"'<>/=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++)""")
_OTHER_CHARSET = re.compile(r"""charset\s*=\s*["']?(?!utf-8)([\w-]+)""", re.I)
_TEMPLATE_ENDS = {"{%": "%}", "{{": "}}", "{#": "#}", "<?": "?>", "<%": "%>"}
_MASK = "\ue000"
_DEEPEST_SEARCH = 50  # open elements that an implied end tag looks through

_Attribute = tuple[str, str | None]


class _Open(NamedTuple):
    tag: str
    translates: bool
    is_code: bool  # in which not even translate="yes" counts
    is_inline: bool


def read(source: Source, ignored: Collection[str] = ()) -> Patches:
    """`ignored` names more elements that stay as they are, like `code`."""
    patches = xml_patches(source)
    add_html(patches, 0, len(source.text), ignored)
    return patches


def add_html(patches: Patches, start: int, end: int, ignored: Collection[str] = ()) -> None:
    reader = _Reader(patches, start, end, ignored)
    try:
        reader.feed(reader.masked)
        reader.close()
    except AssertionError as error:  # how the parser reports a broken declaration
        raise patches.source.defect(reader.getpos()[0], f"broken HTML ({error}).") from None
    reader.finish()


def _masked(text: str) -> tuple[str, dict[int, int]]:
    """The same length, with each piece of a template language hidden; and where each one ends."""
    parts, ends, done, missing = [], {}, 0, set()
    for found in re.finditer(r"\{[%{#]|<[?%]", text):
        if found.start() >= done and found[0] not in missing:
            if (end := text.find(_TEMPLATE_ENDS[found[0]], found.end()) + 2) == 1:
                missing.add(found[0])
            elif found[0] != "{#" or end - found.start() < 500:
                parts += [text[done : found.start()], _MASK * (end - found.start())]
                ends[found.start()] = done = end
    masked = "".join(parts) + text[done:]
    last = masked.rfind(">") + 1  # the parser would search to the end again for each unclosed tag
    return masked[:last] + masked[last:].replace("<", " "), ends


class _Reader(HTMLParser):
    """An event's end is known only when the next begins, so each is handled one event late."""

    def __init__(self, patches: Patches, start: int, end: int, ignored: Collection[str]) -> None:
        super().__init__()
        self._ignored = {name.lower() for name in ignored}
        self._patches, self._text = patches, patches.source.text
        self._offset, self._end = start, end
        self.masked, self._templates = _masked(self._text[start:end])
        lengths = (len(line) + 1 for line in self.masked.split("\n"))
        self._line_starts = list(accumulate(lengths, initial=start))
        self._waiting: tuple[int, str, str, dict[str, str]] = (start, "text", "", {})
        self._stack = [_Open("", True, False, False)]
        self._counts: Counter[str] = Counter()
        self._inline, self._inline_start = Inline(), start
        self._kept: tuple[int, int] | None = None  # an inline element's start and depth
        self._language = ""

    def _note(self, kind: str, tag: str = "", attrs: Sequence[_Attribute] = ()) -> None:
        line, column = self.getpos()
        self._handle(here := self._line_starts[line - 1] + column)
        self._waiting = here, kind, tag, {name: (value or "").lower() for name, value in attrs}

    def handle_starttag(self, tag: str, attrs: list[_Attribute]) -> None:
        self._note("void" if tag in _VOID else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[_Attribute]) -> None:
        self._note("void", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        if self._waiting[1] != "text":
            self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other", "!--")

    def handle_decl(self, decl: str) -> None:
        self._note("other")

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]

    def finish(self) -> None:
        self._handle(self._end)
        self._break(self._end, self._end)

    def _handle(self, end: int) -> None:
        start, kind, tag, values = self._waiting
        if kind == "text":
            if self._stack[-1].translates:
                self._add_text(start, end)
            elif not self._kept:
                self._break(start, end)
        elif kind == "end":
            self._close(start, end, tag)
        else:
            self._open(start, end, kind, tag, values)

    def _open(self, start: int, end: int, kind: str, tag: str, values: dict[str, str]) -> None:
        self._imply_end_tags(start, tag)
        parent, said = self._stack[-1], values.get("translate")
        language = (values.get("lang") or values.get("xml:lang") or "").partition("-")[0]
        self._language = language if tag == "html" else self._language
        is_foreign = bool(language and self._language and language != self._language)
        is_code = parent.is_code or tag in _KEPT or tag in self._ignored
        opted_out = said == "no" or "notranslate" in values.get("class", "").split() or is_foreign
        wanted = not parent.is_code and not opted_out and (parent.translates or said in ("yes", ""))
        translates = wanted and not is_code
        self._add_attributes(start, end, tag, values, wanted)
        is_inline = tag in _INLINE or tag in ("img", "wbr", "input", "!--")
        is_inline = is_inline or (tag in self._ignored and tag not in _BLOCKS)
        if self._kept and (translates or not (is_inline or parent.is_code or tag == "br")):
            self._break(start, start)  # it holds more than a word, so it is a block after all
        if self._kept:
            pass
        elif is_inline and kind == "start" and parent.translates and not translates:
            self._kept = start, len(self._stack)
        elif tag == "br" and self._text[end : end + 40].lstrip()[:1].islower():  # within a sentence
            self._inline.add_markup("point", (start, end))
        elif is_inline and parent.translates:
            self._inline.add_markup("open" if kind == "start" else "point", (start, end), tag)
        else:
            is_inline = False
            self._break(start, end)
        if kind == "start":
            self._stack.append(_Open(tag, translates, is_code, is_inline))
            self._counts[tag] += 1

    def _imply_end_tags(self, start: int, tag: str) -> None:
        for depth in range(len(self._stack) - 1, max(len(self._stack) - _DEEPEST_SEARCH, 0), -1):
            above = self._stack[depth].tag
            if tag in _ENDED_BY.get(above, ()):
                self._pop(depth, start)
            elif above not in (*_INLINE, "p", "div") or above == "ruby":
                break

    def _close(self, start: int, end: int, tag: str) -> None:
        depth = len(self._stack)
        if self._counts[tag]:
            depth = next(n for n in range(depth - 1, 0, -1) if self._stack[n].tag == tag)
        is_inline = self._stack[depth].is_inline if depth < len(self._stack) else tag in _INLINE
        is_inside_kept = self._kept is not None and depth >= self._kept[1]
        was_translating = self._stack[-1].translates or self._kept is not None
        self._pop(depth, end if is_inside_kept else start)
        if is_inline and was_translating and not is_inside_kept:
            self._inline.add_markup("close", (start, end), tag)
        elif not is_inside_kept:
            self._break(start, end)

    def _pop(self, depth: int, end: int) -> None:
        if self._kept and depth <= self._kept[1]:
            is_reading = self._stack[self._kept[1]].tag in _RUBY_TEXT
            self._inline.add_markup("point" if is_reading else "word", (self._kept[0], end))
            self._kept = None
        self._counts.subtract(each.tag for each in self._stack[depth:])
        del self._stack[depth:]

    def _break(self, start: int, end: int) -> None:
        """The passage being read ends at `start`, and the next begins at `end`."""
        start, self._kept = self._kept[0] if self._kept else start, None
        self._patches.add_escaped((self._inline_start, start), self._inline, _escape)
        self._inline, self._inline_start = Inline(), end

    def _add_text(self, start: int, end: int, inline: Inline | None = None) -> None:
        target, offset = inline or self._inline, self._offset
        while (found := self.masked.find(_MASK, start - offset, end - offset)) >= 0:
            stop = self._templates.get(found, found + 1) + offset
            target.add_text(unwrap(html.unescape(self._text[start : found + offset])))
            if self._text.startswith(("{{", "<?=", "<%=", _MASK), found + offset):
                target.add_markup("word", (found + offset, stop))
            else:
                target.add_fixed((found + offset, stop))
            start = stop
        target.add_text(unwrap(html.unescape(self._text[start:end])))

    def _add_attributes(
        self, start: int, end: int, tag: str, values: dict[str, str], wanted: bool
    ) -> None:
        patches, offset, names = self._patches, self._offset, {*_TEXT_ATTRIBUTES}
        if tag == "meta" and {values.get("name"), values.get("property")} & _DESCRIPTIONS:
            names.add("content")
        is_button = tag == "input" and values.get("type") in ("button", "reset", "submit")
        if is_button and "name" not in values:
            names.add("value")
        stop = end if values else start  # a comment has no attributes
        for found in _ATTRIBUTE.finditer(self.masked, start - offset, stop - offset):
            name, is_quoted = found[1].lower(), found[2][0] in "\"'"
            first, last = found.start(2) + offset + is_quoted, found.end(2) + offset - is_quoted
            if tag == "meta" and (charset := _OTHER_CHARSET.search(found[0])):
                first, last = (found.start() + offset + n for n in charset.span(1))
                patches.replace((first, last), "utf-8")
            elif wanted and name in names:
                self._add_text(first, last, inline := Inline())
                patches.add((first, last), inline, partial(_attribute, inline, is_quoted))
            elif wanted and name in ("lang", "xml:lang") and _MASK not in found[2]:
                patches.edit(first, last, lambda r: r.language and html.escape(r.language))
            elif name == "dir" and tag in ("html", "body") and values["dir"] in ("ltr", "rtl"):
                patches.edit(first, last, _direction)
        if tag == "html" and "dir" not in values:
            patches.edit(
                end - 1, end - 1, lambda r: ' dir="rtl"' if _direction(r) == "rtl" else None
            )


def _direction(rendering: Rendering) -> str | None:
    if not rendering.language:
        return None
    return "rtl" if languages.base_code(rendering.language) in _RIGHT_TO_LEFT else "ltr"


def _escape(text: str) -> str:
    return html.escape(text, quote=False).replace("{%", "&#123;%").replace("{{", "&#123;{")


def _attribute(inline: Inline, is_quoted: bool, runs: Runs, rendering: Rendering) -> str:
    text = rendering.join(
        inline.pieces(runs), lambda t: _escape(t).replace('"', "&quot;").replace("'", "&#39;")
    )
    return text if is_quoted else f'"{text}"'
