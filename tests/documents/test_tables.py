import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import as_text

PRODUCTS = """id,sku,Product name,"details",price,supplier,state
007,MUG-01,Blue Mug,"A mug for tea, or soup.",4.50,John Smith,sold_out
2,"LMP",Lamp,"It has a ""warm"" light.
It is small.",1e5,Acme Corp,new

3,X9,=A1&"a b",see_below,"1,200",Li Wei,new
"""


def taken(text, kind="csv", columns=()):
    document = parse(Source("file", text.encode(), columns=columns), kind)
    return {place: as_text(runs) for runs, place in document.passages}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_only_the_prose_changes(line_end):
    expected = PRODUCTS
    for text in (
        "Blue Mug",
        "A mug for tea, or soup",
        "Lamp",
        'It has a ""warm"" light',
        "It is small",
    ):
        expected = expected.replace(text, text.upper())
    found = through("csv", "\ufeff" + PRODUCTS.replace("\n", line_end), str.upper)
    assert found == "\ufeff" + expected.replace("\n", line_end)


def test_a_notice_says_which_columns_are_taken():
    parse(source := Source("a.csv", PRODUCTS.encode()), "csv")
    assert "'Product name', 'details', and not 'supplier', 'state'." in source.notices[0]
    assert not parse(source := Source("a.csv", b"x,y\n1,2\n"), "csv").passages
    assert "No column holds prose" in source.notices[0]


@pytest.mark.parametrize(
    "columns", [["supplier"], [" SUPPLIER"], ["6"], ["F"], ["f", "1", "price"]]
)
def test_a_column_is_named_by_header_number_or_letter(columns):
    assert taken(PRODUCTS, columns=columns) == {
        "F2": "John Smith",
        "F3": "Acme Corp",
        "F5": "Li Wei",
    }


def test_a_notice_says_when_the_header_is_a_guess():
    parse(source := Source("a.csv", b"apple,red fruit\npear,green fruit\n", columns=["2"]), "csv")
    assert "'red fruit' is taken for the header" in source.notices[0]


@pytest.mark.parametrize("name", ["colour", "0", "8", "H"])
def test_an_unknown_column_is_refused_with_the_known_ones(name):
    with pytest.raises(zhuyi.UserError, match=f"no column '{name}'. It has 'id', 'sku'"):
        taken(PRODUCTS, columns=[name])


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("csv", "price;note\n1,5;Red, or blue\n2,5;Big\n", {"B2": "Red, or blue", "B3": "Big"}),
        ("csv", "sep=;\na;b\n1;It is red\n", {"B3": "It is red"}),
        ("csv", "Our stock in May\n\nn,what,kg\n1,It is red,2\n", {"B4": "It is red"}),
        ("csv", "1,It is red\n2,It is blue\n", {"B1": "It is red", "B2": "It is blue"}),
        ("csv", "app.title,My app\napp.end,Log out\n", {"B1": "My app", "B2": "Log out"}),
        ("csv", "Age,How did you hear of us?\n30,From a friend\n", {"B2": "From a friend"}),
        ("csv", ",text\n0,Red\n1,Blue\n", {"B2": "Red", "B3": "Blue"}),
        ("csv", "text\nYes, it is\nNo, never\n", {"A2": "Yes, it is", "A3": "No, never"}),
        ("csv", "It is red\nIt is blue", {"A1": "It is red", "A2": "It is blue"}),
        ("csv", 'key, en\nfile.save, "Save, now"\nquit, Quit\n', {"B2": "Save, now", "B3": "Quit"}),
        ("csv", "姓名,城市,意见\n张三,北京,送货很快\n", {"C2": "送货很快"}),
        ("tsv", '1\t"Go, he said\n2\tand went"\t\n', {"B1": '"Go, he said', "B2": 'and went"'}),
        ("tsv", 'n\ttext\n1\t"a ""b""\nc"\n', {"B2": 'a "b"\nc'}),
        ("tsv", "", {}),
    ],
)
def test_tables_as_people_save_them(kind, text, expected):
    assert taken(text, kind) == expected


@given(st.text('a=+-@,;" \t\n', min_size=1), st.sampled_from(",;"), st.sampled_from(['"', ""]))
def test_a_translation_stays_one_cell_and_starts_no_formula(translation, delimiter, quote):
    text = f"id{delimiter}text{delimiter}n\n1{delimiter}{quote}It is red{quote}{delimiter}2\n"
    output = through("csv", text, lambda _: translation)
    _, (first, cell, last) = csv.reader(io.StringIO(output), delimiter=delimiter)
    is_guarded = translation.lstrip().startswith(tuple("=+-@"))
    assert (first, cell, last) == ("1", f"'{translation}" if is_guarded else translation, "2")


def test_broken_quoting_gets_its_line():
    with pytest.raises(zhuyi.UserError, match="line 3: broken quoting"):
        taken('a,b\n1,x\n2,"It is\n3,y\n')


def test_a_file_in_another_encoding_is_marked_as_utf8_for_excel():
    assert (
        through("tsv", "n\ttext\n1\tcafé\n".encode("utf-16"), str.upper).decode()
        == "\ufeffn\ttext\n1\tCAFÉ\n"
    )


def test_the_command_takes_columns_and_still_writes_lines_to_a_tsv(cli, trained, saved, tmp_path):
    table = saved("a\tb\n七\t九\n", "a.tsv")
    assert (
        cli("translate", "--model", trained, "--input", table, "--columns", "b")[1]
        == "a\tb\n七\tnine\n"
    )
    assert cli("translate", "七", "--model", trained, "--output", tmp_path / "b.tsv")[0] == 0
