import io
import re
import zipfile

import pytest
from lxml import etree

import zhuyi
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import text_run

PREFIXES = "office text table draw style svg fo xlink presentation chart officeooo calcext"
STYLES = """<office:automatic-styles>
<style:style style:name="R" style:family="text"><style:text-properties officeooo:rsid="1" fo:language="en"/></style:style>
<style:style style:name="B" style:family="text"><style:text-properties fo:font-weight="bold" officeooo:rsid="2"/></style:style>
<style:style style:name="B2" style:family="text"><style:text-properties fo:font-weight="bold"/></style:style>
<style:style style:name="Up" style:family="text"><style:text-properties style:text-position="super 58%"/></style:style>
</office:automatic-styles>"""


def part(inside):
    declared = "".join(f' xmlns:{prefix}="urn:{prefix}"' for prefix in PREFIXES.split())
    return f"<office:document{declared}>{inside}</office:document>"


def package(body, others=None):
    members = {"mimetype": "odf", "content.xml": part(f"{STYLES}<office:body>{body}</office:body>")}
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in (members | (others or {})).items():
            archive.writestr(name, content)
    return out.getvalue()


def translated(content, translate=str.upper, columns=()):
    """The body of the output, and the passages."""
    document = parse(Source("file", content, columns=columns), "odt")
    runs = [
        [text_run(translate(r.text)) if r.kind == "text" else r for r in p.runs]
        for p in document.passages
    ]
    text = zipfile.ZipFile(io.BytesIO(document.render(runs, "en"))).read("content.xml").decode()
    etree.XML(text)
    return re.search("<office:body>(.*)</office:body>", text, re.S)[1], document.passages


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


GREEK = {code: code - 32 for code in range(ord("α"), ord("ρ"))}


def test_only_the_text_changes():
    body = f"""<text:tracked-changes><text:deletion><text:p>keep</text:p></text:deletion></text:tracked-changes>
<text:h>αβ <text:bookmark-start text:name="b"/>γδ<text:bookmark-end text:name="b"/></text:h>
<text:p>αβ {span("B", "γ")}, <text:a xlink:href="keep">δ {span("B", "ε")}</text:a><text:tab/>ζ <text:s/>&amp; <text:date>keep</text:date> {span("Source_20_Text", "keep")}\
<text:note><text:note-citation>i</text:note-citation><text:note-body><text:p>ηθ</text:p></text:note-body></text:note>\
<text:bookmark-ref text:reference-format="text">γδ</text:bookmark-ref></text:p>
<text:p><draw:frame><svg:desc>ικ</svg:desc><draw:text-box><text:p>λμ</text:p></draw:text-box></draw:frame></text:p>
<table:table-cell office:value-type="date"><text:p>keep</text:p></table:table-cell>"""
    assert translated(package(body), str)[0] == body
    assert translated(package(body))[0] == body.translate(GREEK)


def test_spans_that_look_alike_are_one():
    body = f"<text:p>Th{span('R', 'is is')} a {span('B', 'bo')}{span('B2', 'ld')} m{span('Up', '2')}</text:p>"
    output, [passage] = translated(package(body))
    assert [run.text or run.name for run in passage.runs] == [
        "This is a ",
        "format",
        "bold",
        "format",
        " m",
        "sup",
        "2",
        "sup",
    ]
    assert output == f"<text:p>THIS IS A {span('B', 'BOLD')} M{span('Up', '2')}</text:p>"


def test_the_commonest_format_needs_no_tags():
    output, [passage] = translated(package(f"<text:p>{span('B', 'nearly all')}, ok</text:p>"))
    assert passage.runs[0].text == "nearly all"
    assert output == f"<text:p>{span('B', 'NEARLY ALL')}, OK</text:p>"


def test_a_place_is_one_that_a_reader_can_find():
    slides = "<draw:page/><draw:page><text:p>Plan</text:p><presentation:notes><text:p>Slowly</text:p></presentation:notes></draw:page>"
    master = "<style:master-page><text:p>keep</text:p><style:footer><text:p>Private</text:p></style:footer></style:master-page>"
    chart = "<office:body><chart:chart><text:p>Sales</text:p><svg:desc>Sheet1.A1</svg:desc></chart:chart></office:body>"
    content = package(slides, {"styles.xml": part(master), "Object 1/content.xml": part(chart)})
    places = [passage.place for passage in translated(content)[1]]
    assert places == [
        "slide 2 (“Plan”)",
        "slide 2, notes (“Slowly”)",
        "footer (“Private”)",
        "chart (“Sales”)",
    ]


def cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def workbook(*rows, after=""):
    inside = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    settings = '<table:calculation-settings table:use-regular-expressions="false"/>'
    return f'<office:spreadsheet>{settings}<table:table table:name="My sheet">{inside}</table:table>{after}</office:spreadsheet>'


def test_columns_split_a_repeated_cell():
    header, repeats = cell("Name") + cell("Note") + cell("Other"), "table:number-columns-repeated"
    body = workbook(header, cell("red box", f'{repeats}="3"'))
    output, [passage] = translated(package(body), columns=["Note"])
    kept, changed = (cell(text, f'{repeats}="1"') for text in ("red box", "RED BOX"))
    assert (output, passage.place) == (
        workbook(header, kept + changed + kept),
        "My sheet!B2 (“red box”)",
    )


def formula(text):
    return cell("keep", f"table:formula='of:={text}' office:value-type=\"string\"")


@pytest.mark.parametrize(
    ("last", "after"),
    [
        (formula('COUNTIF([.A1:.A2];"*late*")'), ""),
        (formula('IF([$&apos;My sheet&apos;.$A$1]="very late";1;0)'), ""),
        (formula("LEN([.A1])"), ""),
        (
            formula("LEN(state)"),
            '<table:named-range table:name="State" table:cell-range-address="$\'My sheet\'.$A$1"/>',
        ),
        (
            "",
            "<calcext:conditional-format calcext:target-range-address=\"'My sheet'.A1:'My sheet'.A2\"><calcext:condition calcext:value='contains-text(\"late\")'/></calcext:conditional-format>",
        ),
        ("", '<table:filter-condition table:value="late" table:operator="contains"/>'),
        ("", '<table:filter-condition table:value="very late"/>'),
        ("", '<table:data-pilot-field table:source-field-name="very late"/>'),
        (
            "",
            '<table:content-validation table:condition=\'of:cell-content-is-in-list("very late";"x")\'/>',
        ),
    ],
)
def test_a_text_that_the_workbook_depends_on_stays(last, after):
    body = workbook(cell("very late") + cell("red box"), last, after=after)
    assert translated(package(body))[0] == body.replace("red box", "RED BOX")


def test_texts_that_are_compared_stay_apart():
    body = workbook(cell("car") + cell("auto"), formula("[.A1]=[.B1]"))
    assert translated(package(body), lambda _: "Wagen")[0] == body.replace(">car<", ">Wagen<")


def test_a_formula_shows_the_translation_of_what_it_showed():
    body = workbook(cell("red box") + formula("[.A1]").replace("keep", "red box"))
    assert translated(package(body))[0] == body.replace("red box", "RED BOX")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (package("", {"META-INF/manifest.xml": "<manifest:encryption-data/>"}), "has a password"),
        (b"plain text", "not a valid OpenDocument file"),
    ],
    ids=["password", "damage"],
)
def test_a_file_that_cannot_be_read_is_refused(content, message):
    with pytest.raises(zhuyi.UserError, match=message):
        translated(content)
