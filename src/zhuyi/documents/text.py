"""Plain text, as a document of lines."""

import re

from zhuyi.documents.base import Inline, Patches, Source


def read(source: Source) -> Patches:
    patches = Patches(source)
    for line in re.finditer(r"[^\n]+", source.text):
        patches.add_escaped(line.span(), Inline(line[0]), str)
    return patches
