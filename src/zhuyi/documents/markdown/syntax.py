"""The Markdown parser: CommonMark with its common extensions, noting where inline markup stands."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from zhuyi.documents.markdown import blocks

MAX_NESTING = 120
MASK = "\ue000"

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}){0,1000}\}"
ATTRIBUTES = r"\{ ?(?:[#.:=-]|[\w-]{1,50}=)[^{}]{0,1000}\}"

# The dialects' inline syntax, by the part that it plays in a sentence. Anything in braces is some.
_KEPT_INLINE = re.compile(
    r"(?P<role>\{[\w:+-]{1,50}\}(?P<ticks>`{1,9})(?!`)(?s:.){1,2000}?(?<!`)(?P=ticks)(?!`))"
    rf"|(?P<attributes>{ATTRIBUTES})"
    r"|(?P<point>\[\^[^\]\s]{1,99}\](?![(\[])|%%[^%]{1,2000}%%)"
    r"|(?P<loose>(?<![A-Za-z0-9:]):[a-z+][a-z0-9_+-]{1,60}:(?![A-Za-z0-9`]))"
    r"|(?P<alias>\[\[[^][|]{1,200}\|)[^][|]{1,200}\]\]"
    r"|(?P<note>\^\[)(?:[^][]|\[[^][]{0,200}\]){1,2000}\]"
    r"|(?P<span>\[)(?:[^][]|\[[^][]{0,200}\]){1,2000}\](?=\{)"
    rf"|(?P<word>\{{{MASK}+|(?!\{{\w+, *(?:plural|select)){_BRACES}|\\\((?:(?!\\\)).){{1,500}}\\\)"
    r"|!?\[\[[^][]{1,200}\]\](?![(\[])|\[(?:[^][@]{0,99}[\s-])?@[^][]{1,300}\](?![(\[])"
    rf"|(?<![\w:]):{{1,2}}[a-z][\w-]{{0,30}}\[[^][]{{0,200}}\]"
    rf"|<[A-Z][\w.]{{0,50}} (?:[^<>{{}}=]|=(?!\{{)){{0,500}}={_BRACES}"
    rf"(?:[^<>{{}}]|{_BRACES}){{0,500}}/>)"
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


def _kept(state: StateInline, silent: bool) -> bool:
    found = _KEPT_INLINE.match(state.src, state.pos, state.posMax)
    if not found or found[0][1:-1].upper() in state.env.get("references", ()):
        return False
    if not silent:
        token = state.push("kept", "", 0)
        token.info = found.lastgroup or ""
        token.markup = found[token.info]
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
    md.block.ruler.before("table", "directive", blocks.directive, {"alt": interrupts})
    md.block.ruler.before("table", "marker", blocks.marker, {"alt": interrupts})
    md.block.ruler.before("table", "drawn_table", blocks.drawn_table)
    md.block.ruler.before("lheading", "prefixed", blocks.prefixed_line, {"alt": ["paragraph"]})
    md.inline.ruler.before("math_inline", "kept", _kept)
    md.inline.ruler.before("emphasis", "bare_url", _in_bare_url)
    md.validateLink = lambda url: True  # type: ignore[method-assign]
    for rule in md.inline.ruler.__rules__:
        if rule.name in _PLACED_RULES:
            rule.fn = _noting_its_place(rule.fn)
    return md.disable(["inline", "text_join", "footnote_ref"])
