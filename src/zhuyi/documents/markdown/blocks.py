"""Block rules for Markdown's dialects: MyST, MkDocs, Pandoc, Docusaurus, Hugo, Obsidian and others.

They add three tokens. A `title` is text within a line of syntax, a `drawn_table` is laid out with
spaces, and a `kept_directive` seems to hold prose, but may be code. Whatever a rule takes and gives
no token for stays as it is.
"""

import re

from markdown_it.rules_block import StateBlock

_FARTHEST = 2000  # lines, in which a block's end is looked for
_ADMONITION = (
    "admonition|attention|caution|danger|error|hint|important|info|note|seealso|tip|warning|details"
)
# Lines that stand alone. An indented block after those of `_INDENTING` is their Markdown.
_INDENTING = re.compile(
    r'(?:!!!|\?\?\?\+?|===[+!]{0,2}(?= +"))(?= *[\w"])[^"]*(?:"(?P<title>.*)")?.*'
)
_MARKERS = [
    re.compile(pattern)
    for pattern in (
        r"\[![\w|-]+\][+-]?(?: +(?P<title>.+))?",  # a callout
        r":::+ *[\w-]+\[(?P<title>.*)\].*",
        r"(?::::+ *[\w-]+|///+ *[\w-]+ *\||@tab) +(?P<title>[^{:=]+)",
        rf"(?::::+ *(?:{_ADMONITION})|///+ *[\w-]+ *\||@tab) +(?P<title>[^{{:].*)",
        rf'\{{\{{[<%] *(?:{_ADMONITION}|notice|tab|expand|callout|alert)(?: +"?[a-z]+"?)?'
        r' +"(?P<title>[^"a-z][^"]*)"[^"]*[>%]\}\}',
        r"(?::::|///|--8<--|\+\+\+|\.\. |//|%(?:\s|$)|@\[).*",
        # No prose starts with two such signs and a word, or like a call or a property.
        r"(?!==|\^\^)[#@%!^=+;&?:/]{2,9}[A-Za-z_].*|@\w+(?: ['\"]|\().*|<<< .*|[\w-]+::(?: .*)?",
        r"\[TOC\]|\[\[_?(?i:toc)_?\]\]|\([\w.:/ -]+\)=",
        r"\{\{[<%].*[>%]\}\}|\{%.*%\}|\{[^{}]*\}|\\[a-z]+(?:\{[^{}]*\}|\[[^][]*\])*",
    )
]
TITLE_ATTRIBUTE = re.compile(
    r"""\b(?:title|label|caption|alt|header|summary|description)=(["'])(?P<title>.*?)\1"""
)
# Lines that start a block with no prose in it, and the pattern of its last line.
_KEPT_BLOCKS = [
    (re.compile(start), end)
    for start, end in (
        (r"\\\[$", r"\\\]$"),
        (r"%%(?!.*%%)", r"%%$"),  # Obsidian's comment
        (r"\\begin\{(\w+)\*?\}", r"\\end\{NAME"),
        (r"\{\{[<%]\s*(highlight|code|mermaid|katex|math)\b(?!.*/[>%]\}\})", r"\{\{[<%]\s*/NAME"),
        (r"\{%\s*(highlight|raw)\b", r"\{%\s*endNAME"),
        (r"import .+ from ['\"]|import \{$|export (?:const|default|function) ", r"^$"),
        (r"<[A-Z][\w.]*(?:$| [^>]*(?:=\{|$))", r">$"),  # JSX that is no HTML
        (r"::: +\w+(?:\.\w+)+$", r"^$"),  # mkdocstrings, with its options
    )
]
_DIRECTIVE = re.compile(r"(?P<fence>`{3,}|~{3,}|:{3,}) *\{(?P<name>[\w:-]+)\} *(?P<title>.*)")
# MyST's directives whose body is Markdown. The first kind's argument is text as well.
_TITLED = re.compile(
    rf"{_ADMONITION}|todo|topic|sidebar|margin|rubric|dropdown|toggle|card|grid-item-card|tab"
    r"|tab-item|table|list-table|exercise|prf:\w+|callout"
)
_VERSION = re.compile("version-?(?:added|changed|removed)|deprecated")
_AFTER_A_VERSION = re.compile(r"[^}]*\} *\S+ +(?P<title>.+)")
_UNTITLED = re.compile(
    r"figure|epigraph|pull-quote|highlights|compound|container|div|only|grid|grid-item|tab-set"
    rf"|card-carousel|button-\w+|{_VERSION.pattern}|solution|hlist"
    r"|(?:\w+:)?(?:function|class|method|attribute|exception|data|option|envvar|confval|describe)"
)
_CODE = re.compile(r"(?:source)?code(?:-\w+)?|doctest|test\w+|math|raw|mermaid|graphviz")
_SENTENCE = re.compile(r"(?:\.\. \w+:: )?(?:[A-Z][a-z]*(?: [a-z]+){2}\b.*[.:]|[^=(#]*。)")
_OPTION = re.compile(r":?(?:(?:caption|alt|title): +(?P<title>[^\"'|>].*)|[\w-]+:(?:\s.*)?)")
_CONTENTS_ENTRY = re.compile(r"(?P<title>[^<>]*[^<>\s]) <[^<>]+>")
# What starts a definition, a field, an abbreviation, a caption, or an item of another kind of list.
_KNOWN_PREFIX = re.compile(
    r"(?:[:~•]|:[\w -]{1,50}:|\*\[[^]]{1,50}\]:|Table:|\(?(?:[a-z#]|[ivx]{2,4}|@\w*)\)|\(\d{1,2}\)"
    r"|(?:[a-z#]|[ivx]{2,4})\.|[A-Z]\. )[ \t]+(?=\S)"
)
# No prose starts with a word of signs alone, or has only signs in it, so it is syntax.
_SIGNS = re.compile(r"(?:[:~|%^=+;/!?@]{1,9}(?:[ \t]+|$))+|[:~|%^=+;/!?@ -]{3,}$")
_CELL = re.compile(r"(?=[^|\s])(?P<title>(?:\s*+(?:`[^`]*+`|[^|\s]))++)")
_GRID_BORDER = re.compile(r"\+(?:[-=:]+\+)+")
_COLUMNS = re.compile(r"(?=.*---)-{2,}(?: +-+)+")


def marker(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A line of syntax, with any title in it."""
    line = _line(state, first)
    if state.is_code_block(first) or not line or _is_only_prose(line):
        return False
    for start, closing in _KEPT_BLOCKS:
        if found := start.match(line):
            if not silent:
                closing = closing.replace("NAME", "".join(found.groups()))
                last = _find(state, first + (line == "%%"), end, closing)
                state.line = (end if closing == "^$" else first + 1) if last is None else last + 1
                _add_attribute_titles(state, first, state.line if line[0] == "<" else first)
            return True
    indenting = _INDENTING.fullmatch(line)
    found = indenting or next(filter(None, (each.fullmatch(line) for each in _MARKERS)), None)
    if not found or silent:
        return bool(found)
    if not _add_title(state, first, found):
        _add_attribute_titles(state, first, first + 1)
    state.line = first + 1
    if indenting:
        indent = state.blkIndent + 4
        _add_blocks(state, first + 1, _end_of_indented(state, first, end, indent), indent)
    return True


def directive(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """MyST's. The body of one that we don't know may be code, so only its caption is text."""
    if state.is_code_block(first) or not (found := _DIRECTIVE.fullmatch(_line(state, first))):
        return False
    if silent:
        return True
    fence, name, last = found["fence"], found["name"], first + 1
    while last < end and (state.isEmpty(last) or state.sCount[last] >= state.blkIndent):
        line = _line(state, last)
        if line.startswith(fence) and not line.strip(fence[0]) and not state.is_code_block(last):
            break
        last += 1
    if _TITLED.fullmatch(name) or name == "csv-table":
        _add_title(state, first, found)
    elif _VERSION.fullmatch(name):
        _add_title(state, first, _AFTER_A_VERSION.fullmatch(_line(state, first)))
    body = _add_options(state, first + 1, last)
    if _TITLED.fullmatch(name) or _UNTITLED.fullmatch(name):
        _add_blocks(state, body, last, state.sCount[first])
    elif name == "toctree":
        for number in range(body, last):
            _add_title(state, number, _CONTENTS_ENTRY.fullmatch(_line(state, number)))
    elif name == "glossary":
        _add_definitions(state, body, last, state.sCount[first])
    elif not _CODE.fullmatch(name) and any(
        _SENTENCE.fullmatch(_line(state, number)) for number in range(body, last)
    ):
        token = state.push("kept_directive", "", 0)
        token.content, token.map = name, [first, last]
    state.line = last + (last < end and state.sCount[last] >= state.blkIndent)
    return True


def drawn_table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Pandoc's grid tables, and those whose columns are marked by a row of dashes with gaps."""
    line, below = (_line(state, n) if n < end else "" for n in (first, first + 1))
    if not below or state.is_code_block(first):
        return False
    last: int | None = None
    if _GRID_BORDER.fullmatch(line):
        last = next((n for n in range(first, end) if _line(state, n)[:1] not in ("+", "|")), end)
    elif re.fullmatch("-{9,}", line):  # it may have blank lines, and ends with another such line
        header = range(first + 1, min(first + 6, end))
        if any(_COLUMNS.fullmatch(_line(state, number)) for number in header):
            last = (_find(state, first + 1, end, "^-{9,}$") or first) + 1
    elif (line[0] == "-" and _COLUMNS.fullmatch(line)) or (
        below[0] == "-"
        and _COLUMNS.fullmatch(below)
        and first + 2 < end
        and _line(state, first + 2)
    ):
        last = next((n for n in range(first, end) if state.isEmpty(n)), end)
    if last is not None and not silent:
        state.push("drawn_table", "", 0).map = [first, last]
        state.line = last
    return last is not None


def prefixed_line(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A line that starts with signs keeps them, and is joined only to lines indented under it."""
    line = _line(state, first)
    found = _KNOWN_PREFIX.match(line) or _SIGNS.match(line)
    if not found or state.is_code_block(first):
        return False
    if silent:  # a paragraph is being read, from `state.line` on
        start = state.bMarks[first]
        so_far = state.src[max(state.bMarks[state.line], start - 1000) : start]
        is_open = so_far.count("`") % 2 or so_far.count("[") > so_far.count("]")
        is_maths = len(re.findall(r"\$+", so_far)) % 2 and "$" in state.src[start : start + 500]
        return line[0] in ":~" or not (is_open or is_maths)
    if line[0] in ":~":
        _set_terms_apart(state, first)
    state.line = first + 1
    if line[0] == "|":  # a line block, or a row of some table
        for cell in _CELL.finditer(line):
            _add_title(state, first, cell)
    elif found.end() < len(line):
        last = _end_of_indented(state, first, end, state.sCount[first] + 1)
        indents = [state.sCount[n] for n in range(first + 1, last) if not state.isEmpty(n)]
        indent = min([state.sCount[first] + 4, *indents])
        outer = state.bMarks[first], state.tShift[first], state.sCount[first]
        state.bMarks[first] += state.tShift[first] + found.end()
        state.tShift[first], state.sCount[first] = 0, indent
        _add_blocks(state, first, last, indent)
        state.bMarks[first], state.tShift[first], state.sCount[first] = outer
    return True


def _set_terms_apart(state: StateBlock, definition: int) -> None:
    """Each line of the paragraph right above a definition is a term of its own."""
    terms = state.tokens[-2] if len(state.tokens) > 1 else None
    if terms and terms.type == "inline" and terms.map and terms.map[1] == definition:
        terms.content, *others = terms.content.split("\n")
        for number, other in enumerate(others, terms.map[0] + 1):
            token = state.push("inline", "", 0)
            token.content, token.map = other.strip(), [number, number + 1]


def _add_definitions(state: StateBlock, first: int, end: int, indent: int) -> None:
    """A glossary's terms stay, since references name them."""
    while first < end:
        line = _line(state, first)
        if line.startswith(": "):
            prefixed_line(state, first, end, False)
        elif line and state.sCount[first] > indent:
            last = _end_of_indented(state, first, end, state.sCount[first])
            _add_blocks(state, first, last, state.sCount[first])
        else:
            state.line = first + 1
        first = state.line


def _add_options(state: StateBlock, first: int, end: int) -> int:
    """Returns the first line after them. They start with colons, or are YAML between dashes."""
    if first < end and _line(state, first) == "---":
        last = (_find(state, first + 1, end, "^---$") or first) + 1
    else:
        is_option = re.compile(r":[\w-]+:(\s|$)").match
        last = next((n for n in range(first, end) if not is_option(_line(state, n))), end)
    for number in range(first, last):
        _add_title(state, number, _OPTION.fullmatch(_line(state, number)))
    return last


def _add_title(state: StateBlock, number: int, found: re.Match[str] | None) -> bool:
    if not found or not found.groupdict().get("title"):
        return False
    token = state.push("title", "", 0)
    token.content, token.map = found["title"], [number, number + 1]
    token.meta["start"] = state.bMarks[number] + state.tShift[number] + found.start("title")
    return True


def _add_attribute_titles(state: StateBlock, first: int, end: int) -> None:
    for number in range(first, end):
        for found in TITLE_ATTRIBUTE.finditer(_line(state, number)):
            _add_title(state, number, found)


def _add_blocks(state: StateBlock, first: int, end: int, indent: int) -> None:
    outer = state.blkIndent, state.lineMax
    state.blkIndent, state.lineMax, state.level = indent, end, state.level + 1
    state.push("nested", "", 0).map = [first, end]  # so that too deep a nesting is noticed
    state.md.block.tokenize(state, first, end)
    (state.blkIndent, state.lineMax), state.level, state.line = outer, state.level - 1, end


def _end_of_indented(state: StateBlock, first: int, end: int, indent: int) -> int:
    lines = range(first + 1, end)
    return next((n for n in lines if not state.isEmpty(n) and state.sCount[n] < indent), end)


def _find(state: StateBlock, first: int, end: int, pattern: str) -> int | None:
    """The first line that matches. Lines that have failed to are not tried again."""
    search, failed = re.compile(pattern).search, state.env.setdefault("failed lines", {})
    known = failed.get(pattern, range(0))
    lines = range(known.stop if first in known else first, min(end, first + _FARTHEST))
    found = next((number for number in lines if search(_line(state, number))), None)
    failed[pattern] = range(first, lines.stop if found is None else found)
    return found


def _is_only_prose(line: str) -> bool:
    """A quick test, which spares most lines the patterns."""
    return line[0].isalpha() and "::" not in line and not line.startswith(("import", "export"))


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()
