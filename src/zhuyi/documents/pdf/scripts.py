"""The scripts that can be read from a PDF and set in one."""

import regex

# In these, each character has one glyph, and glyphs follow each other from left to right.
SIMPLE_SCRIPTS = "Latn Cyrl Grek Armn Geor Ethi Hani Hira Kana Hang Bopo Cher Cans Tfng".split()  # noqa: SIM905
CJK_SCRIPTS = ("Hans", "Hant", "Jpan", "Kore")

_simple = "".join(rf"\p{{Script={script}}}" for script in SIMPLE_SCRIPTS)
NEEDS_SHAPING = regex.compile(rf"[^{_simple}\p{{Script=Common}}\p{{Script=Inherited}}\p{{C}}]")
# Chinese and Japanese, with their punctuation.
IDEOGRAPHIC = regex.compile(r"[\p{Han}\u3000-\u312f\uff01-\uff60]")
