"""What Office files hold besides paragraphs: formulas, tables, charts, fields and alt text."""

import re
import zipfile
from io import BytesIO

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

import zhuyi
from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import text_run

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
ROWS = [["item", "status"], ["red pen", "is late"], ["blue cup", "is done"], ["old hat", "on hold"]]


def saved(document):
    document.save(stream := BytesIO())
    return stream.getvalue()


def workbook(add, rows=ROWS):
    """With shared strings, as Excel writes them."""
    with xlsxwriter.Workbook(stream := BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("My data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        add(book, sheet)
    return stream.getvalue()


def values(content, **how):
    sheet = openpyxl.load_workbook(BytesIO(content), **how).worksheets[0]
    return [[cell.value for cell in row] for row in sheet]


def kept(content, translate=lambda text: f"neu {text[::-1]}"):
    found = [text for row in values(through("xlsx", content, translate)) for text in row]
    return {text for row in ROWS for text in row if text in found}


def member(content, name):
    return zipfile.ZipFile(BytesIO(content)).read(name)


STATUSES = {"is late", "is done", "on hold"}


@pytest.mark.parametrize(
    ("formulas", "expected"),
    [
        (['COUNTIF(B2:B4,"*late*")'], {"is late"}),
        (['COUNTIFS(B:B,"<>is done",A:A,"r?d*")'], {"is done", "red pen"}),
        (['SUMPRODUCT(--ISNUMBER(SEARCH("late",B2:B4)))'], STATUSES),
        (["LEN('My data'!$A$2)", "SUM(A:B)+COUNTA(A1:B4)"], {"red pen"}),
        (["VLOOKUP(A3,A2:B4,2,FALSE)", 'A2&"!"', "COUNTIF(B:B,B2)"], set()),
        (["VLOOKUP(A3,A2:B4,2)"], {"red pen", "blue cup", "old hat"}),
        (["B2", "D1", "LEFT(D2,2)"], {"is late"}),
        (["LEFT(A2,3)", "COUNTIF(D1,B2)"], {"red pen", "is late"}),
        (['COUNTIF(B2:B4,"*"&A2)'], {*STATUSES, "red pen"}),
        (['SUMIFS(C:C,B:B,B2,C:C,">="&C1)'], set()),
        (["LEN(INDEX(States,2))"], STATUSES),
    ],
    ids=range(11),
)
def test_a_text_stays_if_a_formula_depends_on_its_words(formulas, expected):
    def add(book, sheet):
        book.define_name("States", "='My data'!$B$2:$B$4")
        sheet.write_column("D1", [f"={formula}" for formula in formulas])

    assert kept(workbook(add)) == expected


def test_shared_formulas_and_rules_reach_all_their_cells():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["C2"] = "=LEN(A2)"
    with (
        zipfile.ZipFile(BytesIO(saved(book))) as old,
        zipfile.ZipFile(stream := BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<f>", b'<f t="shared" ref="C2:C3" si="0">'))
    assert kept(stream.getvalue()) == {"red pen", "blue cup"}
    rule = {"type": "text", "criteria": "containing", "value": "late"}
    assert kept(workbook(lambda _, sheet: sheet.conditional_format("B2:B4", rule))) == STATUSES


def test_a_translation_that_would_change_a_comparison_is_not_used():
    content = workbook(
        lambda _, s: s.write_column("D1", ["=COUNTIF(B2:B4,B2)", '=COUNTIF(A2:A4,"*x*")'])
    )
    words = {"is late": "same", "is done": "same", "old hat": "box"}
    assert kept(content, lambda text: words.get(text, text[::-1])) == {"is done", "old hat"}


@pytest.mark.parametrize(
    ("formula", "texts"),
    [("IF(A1,1,2)", ["TRUE"]), ("A1+1", ["5 May 2020"]), ("COUNTIF(A1,B1)", ["red", "re?"])],
)
def test_a_text_stays_if_it_is_read_as_a_value_or_a_wildcard(formula, texts):
    content = workbook(lambda _, sheet: sheet.write_formula("A2", formula), [[*texts, "May I?"]])
    assert values(through("xlsx", content, lambda text: f"{text} neu"))[0] == [*texts, "May I? neu"]


def test_a_sheets_headers_and_messages():
    def add(_, sheet):
        sheet.set_header("&Lr&&d&R&14page &P")
        messages = {"input_title": "t" * 31, "input_message": "a & b"}
        sheet.data_validation("C1", {"validate": "any", **messages})

    content = through("xlsx", workbook(add), lambda text: f"1 {text.upper()}")
    sheet = member(content, "xl/worksheets/sheet1.xml").decode().replace("&amp;", "&")
    assert ">&L1 R&&D&R&14 1 PAGE &P<" in sheet
    assert f'promptTitle="{"t" * 31}" prompt="1 A & B"' in sheet


def test_a_tables_headers_are_renamed_with_their_references():
    def add(book, sheet):
        columns = [
            {"header": "item"},
            {"header": "status"},
            {"header": "n", "formula": "=LEN([@item])"},
        ]
        sheet.add_table("A1:C4", {"name": "Orders", "columns": columns})
        sheet.write("E1", '=COUNTA(Orders[status],Orders[[#All],[item]:[status]])&"[n]"')

    words = {"item": "Ding #1", "status": 'Der "Stand"'}
    output = through("xlsx", workbook(add), lambda text: words.get(text, text.upper()))
    [header, first, *_] = values(output)
    assert header[:3] == ["Ding #1", 'Der "Stand"', "n"]
    assert (
        header[4] == '=COUNTA(Orders[Der "Stand"],Orders[[#All],[Ding \'#1]:[Der "Stand"]])&"[n]"'
    )
    assert first[:3] == ["red pen", "IS LATE", "=LEN([[#This Row],[Ding '#1]])"]
    table = openpyxl.load_workbook(BytesIO(output)).active.tables["Orders"]
    assert table.column_names == header[:3]
    assert "Ding" in table.tableColumns[2].calculatedColumnFormula.attr_text


def test_copies_of_a_cell_follow_it():
    def add(book, sheet):
        sheet.write_formula("D1", "=A2", None, "red pen")
        chart = book.add_chart({"type": "bar"})
        chart.add_series(
            {"categories": "='My data'!A2:A4", "values": "='My data'!C2:C4", "name": "all"}
        )
        sheet.insert_chart("F1", chart, {"description": "bars"})

    output = through("xlsx", workbook(add), str.upper)
    assert values(output, data_only=True)[0][3] == "RED PEN"
    assert re.findall(rb"<c:v>([^<]+)", member(output, "xl/charts/chart1.xml")) == [
        b"ALL", b"RED PEN", b"BLUE CUP", b"OLD HAT",
    ]  # fmt: skip
    assert b'descr="BARS"' in member(output, "xl/drawings/drawing1.xml")


def test_only_the_named_columns_change_though_they_share_a_string():
    content = workbook(lambda *_: None, [["item", "note"], ["red pen", "red pen"], ["cup", "N/A"]])
    document = parse(Source("a.xlsx", content, columns=["note"]), "xlsx")
    assert [passage.place for passage in document.passages] == ["My data!B2 (“red pen”)"]
    output = document.render([[text_run("Stift")]], "de")
    assert values(output) == [["item", "note"], ["red pen", "Stift"], ["cup", "N/A"]]


def test_a_slides_chart_is_translated_with_its_workbook():
    slides, data = pptx.Presentation(), CategoryChartData()
    data.categories = ["east", "west"]
    data.add_series("sales", [1, 2])
    slides.slides.add_slide(slides.slide_layouts[6])
    slide = slides.slides.add_slide(slides.slide_layouts[6])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "say it"
    places = [passage.place for passage in parse(Source("a", saved(slides)), "pptx").passages]
    assert places[:2] == ["slide 2, notes (“say it”)", "slide 2, chart, Sheet1!B1 (“sales”)"]
    output = through("pptx", saved(slides), str.upper)
    chart = pptx.Presentation(BytesIO(output)).slides[1].shapes[0].chart
    assert (list(chart.plots[0].categories), chart.series[0].name) == (["EAST", "WEST"], "SALES")
    assert values(chart.part.chart_workbook.xlsx_part.blob)[1] == ["EAST", 1]


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {W}>{paragraph}</w:p>"))
    return document


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_cross_references_alt_text_and_places():
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{k}"/></w:r>' for k in ("begin", "separate", "end")
    )
    field = (
        f"{begin}<w:r><w:instrText> REF a \\h</w:instrText></w:r>{separate}{run('results')}{end}"
    )
    simple = f'<w:fldSimple w:instr=" REF b ">{run("table 1")}</w:fldSimple>'
    picture = '<w:r><w:drawing><docPr name="a" descr="a &quot;cat&quot;"/></w:drawing></w:r>'
    document = word(run("see ") + field + simple + picture)
    document.sections[0].footer.paragraphs[0].text = "the last words of every page in this book"
    body = member(through("docx", saved(document), str.upper), "word/document.xml").decode()
    assert all(each in body for each in ("SEE ", "RESULTS", "TABLE 1", " REF a \\h", "A &#34;CAT"))
    places = [passage.place for passage in parse(Source("a", saved(document)), "docx").passages]
    assert places[-1] == "footer (“the last words of every page…”)"


def test_words_own_drop_cap_gets_the_first_letter():
    frame = '<w:pPr><w:framePr w:dropCap="drop" w:lines="3"/></w:pPr>'
    content = saved(word(frame + run("T"), run("he house")))
    output = docx.Document(BytesIO(through("docx", content, {"The house": "Das Haus"}.get)))
    assert [paragraph.text for paragraph in output.paragraphs] == ["D", "as Haus"]


def test_formatting_inside_a_word(tmp_path):
    font, up = '<w:rFonts w:ascii="Arial"/>', '<w:vertAlign w:val="superscript"/>'
    word(
        run("We don") + run("’", font) + run("t like the caf") + run("é", font) + run("."),
        run("We don’t like the café."),
        run("It holds 10") + run("3", up) + run(" ") + run("books."),
    ).save(tmp_path / "a.docx")
    zhuyi.load(target_lang="zh", threads=1).translate_file(tmp_path / "a.docx", tmp_path / "b.docx")
    split, plain, power = docx.Document(tmp_path / "b.docx").paragraphs
    assert split.text == plain.text and len(split.runs) == 1
    assert "10^3^" in "".join(f"^{r.text}^" if r.font.superscript else r.text for r in power.runs)
