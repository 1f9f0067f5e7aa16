"""Find where each paragraph, heading, cell and title of a Markdown page stands in its text."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from urllib.parse import unquote

from markdown_it.token import Token

from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.documents.markdown.blocks import TITLE_ATTRIBUTE
from zhuyi.documents.markdown.front_matter import add_front_matter
from zhuyi.documents.markdown.grid_tables import add_grid_table
from zhuyi.documents.markdown.inline import Environment, as_block, as_inline, read_inline, slug
from zhuyi.documents.markdown.syntax import ATTRIBUTES, MAX_NESTING, parser
from zhuyi.documents.web.html import add_html
from zhuyi.errors import require_within
from zhuyi.translation.runs import Runs

MAX_LINES = 200_000

_LINK_TO_ANCHOR = re.compile(r"""(?:\]\(<?|\]:[ \t]*<?|href=["'])([^\s()#<>"']*)#([^\s()<>"']+)""")
# A task's box; and a heading's own id, or Obsidian's for a block.
_BOX = re.compile(r"(?:\[[ xX]\] +)?")
_OWN_ID = re.compile(rf" {{1,9}}(?:{ATTRIBUTES}|\^[A-Za-z0-9-]{{1,50}})\Z")
# Code, or a tag that goes on in the next line.
_NO_MARKDOWN = re.compile(r"<(?:pre|script|style|textarea)\b|<[!?]|```|~~~|<[^<>\n]*+\n")
_BLOCK_TAG = (
    r"</?(?:[A-Z][\w.]*|div|p|details|summary|t[rdh]|table|[ou]l|li|h\d|figcaption)\b[^<>]*+>"
)
_BETWEEN_BLOCK_TAGS = re.compile(
    rf"(?P<tag>{_BLOCK_TAG})|\s*+(?:(?:[-*+>]|\d+\.|#+) +)*+"
    rf"(?P<text>(?:`[^`]*+`|(?!{_BLOCK_TAG}).)*+)"
)
_CURLED = {ord('"'): "”", ord("'"): "’"}


def links_to_anchors(text: str) -> Iterator[tuple[str, str]]:
    """Each link's file, which is empty for this one, and its anchor."""
    return ((unquote(file), unquote(anchor)) for file, anchor in _LINK_TO_ANCHOR.findall(text))


def read(source: Source) -> Patches:
    return _Page(source).read()


class _Page:
    def __init__(self, source: Source) -> None:
        self._source, self._patches = source, Patches(source)
        self._text = text = source.text.replace("\r", " ")
        require_within(source.name, text.count("\n"), MAX_LINES, "lines")
        self._line_starts = [*accumulate((len(line) + 1 for line in text.split("\n")), initial=0)]
        self._linked = {anchor for file, anchor in links_to_anchors(text) if not file}
        self._linked.update(source.linked_anchors)
        self._environment: Environment = {}
        self._slugs: Counter[str] = Counter()
        self._done = 0  # where the last passage ends

    def read(self) -> Patches:
        # Blanking the front matter keeps every place, and keeps it from reading as a heading.
        end = add_front_matter(self._patches, self._text)
        body = re.sub(".", " ", self._text[:end]) + self._text[end:]
        kept: list[Token] = []
        for before, token in pairwise([Token("", "", 0), *parser().parse(body, self._environment)]):
            first, last = token.map or (0, 0)
            if token.level >= MAX_NESTING - 2:
                raise self._source.defect(first + 1, f"over the limit of {MAX_NESTING} levels.")
            if token.type == "inline" and token.content and token.map:
                self._add_paragraph(token.content, first, before)
            elif token.type == "title":
                self._add_title(token.meta["start"], token.content)
            elif token.type == "html_block":
                self._add_html(token.content, first, last)
            elif token.type == "kept_directive":
                kept.append(token)
            elif token.type == "drawn_table":
                span = self._line_starts[first], self._line_starts[last] - 1
                if not add_grid_table(self._patches, span, self._environment):
                    problem = "this table is laid out with spaces, and is left as it is."
                    self._source.notify(problem, f"line {first + 1}")
        if kept:
            names = ", ".join(sorted({f"{{{token.content}}}" for token in kept})[:5])
            problem = f"{len(kept)} directive(s) with prose are left as they are, "
            problem += f"since their bodies may not be Markdown: {names}."
            self._source.notify(problem, f"line {(kept[0].map or [0])[0] + 1}")
        return self._patches

    def _add_html(self, content: str, first: int, last: int) -> None:
        start, end = self._line_starts[first], self._line_starts[last] - 1
        is_closed = content.rfind("<") < content.rfind(">")
        has_no_margin = self._text[start:end].split() == content.split()  # as a quotation's `>`
        if is_closed and has_no_margin and not re.search("[`*]", content):
            add_html(self._patches, self._text.index("<", start), end)
        elif is_closed and not _NO_MARKDOWN.search(content):
            self._add_markdown_in_html(content, first)
        elif is_closed and re.search(r">[^<>]*[^\W\d]{2}", _NO_MARKDOWN.split(content)[0]):
            self._source.notify("this HTML holds code, and is left as it is.", f"line {first + 1}")

    def _add_markdown_in_html(self, content: str, first: int) -> None:
        """MDX and MkDocs read what stands between the tags as Markdown. Each line stays a line."""
        for number, line in enumerate(content.split("\n"), first):
            line = line.strip(" \t")
            start = self._text.rfind(line, self._line_starts[number], self._line_starts[number + 1])
            for part in _BETWEEN_BLOCK_TAGS.finditer(line) if start >= 0 else ():
                if part["tag"]:
                    for title in TITLE_ATTRIBUTE.finditer(line, *part.span()):
                        self._add_title(start + title.start("title"), title["title"])
                elif part["text"]:
                    self._add_title(start + part.start("text"), part["text"].rstrip())

    def _add_title(self, start: int, content: str) -> None:
        inline = read_inline(content, self._environment)
        quote = self._text[start - 1]

        def write(runs: Runs, _: Rendering) -> str:
            text = as_inline(inline, runs, self._environment, content)
            return text.replace(quote, quote.translate(_CURLED)) if quote not in content else text

        self._patches.add((start, start + len(content)), inline, write)

    def _add_paragraph(self, content: str, first_line: int, opening: Token) -> None:
        text, is_cell = self._text, opening.tag in ("td", "th")
        lines, places = [line.lstrip(" \t") for line in content.split("\n")], []
        for number, line in enumerate(lines, first_line):
            line = line.replace("|", "\\|") if is_cell else line
            low, high = max(self._done, self._line_starts[number]), self._line_starts[number + 1]
            if (start := (text.find if is_cell else text.rfind)(line, low, high)) < 0:
                problem = "this Markdown can't be mapped back to its line."
                raise self._source.defect(number + 1, problem)
            places.append(start)
            self._done = start + len(line)
        # What starts a continuation line, such as "> ", has to follow a break that is kept.
        margin = text[self._line_starts[first_line + len(lines) - 1] : places[-1]]
        content = "\n".join(lines)
        box = _BOX.match(content)[0]  # type: ignore[index]
        own_id = found[0] if (found := _OWN_ID.search(content, len(box))) else ""
        content = content[len(box) : len(content) - len(own_id)]
        start, end = places[0] + len(box), self._done - len(own_id)
        if opening.type == "heading_open" and self._linked and not own_id:
            self._keep_anchors(start, content)
        inline = read_inline(content, self._environment, margin)
        self._patches.add((start, end), inline, partial(self._write, inline, content, opening))

    def _keep_anchors(self, start: int, heading: str) -> None:
        """Translating a heading changes its anchor: both GitHub's and Jupyter's."""
        name = slug(heading, self._environment)
        self._slugs[name] += 1
        name = f"{name}-{self._slugs[name] - 1}" if self._slugs[name] > 1 else name
        names = sorted({name, heading.replace(" ", "-")} & self._linked)
        if anchors := "".join(f'<a id="{html.escape(each)}"></a>' for each in names):
            self._patches.replace((start, start), anchors)

    def _write(self, inline: Inline, content: str, opening: Token, runs: Runs, _: Rendering) -> str:
        if opening.tag in ("td", "th"):
            return as_inline(inline, runs, self._environment, content).replace("|", "\\|")
        spell = as_inline if opening.markup.startswith("#") else as_block
        return spell(inline, runs, self._environment, content)
