"""The plain text of an e-mail, whose paragraphs are wrapped and may be quoted."""

import re
from collections.abc import Iterator
from email.message import Message
from unicodedata import east_asian_width

from zhuyi.documents.base import Inline, Patches, Source
from zhuyi.errors import require
from zhuyi.translation.segmenting.markers import list_marker
from zhuyi.translation.segmenting.sentences import unwrap

_LINE = re.compile(
    r"^-----BEGIN PGP SIGNATURE-----(?:\r?\n(?!-----).*)*"
    r"|^(?P<margin>[> \t]*+)(?P<text>[^\r\n]*)",
    re.M,
)
# Above a forwarded message.
_QUOTED_HEADER = re.compile(r"(?:From|To|Cc|Bcc|Date|Sent|发件人|收件人|抄送|日期|发送时间)[:：]")
_LABEL = re.compile(r"\w+[:：]")
_SENTENCE_END = re.compile(r"""[.!?:。！？：]["'”’)）]*$""")
_SMALL_WORD = re.compile(r"[a-zà-ÿ]+[,.!?]?(?: |$)")
_WRAPPED_WIDTHS = range(55, 101)  # of a line that a mail program has broken
_SHORTEST_WRAPPED = 30  # if the next line starts with a word in small letters

Line = re.Match[str]


def read_plain_body(source: Source, fields: Message) -> Patches:
    is_encrypted = re.search("^-----BEGIN PGP MESSAGE-----", source.text, re.M)
    require(not is_encrypted, f"{source.name} is encrypted. Save it decrypted.")
    patches = Patches(source)
    is_flowed = str(fields.get_param("format")).lower() == "flowed"
    deletes_space = str(fields.get_param("delsp")).lower() == "yes"
    for lines in _paragraphs(source.text, is_flowed):
        texts = [line["text"] for line in lines]
        if is_flowed:
            text = "".join(each.removesuffix(" ") if deletes_space else each for each in texts)
        else:
            text = unwrap("\n".join(texts))
        end = lines[-1].start("text") + len(texts[-1].rstrip())
        patches.add_escaped((lines[0].start("text"), end), Inline(text.rstrip()), str)
    return patches


def _paragraphs(text: str, is_flowed: bool) -> Iterator[list[Line]]:
    lines: list[Line] = []
    for line in _LINE.finditer(text):
        is_text = any(map(str.isalnum, line["text"] or "")) and not (
            _QUOTED_HEADER.match(line["text"]) or line["text"].startswith("-----")
        )
        if lines and not (is_text and _goes_on(lines[-1], line, is_flowed)):
            yield lines
            lines = []
        if is_text:
            lines.append(line)
    if lines:
        yield lines


def _goes_on(line: Line, following: Line, is_flowed: bool) -> bool:
    """A greeting, an address or a signature keeps its short lines."""
    text, rest = line["text"], following["text"]
    if line["margin"].count(">") != following["margin"].count(">"):
        return False
    if is_flowed:  # RFC 3676
        return text.endswith(" ")
    if _SENTENCE_END.search(text.rstrip()) or list_marker(rest) or _LABEL.match(rest):
        return False
    width = sum(1 + (east_asian_width(each) in "WF") for each in line[0])
    return width in _WRAPPED_WIDTHS or (
        width >= _SHORTEST_WRAPPED and bool(_SMALL_WORD.match(rest))
    )
