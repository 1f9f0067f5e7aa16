"""What PO files need beyond the other catalogues: a header, accelerators and reST."""

import shutil
import subprocess

import polib
import pytest

from helpers import through
from zhuyi.documents.catalogues import rest
from zhuyi.documents.catalogues.accelerators import Accelerators
from zhuyi.translation.runs import Run, as_text, text_run

TEMPLATE = r"""# Keep this.
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"POT-Creation-Date: 2024-05-06 07:08+0000\n"
"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\n"
"Last-Translator: FULL NAME <EMAIL@ADDRESS>\n"
"Language-Team: LANGUAGE <LL@li.org>\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
PLURAL = '#, c-format\nmsgid "%d cat"\nmsgid_plural "%d cats"\nmsgstr[0] ""\nmsgstr[1] ""\n'


@pytest.mark.parametrize("header", [TEMPLATE, ""], ids=["template", "none"])
@pytest.mark.parametrize(
    ("language", "declared", "forms"),
    [("de", "de", 2), ("zh-Hant", "zh_TW", 1), ("pl", "pl", 3), ("en-GB", "en_GB", 2)],
)
def test_a_template_becomes_a_catalogue(tmp_path, header, language, declared, forms):
    output = through("po", header + PLURAL, str.upper, language)
    found = polib.pofile(output)
    assert found.metadata["Language"] == declared
    assert found.metadata["Plural-Forms"].startswith(f"nplurals={forms};")
    assert len(found[0].msgstr_plural) == forms
    assert output.startswith("# Keep this.\nmsgid" if header else "msgid")
    assert through("po", output, str.upper, language) == output
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "mo", "-"]
        checked = subprocess.run(command, input=output.encode(), capture_output=True)
        assert (checked.returncode, checked.stderr) == (0, b"")


def test_a_header_with_a_language_gains_only_the_plural_forms_that_it_needs():
    header = 'msgid ""\nmsgstr "Language: ru\\n"\n\n'
    assert through("po", header + 'msgid "a"\nmsgstr ""\n', str, "ru").startswith(header)
    found = polib.pofile(through("po", header + PLURAL, str, "ru"))
    assert list(found.metadata) == ["Language", "Plural-Forms"]
    assert len(found[0].msgstr_plural) == 3


@pytest.mark.parametrize(
    "label",
    ["De&lete it", "E&xit", "Ne_xt page", "Pre_ferences", "Find and re_place", "Cut && pa&ste"],
)
def test_an_accelerator_is_found_with_no_other_to_go_by(label):
    plain, accelerator = Accelerators([label]).split(label)
    assert accelerator in label and plain == label.replace(accelerator, accelerator[1])


@pytest.mark.parametrize(
    "label",
    ["Bad user_name", "No such user_id", "R&D", "Use en_US", "%(a_b)s", "Open my_cv.txt",
     "Tom &amp; Ann", "Cut & paste", "See a.org?x=1&y=2", "Very _good_"],
)  # fmt: skip
def test_a_name_has_no_accelerator(label):
    assert Accelerators([label]).split(label) == (label, "")


def test_a_doubled_ampersand_stays():
    output = through("po", 'msgid "Search && re&place"\nmsgstr ""\n', str.upper)
    assert polib.pofile(output)[0].msgstr == "SEARCH && RE&PLACE"


@pytest.mark.parametrize("ending", ["：", "。", ""])
def test_rest_keeps_the_colons_before_a_literal_block(ending):
    output = through("po", 'msgid "Like this::"\nmsgstr ""\n', {"Like this:": f"如下{ending}"}.get)
    assert polib.pofile(output)[0].msgstr == "如下::"


@pytest.mark.parametrize(("source", "ending"), [("Run it ::", "ab ::"), ("Is it?::", "ab::")])
def test_rest_keeps_each_spelling_of_those_colons(source, ending):
    assert f'msgstr "{ending}"' in through("po", f'msgid "{source}"\nmsgstr ""\n', lambda _: "ab:")


def test_rest_references_keep_their_targets():
    shown = rest.for_translation("A :term:`list`, `the site`_, `a <b>`_, ``c``_ and :func:`d`.")
    assert shown == (
        "A :term:`list <list>`, `the site <the site_>`_, `a <b>`_, ``c``_ and :func:`d`."
    )


def test_rest_markup_is_set_off_from_chinese():
    bold = [Run("open", "**"), text_run("很"), Run("close", "**")]
    runs = [text_run("这"), *bold, text_run("好，"), Run("word", "``a``"), text_run("（对）")]
    assert as_text(rest.repaired("", runs)) == "这 **很** 好，``a`` （对）"
