"""printf's directives, whose order matters unless they are numbered."""

import re
from collections.abc import Iterator

from zhuyi.translation.runs import Run, Runs, text_run

_DIRECTIVE = (
    r"%(?:\d+\$|\(\w+\))?[-+#0'I{space}]*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
    r"(?:<PRI\w+>|(?<=#)@\w+@|(?:hh|ll|[hlLqjzZt])?[diouxXeEfFgGaAcsCSpnm@])|%%"
)
_LIKELY, _DECLARED = (re.compile(_DIRECTIVE.format(space=space)) for space in ("", " "))
_ARGUMENT = "argument "


def printf_runs(text: str, first: int = 0, is_declared: bool = False) -> Iterator[Run]:
    """`first` tells its directives from those of earlier text. "5% off" is one only if declared."""
    done = 0
    for found in (_DECLARED if is_declared else _LIKELY).finditer(text):
        before = text[max(0, found.start() - 200) : found.start()]
        if not is_declared and re.search(r"https?://\S*$|\d$", before):
            continue
        is_count = re.search(r"[diufgn]$|PRI", found[0])
        yield text_run(text[done : found.start()])
        name = f"{_ARGUMENT}{first + found.start():09}"
        yield Run("count" if is_count else "word", found[0], name=name)
        done = found.end()
    yield text_run(text[done:])


def is_directive(run: Run) -> bool:
    return run.name.startswith(_ARGUMENT)


def _in_order_of_arguments(runs: Runs) -> list[Run]:
    takes_none = ("%%", "%m")
    found = [run for run in runs if is_directive(run) and run.text not in takes_none]
    return [] if any("$" in run.text or "(" in run.text for run in found) else found


def is_reordered(translation: Runs) -> bool:
    names = [run.name for run in _in_order_of_arguments(translation)]
    return names != sorted(names)


def numbered(translation: Runs) -> Runs:
    """If `%s … %d` has become `%d … %s`, it is written `%2$d … %1$s`."""
    if not is_reordered(translation):
        return translation
    texts, count = {}, 0
    for run in sorted(_in_order_of_arguments(translation), key=lambda run: run.name):
        first, *starred = run.text[1:].split("*")  # each star takes an argument before the value
        rest = "".join(f"*{count + n}${part}" for n, part in enumerate(starred, 1))
        count += len(starred) + 1
        texts[run.name] = f"%{count}${first}{rest}"
    return [run._replace(text=texts.get(run.name, run.text)) for run in translation]


def in_source_order(translation: Runs) -> Runs:
    """For a language that can't number them."""
    moved = _in_order_of_arguments(translation)
    ordered = dict(zip(moved, sorted(moved, key=lambda run: run.name), strict=True))
    return [ordered.get(run, run) for run in translation]
