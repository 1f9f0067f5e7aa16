"""E-mail: the subject, and the text and HTML of the body. All else stays byte for byte.

The standard library decodes and encodes each piece. It would fold the other headers anew if it
wrote the whole message, so the pieces are patched into the original, which is held as Latin-1.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from email import message_from_bytes, policy
from email.header import Header
from email.message import EmailMessage, Message
from functools import partial
from itertools import pairwise

from zhuyi.documents.archives import described
from zhuyi.documents.base import MAX_DEPTH, MAX_PASSAGES, Inline, Passage, Patches, Source, Span
from zhuyi.documents.compound.mail_text import read_plain_body
from zhuyi.documents.web import html
from zhuyi.errors import require, require_within
from zhuyi.translation.runs import Runs

MAX_PARTS = 10_000

_HEADER = re.compile(r"([!-9;-~]+)[ \t]*:.*(?:\n[ \t].*)*(?:\n|\Z)")
_ENVELOPE = re.compile(r"(?:\xef\xbb\xbf)?\s*(?:From .*\n)?")
_SUBJECT_PREFIXES = re.compile(
    r"(?:\s*(?:(?:re|fwd?|aw|wg|sv|回复|答复|转发|回覆|轉寄)\s*[:：]|\[[!-~]+\]))*\s*", re.I
)
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# Mail programs name these, and write the larger character sets.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
_LONGEST_LINE = 998  # bytes

Edits = list[tuple[Span, str]]


def read(source: Source) -> "Mail":
    return Mail(source)


class _Entity:
    """The message, or one of its parts."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.headers: dict[str, Span] = {}
        done = start
        while found := _HEADER.match(text, done, end):
            self.headers.setdefault(found[1].lower(), found.span())
            done = found.end()
        self.span, self.headers_end = (start, end), done
        self.fields = message_from_bytes(text[start:done].encode("latin-1"))
        blank = re.compile(r"\r?\n").match(text, done, end)
        self.body = blank.end() if blank else done, end


class Mail:
    source_lang: str | None = None
    target_lang: str | None = None

    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.content.decode("latin-1")
        if "\n" not in self._text:
            self._text = self._text.replace("\r", "\r\n")
        self._line_end = "\r\n" if self._text.partition("\n")[0].endswith("\r") else "\n"
        self.passages: list[Passage] = []
        self._pieces: list[tuple[Patches, slice, Callable[[str], Edits]]] = []
        self._parts = 0
        envelope = _ENVELOPE.match(self._text)
        self._message = _Entity(self._text, envelope.end() if envelope else 0, len(self._text))
        require(
            self._message.headers.keys() & {"from", "to", "subject", "date", "content-type"},
            f"{source.name} is not an e-mail: it doesn't start with headers such as From.",
        )
        self._add_subject()
        self._add_entity(self._message, depth=0)

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        edits: Edits = []
        for piece, own, write in self._pieces:
            if (text := piece.patched(translations[own], language)) != piece.source.text:
                edits += write(text)
        parts, done = [], 0
        for (start, end), text in sorted(edits, key=lambda edit: edit[0]):
            parts += [self._text[done:start], text]
            done = end
        return ("".join(parts) + self._text[done:]).encode("latin-1")

    def _add(self, piece: Patches, place: str, write: Callable[[str], Edits]) -> None:
        """Given the piece's translation, `write` says which stretches of the file become what."""
        first = len(self.passages)
        self.passages += [
            Passage(each.runs, described(place, each.runs)) for each in piece.passages
        ]
        require_within(self._source.name, len(self.passages), MAX_PASSAGES, "passages")
        self._pieces.append((piece, slice(first, len(self.passages)), write))

    def _part(self, name: str, content: bytes, charset: str | None) -> Source:
        """Mail often names no charset, or one that its bytes are not in."""
        encoding = self._source.encoding
        if charset and not encoding:
            with suppress(LookupError, ValueError):
                content.decode(_SUPERSETS.get(charset, charset))
                encoding = _SUPERSETS.get(charset, charset)
        return self._source.part(f"{self._source.name} ({name})", content, encoding)

    def _add_subject(self) -> None:
        if not (span := self._message.headers.get("subject")):
            return
        raw = re.sub(r"[\r\n]", "", self._text[slice(*span)].partition(":")[2]).strip()
        charset = self._message.fields.get_content_charset()
        written = self._part("subject", raw.encode("latin-1"), charset).text
        subject = " ".join(policy.default.header_factory("subject", written).split())
        part = self._source.part(self._source.name, subject.encode(errors="replace"), "utf-8")
        patches, start = Patches(part), len(subject) - len(_SUBJECT_PREFIXES.sub("", subject, 1))
        patches.add_escaped((start, len(part.text)), Inline(part.text[start:]), str)
        self._add(patches, "subject", partial(self._written_subject, span))

    def _written_subject(self, span: Span, text: str) -> Edits:
        text = " ".join(text.split())
        charset = "us-ascii" if text.isascii() and "=?" not in text else "utf-8"
        folded = Header(text, charset, header_name="Subject").encode(linesep=self._line_end)
        return [(span, f"Subject: {folded}{self._line_end}")]

    def _add_entity(self, entity: _Entity, depth: int) -> None:
        source, fields, kind = self._source, entity.fields, entity.fields.get_content_type()
        self._parts += 1
        require_within(source.name, self._parts, MAX_PARTS, "parts")
        require_within(source.name, depth, MAX_DEPTH, "levels")
        if fields.get_content_disposition() == "attachment" and depth:
            return
        require(kind not in _ENCRYPTED, f"{source.name} is encrypted. Save it decrypted.")
        if kind == "multipart/signed":
            source.notify("Its signature is that of the original, and won't match the translation.")
        if kind.startswith("multipart/"):
            for span in self._members(entity):
                member = _Entity(self._text, *span)
                if kind == "multipart/digest":
                    member.fields.set_default_type("message/rfc822")
                self._add_entity(member, depth + 1)
        elif kind in ("text/plain", "text/html") and not fields.get_filename():
            self._add_body(entity)

    def _members(self, entity: _Entity) -> list[Span]:
        boundary = re.escape(entity.fields.get_boundary() or "")
        line = re.compile(rf"(?:\r?\n|^)--{boundary}(--)?[ \t]*(?=\r?$)", re.M)
        found = list(line.finditer(self._text, *entity.body))
        require(found, f"{self._source.name} is damaged: the boundary of its parts is missing.")
        return [
            (
                self._text.find("\n", opening.end()) + 1,
                closing.start() if closing else entity.body[1],
            )
            for opening, closing in pairwise([*found, None])
            if opening and not opening[1]
        ]

    def _add_body(self, entity: _Entity) -> None:
        fields, is_html = entity.fields, entity.fields.get_content_subtype() == "html"
        whole = message_from_bytes(self._text[slice(*entity.span)].encode("latin-1"))
        content, place = whole.get_payload(decode=True), "HTML body" if is_html else "body"
        assert isinstance(content, bytes)
        part = self._part(place, content, fields.get_content_charset())
        document = html.read(part) if is_html else read_plain_body(part, fields)
        self._add(document, place, partial(self._written_body, entity))

    def _written_body(self, entity: _Entity, text: str) -> Edits:
        """As UTF-8, in the same transfer encoding if that can carry it."""
        transfer = str(entity.fields.get("content-transfer-encoding", "")).strip().lower()
        if transfer not in ("base64", "quoted-printable"):
            fits = max(map(len, text.encode().splitlines()), default=0) <= _LONGEST_LINE
            transfer = "quoted-printable" if not fits else "7bit" if text.isascii() else "8bit"
        encoded = EmailMessage(policy.default.clone(linesep=self._line_end))
        encoded.set_content(text, cte=transfer)
        body = re.split(r"\r?\n\r?\n", encoded.as_bytes().decode("latin-1"), maxsplit=1)[1]
        if not text.endswith("\n") and transfer != "base64":
            body = body.removesuffix(self._line_end)
        headers = {"Content-Type": _in_utf8(entity.fields), "Content-Transfer-Encoding": transfer}
        if entity is self._message and "mime-version" not in entity.headers:
            headers["MIME-Version"] = "1.0"
        return [*self._with_headers(entity, headers), (entity.body, body)]

    def _with_headers(self, entity: _Entity, headers: dict[str, str]) -> Edits:
        end = entity.headers_end, entity.headers_end
        edits = [
            (entity.headers.get(name.lower(), end), f"{name}: {value}{self._line_end}")
            for name, value in headers.items()
            if entity.fields.get(name) != value
        ]
        if entity.body[0] == entity.headers_end:  # the blank line before the body was missing
            edits.append((end, self._line_end))
        stale = ("content-length", "content-md5")
        return edits + [(span, "") for name, span in entity.headers.items() if name in stale]


def _in_utf8(fields: Message) -> str:
    """The Content-Type, with its other parameters."""
    changed = Message()
    changed["Content-Type"] = written = str(fields.get("content-type", "text/plain"))
    changed.set_param("charset", "utf-8")
    value = written if fields.get_content_charset() == "utf-8" else changed["Content-Type"]
    return value.encode("ascii", "replace").decode()
