"""Markdown. Code, maths, link targets, front matter and shortcodes are not touched."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it.token import Token

from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.documents.html import add_html
from zhuyi.documents.markdown_syntax import MAX_NESTING, masked, parser
from zhuyi.errors import require_within
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.runs import Runs

MAX_LINES = 200_000

_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n(?=\s*(?:#.*\n\s*)*[\w\"'\[][^\n]*[:=\]])"
    r"(?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)"
)
_LINK_TO_ANCHOR = re.compile(r"""(?:\]\(<?|\]:[ \t]*<?|href=["'])([^\s()#<>"']*)#([^\s()<>"']+)""")
_AT_THE_EDGES = re.compile(r"(\[[ xX]\] +)?(?s:(.*?))( {1,9}\{(?:[#.][^{}\n]*|: [^{}\n]*)\})?")
_CODE_TAG = re.compile(
    r"<(code|kbd|samp|var|script|style|pre|textarea)\b|<(\w+)[^>]*translate=.?no", re.I
)
_LIKELY_MARKUP = re.compile(r"[\\`*\[\]<~$]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_ANY_MARKUP = re.compile(r"[\\`*\[\]<~$_&!(]")
# From the plainest on: what is escaped in text, and whether emphasis is written as HTML.
_SPELLINGS = [(None, False), (_LIKELY_MARKUP, False), (_ANY_MARKUP, False)]
_SPELLINGS += [(_LIKELY_MARKUP, True), (_ANY_MARKUP, True)]


class _Markup(NamedTuple):
    written: str
    as_html: str = ""  # for emphasis that its new neighbours keep from working


def links_to_anchors(text: str) -> Iterator[tuple[str, str]]:
    """Each link's file, which is empty for this one, and its anchor."""
    return ((unquote(file), unquote(anchor)) for file, anchor in _LINK_TO_ANCHOR.findall(text))


def read(source: Source) -> Patches:
    text, patches = source.text.replace("\r", " "), Patches(source)
    require_within(source.name, text.count("\n"), MAX_LINES, "lines")
    # Blanking the front matter keeps the line numbers, and keeps it from reading as a heading.
    body = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    line_starts = [*accumulate((len(line) + 1 for line in text.split("\n")), initial=0)]
    environment: dict[str, Any] = {}
    linked = {anchor for file, anchor in links_to_anchors(text) if not file}
    linked.update(source.linked_anchors)
    slugs, done = Counter[str](), 0
    for before, token in pairwise([Token("", "", 0), *parser().parse(body, environment)]):
        if token.level >= MAX_NESTING - 2:
            raise source.defect(
                (token.map or [0])[0] + 1, f"over the limit of {MAX_NESTING} levels."
            )
        if (
            token.type == "html_block"
            and token.map
            and not token.level
            and not re.search("[`*]", token.content)
            and token.content.rfind("<") < token.content.rfind(">")  # no tag is left open
        ):
            add_html(patches, line_starts[token.map[0]], min(line_starts[token.map[1]], len(text)))
        if token.type != "inline" or not token.content or not token.map:
            continue
        is_cell = before.tag in ("td", "th")
        lines, places = [line.lstrip(" \t") for line in token.content.split("\n")], []
        for number, line in enumerate(lines, token.map[0]):
            written = line.replace("|", "\\|") if is_cell else line
            low, high = max(done, line_starts[number]), line_starts[number + 1]
            if (start := (text.find if is_cell else text.rfind)(written, low, high)) < 0:
                raise source.defect(number + 1, "this Markdown can't be mapped back to its line.")
            places.append(start)
            done = start + len(written)
        # What starts a continuation line, such as "> ", has to follow a break that is kept.
        margin = text[line_starts[token.map[0] + len(lines) - 1] : places[-1]]
        edges = _AT_THE_EDGES.fullmatch("\n".join(lines))  # a task's box, and a heading's own id
        assert edges
        inline, anchor = Inline(), ""
        _add_tokens(inline, edges[2], environment, margin)
        if before.type == "heading_open" and not edges[3]:
            slug = _slug(edges[2], environment)
            slugs[slug] += 1
            slug = f"{slug}-{slugs[slug] - 1}" if slugs[slug] > 1 else slug
            anchor = f'<a id="{slug}"></a>' if slug in linked else ""  # translating changes it
        write = partial(_write, inline, environment, is_cell, anchor)
        patches.add((places[0] + edges.start(2), done - len(edges[3] or "")), inline, write)
    return patches


def _tokens(content: str, environment: dict[str, Any]) -> list[Token]:
    return parser().inline.parse(masked(content), parser(), environment, [])


def _slug(content: str, environment: dict[str, Any]) -> str:
    """As GitHub makes it."""
    shown = ("text", "text_special", "code_inline")
    text = "".join(token.content for token in _tokens(content, environment) if token.type in shown)
    return re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")


def _add_tokens(inline: Inline, content: str, environment: dict[str, Any], margin: str) -> None:
    tokens = _tokens(content, environment)
    skipped_to = 0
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
        elif token.type == "softbreak":
            before = tokens[index - 1].content or "a"
            after = "".join(each.content for each in tokens[index + 1 : index + 2]) or "a"
            if needs_space(before, "a") or needs_space("a", after) or before[-1].isspace():
                inline.add_text(" ")
        elif token.type == "hardbreak":
            inline.add_markup("point", _Markup(f"  \n{margin}", "<br>"))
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
        else:
            inline.add_markup("point" if written.startswith("[^") else "word", _Markup(written))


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
        " ".join(each.split()) if is_text else each.as_html or each.written
        for is_text, each in pieces
    ]


def _write(
    inline: Inline,
    environment: dict[str, Any],
    is_cell: bool,
    anchor: str,
    runs: Runs,
    _: Rendering,
) -> str:
    """The plainest spelling that reads back as it is meant."""
    pieces, wanted = inline.pieces(runs), _shape(inline, runs)
    for escaped, use_html in _SPELLINGS:
        parts = []
        for is_text, each in pieces:
            if is_text:
                parts.append(escaped.sub(r"\\\g<0>", each) if escaped else each)
            else:
                parts.append(each.as_html if use_html and each.as_html else each.written)
        _add_tokens(again := Inline(), "".join(parts).strip(), environment, "")
        if _shape(again, again.runs) == wanted:
            break
    for index in range(0, len(parts), 2):
        if index == 0 or "\n" in parts[index - 1]:
            parts[index] = _kept_from_starting_a_block(parts[index].lstrip())
    text = re.sub(r"(?<=\s)(?=#+$)", r"\\", "".join(parts).rstrip())
    text = re.sub(r"\A(\[[^\]]*\]):", r"\1\\:", text)  # it would define a link
    return anchor + (text.replace("|", "\\|") if is_cell else text)


def _kept_from_starting_a_block(text: str) -> str:
    text = re.sub(r"\A(\d+)([.)])(?=\s|\Z)", r"\1\\\2", text)
    text = re.sub(r"\A`{3,}", lambda ticks: "\\`" * len(ticks[0]), text)
    return re.sub(r"\A(?=>|[#+*=_-]+(\s|\Z)|~~~|:::|!!!|<[A-Za-z/!?])", r"\\", text)
