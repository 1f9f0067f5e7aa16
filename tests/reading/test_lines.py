import bz2
import gzip
import lzma

import pytest

from zhuyi import UserError
from zhuyi.reading import lines as reading
from zhuyi.reading.parallel import read_parallel
from zhuyi.reading.tables import Table

LINES = ["机器学习", "", "Grüße\tfrom here", "last"]
TEXT = "\n".join(LINES) + "\n"
PAIRS = [
    ("你好，世界", "Hello, world"),
    ("他说“好”", 'He said "fine"; then left'),
    ("谢谢", "Thanks"),
]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = '你好，世界,"Hello, world"\n他说“好”,"He said ""fine""; then left"\n谢谢,Thanks\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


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
    ],
)
def test_legacy_encodings_are_read_with_a_notice(saved, caplog, text, encoding):
    lines = ["plain"] * 60_000 + [text]
    assert reading.read_all_lines(saved("\n".join([*lines, ""]).encode(encoding))) == lines
    assert "--encoding" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Сегодня хорошая погода.", "cp1251"), ("Příliš žluťoučký kůň úpěl.", "cp1250")],
)
def test_a_doubtful_encoding_is_asked_for(saved, text, encoding):
    path = saved(f"{text}\n".encode(encoding))
    with pytest.raises(UserError, match=r"file is not UTF-8.*--encoding"):
        reading.read_all_lines(path)
    assert reading.read_all_lines(path, encoding) == [text]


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


@pytest.mark.parametrize(
    "content",
    [
        TSV,
        CSV,
        "source\ttarget\n" + TSV,
        "My corpus\n\nChinese\tEnglish\n" + TSV,
        "Exported on May 3, 2024\n,\nzh,en\n" + CSV + ",\n\n",
        "My corpus\n" + CSV,
        "sep=,\n" + CSV,
        CSV.replace(',"', ';"').replace(",T", ";T"),
        CSV.replace(',"', '\t"').replace(",T", "\tT"),
        CSV.replace("Hello, world", "Hello,\nworld"),
        TSV.replace("\n", "\tCC-BY 2.0 (France)\n"),
        "".join(f"{n}\t{source}\t{n + 7}\t{target}\n" for n, (source, target) in enumerate(PAIRS)),
        "id\ttarget\tsource\n" + "".join(f"x\t{target}\t{source}\n" for source, target in PAIRS),
    ],
    ids=range(13),
)
def test_tables_give_the_same_pairs(saved, content):
    assert list(Table(saved(content)).pairs()) == PAIRS


def test_quotes_in_a_plain_tsv_are_text(saved):
    pairs = [('"Go', "a"), ('on," he said.', "b"), ('"Yes."', '"Ja."')]
    assert list(Table(saved("".join(f"{s}\t{t}\n" for s, t in pairs))).pairs()) == pairs


def test_languages_or_numbers_choose_the_columns(saved):
    path, flipped = saved("zh\ten\n" + TSV), [pair[::-1] for pair in PAIRS]
    assert list(Table(path, source_lang="English", target_lang="zh-CN").pairs()) == flipped
    assert list(Table(path, columns=(2, 1)).pairs()) == flipped


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "再见,Bye, then\n", "line 4: 3 cells"),
        (CSV + '再见,"Bye\n', "line 4: broken quoting"),
        ("one column\nonly\n", "no two columns"),
        ("\n\n", "is empty"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(saved, content, message):
    with pytest.raises(UserError, match=message):
        list(Table(saved(content)).pairs())
