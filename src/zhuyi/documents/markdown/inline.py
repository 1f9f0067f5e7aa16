"""A paragraph of Markdown as runs, and a translation's runs as Markdown."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from markdown_it.token import Token

from zhuyi.documents.base import Inline
from zhuyi.documents.markdown.syntax import masked, parser
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.protecting.notation import role_parts
from zhuyi.translation.runs import BREAK, Runs, as_text

Environment = dict[str, Any]  # the parser's, with the page's link references

_MIGHT_HOLD_MARKUP = re.compile(r"[\n\\`*\[<~$_&{%]|:[a-z+]")
_CODE_TAG = re.compile(
    r"<(code|kbd|samp|var|script|style|pre|textarea)\b|<(\w+)[^>]*translate=.?no", re.I
)
_LIKELY_MARKUP = re.compile(r"[\\`*\[\]<~$]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_ANY_MARKUP = re.compile(r"[\\`*\[\]<~$_&!({]")
_SCRIPT = re.compile(r"(\{(su[bp])(?:script|erscript)?\}`)([^`]+)`")
_TERM = re.compile(r"\A(\{term\}`)([^`<]+)`")  # its text is about to change, so it needs its target
_MARGIN = re.compile(r"(?<=\n)[> \t]+")
_CLOSES_A_HEADING = re.compile(r"(?<=\s)(?=#+$)")
_DIALECTS_ESCAPE = re.compile(r"\\([][@{}:=^+%$~<])")  # which our parser may not need
# From the plainest on: what is escaped in text, and whether emphasis is written as HTML.
_SPELLINGS = [(None, False), (_LIKELY_MARKUP, False), (_ANY_MARKUP, False)]
_SPELLINGS += [(_LIKELY_MARKUP, True), (_ANY_MARKUP, True)]


class _Markup(NamedTuple):
    written: str
    as_html: str = ""  # for emphasis that its new neighbours keep from working


def read_inline(
    content: str, environment: Environment, margin: str = "", into: Inline | None = None
) -> Inline:
    """`margin` is what starts a continuation line."""
    inline = into or Inline()
    if _MIGHT_HOLD_MARKUP.search(content):
        _add_tokens(inline, content, environment, margin)
    else:
        inline.add_text(content)
    return inline


def _tokens(content: str, environment: Environment) -> list[Token]:
    return parser().inline.parse(masked(content), parser(), environment, [])


def slug(content: str, environment: Environment) -> str:
    """As GitHub makes it."""
    shown = ("text", "text_special", "code_inline")
    text = "".join(token.content for token in _tokens(content, environment) if token.type in shown)
    return re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")


def _add_tokens(inline: Inline, content: str, environment: Environment, margin: str) -> None:
    tokens = [each for each in _tokens(content, environment) if each.content or each.type != "text"]
    skipped_to, hard_break = 0, "\\" if "\\\n" in content else "  "
    for index, token in enumerate(tokens):
        if index < skipped_to:
            continue
        start, end = token.meta.get("span", (0, 0))
        written = content[start:end].replace("\n", " ")
        if token.type in ("text", "text_special"):
            if token.info == "entity" and not token.content.isprintable():
                inline.add_markup("point", _Markup(token.markup))
            else:
                inline.add_text(token.content)
        elif token.type == "softbreak" and _is_a_label(tokens, index):
            inline.add_markup("point", _Markup(f"\n{margin}"), BREAK)
        elif token.type == "softbreak":
            before = tokens[index - 1].content or "a"
            after = "".join(each.content for each in tokens[index + 1 : index + 2]) or "a"
            if needs_space(before, "a") or needs_space("a", after) or before[-1].isspace():
                inline.add_text(" ")
        elif token.type == "hardbreak":
            inline.add_markup("point", _Markup(f"{hard_break}\n{margin}", "<br>"))
        elif token.type == "link_open" and token.markup == "autolink":
            skipped_to = index + 3
            inline.add_markup("word", _Markup(content[slice(*tokens[index + 2].meta["span"])]))
        elif token.type == "link_open":
            inline.add_markup("open", _Markup("["), "link")
        elif token.type in ("link_close", "image"):
            label_end = token.meta["label_end"]
            label = content[content.index("[", start) + 1 : label_end]
            target = content[label_end + 1 : end]
            if token.type == "image":
                inline.add_markup("open", _Markup("!["), "link")
                _add_tokens(inline, label, environment, margin)
            # The text of [this] or [this][] is about to change, so it needs its label spelt out.
            target = f"[{label}]" if target in ("", "[]") else target
            inline.add_markup("close", _Markup("]" + target.replace("\n", " ")), "link")
        elif token.nesting > 0:
            inline.add_markup("open", _Markup(token.markup, f"<{token.tag}>"), token.tag)
        elif token.nesting < 0:
            inline.add_markup("close", _Markup(token.markup, f"</{token.tag}>"), token.tag)
        elif token.type == "html_inline":
            skipped_to = _add_tag(inline, content, tokens, index)
        elif written.startswith("{") and index and _takes_attributes(tokens[index - 1], token):
            inline.markup[-1] = _Markup(*(each and each + written for each in inline.markup[-1]))
        elif token.type == "kept":
            _add_kept(inline, token, written, environment)
        else:
            inline.add_markup("word", _Markup(written))


def _is_a_label(tokens: Sequence[Token], line_end: int) -> bool:
    """A first line that is all in bold is a callout's title, as in `> **Note**`."""
    if line_end != 3 or tokens[0].type != "strong_open" or tokens[2].type != "strong_close":
        return False
    return not "".join(token.content for token in tokens[4:6])[:1].islower()


def _takes_attributes(token: Token, braces: Token) -> bool:
    """Braces that touch the end of markup belong to it, as in `[a](b){.c}`."""
    is_markup = token.type in ("image", "code_inline", "math_inline", "kept") or token.nesting < 0
    return is_markup and braces.info != "role"


def _add_kept(inline: Inline, token: Token, written: str, environment: Environment) -> None:
    kind, opening = token.info, token.markup
    if kind == "role" and (script := _SCRIPT.fullmatch(written)):
        inline.add_markup("open", _Markup(script[1]), script[2])
        inline.add_text(script[3])
        inline.add_markup("close", _Markup("`"), script[2])
    elif kind == "role" and (parts := role_parts(_TERM.sub(r"\1\2 <\2>`", written))):
        inline.add_markup("open", _Markup(parts[0]), kind)
        inline.add_text(parts[1])
        inline.add_markup("close", _Markup(parts[2]), kind)
    elif kind in ("alias", "note", "span"):
        closing, is_apart = "]]" if kind == "alias" else "]", kind == "note"
        name = BREAK if is_apart else kind
        inline.add_markup("point" if is_apart else "open", _Markup(opening), name)
        read_inline(written[len(opening) : -len(closing)], environment, into=inline)
        inline.add_markup("point" if is_apart else "close", _Markup(closing), name)
    elif kind in ("attributes", "point"):
        inline.add_markup("point", _Markup(written))
    else:
        inline.add_markup("loose" if kind == "loose" else "word", _Markup(written))


def _add_tag(inline: Inline, content: str, tokens: Sequence[Token], index: int) -> int:
    """Returns the index of the next token that it hasn't taken."""
    start, end = tokens[index].meta["span"]
    if code := _CODE_TAG.match(content, start, end):
        closing = f"</{(code[1] or code[2]).lower()}>"
        for last in range(index, min(index + 200, len(tokens))):
            if tokens[last].type == "html_inline" and tokens[last].content.lower() == closing:
                if not sum(token.nesting for token in tokens[index:last]):
                    whole = content[start : tokens[last].meta["span"][1]]
                    inline.add_markup("word", _Markup(whole.replace("\n", " ")))
                    return last + 1
                break
    written = content[start:end].replace("\n", " ")
    tag = re.match(r"<(/?)([A-Za-z][\w-]*)", written)
    if not tag or written.endswith("/>") or tag[2].lower() in ("br", "img", "wbr", "hr", "input"):
        inline.add_markup("point", _Markup(written))
    else:
        inline.add_markup("close" if tag[1] else "open", _Markup(written), tag[2].lower())
    return index + 1


def _shape(inline: Inline, runs: Runs) -> list[object]:
    """What a reader would see: the text, and which markup stands between it."""
    pieces = inline.pieces(runs)
    return [
        " ".join(each.split()) if is_text else each.as_html or _MARGIN.sub("", each.written)
        for is_text, each in pieces
    ]


def as_inline(inline: Inline, runs: Runs, environment: Environment, source: str) -> str:
    text = "".join(_spelt(inline, runs, environment, source)).strip()
    return _CLOSES_A_HEADING.sub(r"\\", text)


def as_block(inline: Inline, runs: Runs, environment: Environment, source: str) -> str:
    """Like `as_inline`, for the start of a line, where more has to be escaped."""
    parts = _spelt(inline, runs, environment, source)
    for index in range(0, len(parts), 2):
        if index == 0 or "\n" in parts[index - 1]:
            parts[index] = _kept_from_starting_a_block(parts[index].lstrip())
    text = "".join(parts).rstrip()
    return re.sub(r"\A(\[[^\]]*\]):", r"\1\\:", text)  # it would define a link


def _spelt(inline: Inline, runs: Runs, environment: Environment, source: str) -> list[str]:
    """Text and markup in turn, in the plainest spelling that reads back as it is meant."""
    pieces, wanted = inline.pieces(runs), _shape(inline, runs)
    # A sign that the source always escapes means something in its dialect.
    signs = set(_DIALECTS_ESCAPE.findall(source))
    always = [re.escape(s) for s in signs if as_text(runs).count(s) <= source.count("\\" + s)]
    for escaped, use_html in _SPELLINGS:
        pattern, parts = "|".join([escaped.pattern, *always] if escaped else always), []
        for is_text, each in pieces:
            if is_text:
                parts.append(re.sub(pattern, r"\\\g<0>", each) if pattern else each)
            else:
                parts.append(each.as_html if use_html and each.as_html else each.written)
        again = read_inline(_MARGIN.sub("", "".join(parts)).strip(), environment)
        if _shape(again, again.runs) == wanted:
            break
    return parts


def _kept_from_starting_a_block(text: str) -> str:
    text = re.sub(r"\A(\d+)([.)])(?=\s|\Z)", r"\1\\\2", text)
    text = re.sub(r"\A`{3,}", lambda ticks: "\\`" * len(ticks[0]), text)
    return re.sub(r"\A(?=>|[#+*=_:%-]+(\s|\Z)|~~~|:::|!!!|<[A-Za-z/!?])", r"\\", text)
