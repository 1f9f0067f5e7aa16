"""Formatting inside a word, which is no pair of tags round words that a translation could match.

A reader names a pair `sup` or `sub` if it raises or lowers text, `span` if it only changes the font
or the size, and `format` for any other style, or as HTML does.
"""

import re

from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.translation.runs import (
    DROP_CAP,
    MARKUP,
    Group,
    Run,
    Runs,
    grouped,
    merged,
    outline,
    tag_pairs,
    text_run,
    ungrouped,
)

_FONTS = ("span", "font")
_STYLES = (*_FONTS, "format", "b", "i", "em", "strong")
_LETTER = rf"[^\W_{UNSPACED}]"
_MOST_RUNS, _LONGEST = 9, 30  # of a superscript
_LONGEST_FORMULA = 100  # runs
_PER_UNIT = r"\b[A-Za-zµ]{1,3}[/·](?=[ckdmµ]?[msLK]\Z)"  # as in kg/m³
_BASE = re.compile(
    rf"(?:[$€£¥]|{_PER_UNIT})?(?:\([^()\s]{{1,30}}\)|\d(?:[.,]| ?[×·] ?)(?=\d)|{_LETTER})+\Z"
)
_WORD_GOES_ON = re.compile(rf"{_LETTER}*")
# A superscript after one of these marks a note. After a number, a unit or a symbol it is a power.
_ORDINARY_WORD = re.compile(
    r"[^\W\d_A-Z]{3}\Z(?<!\b(?:sin|cos|tan|log))|\A(?:i[st]|us|[mwhb]e|[stdgn]o|up|o[nf]|by)\Z"
)
_ORDINAL = re.compile(r"(?:\d|\b[IVX]+)\|(?:st|nd|rd|th|e|er|re|ème|º|ª)\Z|\bM\|(?:me|lle)\Z")
_QUOTES = "“”‘’\"'"
_STRAY = re.compile(rf"['’ʼ]\w{{0,2}}|-|[^\x00-\x7f\s{UNSPACED}]{{1,2}}")


def with_words_whole(runs: Runs) -> Runs:
    if len(runs) < 3 or not any(run.kind == "open" for run in runs):
        return runs
    return _with_scripts_bound(_without_stray_fonts(_with_drop_cap_apart(merged(runs))))


def _with_drop_cap_apart(runs: list[Run]) -> list[Run]:
    """The first letter joins its word. Its tags go round the translation's, in `ungrouped`."""
    first = next((i for i, run in enumerate(runs) if any(map(str.isalnum, outline([run])))), 0)
    if not 0 < first < len(runs) - 2 or not _is_pair(runs, first - 1):
        return runs
    opening, letter, closing = runs[first - 1 : first + 2]
    rest = _next_text(runs, first + 2, 1)
    if (
        rest is None
        or opening.name in ("sup", "sub")
        or not re.fullmatch(r"\W*[^\W\d]", letter.text)
    ):
        return runs
    in_word = re.fullmatch(rf"{_LETTER}(?:{_LETTER}|['’])", letter.text[-1] + runs[rest].text[0])
    if not (in_word or (opening.name in _FONTS and not letter.text[-1].islower())):
        return runs
    start = first - 1 - (first > 1 and runs[first - 2].kind == "text")  # before a quotation mark
    runs[rest] = text_run(letter.text + runs[rest].text)
    tags = grouped("point", [opening, closing], DROP_CAP)
    return merged([*runs[:start], tags, *runs[start : first - 1], *runs[first + 2 :]])


def _without_stray_fonts(runs: list[Run]) -> list[Run]:
    """An editor sets an apostrophe or an accented letter in whichever font has it."""
    nothing = text_run("")
    for index in range(len(runs) - 2):
        if runs[index].name not in _STYLES or not _is_pair(runs, index):
            continue
        piece, left, right = (
            runs[index + 1].text,
            *(_next_text(runs, start, step) for start, step in ((index - 1, -1), (index + 3, 1))),
        )
        joins_left, joins_right = (
            side is not None
            and _STRAY.fullmatch(piece)
            and re.match("[A-Za-z]", runs[side].text[at])
            for side, at in ((left, -1), (right, 0))
        )
        if left is not None and joins_left:
            runs[left] = text_run(runs[left].text + piece)
        elif right is not None and joins_right:
            runs[right] = text_run(piece + runs[right].text)
        elif runs[index].name in _FONTS and piece.strip() in _QUOTES:
            runs[index] = runs[index + 2] = nothing
            continue
        else:
            continue
        runs[index : index + 3] = [nothing] * 3
        if (left, right) == (index - 2, index + 4):  # the word's own format ended, and began again
            ended, begun = runs[index - 1], runs[index + 3]
            if (ended.kind, begun.kind) == (
                "close",
                "open",
            ) and ended.name == begun.name in _STYLES:
                runs[index - 1] = runs[index + 3] = nothing
    return merged(runs)


def _with_scripts_bound(runs: list[Run]) -> list[Run]:
    """A power or an index is one word with its base. A note's mark follows its word."""
    pairs, index = tag_pairs(runs), 0
    found: list[Run] = []
    while index < len(runs):
        end = pairs.get(index, index) + 1
        script = runs[index:end] if end - index <= _MOST_RUNS else []
        following = runs[end].text if end < len(runs) and runs[end].kind == "text" else ""
        taken = _add_script(found, script, following) if len(script) > 2 else None
        if taken is None:
            found.append(runs[index])
            index += 1
        else:
            if taken:
                runs[end] = text_run(following[taken:])
            index = end + 1 if following and taken == len(following) else end
    return merged(found)


def _add_script(found: list[Run], script: Runs, following: str) -> int | None:
    """Returns how much of the following text it took, or None if this pair is no script."""
    name, text = script[0].name, outline(script).strip()
    # Where only a style sheet knows what a tag does, digits that touch a word are taken for one.
    is_script = name in ("sup", "sub") or re.fullmatch(r"[-−]?\d{1,2}[+−-]?", text)
    if not is_script or len(text) > _LONGEST:
        return None
    if _ends_a_phrase_with_a_base(found[-2:]):  # the script joins the phrase's pair of tags
        closing = found.pop()
        taken = _add_script(found, script, "")
        found.append(closing)
        return taken
    before, base = _split_base(found[-4:])
    word = "".join(
        run.shown or "X" if run.kind not in ("text", *MARKUP) else outline([run]) for run in base
    ).strip()
    tail = _WORD_GOES_ON.match(following)[0]  # type: ignore[index]
    has_link = any(run.name in ("a", "link") for run in script)
    is_note = has_link or text[:1] in "[(*†‡" or (name != "sub" and _ORDINARY_WORD.search(word))
    if name == "sup" and len(script) == 3 and _ORDINAL.search(f"{word}|{text}"):
        found[-1:] = merged([*found[-1:], script[1]])  # the translation has an ending of its own
        return 0
    if (base or (name == "sup" and re.fullmatch("[A-Z][a-z]?", tail) and text.isdigit())) and (
        not is_note or text in "®™"
    ):
        found[-4:] = [*before, grouped("word", [*ungrouped(base), *script, text_run(tail)])]
        return len(tail)
    is_attached = (
        bool(found) and not found[-1].text[-1:].isspace() and bool(outline(found[-4:]).strip())
    )
    if name not in ("sup", "sub") or (not is_attached and re.search(r"[^\W\d]{2}", text)):
        return None
    if len(base) == 1 and re.match(r"\s\w", following):
        found[-4:] = [*before, Run("open", name="note"), *base, grouped("close", script, "note")]
    else:
        found.append(grouped("point", script))
    return 0


def _ends_a_phrase_with_a_base(runs: Runs) -> bool:
    """As in `<b>25 m</b>`, before a raised 2."""
    match runs:
        case [Run("text", text), Run("close", name=name)] if name in _STYLES:
            base = _BASE.search(text[-2 * _LONGEST :])
            return bool(base and base[0] != text and not _ORDINARY_WORD.search(base[0]))
    return False


def _split_base(runs: list[Run]) -> tuple[Runs, Runs]:
    """All but the last word, and that word, which may have a format of its own."""
    if not runs:
        return (), ()
    last = runs[-1]
    if last.kind == "text" and (base := _BASE.search(last.text[-2 * _LONGEST :])):
        return [*runs[:-1], text_run(last.text.removesuffix(base[0]))], [text_run(base[0])]
    is_full = isinstance(last.key, Group) and len(last.key) > _LONGEST_FORMULA
    if last.kind in ("word", "count") and not is_full:
        return runs[:-1], [last]
    match runs:  # a formula goes on after a bracket, and a fraction after its slash
        case [*before, Run("text", text), Run("word") as word, Run("text", ")")] if (
            text[-1:] == "("
        ):
            return [*before, text_run(text[:-1])], [text_run("("), word, last]
        case [*before, Run("word", key=Group() as parts), Run("text", "/")] if len(parts) < 9:
            return before, runs[-2:]
    if len(runs) >= 3 and _is_pair(runs, len(runs) - 3) and _BASE.match(runs[-2].text[:_LONGEST]):
        return runs[:-3], runs[-3:]
    return runs, ()


def _is_pair(runs: Runs, index: int) -> bool:
    """Whether a pair of tags starts here, with only text in it."""
    opening, inside, closing = runs[index : index + 3]
    kinds = opening.kind, inside.kind, closing.kind
    return kinds == ("open", "text", "close") and opening.name == closing.name


def _next_text(runs: Runs, start: int, step: int) -> int | None:
    """The nearest text in one direction, if only a few tags stand before it."""
    for index in range(start, start + 5 * step, step):
        if not 0 <= index < len(runs) or runs[index].kind not in ("text", "open", "close"):
            break
        if runs[index].kind == "text" and runs[index].text:
            return index
    return None
