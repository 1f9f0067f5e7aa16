"""ASS and SSA subtitles. Only the text of Dialogue lines changes."""

import re
from collections.abc import Iterator

from zhuyi.documents.base import Patches, Source
from zhuyi.documents.subtitles.cues import Cue, Dialect, add_cues, seconds

_DIALECT = Dialect(
    re.compile(r"(\{[^{}\n]*\}|\\h)"),
    r"\N",
    str,
    lambda text: text.replace("{", "(").replace("}", ")").replace("\\", "＼"),  # it has no escapes
)


def read(source: Source) -> Patches:
    if not re.search(r"^\[Events\]", source.text, re.M | re.I):
        raise source.defect(1, "an ASS file needs an [Events] section.")
    return add_cues(Patches(source), _cues(source), _DIALECT)


def _cues(source: Source) -> Iterator[Cue]:
    fields = ["layer", "start", "end", "style", "name", *["margin"] * 3, "effect", "text"]
    for line in re.finditer(r"^(Format|Dialogue):([^\r\n]*)", source.text, re.M):
        if line[1] == "Format":
            named = [name.strip().lower() for name in line[2].split(",")]
            fields = named if named[-1] == "text" else fields
            continue
        values = dict(zip(fields, line[2].split(",", len(fields) - 1), strict=False))
        try:
            text, start, end = values["text"], seconds(values["start"]), seconds(values["end"])
        except (KeyError, ValueError):
            number = source.line_at(line.start())
            raise source.defect(number, "this Dialogue doesn't fit the Format line.") from None
        if not re.search(r"\\p[1-9]", text):  # a drawing
            parts = re.compile(r"(?:(?!\\[Nn]).)+").finditer(re.sub(r"\\[Nn]", "\n\n", text))
            offset = line.end() - len(text)
            lines = [(offset + part.start(), offset + part.end()) for part in parts]
            yield Cue(start, end, lines, f"{values.get('style')} {values.get('name')}")
