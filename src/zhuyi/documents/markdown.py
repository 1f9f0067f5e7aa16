"""Markdown: CommonMark, with tables and front matter. Code and link targets are not touched."""

import html
import re
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt

from zhuyi.documents.base import Inline, Patches, Source
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.spans import find_spans

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n(?=\S).*?\n\1\n", re.S)
_DESTINATION = r"\((?:[^()\n]|\([^()\n]{0,200}\)){0,2000}\)|\[[^\[\]\n]{0,200}\]"
_MARKUP = re.compile(
    rf"""(?P<escaped>\\[!-/:-@\[-`{{-~]|&\#?\w{{1,30}};)
    |(?P<hard_break>(?:\ \ +|\\)\n)
    |(?P<soft_break>\ ?\n)
    |(?P<word>(?<!`)(?P<ticks>`+)(?!`).{{1,5000}}?(?<!`)(?P=ticks)(?!`)|<[A-Za-z][\w+.-]*[:@][^<>\s]*>
        |\$\$.{{1,2000}}?\$\$|\$[^\s$](?:[^$\n]{{0,200}}[^\s$])?\$(?!\d))
    |(?P<point>\[\^[^\]\s]+\]|\A\[[ xX]\](?=\ )|\[![A-Z]+\]|\{{\#[\w-]+\}}|<!--.{{0,5000}}?-->)
    |(?P<tag></?[A-Za-z][^<>]{{0,2000}}>)
    |(?P<link_start>!?\[(?=(?:[^\[\]]|\[[^\[\]]{{0,500}}\]){{0,1000}}\](?:{_DESTINATION})))
    |(?P<link_end>\](?:{_DESTINATION}))
    |(?P<shortcut>\[(?P<label>[^\[\]\n]{{1,200}})\])
    |(?P<emphasis>(?<!\s)\*+|\*+(?=\S)|~~|(?<!\w)_+(?=\S)|(?<=\S)_+(?!\w))""",
    re.S | re.X,
)


def read(source: Source) -> Patches:
    text = source.text.replace("\r", " ")
    # Blanking the front matter keeps the line numbers, and keeps it from reading as a heading.
    body = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    environment: dict[str, dict[str, object]] = {}
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(body, environment)
    patches, done = Patches(source.text, _escape, _keep_from_starting_a_block), 0
    for before, token in pairwise(tokens):
        if token.type != "inline" or not token.content or not token.map:
            continue
        content = token.content.replace("|", "\\|") if before.tag in ("td", "th") else token.content
        lines, places = [line.lstrip() for line in content.split("\n")], []
        for number, line in enumerate(lines, token.map[0]):
            low, high = max(done, line_starts[number]), line_starts[number + 1]
            start = (text.find if before.tag in ("td", "th") else text.rfind)(line, low, high)
            if start < 0:
                raise source.defect(number + 1, "this Markdown can't be mapped back to its line.")
            places.append(start)
            done = start + len(line)
        # What starts a continuation line, such as "> ", has to follow a break that is kept.
        margin = text[line_starts[token.map[0] + len(lines) - 1] : places[-1]]
        inline = _inline("\n".join(lines), margin, environment.get("references", {}))
        patches.add(places[0], done, inline)
    return patches


def _inline(content: str, margin: str, references: dict[str, object]) -> Inline[str]:
    inline, done = Inline[str](), 0
    unclosed: list[str] = []
    # A URL or a placeholder may hold _ or *, which is no emphasis there.
    shielded = {
        at
        for a, b, span in find_spans(content)
        if span.kind in ("word", "count")
        for at in range(a + 1, b)
    }
    for match in _MARKUP.finditer(content):
        kind, raw = match.lastgroup, match[0]
        if (
            kind == "emphasis"
            and match.start() in shielded
            and not (unclosed and unclosed[-1] == raw)
        ):
            continue
        inline.add_text(content[done : match.start()])
        done = match.end()
        if kind == "escaped":
            inline.add_text(raw[1] if raw[0] == "\\" else html.unescape(raw))
        elif kind == "soft_break":
            around = content[max(match.start() - 1, 0) : match.start()], content[done : done + 1]
            inline.add_text(" " * (needs_space(around[0], "a") or needs_space("a", around[1])))
        elif kind == "hard_break":
            inline.add_markup("point", raw + margin)
        elif kind == "shortcut" and " ".join(match["label"].upper().split()) not in references:
            inline.add_text(raw)
        elif kind in ("word", "shortcut"):
            inline.add_markup("word", raw.replace("\n", " "))
        elif kind == "emphasis":
            closes = (
                bool(unclosed)
                and unclosed[-1][0] == raw[0]
                and not content[match.start() - 1].isspace()
            )
            unclosed = unclosed[:-1] if closes else [*unclosed, raw]
            inline.add_markup("close" if closes else "open", raw)
        elif kind == "point" or raw.endswith("/>"):
            inline.add_markup("point", raw)
        else:
            inline.add_markup("close" if raw.startswith(("]", "</")) else "open", raw)
    inline.add_text(content[done:])
    return inline


def _escape(text: str) -> str:
    parts, done = [], 0
    # An escape inside a URL or a placeholder would change it.
    kept = [(a, b) for a, b, span in find_spans(text) if not re.search(r"^&|[<`|]", span.text)]
    for start, end in [*kept, (len(text), len(text))]:
        special = r"[\\`*\[\]<|~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)"
        parts += [re.sub(special, r"\\\g<0>", text[done:start]), text[start:end]]
        done = end
    return "".join(parts)


def _keep_from_starting_a_block(text: str) -> str:
    text = re.sub(r"\A(\d+)([.)])(?=\s|\Z)", r"\1\\\2", text)
    return re.sub(r"\A(?=>|[#+=-]+(\s|\Z))", r"\\", text)
