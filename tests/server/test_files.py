import gzip
import io
import json
import logging
import tempfile
from logging.handlers import BufferingHandler

import docx
import pytest
import requests

from zhuyi.documents.formats import BY_EXTENSION, Format

ANSWER = "three hundred forty two"
NDJSON = {"Accept": "application/x-ndjson"}


def word_file():
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph("三百四十二")
    document.save(content)
    return content.getvalue()


FILES = {
    "a.txt": "三百四十二\r\n\r\n七".encode("utf-16"),
    "a.md": "# 七\n\n`七` 三百四十二\n".encode(),
    "a.html": "<script>alert(1)</script><p>三百四十二</p>".encode(),
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n三百四十二\n".encode(),
    "a.json": '{"七": "三百四十二"}'.encode(),
    "strings.xml": '<resources><string name="a">三百四十二</string></resources>'.encode(),
    "a.csv": "id,title\n七,三百四十二\n".encode(),
    "zh.yml": "zh:\n  items:\n    other: 三百四十二\n".encode(),
    "plurals.json": '{"item_other": "三百四十二"}'.encode(),
    "a.txt.gz": gzip.compress("三百四十二".encode(), mtime=0),
    "A.DOCX": word_file(),
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the server's temporary files would be left."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("name", FILES)
def test_a_file_comes_back_as_from_the_command(server, numbers, saved, tmp_path, scratch, name):
    reply = server.upload(name, FILES[name], source="auto").json()
    download = requests.get(reply["translatedFileUrl"])
    numbers.translate_file(saved(FILES[name], name), tmp_path / "out")
    assert download.content == (tmp_path / "out").read_bytes() != FILES[name]
    assert reply["detectedLanguage"]["language"] == "zh-Hans" and ".en." in reply["name"]
    assert download.headers["content-type"] == "application/octet-stream"
    assert download.headers["content-disposition"].startswith("attachment;")
    assert not list(scratch.iterdir())


def test_a_large_upload_needs_no_temporary_file(server, scratch):
    scratch.rmdir()
    assert server.upload("a.html", f"<p>七</p><!--{'x' * 2_000_000}-->").ok


def test_every_format_is_offered(server):
    offered = server.get("/frontend/settings").json()["supportedFilesFormat"]
    assert {BY_EXTENSION.get(each, "android") for each in offered} == set(Format.__args__)


def test_a_tables_columns_can_be_named(server):
    for columns, expected in (("a", "seven,八,九"), (["a", "3"], "seven,八,nine")):
        link = server.upload("a.csv", "a,b,c\n七,八,九", columns=columns).json()[
            "translatedFileUrl"
        ]
        assert requests.get(link).text == f"a,b,c\n{expected}"


@pytest.mark.parametrize(
    ("name", "content", "fields", "message"),
    [
        ("a.rtf", b"{}", {}, "a.rtf is not in a format that this server reads"),
        ("a.txt", b"%PDF-1.4", {}, "a.txt is a PDF"),
        ("package.json", b"{}", {}, "package.json is a program's configuration"),
        ("a.docx", b"junk", {}, "a.docx is"),
        ("a.json", b"{", {}, "a.json"),
        ("a.txt", b"\xff\xfe\xfd", {"encoding": "utf-8"}, "a.txt"),
        ("a.txt", b"x", {"encoding": "nonsense"}, "nonsense"),
        ("a.txt", b"This one is in English.", {"source": "auto"}, "in English already"),
        ("a.txt", "Привет, как дела?".encode(), {"source": "auto"}, "Russian"),
        ("a.txt", b"", {"source": "auto"}, "no text"),
        ("a.txt", b"x", {"target": "de"}, "not supported"),
        (None, b"x", {}, "'file'"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused(server, scratch, name, content, fields, message):
    reply = server.upload(name, content, **fields)
    error = reply.json()["error"]
    assert reply.status_code == 400 and message in error
    assert "--" not in error and str(scratch) not in error and not list(scratch.iterdir())


def test_a_name_stays_a_name(server):
    reply = server.upload("../../报告;\u202e" + "长" * 200 + "'.txt", "七".encode()).json()
    assert reply["name"].endswith("长'.en.txt") and "/" not in reply["name"]
    header = requests.get(reply["translatedFileUrl"]).headers["content-disposition"]
    assert header.isascii() and header.endswith("%E9%95%BF%27.en.txt")


def test_warnings_and_notices_go_to_the_user_and_not_to_the_log(server, monkeypatch):
    log = BufferingHandler(100)  # where the command puts its own
    monkeypatch.setattr(logging.getLogger("zhuyi"), "handlers", [log])
    content = "三百四十二，这是一个很长的句子。\nПривет, как дела?\n".encode("gb18030")
    reply = server.upload("secret.txt", content, glossary='{"三百": "CCC"}').json()
    assert "CCC" in requests.get(reply["translatedFileUrl"]).text
    assert reply["warnings"][0]["message"].startswith("Reading secret.txt as")
    assert {"kind": "language", "place": "line 2"}.items() <= reply["warnings"][-1].items()
    assert reply["warningCount"] == len(reply["warnings"]) and not log.buffer


def test_files_are_limited(serve):
    server = serve(max_file_bytes=2000, max_file_characters=100, max_body_bytes=1000)
    for size in (2001, 200_000):
        reply = server.upload("a.txt", b"a" * size)
        assert (reply.status_code, reply.json()["limit"]) == (413, 2000)
    assert "the limit is 100" in server.upload("a.txt", b"a" * 101).json()["error"]
    assert "with its markup" in server.upload("a.html", b"<br>" * 76).json()["error"]
    assert server.upload("a.html", b'<img src="data:image/png;base64,%s">' % (b"A" * 999)).ok
    two = [("file", ("a.txt", b"a")), ("file", ("b.txt", b"b"))]
    reply = server.post("/translate_file?source=zh&target=en", files=two)
    assert reply.status_code == 400 and "Too many files" in reply.json()["error"]


def test_links_are_secret_and_expire(serve, server):
    links = [server.upload("a.txt", "七".encode()).json()["translatedFileUrl"] for _ in range(2)]
    assert len(set(links)) == 2 and len(links[0].split("/")[-1]) >= 32
    assert requests.get(links[0][:-1]).status_code == 404
    brief = serve(file_lifetime=0.05, public_url="https://example.com/zhuyi/")
    link = brief.upload("a.txt", "七".encode()).json()["translatedFileUrl"]
    brief.wait_until(lambda: brief.metric("stored_bytes") == 0)
    path = link.removeprefix("https://example.com/zhuyi")
    assert path.startswith("/download_file/") and brief.get(path).json()["code"] == "expired"


def test_a_full_store_drops_only_what_has_been_fetched(serve):
    server = serve(max_stored_bytes=2500)
    first, second, refused = (server.upload("a.txt", "七".encode()) for _ in range(3))
    assert refused.status_code == 429 and "store" in refused.json()["error"]
    first, second = (each.json()["translatedFileUrl"] for each in (first, second))
    assert requests.get(second).text == requests.get(second).text == "seven"
    assert server.upload("a.txt", "七".encode()).ok
    assert (requests.get(first).text, requests.get(second).status_code) == ("seven", 404)
    assert server.upload("a.txt", b"a" * 2000).status_code == 413


def test_progress_is_streamed_and_a_hang_up_stops_the_file(server, hold):
    content, stored = ("三百四十二\n" * 1000 + "等").encode(), server.metric("stored_bytes")
    with server.upload("a.txt", content, NDJSON, stream=True) as reply:
        lines = map(json.loads, reply.iter_lines(chunk_size=None))
        assert {"progress": {"done": 4000, "total": 5001}} in lines
    server.wait_until(lambda: not hold.waiting and server.metric("queue_depth") == 0)
    assert (server.metric("stored_bytes"), server.metric("queue_characters")) == (stored, 0)

    hold.released.set()
    last = json.loads(server.upload("a.txt", content, NDJSON).text.splitlines()[-1])
    assert requests.get(last["translatedFileUrl"]).text.count(ANSWER) == 1000
    assert json.loads(server.upload("a.rtf", b"", NDJSON).text.splitlines()[-1])["code"] == "format"


@pytest.mark.parametrize("name", ["İzmir", "a.txt.b"])
def test_a_name_keeps_its_stem(server, name):
    assert server.upload(f"{name}.TXT", "七").json()["name"] == f"{name}.en.txt"


def test_a_file_that_was_in_the_target_language_is_not_called_translated(server):
    chinese, pair = "我昨天在图书馆读了一本新书。\n" * 5, {"source": "en", "target": "zh"}
    assert server.upload("a.txt", chinese, **pair).json()["code"] == "same_language"
    assert server.upload("a.txt", f"{chinese}seven hundred", **pair).json()["mostlyInTarget"]
    assert "mostlyInTarget" not in server.upload("a.txt", "seven hundred", **pair).json()
