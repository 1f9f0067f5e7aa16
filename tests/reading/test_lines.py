import bz2
import gzip
import lzma

import pytest

from zhuyi import UserError
from zhuyi.reading import lines as reading
from zhuyi.reading.parallel import read_parallel

LINES = ["机器学习", "", "Grüße\tfrom here", "last"]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        *(
            TEXT.encode(code)
            for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        *(module.compress(TEXT.encode("utf-16")) for module in (bz2, lzma)),
        gzip.compress(TEXT.encode(), mtime=0),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT[:-1],
    ],
    ids=range(11),
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, content):
    assert reading.read_all_lines(saved(content)) == LINES


def test_only_line_feeds_end_lines_across_any_chunk_edge(saved, monkeypatch):
    lines = ["a\rb\u2028c\x85d\x0ce", "é学👍", "f"]
    for size in range(8, 20):
        monkeypatch.setattr(reading, "_CHUNK_BYTES", size)
        assert reading.read_all_lines(saved("\r\n".join(lines))) == lines


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("我们今天学习机器翻译。", "gb18030"),
        ("我們今天學習機器翻譯。", "big5"),
        ("今日は機械翻訳を勉強します。", "shift_jis"),
        ("Die Größe der Tür – „schön“.", "cp1252"),
        ("Un café très chaud, s’il vous plaît.", "cp1252"),
        ("Сегодня хорошая погода.", "cp1251"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", "cp1250"),
    ],
)
def test_legacy_encodings_are_read_with_a_notice(saved, caplog, text, encoding):
    lines = ["plain"] * 60_000 + [text]
    assert reading.read_all_lines(saved("\n".join([*lines, ""]).encode(encoding))) == lines
    assert "'encoding'" in caplog.text


def test_gbk_may_start_with_a_line_that_is_also_utf_8(saved):
    lines = ["学习", "我们今天学习机器翻译。"]
    assert reading.read_all_lines(saved("\n".join(lines).encode("gbk"))) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("机器学习\n很有意思\n".encode() + b"\xff\n", "line 3"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "cut off"),
        (b"PK\x03\x04rest", "Office"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\x01\x02", "not plain text"),
        (b"ok\n" + b"a" * 1_000_001, "line 2: over the limit"),
    ],
    ids=range(5),
)
def test_unreadable_files_are_refused_with_the_cause(saved, content, message):
    with pytest.raises(UserError, match=message):
        reading.read_all_lines(saved(content))


def test_unequal_files_are_refused_with_both_names_and_counts(saved):
    with pytest.raises(UserError, match=r"a\.txt has 2 lines, but .*b\.txt has 3"):
        list(read_parallel(saved("1\n2\n", "a.txt"), saved("1\n2\n3", "b.txt")))


def test_the_first_accent_may_come_after_a_million_lines(saved):
    lines = reading.read_all_lines(saved("plain line\n" * 1_000_001 + "café\n"))
    assert len(lines) == 1_000_002 and lines[-1] == "café"


def test_the_encoding_flag_overrules_all_but_a_byte_order_mark(saved):
    assert reading.read_all_lines(saved("é".encode("mac-roman")), "mac-roman") == ["é"]
    assert reading.read_all_lines(saved("é".encode("utf-16")), "mac-roman") == ["é"]
