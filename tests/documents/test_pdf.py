import pkgutil
import re
import shutil
import subprocess
import sys
import threading
import zlib
from concurrent.futures import CancelledError, Future
from io import BytesIO

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pdfminer.fontmetrics import FONT_METRICS
from pypdf import PdfReader

from pdf_files import PICTURE, characters, encrypted, lines, make_pdf, pixels, stream, text
from zhuyi import system
from zhuyi.documents import pdf
from zhuyi.documents.base import Source
from zhuyi.documents.pdf import opening, process
from zhuyi.documents.pdf.writing import fonts
from zhuyi.errors import UserError
from zhuyi.translation.runs import text_run
from zhuyi.translation.scheduling.cancellation import cancellation

SYSTEM_FOLDERS = fonts._FOLDERS
PARAGRAPH = "The quick brown fox jumps over the lazy dog and then\nruns away into the woods, where nobody ever finds it\nagain."
HELLO = make_pdf(text(40, 300, "Hello there"))


def write_font(path, family, weight=400, permissions=0):
    """Its letters are squares: half an em wide for Latin, and one em for Chinese."""
    letters = [*map(chr, range(32, 127)), *"们中文，。（）"]
    names = [".notdef", *(f"u{ord(each):04X}" for each in letters)]
    pen = TTGlyphPen(None)
    pen.moveTo((50, 0)), pen.lineTo((50, 600)), pen.lineTo((450, 600)), pen.lineTo((450, 0))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict(zip(map(ord, letters), names[1:], strict=True)))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()) | {"u0020": TTGlyphPen(None).glyph()})
    builder.setupHorizontalMetrics({n: (1000 if n > "u00FF" else 500, 50) for n in names})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable(
        {"familyName": family, "styleName": "Any", "psName": f"{family}{weight}"}
    )
    builder.setupOS2(usWeightClass=weight, fsType=permissions)
    builder.setupPost()
    builder.save(path)
    return path


@pytest.fixture(scope="module")
def font_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    for weight in (400, 700):
        write_font(folder / f"{weight}.ttf", "Squares", weight)
    return folder


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, font_folder):
    """With known fonts, and without the time that a child takes to start."""
    monkeypatch.setattr(fonts, "_FOLDERS", [str(font_folder)])
    monkeypatch.setattr(pdf, "run_apart", lambda name, *rest: pkgutil.resolve_name(name)(*rest))


@pytest.fixture
def with_children(monkeypatch):
    monkeypatch.setattr(pdf, "run_apart", process.run_apart)


def passages(content):
    """With placeholders in angle brackets, and styles between bars."""
    marks = {"text": "{}", "open": "|", "close": "|"}
    return [
        "".join(marks.get(run.kind, "<{}>").format(run.text) for run in passage.runs)
        for passage in pdf.read(Source("in.pdf", content)).passages
    ]


def translated(content, translate=str.upper, language="en", reorder=list, **settings):
    """Returns the result, and its notices as one text."""
    document = pdf.read(source := Source("in.pdf", content, **settings))
    translations = [
        reorder([text_run(translate(run.text)) if run.kind == "text" else run for run in each.runs])
        for each in document.passages
    ]
    return document.render(translations, language), " ".join(source.notices)


def result_of(*arguments, **settings):
    content, notices = translated(*arguments, **settings)
    assert not notices
    return content


def whole_file(content):
    """Every stream, unpacked."""
    reader = PdfReader(BytesIO(content))
    objects = (reader.get_object(number) for number in reader.xref[0])
    return b"".join(each.get_data() for each in objects if hasattr(each, "get_data"))


# Reading


def test_a_sentence_runs_on_across_columns_and_pages():
    left = text(
        20, 300, "Here is the left column of a page that\nhas two columns, and it goes on in the"
    )
    right = text(
        210, 300, "right column, which is just as wide and\nwhich does not end before the second"
    )
    header, title = (
        text(20, 380, "Annual report", 8),
        text(120, 340, "A title across both columns", 14, "B"),
    )
    first = right + left + title + header + text(195, 20, "1")
    second = header + text(20, 340, "page, where it stops.") + text(195, 20, "2")
    assert passages(make_pdf(first, second)) == [
        "Annual report",
        "A title across both columns",
        "Here is the left column of a page that has two columns, and it goes on in the right column, "
        "which is just as wide and which does not end before the second page, where it stops.",
        "Annual report",
    ]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("trans-", "lation", "translation"),
        ("well-", "known", "well-known"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("La-", "TeX", "LaTeX"),
        ("https://a.example/my-", "page", "https://a.example/my-page"),
        ("www.example.", "org", "www.example.org"),
    ],
)
def test_a_word_that_a_line_breaks_is_joined(end, start, joined):
    page = text(
        20, 300, f"It is well-known that LaTeX breaks some words, such as {end}\n{start} here."
    )
    assert passages(make_pdf(page))[0].endswith(f"such as {joined} here.")


def test_formulas_code_citations_and_note_marks_are_placeholders():
    line = "Let {S|a} = {I|x}{^|2} hold [12], call {C|run()} and {B|stop there}.{^|3}"
    assert passages(make_pdf(text(20, 300, line))) == [
        "Let <α = x²> hold <[12]>, call <run()> and |stop there|.<³>"
    ]


def test_a_raised_accent_stays_with_its_symbol_and_its_line():
    hat = text(64.5, 302.6, "\xc3")  # a circumflex, after a stretched space
    page = text(20, 300, "We insert") + hat + text(62.5, 300, "{S|W} = 2 into the sum")
    assert passages(make_pdf(page)) == ["We insert <Ω̂ = 2> into the sum"]


def test_a_string_in_code_is_code_in_any_font():
    page = text(20, 300, PARAGRAPH) + text(20, 200, '{C|print("}some words{C|")}')
    assert passages(make_pdf(page)) == [PARAGRAPH.replace("\n", " ")]


def test_a_fraction_is_one_placeholder():
    fraction = text(57, 304, "1", 7) + "57 302 4 0.4 re f " + text(57, 296.5, "4", 7)
    page = text(20, 300, "We need") + fraction + text(64, 300, "of the cake")
    assert passages(make_pdf(page)) == ["We need <1/4> of the cake"]


def test_cells_list_items_and_labels_are_passages_of_their_own():
    table = "".join(
        text(x, y, cell)
        for y, row in [(350, "Metal Colour"), (338, "Cu red"), (326, "Gold yellow")]
        for x, cell in zip((20, 120), row.split(), strict=True)
    )
    items = text(20, 280, "1. Wash the dishes\n2. Dry them")
    boxes = "20 199 9 9 re S 20 187 9 9 re S " + text(33, 200, "Agree to the privacy policy\nother")
    fields = "/Annots [4 0 R 5 0 R]"
    widgets = [f"<< /Subtype /Widget /Rect [68 {y} 150 {y + 11}] >>" for y in (98, 86)]
    content = make_pdf(
        table + items + boxes + text(20, 100, "First Name\nBirthday"), page=fields, objects=widgets
    )
    assert passages(content) == [
        *("Metal", "Colour", "red", "Gold", "yellow", "Wash the dishes", "Dry them"),
        *("Agree to the privacy policy", "other", "First Name", "Birthday"),
    ]


def test_a_number_in_the_next_column_is_no_part_of_a_paragraph():
    page = text(175, 292, "(3)") + text(200, 300, "Suppose that the name of the article that you")
    assert passages(make_pdf(page)) == ["Suppose that the name of the article that you"]


def test_text_under_a_black_box_is_not_brought_to_light():
    page = text(20, 300, "Public words") + text(20, 200, "Secret words") + "15 195 100 16 re f"
    assert passages(make_pdf(page)) == ["Public words"]


def test_a_listing_in_a_proportional_font_is_code():
    widths, listing = FONT_METRICS["Times-Roman"][1], ""
    for y, line in ((200, "while value return limit"), (188, "  break")):
        for word in re.finditer(r"\w+", line):
            gap = (6 * len(word[0]) - sum(widths[c] for c in word[0]) / 100) / (len(word[0]) + 1)
            listing += f"{gap:.3f} Tc " + text(20 + 6 * word.start() + gap, y, word[0])
    spaced = "1 Tc " + text(20, 340, "This heading only has wide letters")
    assert passages(make_pdf(text(20, 300, PARAGRAPH) + listing + spaced)) == [
        "This heading only has wide letters",
        PARAGRAPH.replace("\n", " "),
    ]


def test_a_typewritten_letter_is_prose():
    letter = text(20, 300, "Dear reader, this letter was typed.", font="C")
    assert passages(make_pdf(letter)) == ["Dear reader, this letter was typed."]


def type_3_font(names, extra=""):
    return (
        f"<< /Type /Font /Subtype /Type3 /FontMatrix [0.001 0 0 0.001 0 0] /CharProcs << >> {extra} "
        f"/Encoding << /Differences [{names}] >> /FirstChar 0 /LastChar 127 /Widths [{'500 ' * 128}] >>"
    )


def test_a_chinese_label_that_is_spread_out_is_one_word():
    font = type_3_font("97 /uni59D3 /uni540D /uniFF1A", "/FontBBox [0 0 1 1]")
    page = text(20, 300, "a", font="T") + text(45, 300, "bc", font="T")
    assert passages(make_pdf(page, fonts=f"/T {font}")) == ["姓名："]


def test_the_bitmap_fonts_of_tex_are_read_despite_a_mapping_to_dingbats():
    names = " ".join(f"{code} /a{code}" for code in b"\x1cne")
    mapping = stream("begincmap 2 beginbfchar <6e> <2765> <65> <2761> endbfchar endcmap")
    font = type_3_font(names, "/FontBBox [0 0 1 1] /ToUnicode 4 0 R")
    content = make_pdf(text(20, 300, "\x1cne", font="T"), fonts=f"/T {font}", objects=[mapping])
    assert passages(content) == ["fine"]


@pytest.mark.parametrize(
    ("box", "font"), [("120 1000 -880", "Squares400"), ("136 1000 -896", "Squares700")]
)
def test_the_bold_that_chromium_makes_is_seen(box, font):
    extra = f"/FontBBox [0 {box}] /FontDescriptor << /FontName /NotoSansCJKjp-Regular >>"
    content = make_pdf(
        text(20, 300, "ab", font="T"), fonts="/T " + type_3_font("97 /uni4E2D /uni6587", extra)
    )
    assert {each.font for each in characters(result_of(content, lambda _: "Chinese"))} == {font}


# Writing


def test_the_original_is_removed_and_all_else_keeps_its_pixels():
    drawings = "q 60 0 0 60 300 40 cm /Picture Do Q 1 0 0 RG 20 150 m 380 150 l S "
    fixed = text(150, 200, "{I|E} = {I|m}{I|c}{^|2}") + text(20, 100, "while (x) x--;", font="C")
    before = make_pdf(drawings + text(20, 300, PARAGRAPH) + fixed)
    after = result_of(before)
    assert "".join(lines(after)) == re.sub(r"\s", "", PARAGRAPH.upper()) + "2E=mcwhile(x)x--;"
    assert b"quick".hex().encode() in whole_file(before)
    assert b"quick".hex().encode() not in whole_file(after)
    changed_rows = (pixels(before) != pixels(after)).any((1, 2)).nonzero()[0]
    assert 255 < changed_rows.min() < changed_rows.max() < 310


def test_size_weight_colour_and_alignment_are_kept():
    title = "1 0 0 rg " + text(157.5, 350, "Short title", 20, "B") + "0 g "
    dates = "".join(
        text(380 - width, y, words)
        for width, y, words in [(33.3, 200, "Monday"), (18.3, 170, "May"), (26.1, 140, "Friday")]
    )
    seen = characters(result_of(make_pdf(title + text(20, 300, PARAGRAPH) + dates), lambda _: "ab"))
    heading, body, date = seen[:2], seen[2:4], seen[4:6]
    assert {each[4:] for each in heading} == {(20, "Squares700", (255, 0, 0))}
    assert {each[4:] for each in body} == {(10, "Squares400", (0, 0, 0))}
    assert heading[1].left == pytest.approx(200, abs=1)
    assert (body[0].left, body[0].baseline) == (20, 300)
    assert date[1].left + 5 == pytest.approx(380, abs=2)


def test_placeholders_move_with_their_words_in_their_own_fonts():
    content = make_pdf(text(20, 300, "Take {S|a} now"))
    seen = characters(result_of(content, reorder=lambda runs: [runs[2], runs[0], runs[1]]))
    assert "".join(each.text for each in seen) == "NOWTAKEα"
    assert (seen[-1].font, seen[-1].left) == ("Symbol", pytest.approx(60, abs=1))


def test_a_placeholder_that_a_translation_lacks_is_not_lost():
    content = make_pdf(text(20, 300, "Take {S|a} now"))
    assert lines(result_of(content, reorder=lambda runs: runs[::2])) == ["TAKENOWα"]


def test_a_longer_text_takes_free_space_before_it_shrinks():
    def tripled(below):
        content = make_pdf(text(20, 300, PARAGRAPH) + f"20 {below} 360 5 re f")
        seen = characters(result_of(content, lambda words: f"{words} {words} {words}"))
        assert len(seen) == 3 * len(re.sub(r"\s", "", PARAGRAPH))
        assert all(each.right < 385 and each.baseline > below + 5 for each in seen)
        return seen[0].size

    assert tripled(below=100) == 10
    assert 6 < tripled(below=266) < 10


@pytest.mark.parametrize("count", [30, 3000])
def test_a_text_that_hardly_fits_its_cell_is_whole_and_named(count):
    content = make_pdf("18 296 40 14 re S " + text(20, 300, "Price"))
    result, notices = translated(content, lambda _: "word " * count)
    assert whole_file(result).count(b"TJ") > 1
    assert PdfReader(BytesIO(result)).pages[0].extract_text().count("word") == count
    assert all(18 < each.left < 58 and 296 < each.baseline < 310 for each in characters(result))
    assert "under 60% of its size: “Price” (page 1)" in notices


def test_an_empty_translation_leaves_the_original():
    result, notices = translated(HELLO, lambda _: " ")
    assert lines(result) == ["Hellothere"]
    assert "“Hello there” (page 1)" in notices


def test_a_passage_that_comes_back_unchanged_keeps_its_font():
    result = result_of(HELLO, str, reorder=lambda runs: [runs[0]._replace(kind="word")])
    assert {each.font for each in characters(result)} == {"Times-Roman"}


def test_chinese_lines_break_by_their_rules():
    for start in range(5):  # so that each mark comes to the end of a line
        chinese = "中" * start + "文（中）文，中。" * 12
        broken = lines(result_of(make_pdf(text(20, 300, PARAGRAPH)), lambda _, c=chinese: c, "zh"))
        assert "".join(broken) == chinese and broken[2:]
        assert not any(line[0] in "），。" or line[-1] == "（" for line in broken)


def test_a_paragraph_is_shared_between_its_pages():
    first = text(
        20,
        100,
        "This is the first part of a long sentence, which does not\nend before the bottom of the page that it starts on, but",
    )
    result = result_of(
        make_pdf(first, text(20, 350, "goes on to the next page and comes to its end there."))
    )
    pages = ["".join(lines(result, page)) for page in (0, 1)]
    assert pages[0].startswith("THISIS") and pages[1].endswith("ITSENDTHERE.")
    assert len(pages[0]) / len(pages[1]) == pytest.approx(2, abs=0.5)


def test_a_link_follows_its_words_and_the_form_and_the_outline_stay():
    objects = [
        "<< /Subtype /Link /Rect [20 298 46 308] /A << /S /URI /URI (https://a.example) >> >>",
        "<< /Subtype /Widget /FT /Tx /T (age) /V (42) /Rect [20 100 120 112] >>",
        "<< /First 7 0 R /Last 7 0 R >>",
        "<< /Title (First part) /Parent 6 0 R /Dest [100 0 R /Fit] >>",
    ]
    root = "/Outlines 6 0 R /AcroForm << /Fields [5 0 R] >>"
    content = make_pdf(
        text(20, 300, "Follow this to the very end"),
        page="/Annots [4 0 R 5 0 R]",
        root=root,
        objects=objects,
    )
    result = result_of(content, language="de", reorder=lambda runs: runs[3:] + runs[:3])
    reader = PdfReader(BytesIO(result))
    [link] = [each for each in reader.pages[0].annotations if each["/Subtype"] == "/Link"]
    left, _, right, _ = link["/Rect"]
    assert (
        "".join(each.text for each in characters(result) if left < each.left + 1 < right)
        == "FOLLOW"
    )
    assert left > 100 and link["/A"]["/URI"] == "https://a.example"
    assert reader.get_form_text_fields() == {"age": "42"}
    [item] = reader.outline
    assert (item.title, reader.get_destination_page_number(item)) == ("FIRST PART", 0)
    assert reader.root_object["/Lang"] == "de"


def test_an_underline_takes_the_length_of_the_translation():
    content = make_pdf(text(20, 300, "Some words") + "20 297 48.5 1 re f")
    row = pixels(result_of(content, lambda _: "ab"))[297, :, 0]
    assert list((row < 128).nonzero()[0]) == list(range(20, 30))


def test_text_in_a_shared_form_is_replaced_on_each_page():
    form = stream(text(0, 10, "Letterhead"), "/Subtype /Form /BBox [0 0 200 50]")
    page = "q 1 0 0 1 20 200 cm /Head Do Q"
    result = result_of(make_pdf(page, page, forms="/Head 4 0 R", objects=[form]))
    assert lines(result, 0) == lines(result, 1) == ["LETTERHEAD"]
    assert b"Letterhead".hex().encode() not in whole_file(result)


def test_a_page_on_its_side_is_translated():
    content = make_pdf("0 1 -1 0 400 0 cm " + text(20, 300, "Wide table"), page="/Rotate 90")
    seen = characters(result_of(content))
    assert "".join(each.text for each in seen) == "WIDETABLE"
    assert {round(each.left) for each in seen} == {100}


# Fonts


def test_a_given_font_comes_first_and_only_a_subset_is_embedded(tmp_path):
    font = write_font(tmp_path / "own.ttf", "Own")
    result = result_of(HELLO, lambda _: "中文", "zh", fonts=[font])
    assert [(each.text, each.font) for each in characters(result)] == [
        ("中", "Own400"),
        ("文", "Own400"),
    ]
    assert len(whole_file(result)) < font.stat().st_size / 2


def test_a_font_that_cannot_be_used_is_refused(saved, tmp_path):
    with pytest.raises(UserError, match="as a font"):
        translated(HELLO, fonts=[saved("words", "words.ttf")])
    with pytest.raises(UserError, match="may be embedded"):
        translated(HELLO, fonts=[write_font(tmp_path / "locked.ttf", "Locked", permissions=2)])


@pytest.mark.parametrize(
    ("language", "message"),
    [
        ("ko", "fonts-noto-cjk"),
        ("ru", "fonts-noto-core"),
        ("ar", "Arabic.*shaping"),
        ("hi", r"\.md"),
    ],
)
def test_a_language_that_cannot_be_set_is_refused_before_it_is_translated(language, message):
    with pytest.raises(UserError, match=message) as refusal:
        pdf.read(Source("in.pdf", HELLO)).require_language(language)
    assert refusal.value.message.code == "no_font"
    pdf.read(Source("in.pdf", HELLO, text_as="text")).require_language(language)


def test_the_systems_chinese_font_gives_a_sound_file(monkeypatch, saved):
    monkeypatch.setattr(fonts, "_FOLDERS", SYSTEM_FOLDERS)
    try:
        result = result_of(HELLO, lambda _: "一二三", "zh")
    except UserError:
        pytest.skip("no Chinese font is installed")
    assert lines(result) == ["一二三"] and len(result) < 20_000
    ink = [(255 - pixels(result)[295:312, x : x + 10, 0]).sum() for x in (40, 50, 60)]
    assert 0 < ink[0] < ink[1] < ink[2]  # so each code draws its own glyph
    if shutil.which("qpdf"):
        subprocess.run(["qpdf", "--check", saved(result)], check=True, capture_output=True)


# The text alone


def test_the_text_alone_has_headings_lists_code_and_exponents():
    page = text(20, 360, "Main title", 18, "B") + text(20, 330, "Part one", 13, "B")
    page += text(20, 300, PARAGRAPH) + text(20, 250, "1. Add 10{^|3} *stars*")
    page += text(20, 220, "if x:", font="C") + text(32, 208, "y = 1", font="C") + text(195, 20, "7")
    body = PARAGRAPH.upper().replace("\n", " ")
    assert result_of(make_pdf(page), text_as="markdown").decode() == (
        f"# MAIN TITLE\n\n## PART ONE\n\n{body}\n\n1. ADD 10³ \\*STARS\\*\n\n```\nif x:\n  y = 1\n```\n"
    )
    assert (
        result_of(make_pdf(page), text_as="text").decode().startswith("MAIN TITLE\n\nPART ONE\n\n")
    )


def test_a_recognised_scan_gives_its_text_alone():
    first = text(20, 300, "Words from a scan, whose lines are each of a size that")
    second = text(20, 288, "differs", 9) + "400 Tz " + text(43.5, 288, " ", 9) + "100 Tz "
    content = make_pdf(PICTURE + "3 Tr " + first + second + text(56, 288, "a little.", 9))
    assert result_of(content, text_as="text").endswith(b"SIZE THAT DIFFERS A LITTLE.\n")


# Notices and refusals

UNMAPPED = "/U " + type_3_font("97 /g1 /g2 /g3 /g4", "/FontBBox [0 0 1 1]")
HEBREW = "/H " + type_3_font("97 /alef /bet /gimel /dalet", "/FontBBox [0 0 1 1]")


@pytest.mark.parametrize(
    ("second_page", "notice"),
    [
        (PICTURE, "no text on page 2.*OCRmyPDF"),
        (PICTURE + text(20, 200, "A caption"), "A picture fills page 2"),
        (text(20, 300, "abcd", font="U"), "page 2.*no mapping to Unicode"),
        (text(20, 300, "abcd", font="H"), "page 2.*Hebrew"),
        (
            text(20, 300, PARAGRAPH) + "0 1 -1 0 400 0 cm " + text(20, 20, "Sideways"),
            "turned.*page 2",
        ),
        (
            text(20, 300, "one two three four five six seven eight nine ten a b c", font="C"),
            "for code.*“one two",
        ),
    ],
    ids=["blank", "picture", "unmapped", "hebrew", "turned", "monospaced"],
)
def test_text_that_stays_is_named(second_page, notice):
    result, notices = translated(
        make_pdf(text(20, 300, PARAGRAPH), second_page, fonts=UNMAPPED + HEBREW)
    )
    assert lines(result)[0].startswith("THEQUICK")
    assert re.search(notice, notices)


def test_what_a_translation_cannot_keep_is_named():
    comment = "/Annots [<< /Subtype /Text /Contents (Check this) /Rect [0 0 9 9] >>]"
    assert "Comments" in translated(make_pdf(text(20, 300, "Hello"), page=comment))[1]
    signed = make_pdf(
        text(20, 300, "Hello"), root="/AcroForm << /Fields [<< /FT /Sig /V << >> >>] >>"
    )
    assert "signature" in translated(signed)[1]
    result, notices = translated(encrypted(HELLO, ""))
    assert lines(result) == ["HELLOTHERE"] and "encrypted" in notices
    formula = make_pdf(text(20, 300, "Hello") + text(150, 200, "{S|a} = {S|b} + 1"))
    assert "lose their layout" in translated(formula, text_as="text")[1]


@pytest.mark.parametrize(
    ("content", "message", "code"),
    [
        (make_pdf(PICTURE, PICTURE), "no text on pages 1–2.*OCRmyPDF", "scan"),
        (make_pdf(PICTURE + text(20, 10, "Scanned with an app")), "OCRmyPDF", "scan"),
        (make_pdf(PICTURE + " 3 Tr " + text(20, 300, "Recognised")), r"invisible.*\.md", "scan"),
        (
            make_pdf(text(20, 300, "abcd", font="U"), fonts=UNMAPPED),
            "no mapping to Unicode",
            "font",
        ),
        (b"<html>Not found</html>", "not a PDF", "invalid"),
    ],
    ids=["scan", "stamped", "recognised", "unmapped", "html"],
)
def test_a_file_with_nothing_to_translate_is_refused(content, message, code):
    with pytest.raises(UserError, match=message) as refusal:
        pdf.read(Source("in.pdf", content))
    assert refusal.value.message.code == code


def test_a_damaged_page_is_named():
    packed = zlib.compress(text(20, 300, PARAGRAPH).encode())[:20] + b"\xff" * 200
    content = make_pdf(
        text(20, 300, "Hello"),
        "",
        objects=[stream(packed.decode("latin-1"), "/Filter /FlateDecode")],
    )
    content = content.replace(b"/Contents 103 0 R", b"/Contents   4 0 R")
    assert "damaged on page 2" in translated(content)[1]


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(opening, "MAX_PAGES", 2)
    with pytest.raises(UserError, match="limit of 2 pages"):
        pdf.read(Source("in.pdf", make_pdf("", "", "")))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(system, "installed", lambda package: package != "pypdf")
    with pytest.raises(UserError, match=r"\[pdf\]"):
        pdf.read(Source("in.pdf", HELLO))


# The child process


@pytest.mark.usefixtures("with_children")
def test_a_password_and_a_broken_file_have_their_own_messages():
    with pytest.raises(UserError, match="protected by a password") as refusal:
        pdf.read(Source("in.pdf", encrypted(HELLO, "secret")))
    assert refusal.value.message.code == "password"
    with pytest.raises(UserError, match="damaged PDF"):
        pdf.read(Source("in.pdf", HELLO[:300]))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os; os.kill(os.getpid(), 9)", "stopped the PDF library"),
        ("while True: pass", "took over 0.2 seconds"),
        pytest.param(
            "bytearray(2**33)",
            "MB of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="no limit"),
        ),
    ],
)
def test_a_crash_a_hang_or_a_lack_of_memory_ends_only_the_child(monkeypatch, code, message):
    monkeypatch.setattr(process, "MAX_STEP_SECONDS", 0.2)
    with pytest.raises(UserError, match=message):
        process.run_apart("builtins:exec", code)


def test_cancelling_ends_a_child_or_the_wait_for_one(monkeypatch):
    monkeypatch.setattr(process, "_children", children := threading.Semaphore(1))
    (cancelled := Future()).set_result(None)
    token = cancellation.set(cancelled)
    try:
        with pytest.raises(CancelledError):
            process.run_apart("builtins:exec", "import time; time.sleep(20)")
        assert children.acquire(blocking=False)
        monkeypatch.delattr(subprocess, "Popen")  # no second child may start
        with pytest.raises(CancelledError):
            process.run_apart("builtins:exec", "")
    finally:
        cancellation.reset(token)


# The command


@pytest.fixture
def chinese():
    font = type_3_font("97 /uni4E09 /uni5341 /uni4E94", "/FontBBox [0 0 1 1]")
    return make_pdf(text(20, 300, "abc", font="T"), fonts=f"/T {font}")


@pytest.mark.usefixtures("with_children")
def test_the_command_writes_a_pdf_in_the_given_font(cli, trained, saved, chinese, tmp_path):
    font, output = write_font(tmp_path / "own.ttf", "Own"), tmp_path / "out.pdf"
    arguments = "--input", saved(chinese, "in.pdf"), "--output", output, "--font", font
    assert cli("translate", "--model", str(trained), *map(str, arguments))[0] == 0
    assert re.fullmatch("thirty.?five", "".join(lines(output.read_bytes())))
    assert {each.font for each in characters(output.read_bytes())} == {"Own400"}


def test_the_command_writes_the_text_alone_and_a_folder(cli, trained, saved, chinese, tmp_path):
    def run(input, output):
        return cli(
            "translate", "--model", str(trained), "--input", str(input), "--output", str(output)
        )

    (folder := tmp_path / "in").mkdir()
    assert run(saved(chinese, "in/good.pdf"), tmp_path / "out.md")[0] == 0
    assert re.fullmatch("thirty.?five\n", (tmp_path / "out.md").read_text())
    saved(make_pdf(PICTURE), "in/scan.pdf")
    status, _, messages = run(folder, tmp_path / "out")
    assert status == 2 and "scan.pdf: There is no text" in messages
    assert [path.name for path in (tmp_path / "out").glob("*.pdf")] == ["good.pdf"]
    assert "five" in "".join(lines((tmp_path / "out/good.pdf").read_bytes()))
