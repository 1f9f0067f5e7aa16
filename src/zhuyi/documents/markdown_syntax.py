"""The Markdown parser: CommonMark with its common extensions, noting where inline markup stands."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

MAX_NESTING = 120
MASK = "\ue000"

# Lines that belong to Docusaurus, Hugo, Jekyll, GitHub's alerts, MkDocs and MDX.
_MARKER = re.compile(
    r"(?::::.*|\{\{[<%].*[>%]\}\}|\{%.*%\}|\[![A-Za-z]+\][+-]?|\[TOC\]|--8<--.*|\{:[^{}]*\}"
    r"|import .+ from ['\"].+|(?P<indents>(?:!!!|\?\?\?\+?) +[\w\"].*|===\+? +\".*))\s*"
)
_CODE_SHORTCODE = re.compile(
    r"\{\{[<%]\s*(highlight|code|mermaid|katex|math)\b(?!.*/[>%]\}\})|\{%\s*(highlight|raw)\b"
)
_KEPT_INLINE = re.compile(
    rf"\{{{MASK}+|\\\((?:(?!\\\)).){{1,500}}\\\)|\[\^[^\]\s]{{1,99}}\](?![(\[])"
)
_OPEN_URL = re.compile(r"(?:https?://|www\.)\S*[/=?&#]\Z")
_SHORTCODE = re.compile(r"\{\{[<%].{0,1000}?[>%]\}\}|\{%.{0,1000}?%\}", re.S)
# The rules whose markup is written back as it stands, so its place must be known.
_PLACED_RULES = ("kept", "math_inline", "backticks", "link", "image", "autolink", "html_inline")

InlineRule = Callable[[StateInline, bool], bool]


def masked(content: str) -> str:
    """The same length. A shortcode may hold spaces and quotes, even as a link's target."""
    return _SHORTCODE.sub(lambda found: "{" + MASK * (len(found[0]) - 1), content)


def _in_bare_url(state: StateInline, silent: bool) -> bool:
    """Keeps an underscore in a web address from reading as emphasis."""
    if state.src[state.pos] != "_" or not _OPEN_URL.search(state.pending[-2000:]):
        return False
    if not silent:
        state.pending += "_"
    state.pos += 1
    return True


def _marker(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    line = state.src[state.bMarks[first] + state.tShift[first] : state.eMarks[first]]
    is_maths = line.strip() == "\\["
    if state.is_code_block(first) or not (is_maths or (found := _MARKER.fullmatch(line))):
        return False
    if silent:
        return True
    state.line = first + 1
    if is_maths or (code := _CODE_SHORTCODE.match(line)):
        closing = r"\\\]\s*$" if is_maths else rf"\s*\{{[{{%][<%]?\s*(/|end){code[1] or code[2]}"  # type: ignore[index]
        lines = (
            state.src[state.bMarks[n] : state.eMarks[n]]
            for n in range(first + 1, min(end, first + 2000))
        )
        state.line += next((n for n, each in enumerate(lines, 1) if re.search(closing, each)), 0)
    elif found["indents"]:  # type: ignore[index]
        last, outer = first + 1, state.blkIndent
        while last < end and (state.isEmpty(last) or state.sCount[last] >= outer + 4):
            last += 1
        state.blkIndent, state.level = outer + 4, state.level + 1
        state.md.block.tokenize(state, first + 1, last)
        state.blkIndent, state.level, state.line = outer, state.level - 1, last
    return True


def _kept(state: StateInline, silent: bool) -> bool:
    found = _KEPT_INLINE.match(state.src, state.pos, state.posMax)
    if not found or found[0][1:-1].upper() in state.env.get("references", ()):
        return False
    if not silent:
        state.push("kept", "", 0)
    state.pos = found.end()
    return True


def _noting_its_place(rule: InlineRule) -> InlineRule:
    def noting(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > count and (token := state.tokens[-1]).type != "text":
            token.meta["span"] = start, state.pos
            if token.type in ("link_close", "image") and token.markup != "autolink":
                bracket = start + (token.type == "image")
                token.meta["label_end"] = state.md.helpers.parseLinkLabel(state, bracket)
        return True

    return noting


@cache
def parser() -> MarkdownIt:
    """`parse` leaves each block's content unparsed, for `inline.parse`."""
    md = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    md.use(footnote_plugin, inline=False, move_to_end=False)
    md.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    md.block.ruler.before("table", "marker", _marker, {"alt": interrupts})
    md.inline.ruler.before("math_inline", "kept", _kept)
    md.inline.ruler.before("emphasis", "bare_url", _in_bare_url)
    md.validateLink = lambda url: True  # type: ignore[method-assign]
    for rule in md.inline.ruler.__rules__:
        if rule.name in _PLACED_RULES:
            rule.fn = _noting_its_place(rule.fn)
    return md.disable(["inline", "text_join", "footnote_ref"])
