"""The mark before a label's key, as in Qt's `&File` and GTK's `Ne_xt`."""

import re
from collections.abc import Iterable

from zhuyi.translation.runs import Runs, text_run

_LONGEST_LABEL = 60
_IN_BRACKETS = re.compile(r"\(([&_])(\w)\)")
_MARKED_WORD = re.compile(
    r"(?<![\w&%{$/\\=@])(?<![%{]\()(?<!\w[.?])(?P<head>[^\W_]*)(?P<mark>[&_])(?P<tail>[^\W_]+)"
    r"(?![\w&;=}/\\@]|\.\w|\(\))"
)
# Short words that programmers join with an underscore.
_NAME_PART = re.compile("[nxy]|id|is|to|no|db|ip|by|of|on|at|ui|os|io|ms|fd|my|max|min|dir|key|url")


class Accelerators:
    """`labels` are a catalogue's source texts, which settle what a label alone leaves in doubt."""

    def __init__(self, labels: Iterable[str]) -> None:
        text = "\n".join(label for label in labels if len(label) <= _LONGEST_LABEL)
        self._words = set(re.findall(r"\w+", text.lower()))
        self._has_underscores = bool(re.search(r"(?<!\S)_[^\W_]+(?!\w)", text))

    def split(self, label: str) -> tuple[str, str]:
        """The label without its mark, and the mark with its letter, if it has one."""
        if len(label) > _LONGEST_LABEL:
            return label, ""
        if found := _IN_BRACKETS.search(label):
            return label[: found.start()] + label[found.end() :], found[1] + found[2]
        for found in _MARKED_WORD.finditer(label):
            mark, place = found["mark"], found.start("mark")
            if label.replace(mark + mark, "").count(mark) == 1 and self._is_one(found):
                return label[:place] + label[place + 1 :], mark + found["tail"][0]
        return label, ""

    def _is_one(self, word: re.Match[str]) -> bool:
        head, tail = word["head"], word["tail"]
        if not head or (head + tail).lower() in self._words:
            return True
        if not (tail.islower() and (head + tail).isalpha()):  # R&D, en_US, x86_64
            return False
        if word["mark"] == "&" or head.istitle():
            return True
        is_a_name = _NAME_PART.fullmatch(head) or _NAME_PART.fullmatch(tail)
        if is_a_name or not (head.islower() and word.string[0].isupper()):
            return False
        return self._has_underscores or min(len(head), len(tail)) <= 2


def doubled(mark: str, runs: Runs) -> Runs:
    """In text, a mark is written twice to stand for itself."""
    return [text_run(r.text.replace(mark, mark + mark)) if r.kind == "text" else r for r in runs]


def with_accelerator(runs: Runs, accelerator: str) -> Runs:
    """On the same letter if the translation has it, else on its first, else in brackets."""
    mark, letter = accelerator[0], accelerator[1]
    runs = doubled(mark, runs)
    for pattern in (rf"(?i)\b{letter}", f"(?i){letter}", "[A-Za-zÀ-ɏΑ-ѕ]"):
        for index, run in enumerate(runs):
            if run.kind == "text" and (found := re.search(pattern, run.text)):
                marked = run.text[: found.start()] + mark + run.text[found.start() :]
                return [*runs[:index], text_run(marked), *runs[index + 1 :]]
    return [*runs, text_run(f"({mark}{letter.upper()})")]


def without_accelerator(label: str, mark: str) -> str:
    """A translated label as it is shown."""
    return re.sub(rf"\({mark}\w\)|{mark}({mark}?)", r"\1", label)
