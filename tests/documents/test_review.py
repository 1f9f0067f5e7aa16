"""A report as a spreadsheet, and corrections on their way back from it."""

import json
from pathlib import Path

import docx
import openpyxl
import pytest

import zhuyi
from zhuyi.documents.corpora import read_corpus
from zhuyi.reading.tables import Selection

NUMBER, WORDS = "三百四十二", "three hundred forty two"
DATE, DAY = "五月十七日", "the seventeenth of May"


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("zh").mkdir()
    Path("zh/a.md").write_text(f"# {DATE}\n\n[{NUMBER}](b.md)\n\n{DATE}\n", "utf-8")
    return lambda **options: model.translate_file("zh", "en", **options)


def rows(name="r.xlsx"):
    return list(openpyxl.load_workbook(name).active.iter_rows(min_row=2, values_only=True))


def correct(corrections, name="r.xlsx"):
    """By the end of their places."""
    book = openpyxl.load_workbook(name)
    for place, text in corrections.items():
        [row] = [row for row in book.active.iter_rows() if row[0].value.endswith(place)]
        row[2].value = text
    book.save(name)


def test_the_worst_come_first_and_all_text_is_text(run):
    texts = ["=1+1 七", "+七", "007", "<r>七</r>", "Привет, как дела?"]
    Path("zh/b.txt").write_text("\n".join(texts), "utf-8")
    run(report="r.xlsx")
    page = openpyxl.load_workbook("r.xlsx").active
    headings = "Place", "Source", "Translation", "Warnings", "Confidence"
    assert next(page.iter_rows(values_only=True))[:5] == headings
    assert {cell.data_type for column in "ABC" for cell in page[column]} == {"s"}
    assert {row[1] for row in rows()} >= set(texts)
    ranks = [(not row[3], row[4]) for row in rows()]
    assert ranks == sorted(ranks) and not ranks[0][0]


def test_a_correction_goes_to_its_own_place_with_its_markup_and_lasts(run):
    run(report="r.xlsx")
    correct({"line 1": "May 17", "line 3": "342 [1"})
    run(memory="r.xlsx")
    expected = f"# May 17\n\n[342 \\[1](b.md)\n\n{DAY}\n"
    assert Path("en/a.md").read_text() == expected
    run(beam=1)
    assert Path("en/a.md").read_text() == expected
    corpus = read_corpus([Path("r.xlsx")], Selection(), None)
    assert (NUMBER, "342 [1") in [pair[1:] for pair in corpus.rows] and corpus.target_lang == "en"


def test_an_edit_made_after_the_report_outlasts_a_correction(run):
    run(report="r.xlsx")
    correct({"line 1": "May 17"})
    Path("en/a.md").write_text(Path("en/a.md").read_text().replace(f"# {DAY}", "# 17 May"))
    assert run(memory="r.xlsx").unused == ["zh/a.md, line 1"]
    assert Path("en/a.md").read_text().startswith("# 17 May\n")


def test_a_later_report_covers_everything_and_destroys_no_review(run):
    run(report="r.xlsx")
    correct({"line 1": "May 17"})
    reviewed = Path("r.xlsx").read_bytes()
    run(report="r.xlsx")
    assert Path("r.xlsx").read_bytes() == reviewed
    Path("zh/b.md").write_text("七", "utf-8")
    run(report="r.xlsx")
    assert sorted(row[2] for row in rows()) == ["May 17", "seven", DAY, WORDS]
    assert Path("r.1.xlsx").read_bytes() == reviewed
    run(memory="r.xlsx")
    assert Path("en/a.md").read_text().startswith("# May 17\n")


def test_a_corrected_entry_of_a_po_file_is_no_longer_fuzzy(run):
    Path("zh/b.po").write_text('msgid "七"\nmsgstr ""\n\nmsgid "九"\nmsgstr ""\n', "utf-8")
    run(report="r.xlsx")
    correct({"b.po, line 1": "7"})
    run(memory="r.xlsx")
    expected = '\n\nmsgid "七"\nmsgstr "7"\n\n#, fuzzy\nmsgid "九"\nmsgstr "nine"\n'
    assert Path("en/b.po").read_text("utf-8").endswith(expected)


def test_two_reviews_of_an_office_file_lose_no_correction(run):
    document = docx.Document()
    document.add_paragraph().add_run("七").bold = True
    document.add_paragraph("九")
    document.save("zh/b.docx")
    run(report="r.xlsx")
    Path("s.xlsx").write_bytes(Path("r.xlsx").read_bytes())
    first, second = sorted(row[0] for row in rows() if "docx" in row[0])
    correct({first: "7"}), correct({second: "9"}, "s.xlsx")
    for options in ({"memory": "r.xlsx"}, {}, {"memory": "s.xlsx"}):
        run(**options)
    paragraphs = docx.Document("en/b.docx").paragraphs
    assert [each.text for each in paragraphs] == ["7", "9"] and paragraphs[0].runs[0].bold


def test_tags_stay_round_the_words_that_replace_the_drafts(tmp_path, saved):
    bundled, output = zhuyi.load(threads=1, target_lang="zh"), tmp_path / "zh.md"
    source, report = saved("A **workspace** holds your notes.", "en.md"), tmp_path / "r.xlsx"
    bundled.translate_file(source, output, report=report)
    correct({"line 1": rows(report)[0][2].replace("工作区", "笔记本")}, report)
    bundled.translate_file(source, output, memory=report)
    assert "**笔记本**" in output.read_text("utf-8")


def test_evaluate_lists_the_lines_that_got_better_and_worse(cli, saved):
    files = {"reference": "a b\nc d\ne f", "translations": "a b\nx y\ne", "baseline": "a\nc d\ne"}
    arguments = [f"--{key}={saved(text, key)}" for key, text in files.items()]
    report = json.loads(cli("evaluate", *arguments, "--json")[1])
    assert [[each["line"] for each in report[key]] for key in ("better", "worse")] == [[1], [2]]
    assert "1 of 3 lines got worse.\n  line 2, chrF -100.0" in cli("evaluate", *arguments)[1]
