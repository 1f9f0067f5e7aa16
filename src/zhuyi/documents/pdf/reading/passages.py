"""Turn a paragraph's frames into typed runs, with its lines joined."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from zhuyi.documents.pdf.layout import Frame, Original, Paragraph, Style, Token
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC
from zhuyi.translation.runs import Kind, Run, merged, text_run

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN_WORD = re.compile(rf"({_WORD.pattern})[-‐\xad]$")
_BROKEN_ADDRESS = re.compile(r"(://|\bwww\.|@)\S{0,200}[-._=?#]$")
# After these, a citation is a noun of its sentence, as in "see [4]".
_NEEDS_A_NOUN = re.compile(
    r"(?i)(^|[.(]|\b(in|of|by|see|to|from|with|and|than)|[见献在与和据])\s*$"
)


def vocabulary(frames: Iterable[Frame]) -> set[str]:
    """The words that the document has whole, away from the ends of its lines."""
    words: set[str] = set()
    for frame in frames:
        for token in frame.tokens:
            found = _WORD.findall(_BROKEN_WORD.sub("", token.text).lower())
            words.update(found[token.starts_line :])
    return words


def as_paragraph(frames: list[Frame], words: set[str]) -> Paragraph:
    if frames[0].kind != "prose":
        return Paragraph(frames, [text_run(_verbatim(frames[0]))], [])
    runs: list[Run] = []
    markup: list[Style | list[Original] | None] = []
    usual = style = frames[0].style

    def add(kind: Kind, value: Style | list[Original] | None, text: str = "") -> None:
        runs.append(Run(kind, text, len(markup), "style" if kind in ("open", "close") else ""))
        markup.append(value)

    before = ""
    for token in _joined([token for frame in frames for token in frame.tokens], words):
        text = token.text.lstrip(" ")
        wanted = token.style if token.role == "text" else usual
        if style not in (wanted, usual):
            add("close", None)
        runs.append(text_run(token.text.removesuffix(text)))
        if wanted not in (style, usual):
            add("open", wanted)
        if token.role == "text":
            runs.append(text_run(text.replace("\xad", "")))
        elif token.role == "citation" and not _NEEDS_A_NOUN.search(before[-8:]):
            add("loose", token.originals, text)
        else:
            add("point" if token.role == "note" else "word", token.originals, text)
        style, before = wanted, text
    if style != usual:
        add("close", None)
    return Paragraph(frames, merged(runs), markup)


def _verbatim(frame: Frame) -> str:
    """Line by line, and code with its indents."""
    glyph = next((t.originals[0].glyphs[0] for t in frame.tokens if t.role == "code"), None)
    pitch = max(glyph.right - glyph.x, 1) if glyph and frame.kind == "code" else math.inf
    indents = (" " * round((line.left - frame.box.left) / pitch) for line in frame.lines)
    texts = (f"\n{next(indents)}{t.text}" if t.starts_line else t.text for t in frame.tokens)
    return "".join(texts)[1:]


def _joined(tokens: Sequence[Token], words: set[str]) -> Iterator[Token]:
    """With a space or nothing where a line ended, and one token for a placeholder that it split."""
    last = tokens[0]
    for token in tokens[1:]:
        if token.starts_line:
            last, token = _across_lines(last, token, words)
        if token.role == last.role != "text":
            first, *rest = token.originals
            first = first._replace(follows_space=token.text.startswith(" "))
            originals = [*last.originals, first, *rest]
            last = last._replace(text=last.text + token.text, originals=originals)
        else:
            yield last
            last = token
    yield last


def _across_lines(last: Token, token: Token, words: set[str]) -> tuple[Token, Token]:
    if _BROKEN_ADDRESS.search(last.text) and re.match(r"[a-z\d]", token.text):
        return last, token
    broken, rest = _BROKEN_WORD.search(last.text[-60:]), _WORD.match(token.text)
    if broken and rest and last.role == token.role == "text":
        if last.text.endswith("\xad") or not _keeps_hyphen(broken[1], rest[0], words):
            last = last._replace(text=last.text[:-1])
        return last, token
    is_unspaced = IDEOGRAPHIC.match(last.text[-1:]) or IDEOGRAPHIC.match(token.text)
    is_attached = bool(re.search(r"\S[-–—/]$", last.text))
    if last.role == token.role == "code" and last.text.endswith((".", "_")):
        is_attached = True  # a name or an address
    return last, token if is_unspaced or is_attached else token._replace(text=f" {token.text}")


def _keeps_hyphen(head: str, tail: str, words: set[str]) -> bool:
    if (head + tail).lower() in words:
        return False
    if tail[0].isupper() and not head.isupper():
        return True
    head, tail = head.lower(), tail.lower()
    if f"{head}-{tail}" in words or "-" in head + tail:
        return True
    return min(len(head), len(tail)) > 3 and head in words and tail in words
