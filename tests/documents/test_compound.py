import json
from email import message_from_bytes, policy
from email.message import EmailMessage

import nbformat
import pytest

import zhuyi
from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import as_text


def notebook(heading, text):
    cells = [
        nbformat.v4.new_markdown_cell(
            f"# {heading}\n\n{text} $x$ `code`\n\n```\nkeep\n```", id="a"
        ),
        nbformat.v4.new_code_cell("print('keep')  # keep", id="b"),
        nbformat.v4.new_raw_cell("keep", id="c"),
        nbformat.v4.new_markdown_cell("", id="d"),
    ]
    return nbformat.v4.new_notebook(cells=cells)


def test_only_a_notebooks_markdown_changes():
    before, after = notebook("Café 😀", 'It is\n"red"'), notebook("CAFÉ 😀", 'IT IS "RED"')
    assert through("ipynb", nbformat.writes(before), str.upper) == nbformat.writes(after)
    in_one_string = json.dumps(before).replace("\\n", "\\r\\n")
    assert json.loads(through("ipynb", in_one_string, str.upper).replace("\\r", "")) == after


def test_a_line_break_in_a_cell_starts_a_new_line_of_its_source():
    written = nbformat.writes(notebook("A", "a  \nb"))
    assert through("ipynb", written, str.upper) == nbformat.writes(notebook("A", "A  \nB"))


@pytest.mark.parametrize(
    "text", ['{"worksheets": []}', "[]", '{"cells": [{"cell_type": "markdown", "source": [1]}]}']
)
def test_what_is_no_notebook_is_refused(text):
    with pytest.raises(zhuyi.UserError, match=r"not a notebook|not text"):
        through("ipynb", text, str)


HEADERS = b"Received: from a\r\n\t by   b\r\nFrom:Ann  <ann@example.com>\r\nDate: Tue, 29 Dec 2026 10:00 +0000\r\n"


def opened(content):
    return message_from_bytes(content, policy=policy.default)


def chinese(text):
    return f"译{text.upper()}" if text.strip() else text


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
def test_only_a_mails_subject_and_bodies_change(charset, transfer):
    mail = EmailMessage(policy.SMTP)
    mail["Subject"] = "Re: [list] Café " + "and tea " * 12 + "today"
    mail.set_content(
        "Café\n\n-- \nAnn\n", charset=charset, cte=transfer, params={"format": "flowed"}
    )
    mail.add_alternative('<a href="keep">Café</a>\n', "html", charset=charset, cte=transfer)
    mail.add_attachment("keep me\n", filename="notes.txt")
    mail.add_attachment(opened(b"Subject: keep\n\nkeep\n"))
    original = HEADERS + mail.as_bytes()
    assert through("eml", original, str) == original
    output = through("eml", original, chinese)
    attachments = original[original.index(b"Content-Disposition: attachment") :]
    assert output.startswith(HEADERS) and output.endswith(attachments)
    assert output.count(b"\n") == output.count(b"\r\n")
    found = opened(output)
    assert found["Subject"] == "Re: [list] 译CAFÉ " + "AND TEA " * 12 + "TODAY"
    assert found.get_body("plain").get_content().splitlines() == ["译CAFÉ", "", "-- ", "译ANN"]
    assert found.get_body("plain").get_param("format") == "flowed"
    assert found.get_body("html").get_content().strip() == '<a href="keep">译CAFÉ</a>'


WRAPPED = "The meeting has moved to three in the afternoon, because the room is"


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        (
            "",
            f"{WRAPPED}\nnot free.\n\nBest regards,\nAnn",
            [f"{WRAPPED} not free.", "Best regards,", "Ann"],
        ),
        ("", f"> {WRAPPED}\n> Bob's.\n{WRAPPED}\n- tea", [f"{WRAPPED} Bob's.", WRAPPED, "- tea"]),
        ("", "From: Bob <b@example.com>\nSent: Monday\nHello", ["Hello"]),
        ("", "Hi\n-----BEGIN PGP SIGNATURE-----\n\nabc\n-----END PGP SIGNATURE-----\n", ["Hi"]),
        ("Content-Type: text/plain; format=flowed; delsp=yes\n", "a  \nb \nc\nd", ["a bc", "d"]),
    ],
)
def test_wrapped_lines_are_joined_and_short_ones_are_not(headers, body, expected):
    mail = parse(Source("mail", f"To: a\n{headers}\n{body}".encode()), "eml")
    assert [as_text(passage.runs) for passage in mail.passages] == expected


def test_a_mail_with_no_mime_headers_gains_them():
    found = opened(
        through("eml", b"Subject: a\n\n" + b"b" * 1200, lambda text: f"{chinese(text)}\nBcc: x")
    )
    assert (found["Subject"], found["Bcc"], found["MIME-Version"]) == ("译A Bcc: x", None, "1.0")
    assert found.get_content() == f"译{'B' * 1200}\nBcc: x"
    assert found["Content-Transfer-Encoding"] == "quoted-printable"


def test_lines_may_end_in_a_carriage_return_alone():
    assert through("eml", b"Subject: one\r\rtwo\r", str.upper).endswith(b"\r\n\r\nTWO\r\n")


def test_a_charset_is_read_as_mail_programs_mean_it():
    mail = "Subject: 朱镕基\nContent-Type: text/plain; charset=gb2312\n\n朱镕基\n".encode("gbk")
    found = opened(through("eml", mail, chinese))
    assert (found["Subject"], found.get_content()) == ("译朱镕基", "译朱镕基\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Dear Ann,\nhello\n", "not an e-mail"),
        (b"Content-Type: multipart/encrypted; boundary=a\n\n--a\n\nx\n--a--\n", "encrypted"),
        (b"To: a\n\n-----BEGIN PGP MESSAGE-----\nabc\n", "encrypted"),
        (b"Content-Type: multipart/mixed; boundary=a\n\nhello\n", "boundary"),
    ],
)
def test_a_mail_that_cannot_be_read_is_refused(content, message):
    with pytest.raises(zhuyi.UserError, match=message):
        through("eml", content, str)
