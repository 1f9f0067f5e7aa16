"""ICU MessageFormat's plurals and selects."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.translation.protecting.plurals import form_to_copy, plural_forms
from zhuyi.translation.runs import Run

_HEAD = re.compile(
    r"\{\s*([\w.]{1,80})\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?"
)
_SELECTOR = re.compile(r"\s*(=?[\w.-]{1,80})\s*\{")
_END = re.compile(r"\s*\}")
_BRACE = re.compile(r"''|'[{}#][^']{0,200}'|[{}]")  # an apostrophe quotes the braces after it


class Branch(NamedTuple):
    opening: str  # as written, up to its brace
    selector: str
    text: str
    example: str = ""  # a number that takes this branch


class Message(NamedTuple):
    head: str
    argument: str
    is_plural: bool
    branches: list[Branch]
    tail: str

    def branches_for(self, language: str | None) -> list[Branch]:
        """A plural has the language's own forms, after any for exact numbers such as `=0`."""
        named = {branch.selector: branch for branch in self.branches}
        forms = plural_forms(language, "selectordinal" in self.head) if self.is_plural else {}
        if not forms or "other" not in named:
            examples = {"one": "1", "=1": "1"}
            return [b._replace(example=examples.get(b.selector, "")) for b in self.branches]
        exact = (branch for branch in self.branches if branch.selector[0] == "=")
        branches = [branch._replace(example=branch.selector[1:]) for branch in exact]
        texts = {selector: branch.text for selector, branch in named.items()}
        for category, form in forms.items():
            if category in named or not (form.is_only_for_one and "=1" in named):
                copied = named[form_to_copy(category, form, texts)]
                opening = copied.opening.replace(copied.selector, category)
                branches.append(Branch(opening, category, copied.text, form.example))
        return branches


def find_messages(text: str) -> Iterator[tuple[int, int, Run]]:
    """The outermost ones. The key of each run is its `Message`."""
    if not (head := _HEAD.search(text)):
        return
    closing, unclosed = {}, []
    for brace in _BRACE.finditer(text, head.start()):
        if brace[0] == "{":
            unclosed.append(brace.start())
        elif brace[0] == "}" and unclosed:
            closing[unclosed.pop()] = brace.start()
    while head:
        branches, place = [], head.end()
        while (selector := _SELECTOR.match(text, place)) and selector.end() - 1 in closing:
            place = closing[selector.end() - 1] + 1
            branches.append(Branch(selector[0], selector[1], text[selector.end() : place - 1]))
        if branches and (end := _END.match(text, place)):
            message = Message(head[0], head[1], head[2] != "select", branches, end[0])
            yield head.start(), end.end(), Run("message", text[head.start() : end.end()], message)
        head = _HEAD.search(text, place)
