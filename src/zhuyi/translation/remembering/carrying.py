"""Carry a text's case, closing punctuation, numbers and placeholders over to a near match."""

import re
from collections import Counter
from collections.abc import Sequence

from zhuyi.tokenizing.spacing import UNSPACED

_VARIABLE = re.compile(
    r"(?=[\d{%$`])(?:\d+(?:[.,]\d+)*|[$%]?\{\{?[ \w.:!,-]{0,80}\}\}?|`[^`\n]{1,200}`"
    r"|%(?:\(\w{1,80}\)|\d{1,2}\$)?[-+#0-9.]{0,6}l{0,2}[sdifu@])"
)
_CLOSING = ".!?:;,…。！？：；，؟। "
_WIDE, _NARROW = "。！？：；，", ".!?:;,"
_CJK = re.compile("[\u3040-\u9fff]")


def patterns(texts: Sequence[str]) -> list[str]:
    """What is left of each one-line text without all that can be carried over."""
    lines = _VARIABLE.sub("0", "\n".join(texts)).casefold().split("\n")
    return [line.rstrip(_CLOSING) for line in lines][: len(texts)]


def carried_over(source: str, target: str, wanted: str) -> str | None:
    """The translation of `wanted`, from that of a source with its pattern. None if in doubt."""
    if not any(map(str.isalpha, _VARIABLE.sub("", wanted))):
        return None
    changed = _with_variables(source, _in_case_of(source, target, wanted), wanted)
    return changed and _with_closing(source, changed, wanted)


def _with_variables(source: str, target: str, wanted: str) -> str | None:
    olds, news = _VARIABLE.findall(source), _VARIABLE.findall(wanted)
    if olds == news:
        return target
    changes = dict(zip(map(_digits, olds), zip(olds, news, strict=False), strict=False))
    if [changes[_digits(old)][1] for old in olds] != news:  # "3 of 3" doesn't say which is which
        return None
    in_source = Counter(map(_digits, olds))
    in_target = Counter(map(_digits, _VARIABLE.findall(target)))
    parts, done = [], 0
    for found in _VARIABLE.finditer(target):
        old, new = changes.get(_digits(found[0]), ("", ""))
        if old == new:
            continue
        if old[0].isdigit() and re.match(rf"[^\W{UNSPACED}]", target[found.end() :]):
            return None  # an ending that goes with the number, as in 1st
        if new[0].isdigit():  # its separators are written as the target writes the old one's
            marks = dict(zip(re.findall("[.,]", old), re.findall("[.,]", found[0]), strict=False))
            if not set(re.findall("[.,]", new)) <= set(marks):
                return None
            new = new.translate(str.maketrans(marks))
        parts += [target[done : found.start()], new]
        done = found.end()
    if any(in_target[key] != in_source[key] for key, (old, new) in changes.items() if old != new):
        return None
    return "".join(parts) + target[done:]


def _digits(variable: str) -> str:
    """Languages differ in a number's separators."""
    return re.sub("[.,]", "", variable) if variable[0].isdigit() else variable


def _in_case_of(source: str, target: str, wanted: str) -> str:
    old, new = (re.sub(r"[\W\d_]", "", _VARIABLE.sub("", text)) for text in (source, wanted))
    parts = re.split(f"({_VARIABLE.pattern}|https?://\\S+|<[^<>]*>)", target)
    if new.isupper() and len(new) > 1 and not old.isupper():
        parts[::2] = [part.upper() for part in parts[::2]]
    elif old.isupper() and len(old) > 1 and not new.isupper() and target.isupper():
        parts[::2] = [part.lower() for part in parts[::2]]
        old = old.lower()
    if old[:1].isupper() != new[:1].isupper() and not parts[0][1:2].isupper():
        first = parts[0][:1]
        parts[0] = (first.upper() if new[:1].isupper() else first.lower()) + parts[0][1:]
    return "".join(parts)


def _with_closing(source: str, target: str, wanted: str) -> str | None:
    old, new = (text[len(text.rstrip(_CLOSING)) :].strip() for text in (source, wanted))
    if old == new:
        return target
    if re.search("[¿¡]", target):  # these open what the closing mark ends
        return None
    bare, new = target.rstrip(_CLOSING), new.translate(str.maketrans(_WIDE + "؟।", _NARROW + "?."))
    if _CJK.search(bare):
        new = new.replace("...", "…").translate(str.maketrans(_NARROW, _WIDE))
    return bare + new


def changed_numbers(source: str, wanted: str) -> list[tuple[int, int]]:
    """Each whole number of a near match's source that has been replaced, with its replacement."""
    pairs = zip(_VARIABLE.findall(source), _VARIABLE.findall(wanted), strict=False)
    changed = ((old, new) for old, new in pairs if old != new and (old + new).isdecimal())
    return [(int(old[-9:]), int(new[-9:])) for old, new in changed]
