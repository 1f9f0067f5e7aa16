import json

import openpyxl
import pytest

from zhuyi import UserError
from zhuyi.reading.pairs import read_pairs
from zhuyi.reading.tables import Selection

PAIRS = [
    ("你好，世界", "Hello, world"),
    ("他说“好”", 'He said "fine"; then left'),
    ("谢谢", "Thanks"),
]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = '你好，世界,"Hello, world"\n他说“好”,"He said ""fine""; then left"\n谢谢,Thanks\n'


def read(path, **selection):
    return [pair[1:] for pair in read_pairs(path, Selection(**selection)).rows]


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
        *(
            f"{header}\n" + "".join(row.format(*pair, n=n) + "\n" for n, pair in enumerate(PAIRS))
            for header, row in {
                "id\tChinese\tEnglish": "{n}\t{}\t{}",
                "ID\tzh\ten": "menu.item{n}\t{}\t{}",
                "序号\t中文术语\t英文术语\t备注": "{n}\t{}\t{}\t已审核",
                "source_id\tsource_text\ttarget_id\ttarget_text": "{n}\t{}\t7{n}\t{}",
                "source_lang\ttarget_lang\tsource\ttarget": "zh\ten\t{}\t{}",
                "key\tChinese (Simplified)\tEnglish (US)": "open\t{}\t{}",
                "\tone\tother": "{n}\t{}\t{}",
                "Zeile\tVorlage\tFassung": "{n}\t{}\t{}",
                "": "2024-05-0{n}\tmenu.item{n}\t{}\t{}",
            }.items()
        ),
        "id\ttarget\tsource\n" + "".join(f"x\t{target}\t{source}\n" for source, target in PAIRS),
    ],
    ids=range(22),
)
def test_tables_give_the_same_pairs(saved, content):
    assert read(saved(content)) == PAIRS


def test_quotes_in_a_plain_tsv_are_text(saved):
    pairs = [('"Go', "a"), ('on," he said.', "b"), ('"Yes."', '"Ja."')]
    assert read(saved("".join(f"{s}\t{t}\n" for s, t in pairs))) == pairs


def test_languages_or_numbers_choose_the_columns(saved):
    path, flipped = saved("zh\ten\n" + TSV), [pair[::-1] for pair in PAIRS]
    assert read(path, source_lang="English", target_lang="zh-CN") == flipped
    assert read(path, columns=(2, 1)) == flipped


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "再见,Bye, then\n", "line 4: 3 cells"),
        (CSV + '再见,"Bye\n', "line 4: broken quoting"),
        ("one column\nonly\n", "no two columns"),
        ("\n\n", "is empty"),
        ("zh,en\n" + CSV + "再见,Bye, then\n", "line 5: 3 cells.*columns=.1, 2."),
        ("zh,en\n" + CSV + "好,再见,Bye\n", "line 5: 3 cells"),
        ("1,Open\n2,Close\n", "can't tell which two columns"),
        ("id,English\n7,Open\n2,Close\n", "can't tell which two columns"),
        ("en,de,fr\ncat,Katze,chat\n", "columns=.1, 2., or give 'source_lang'"),
        ("source,target 1,target 2\ncat,Katze,Kater\n", "several columns could be the target"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(saved, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(content))


def test_the_columns_taken_are_said_and_their_languages_returned(saved, caplog):
    found = read_pairs(saved("id,English,繁體中文\n1,Open,打開\n"), Selection())
    assert found[1:] == ("en", "zh-hant")
    assert "source is column 2 (English) and the target is column 3 (繁體中文)" in caplog.text


@pytest.mark.parametrize("first", [("机器学习", "machine learning"), ("术语", "term")])
@pytest.mark.parametrize("second", [("翻译", "translation"), ("原文", "target"), ("it", "es")])
def test_only_the_first_full_row_can_be_a_header(saved, first, second):
    pairs = [first, second, ("咖啡", "coffee")]
    assert read(saved("".join(f"{s}\t{t}\n" for s, t in pairs))) == pairs


def test_a_header_in_other_languages_than_those_wanted_is_refused(saved):
    with pytest.raises(UserError, match=r"no column is in English.*If the first row is a pair"):
        read(saved("it,es\ncat,Katze\n"), source_lang="en", target_lang="de")


def test_id_is_indonesian_only_above_text(saved):
    assert read(saved("id,en\nkopi,coffee\n")) == [("kopi", "coffee")]
    table = saved("en,de,id\ncoffee,Kaffee,kopi\n")
    assert read(table, source_lang="id", target_lang="en") == [("kopi", "coffee")]


def test_a_task_may_have_numbers_on_one_side(saved):
    assert read(saved("12\ttwelve\n3\tthree\n")) == [("12", "twelve"), ("3", "three")]


def test_cells_past_the_header_are_notes(saved, caplog):
    assert read(saved("zh,en\n茶,tea,approved by Li\n水,water\n酒,wine\n"))[0] == ("茶", "tea")
    assert "taken for notes. The first is line 2" in caplog.text


def test_a_workbook_is_read_like_a_csv(tmp_path, saved, caplog):
    book = openpyxl.Workbook()
    for row in [["Terms"], [], [None, "No.", "zh", "en"], *([None, 1.0, *p] for p in PAIRS)]:
        book.active.append(row)
    book.create_sheet("Old").append(["a", "b"])
    book.save(tmp_path / "terms.xlsx")
    assert read(tmp_path / "terms.xlsx") == PAIRS and "and not 'Old'" in caplog.text
    with pytest.raises(UserError, match="as a workbook"):
        read(saved("no workbook", "broken.xlsx"))


@pytest.mark.parametrize(
    "value",
    [
        PAIRS,
        dict(PAIRS),
        [{"id": 7, "target": target, "source": source} for source, target in PAIRS],
        {"version": 1, "data": [{"translation": {"en": t, "zh": s}} for s, t in PAIRS]},
        {"en": [target for _, target in PAIRS], "zh": [source for source, _ in PAIRS]},
    ],
)
def test_json_pairs(saved, value):
    path = saved(json.dumps(value, indent=1).encode("utf-16"), "pairs.json")
    assert read(path, source_lang="zh") == PAIRS


@pytest.mark.parametrize(
    ("root", "concept", "language"),
    [
        ("martif", "termEntry", "langSet"),
        ('tbx xmlns="urn:iso:std:iso:30042:ed-2"', "conceptEntry", "langSec"),
    ],
)
def test_tbx_gives_the_preferred_terms(saved, root, concept, language):
    def section(code, *terms):
        groups = (
            f"<tig><term>{term}</term><termNote>{note}</termNote></tig>" for term, note in terms
        )
        return f'<{language} xml:lang="{code}">{"".join(groups)}</{language}>'

    english = ("joe", "deprecatedTerm-admn-sts"), ("java", ""), ("coffee", "preferredTerm-admn-sts")
    entry = f"<{concept}>{section('en', *english)}{section('zh-CN', ('咖啡', ''))}</{concept}>"
    path = saved(f'<{root} xml:lang="en">{entry}</{root.split()[0]}>', "terms.tbx")
    assert read(path) == [("coffee", "咖啡")]
    assert read(path, source_lang="zh", target_lang="en") == [("咖啡", "coffee")]
