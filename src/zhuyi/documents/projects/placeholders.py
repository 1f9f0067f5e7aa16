"""Find placeholders that a person's translation has lost, changed or made up."""

import re
from collections import Counter

from zhuyi.translation.protecting.icu import find_messages
from zhuyi.translation.protecting.spans import find_spans

_OTHERS = re.compile(r"\$\w+\$|\$\d|\$t\([^()]{0,200}\)|%<\w+>[-+#0-9.]*[a-z]")  # see json_strings
_ARGUMENT = re.compile(r"\{\s*([\w.]+)\s*[,}]")


def broken_placeholders(source: str, translation: str, is_plural: bool = False) -> str | None:
    """What is wrong, as a phrase. One form of a plural may leave out the count, or bring it in."""
    wanted, found = _placeholders(source), _placeholders(translation)
    lost, added = sorted(wanted - found), sorted(found - wanted)
    if (
        is_plural
        and len(lost + added) == 1
        and re.search(r"count|^%.*[diu]$|^\{n", (lost + added)[0])
    ):
        return None
    problems = [f"lacks {', '.join(lost)}"] if lost else []
    problems += [f"has {', '.join(added)}, which its source doesn't"] if added else []
    if _is_balanced(source) and not _is_balanced(translation) and wanted:
        problems.append("has a brace with no partner")
    return " and ".join(problems) or None


def _placeholders(text: str) -> Counter[str]:
    """Only printf's unnumbered ones are counted, since the others may be repeated."""
    names, done = list[str](), 0
    for start, end, run in find_messages(text):
        names += _placeholders(text[done:start]).elements()
        names.append(f"{{{run.key.argument}}}")  # type: ignore[attr-defined]
        names += {name for branch in run.key.branches for name in _placeholders(branch.text)}  # type: ignore[attr-defined]
        done = end
    rest = text[done:]
    names += _OTHERS.findall(rest)
    for *_, run in find_spans(_OTHERS.sub(" ", rest)):
        if run.kind in ("open", "close") and run.name.isdigit():  # react-i18next's <0>
            names.append(run.text)
        elif run.kind in ("word", "count") and re.match(r"%(?!%)|[$#]?\{", run.text):
            names.append(_normal(run.text))
    counts = Counter(names)
    return Counter({name: n if re.match(r"%[^({]", name) else 1 for name, n in counts.items()})


def _normal(placeholder: str) -> str:
    """Without what a translator may change: a position, spaces, and an argument's style."""
    if found := _ARGUMENT.match(placeholder):
        return f"{{{found[1]}}}"
    return re.sub(r"(?<=^%)\d+\$|\s", "", placeholder)


def _is_balanced(text: str) -> bool:
    return text.count("{") == text.count("}")
