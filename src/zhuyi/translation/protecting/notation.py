"""Pairs of marks round words in plain text, such as `**bold**` or a link, as pairs of tags.

The model then sees only the words, and the marks go back round their translation.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.translation.protecting.spans import VERBATIM
from zhuyi.translation.runs import (
    Kind,
    Run,
    Runs,
    as_text,
    cut,
    grouped,
    outline,
    set_aside,
    starts,
    tag_pairs,
)

_BRACKETS = {"[": "]", "【": "】", "［": "］", "〔": "〕", "〖": "〗"}
_STRIKING = ("~~", "s", "del", "strike", "[s]")  # as marks, and in HTML
_LONGEST = 1000  # characters between two marks
# A role or a link in reST or MyST. Only some roles hold prose, and the others name code.
_ROLE = (
    r"(?P<before>[:{](?:dfn|guilabel|menuselection|emphasis|strong|title)[:}]`(?=[^`<]{1,500}`)"
    r"|[:{](?:\w{1,20}:){0,2}(?:ref|doc|term|numref|download|any|pep|rfc)[:}]`(?=[^`<]{1,500}<)"
    r"|[:{][\w:+-]{1,30}[:}]`(?=[A-Za-z-]{1,30} [A-Za-z][^`<(]{0,500}<)"
    r"|(?P<abbreviation>[:{]abbr[:}]`[^`(]{1,50}\()(?=[^`<]{1,500}\)`)"
    r"|`(?=[^`<]{1,500}(?:\s<[^`]{1,2000}>`_|`__))"
    r"|\\(?:emph|text(?:bf|it|sc)|underline|caption|(?:sub){0,2}section)\{(?=[^{}]{1,500}\}))"
    r"(?P<words>(?<=\{)[^{}]+|[^`<]+?)"
    r"(?P<after>(?(abbreviation)\))(?:\s?<[^`]{1,2000}>)?`_{0,2}|\})"
)
_MARK = (
    rf"{_ROLE}|{VERBATIM}|\\.|__(?![A-Z][a-z]+__)[A-Za-z0-9]{{1,40}}__|\[\[[^][\n]{{1,200}}\]\]"
    r"|(?P<run>\*+|_+|~~+|==+|\^\^+|\|\|+|''+)"
    r"|\[(?P<slash>/?)(?P<code>[bius]|url|color|size|quote|font|link)(?:=[^][\n]{1,500})?\]"
    r"|(?P<opening>!?[\[【［〔〖])"
    r"|(?P<closing>[]】］〕〗])"
    r"(?P<target>\((?:[^()\s]|\([^()\s]{0,200}\)|(?<=\{\{) | (?=\}\})){0,2000}"
    r"(?: \"[^\"]{0,200}\")?\))?"
)
_MIGHT_HOLD_A_PAIR = re.compile(r"[*_~=^`\\\[【［〔〖]|\|\||''")
# Brackets round a number, a letter or a code belong to a list or a placeholder.
_NO_WORDS = re.compile(
    r"[\W\d]*|[A-Za-z]|[ivxIVX]{2,5}|[一二三四五六七八九十]{1,3}|[A-Z]+[0-9_][A-Z0-9_]*|[\^#].*"
)


class _Mark(NamedTuple):
    start: int
    end: int
    kind: Kind
    name: str


def with_notation(runs: Runs) -> Runs:
    text = outline(runs)
    if not _MIGHT_HOLD_A_PAIR.search(text) or not (marks := sorted(_marks(text))):
        return runs
    parts = cut(runs, [place for mark in marks for place in (mark.start, mark.end)])
    found = parts[0]
    for mark, inside, after in zip(marks, parts[1::2], parts[2::2], strict=True):
        if len(inside) == 1:
            found.append(Run(mark.kind, as_text(inside), name=mark.name))
        else:  # a link's target holds a placeholder
            found.append(grouped(mark.kind, inside, mark.name))
        found += after
    return found


def role_parts(written: str) -> tuple[str, str, str] | None:
    """The words of a role that holds prose, with what stands before and after them."""
    found = re.fullmatch(_ROLE, written)
    return (found["before"], found["words"], found["after"]) if found else None


def split_labels(sentence: Runs) -> list[Runs]:
    """A label in brackets before a sentence is no part of it, as in `[Urgent] Call me.`"""
    if not any(run.kind == "open" and run.text in _BRACKETS for run in sentence):
        return [sentence]
    text, places, ends = outline(sentence), starts(sentence), [0]
    for opening, closing in sorted(tag_pairs(sentence).items()):
        end = places[closing + 1]
        if places[opening] < ends[-1] or sentence[closing].text not in _BRACKETS.values():
            continue
        following = text[end : end + 20].lstrip()[:1]
        if text[ends[-1] : places[opening]].strip() or not following.isalnum():
            break
        if not following.islower():
            ends.append(end)
    return [*cut(sentence, ends[1:])]


def without_struck_out(sentence: Runs) -> tuple[list[Runs], Runs]:
    """Each struck-out phrase that words follow, and the sentence, which reads without them."""
    if not any(run.name in _STRIKING for run in sentence):
        return [], sentence
    end_of_words = len(re.sub(r"\A\W*", "", outline(sentence)[::-1]))
    asides, rest, done, places = [], list[Run](), 0, starts(sentence)
    for opening, closing in sorted(tag_pairs(sentence).items()):
        is_followed = places[closing] < end_of_words
        if opening >= done and sentence[opening].name in _STRIKING and is_followed:
            aside, place = set_aside(sentence[opening : closing + 1])
            asides.append(aside)
            rest += [*sentence[done:opening], place]
            done = closing + 1
    return asides, [*rest, *sentence[done:]]


def _marks(text: str) -> Iterator[_Mark]:
    """Those that pair up. A pair nests in the others, and stays within its line."""
    unclosed: list[_Mark] = []
    for found in re.finditer(_MARK, text):
        if found["before"]:
            yield _Mark(*found.span("before"), "open", "role")
            yield _Mark(*found.span("after"), "close", "role")
            continue
        name, opens, closes = _reading(found)
        partners = [mark for mark in unclosed if mark.name == name] if closes else []
        if partners:
            opening = partners[-1]
            del unclosed[unclosed.index(opening) :]
            words = text[opening.end : min(found.start(), opening.end + _LONGEST)]
            is_code = found["closing"] and not found["target"] and _NO_WORDS.fullmatch(words)
            if len(words) < _LONGEST and "\n" not in words and not is_code:
                yield from (opening, _Mark(*found.span(), "close", name))
        elif opens:
            unclosed = [*unclosed[-20:], _Mark(*found.span(), "open", name)]


def _reading(found: re.Match[str]) -> tuple[str, bool, bool]:
    """A mark's name, whether it can open a pair, and whether it can close one."""
    text, (start, end) = found.string, found.span()
    before, after = text[max(start - 1, 0) : start] or " ", text[end : end + 2] or " "
    is_glued = before.isascii() and before.isalnum()
    if found["code"]:
        return f"[{found['code']}]", not found["slash"], bool(found["slash"])
    if found["opening"]:
        return _BRACKETS[found[0][-1]], not (is_glued and found[0] == "["), False  # as in a[i]
    if found["closing"]:
        return found["closing"], False, True
    if not found["run"] or len(found[0]) > 3 or before in "/\\" or re.match(r"\.\w|[/\\]\*", after):
        return "", False, False  # the last two are wildcards
    # Much as in CommonMark. But one mark inside a word is a product or a part of a name.
    goes_on = after[0].isascii() and after[0].isalnum()
    is_in_word = len(found[0]) == 1 or found[0][0] != "*"
    opens = not after[0].isspace() and not (is_in_word and is_glued)
    closes = not before.isspace() and not (is_in_word and goes_on)
    return found[0], opens, closes
