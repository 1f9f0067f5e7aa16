"""Text as typed runs, which is how it travels from a file to the model and back."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

# A `word` is part of the sentence's grammar, so the model sees a stand-in for it; a `count` is one
# that stands for a number. Tags (`open`, `close`, `point`) and `loose` runs, such as an emoji, are
# taken out and put back. A `term` is from a glossary, and a `message` is an ICU plural or select.
Kind = Literal["text", "word", "count", "open", "close", "point", "loose", "term", "message"]

MARKUP = ("open", "close", "point", "loose")
BREAK = "break"  # the name of a point whose two sides are translated apart
DROP_CAP = "drop cap"  # the name of a group of two tags, which go round the next letter
ASIDE = "set aside"  # the name of two tags round what is translated apart, and of its place


class Run(NamedTuple):
    kind: Kind
    text: str = ""  # as it is written; for a term, as it is to be translated
    key: object = None  # a document's own handle on its markup, which comes back untouched
    name: str = ""  # what an opening and a closing tag share; for a term, its source
    shown: str = ""  # for a document's `word`, what a reader sees, such as the code of a code span
    example: str = ""  # for a `count`, the number that the model sees, so that it inflects to fit


Runs = Sequence[Run]
Finder = Callable[[str], Iterable[tuple[int, int, Run]]]


def text_run(text: str) -> Run:
    return Run("text", text)


def as_text(runs: Runs) -> str:
    return "".join([run.text for run in runs])


def as_written(runs: Runs) -> str:
    return "".join([run.name if run.kind == "term" else run.text for run in runs])


def merged(runs: Iterable[Run]) -> list[Run]:
    """With neighbouring text joined, and empty text left out."""
    found: list[Run] = []
    for is_text, group in groupby(runs, lambda run: run.kind == "text"):
        if not is_text:
            found += group
        elif text := "".join([run.text for run in group]):
            found.append(text_run(text))
    return found


def outline(runs: Runs) -> str:
    """The text, with one character for each other run: a space for markup, else a letter."""
    if len(runs) == 1 and runs[0].kind == "text":
        return runs[0].text
    return "".join([r.text if r.kind == "text" else " " if r.kind in MARKUP else "X" for r in runs])


def starts(runs: Runs) -> list[int]:
    """Where each run starts in the outline, and then where that ends."""
    return list(accumulate((len(r.text) if r.kind == "text" else 1 for r in runs), initial=0))


def cut(runs: Runs, places: Iterable[int]) -> list[list[Run]]:
    """The runs before, between and after rising places in their outline."""
    parts: list[list[Run]] = [[]]
    waiting = iter(places)
    place = next(waiting, None)
    for run, (start, end) in zip(runs, pairwise(starts(runs)), strict=True):
        done = start
        while place is not None and place < end:
            if place > done:
                parts[-1].append(text_run(run.text[done - start : place - start]))
            parts.append([])
            done, place = max(place, done), next(waiting, None)
        parts[-1].append(run if done == start else text_run(run.text[done - start :]))
    return parts + [[] for _ in waiting] + ([] if place is None else [[]])


def carved(runs: Runs, find: Finder) -> list[Run]:
    """With what `find` finds in the text as runs of their own."""
    parts = []
    for run in runs:
        done = 0
        for start, end, found in find(run.text) if run.kind == "text" else ():
            parts += [text_run(run.text[done:start]), found] if start > done else [found]
            done = end
        if not done:
            parts.append(run)
        elif done < len(run.text):
            parts.append(text_run(run.text[done:]))
    return parts


def tag_pairs(runs: Runs) -> dict[int, int]:
    """The index of each opening tag that is closed, to that of its closing tag. They nest."""
    pairs, unclosed = {}, []
    for index, run in enumerate(runs):
        if run.kind == "open":
            unclosed.append(index)
        elif run.kind == "close" and unclosed and runs[unclosed[-1]].name == run.name:
            pairs[unclosed.pop()] = index
        elif run.kind == "close":  # no pair may reach across a tag that is out of turn
            unclosed.clear()
    return pairs


class Group(tuple[Run, ...]):
    """The key of a run that stands for several, which must stay together."""


def grouped(kind: Kind, runs: Runs, name: str = "") -> Run:
    return Run(kind, as_text(runs), Group(runs), name)


def set_aside(runs: Runs) -> tuple[Runs, Run]:
    """The runs, to be translated before their sentence, and what holds their place in it."""
    key = Group(())  # known by its identity
    opening, closing = Run("open", "", key, ASIDE), Run("close", "", key, ASIDE)
    return [opening, *runs, closing], Run("loose", "", key, ASIDE)


def ungrouped(runs: Runs) -> Runs:
    """With groups' own runs and asides in their places, and a drop cap on the first letter."""
    if not any(isinstance(run.key, Group) for run in runs):
        return runs
    flat: list[Run] = []
    for run in reversed([*_with_asides_in_place(runs)]):
        if not isinstance(run.key, Group):
            flat.append(run)
        elif run.name == DROP_CAP:
            flat = _with_drop_cap(run.key[0], run.key[1], flat[::-1])[::-1]
        else:
            flat += reversed(ungrouped(run.key))
    return merged(reversed(flat))


def _with_asides_in_place(runs: Runs) -> Iterator[Run]:
    asides: dict[int, list[Run]] = {}
    aside, follows_one = None, False
    for run in runs:
        if run.name != ASIDE or not isinstance(run.key, Group):  # a term may have that name
            if follows_one and run.kind == "text":  # the space that joined two translations
                run = text_run(run.text.lstrip())
            if aside is None:
                yield run
            else:
                aside.append(run)
        elif run.kind == "loose":
            yield from asides.get(id(run.key), ())
        else:
            aside = asides.setdefault(id(run.key), []) if run.kind == "open" else None
        follows_one = run.name == ASIDE and run.kind == "close"


def _with_drop_cap(opening: Run, closing: Run, runs: Runs) -> list[Run]:
    first = next((index for index, run in enumerate(runs) if outline([run]).strip()), None)
    if first is None:
        return [opening, closing, *runs]
    before, run, after = runs[:first], runs[first], runs[first + 1 :]
    if run.kind != "text":
        return [*before, opening, run, closing, *after]
    space, letter, rest = re.split(r"(\w|[^\w\s]+\w?)", run.text, maxsplit=1)
    initial = [text_run(space), opening, text_run(letter), closing]
    if rest and all(each.kind == "open" for each in before):  # as with a first word in small caps
        return [*initial, *before, text_run(rest), *after]
    return [*before, *initial, text_run(rest), *after]
