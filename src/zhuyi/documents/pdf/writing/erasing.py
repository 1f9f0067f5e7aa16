"""Take glyphs out of a page's content streams. Every other byte of them stays."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from pypdf.generic import NameObject

from zhuyi.documents.pdf.content import Cut, Operator, Streams
from zhuyi.documents.pdf.opening import entry, page_content
from zhuyi.documents.pdf.writing.drawing import numbers
from zhuyi.documents.pdf.writing.objects import Objects, Resources


class Eraser:
    def __init__(self, objects: Objects, streams: Streams, cuts: Iterable[Cut]) -> None:
        self._objects, self._streams = objects, streams
        erased: dict[int, set[int]] = defaultdict(set)
        for number, glyph in (*cuts, *streams.stray_cuts):
            erased[number].add(glyph)
        # For each stream that changes, the new text of its operators.
        self._changes: dict[int, dict[int, bytes]] = defaultdict(dict)
        for number, glyphs in erased.items():
            operator = streams.operators[number]
            self._changes[operator.stream][number] = _without(operator, glyphs)
        # By the stream that draws them.
        self._changed_forms: dict[int, list[int]] = defaultdict(list)
        self._kept_names = set(streams.used_names)
        for number, form in reversed(streams.forms.items()):
            if number in self._changes or number in self._changed_forms:
                self._changed_forms[streams.operators[form.drawn_by].stream].append(number)
            else:
                self._kept_names.add(form.name)

    def page_content(self, page: Any) -> tuple[bytes, Resources]:
        """It leaves the graphics state as a page starts with it."""
        data, resources = self._patched(0, page_content(page), entry(page, "/Resources"))
        return b"q\n%s\n%s" % (data, b"Q\n" * (self._streams.unclosed_states + 1)), resources

    def _patched(self, stream: int, data: bytes, original: Any) -> tuple[bytes, Resources]:
        resources, changes = Resources(original), self._changes[stream]
        names = resources.category("/XObject")
        # A form that nothing draws any more would keep the original text in the file.
        for name in set(names) - self._kept_names:
            del names[name]
        for number in self._changed_forms[stream]:  # each use gets a copy, as pages may share it
            name, drawn_by = self._streams.forms[number]
            form = entry(entry(original, "/XObject"), name)
            content, own = self._patched(
                number, form.get_data(), entry(form, "/Resources", original)
            )
            copy = self._objects.stream(content, {**form, NameObject("/Resources"): own.dictionary})
            changes[drawn_by] = resources.add("/XObject", copy) + b" Do"
        parts, done = [], 0
        for number, replacement in sorted(changes.items()):
            operator = self._streams.operators[number]
            parts += [data[done : operator.start], replacement]
            done = operator.end
        return b" ".join([*parts, data[done:]]), resources


def _without(operator: Operator, erased: set[int]) -> bytes:
    """An erased glyph leaves its advance behind, so that what follows it stays in place."""
    if operator.shown is None:
        return operator.rest
    shown = [
        (b"" if n in erased else code, width) for n, (code, width) in enumerate(operator.shown)
    ]
    items = []
    for is_kept, group in groupby(shown, lambda each: bool(each[0])):
        codes, advances = zip(*group, strict=True)
        kept = b"<%s>" % b"".join(codes).hex().encode()
        items.append(kept if is_kept else numbers(-1000 * sum(advances)))
    return b"%s [%s] TJ" % (operator.rest, b" ".join(items))
