"""What reStructuredText asks of a translated paragraph, as in Sphinx's PO files.

Its emphasis, links and roles are found in any text, by `translation/protecting/notation.py`.
"""

import re
import unicodedata

from zhuyi.translation.runs import Run, Runs, merged, text_run

_CODE_OR_REFERENCE = re.compile(
    r"``.{1,2000}?``|(?P<role>(?::[\w+-]{1,20}){1,3}:)?`(?P<text>[^`]{1,2000})`(?P<link>_{0,2})"
)
_BEFORE_A_LITERAL_BLOCK = re.compile(r"(?<=[^\s:]{2})(?:(?P<hidden> )|:?)::\Z")  # a space hides it
_STARTS_MARKUP = re.compile(r"\*|_`|\w+_\Z|(?::[\w+-]{1,20}){0,3}:?`|\|\w|\[[^\]]*\]_")
_ENDS_MARKUP = ("*", "`", "_", "|")


def for_translation(text: str) -> str:
    """A reference whose text is its target gets the target spelt out, and `::` becomes a colon."""

    def spelt_out(found: re.Match[str]) -> str:
        name = found["text"]
        if not name or name.endswith(">"):
            return found[0]
        if found["role"] == ":term:":
            return f":term:`{name} <{name}>`"
        return f"`{name} <{name}_>`_" if found["link"] == "_" else found[0]

    return _BEFORE_A_LITERAL_BLOCK.sub(":", _CODE_OR_REFERENCE.sub(spelt_out, text))


def repaired(source: str, translation: Runs) -> Runs:
    """With the source's `::`, and a space wherever markup would not be seen without one."""
    runs = merged(translation)
    if colons := _BEFORE_A_LITERAL_BLOCK.search(source):
        last = runs.pop().text.rstrip(" .:。：") if runs and runs[-1].kind == "text" else ""
        runs.append(text_run(f"{last}{colons['hidden'] or ''}::"))
    if re.search(r"\w\*+\w", source, re.ASCII):  # as reST doesn't allow
        return runs
    spaced = runs[:1]
    for run in runs[1:]:
        if _needs_space(spaced[-1], run):
            spaced.append(text_run(" "))
        spaced.append(run)
    return spaced


def _needs_space(before: Run, after: Run) -> bool:
    if not before.text or not after.text or before.kind == "open" or after.kind == "close":
        return False
    if after.kind != "text" and _STARTS_MARKUP.match(after.text):
        return not _sets_off(before.text[-1], "-:/'\"<([{", "Ps")
    if before.kind != "text" and before.text.endswith(_ENDS_MARKUP):
        return not _sets_off(after.text[0], "-.,:;!?\\/'\")]}>", "Pe")
    return False


def _sets_off(character: str, ascii_marks: str, brackets: str) -> bool:
    if character.isspace() or character.isascii():
        return character.isspace() or character in ascii_marks
    return unicodedata.category(character) in (brackets, "Pd", "Po", "Pi", "Pf")
