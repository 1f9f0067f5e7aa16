import zipfile
from io import BytesIO

import docx
import openpyxl
import pptx
import pytest
from openpyxl.comments import Comment

import zhuyi
from helpers import through
from zhuyi.documents import archives
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def saved_bytes(document):
    document.save(stream := BytesIO())
    return stream.getvalue()


def zipped(members):
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return stream.getvalue()


def test_word_keeps_formats_tables_and_headers():
    document = docx.Document()
    paragraph = document.add_paragraph()
    for text, bold in (("A wo", None), ("rd is ", None), ("bold", True), (" here", None)):
        paragraph.add_run(text).bold = bold
    document.add_table(1, 1).cell(0, 0).text = "cell\ttab"
    document.sections[0].header.paragraphs[0].text = "top"
    words = {"A word is ": "<1> & ", "bold": "fett", " here": "!"}
    output = through("docx", saved_bytes(document), lambda text: words.get(text, text.upper()))
    found = docx.Document(BytesIO(output))
    assert [(r.text, r.bold) for r in found.paragraphs[0].runs] == [
        ("<1> & ", None),
        ("fett", True),
        ("!", None),
    ]
    assert found.tables[0].cell(0, 0).text == "CELL\tTAB"
    assert found.sections[0].header.paragraphs[0].text == "TOP"


def test_word_fields_links_and_text_boxes():
    def run(text):
        return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'

    def mark(kind):
        return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'

    def field(code, shown):
        return f"{mark('begin')}<w:r><w:instrText>{code}</w:instrText></w:r>{mark('separate')}{run(shown)}{mark('end')}"

    def body(case):
        box = f"<w:r><w:pict><w:txbxContent><w:p>{run(case('box'))}</w:p></w:txbxContent></w:pict></w:r>"
        link = f'<w:hyperlink w:anchor="a">{run(case("link"))}</w:hyperlink>'
        fields = field("PAGE", "iv") + field("HYPERLINK u", case("there"))
        return f"<w:document {W}><w:p><w:pPr/>{run(case('see '))}{link}{fields}{box}</w:p></w:document>"

    output = through("docx", zipped({"word/document.xml": body(str), "media/a": "a"}), str.upper)
    with zipfile.ZipFile(BytesIO(output)) as archive:
        assert archive.read("word/document.xml").decode() == body(str.upper)
        assert archive.read("media/a") == b"a"


def test_slides_and_speaker_notes():
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[0])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "title", "notes"
    [found] = pptx.Presentation(BytesIO(through("pptx", saved_bytes(slides), str.upper))).slides
    assert (found.shapes.title.text, found.notes_slide.notes_text_frame.text) == ("TITLE", "NOTES")


def test_a_workbook_keeps_its_numbers_and_formulas_and_gains_none():
    book = openpyxl.Workbook()
    book.active.append(["price", 3.5, '=IF(D1="yes",B1,0)', "yes"])
    book.active["A1"].comment = Comment("net", "me")
    output = through("xlsx", saved_bytes(book), lambda text: f"={text.upper()}()")
    row = openpyxl.load_workbook(BytesIO(output)).active[1]
    assert [cell.value for cell in row] == ["=PRICE()", 3.5, '=IF(D1="yes",B1,0)', "yes"]
    assert (row[0].data_type, row[0].comment.text) == ("s", "=NET()")
    parse(source := Source("a.xlsx", saved_bytes(book)), "xlsx")
    assert "formulas" in source.notices[0]


def test_an_epub_with_its_contents_and_metadata():
    def book(case, language):
        items = '<item href="a%20b.xhtml" media-type="application/xhtml+xml"/>'
        items += '<item href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
        about = f"<dc:title>{case('title')}</dc:title><dc:creator>me</dc:creator><dc:language>{language}</dc:language>"
        return {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="o/p.opf"/></container>',
            "o/p.opf": f"<package>{about}{items}</package>",
            "o/a b.xhtml": f'<html xml:lang="{language}"><p>{case("page")}<a id="x"/></p></html>',
            "o/toc.ncx": f"<ncx><navLabel><text>{case('one')}</text></navLabel></ncx>",
        }

    with zipfile.ZipFile(BytesIO(through("epub", zipped(book(str, "de")), str.upper))) as found:
        assert {name: found.read(name).decode() for name in found.namelist()} == book(
            str.upper, "en"
        )
        assert (found.namelist()[0], found.infolist()[0].compress_type) == ("mimetype", 0)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MAX_MEMBERS", zipped({str(n): "" for n in range(101)}), "100 members"),
        ("MAX_UNPACKED_BYTES", zipped({"a": "a" * 101}), "unpacks to over"),
        (None, zipped({"word/document.xml": "<a>" * 300}), "200 levels"),
        (None, zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a/>'}), "entities"),
        (None, zipped({"word/document.xml": "<a/>"})[:-30], "damaged"),
        (None, b"\xd0\xcf\x11\xe0", "password"),
    ],
    ids=range(6),
)
def test_a_bad_archive_is_refused(monkeypatch, limit, content, message):
    if limit:
        monkeypatch.setattr(archives, limit, 100)
    with pytest.raises(zhuyi.UserError, match=message):
        through("docx", content, str)
