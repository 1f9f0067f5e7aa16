"""HTML. A run of text with its inline tags is one text; the rest of the page is not touched."""

import html
import re
from html.parser import HTMLParser
from itertools import accumulate

from zhuyi.documents.base import Inline, Patches, Source
from zhuyi.translation.sentences import unwrap

_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i"),
    *("ins", "mark", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"),
}
_VOID = {
    *("area", "base", "br", "col", "embed", "hr", "img"),
    *("input", "link", "meta", "source", "track", "wbr"),
}
_KEPT_AS_A_WORD = {"code", "kbd", "samp", "tt", "var", "math", "svg"}
_KEPT = _KEPT_AS_A_WORD | {"script", "style", "pre", "textarea", "template"}
_CHARSET = re.compile(r"""(<meta[^>]*charset\s*=\s*["']?)(?!utf-8)[\w-]+""", re.I)

Event = tuple[int, str, str, bool]  # where it starts; start, end, text or other; tag; keep


class _Events(HTMLParser):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.events: list[Event] = []
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.text.split("\n"))]
        try:
            self.feed(source.text)
            self.close()
        except AssertionError as error:  # how the parser reports a broken declaration
            raise source.defect(self.getpos()[0], f"broken HTML ({error}).") from None

    def _note(self, kind: str, tag: str = "", keep: bool = False) -> None:
        line, column = self.getpos()
        self.events.append((self._line_starts[line - 1] + column, kind, tag, keep))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").lower() for name, value in attrs}
        opted_out = (
            values.get("translate") == "no" or "notranslate" in values.get("class", "").split()
        )
        self._note("other" if tag in _VOID else "start", tag, tag in _KEPT or opted_out)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("other", tag)

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other", "!--")

    def handle_decl(self, decl: str) -> None:
        self._note("other")

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def read(source: Source) -> Patches:
    text = _CHARSET.sub(r"\1utf-8", source.text)  # the page is saved as UTF-8
    events = _Events(Source(source.name, text)).events
    starts = [*(event[0] for event in events), len(text)]
    patches = Patches(text, lambda plain: html.escape(plain, quote=False))
    run, run_start, index = Inline[str](), 0, 0
    while index < len(events):
        start, kind, tag, keep = events[index]
        whole_element = kind == "start" and keep
        index = _after_element(events, index) if whole_element else index + 1
        raw = text[start : starts[index]]
        if kind == "text":
            run.add_text(unwrap(html.unescape(raw)))
        elif whole_element and (tag in _KEPT_AS_A_WORD or tag in _INLINE):
            run.add_markup("word", raw)
        elif tag in _INLINE and kind != "other":
            run.add_markup("open" if kind == "start" else "close", raw, tag)
        elif tag in _INLINE or tag in ("br", "img", "wbr", "!--"):
            run.add_markup("point", raw)
        else:
            patches.add(run_start, start, run)
            run, run_start = Inline[str](), starts[index]
    patches.add(run_start, len(text), run)
    return patches


def _after_element(events: list[Event], first: int) -> int:
    depth, name = 0, events[first][2]
    for index in range(first, len(events)):
        _, kind, tag, _ = events[index]
        depth += (kind == "start") - (kind == "end") if tag == name else 0
        if depth == 0:
            return index + 1
    return len(events)
