import inspect
import re
from dataclasses import fields

import pytest

import zhuyi
from helpers import ROOT
from zhuyi.cli.options import ModelOptions
from zhuyi.cli.translate import translate
from zhuyi.resolving import TranslateKeywords
from zhuyi.translation.options import Options, SearchOptions


def test_a_translator_shows_only_its_documented_members(trained):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    table = page[page.index("## Translator") : page.index("## zhuyi.nn")]
    documented = set(re.findall(r"^\| `(?:await )?(\w+)\(", table, re.M))
    assert {name for name in dir(zhuyi.load(trained)) if name[0] != "_"} == documented


def test_every_option_is_a_keyword_and_a_flag():
    keywords = TranslateKeywords.__annotations__.keys()
    assert keywords - {"glossary_columns", "memory_columns"} == {f.name for f in fields(Options)}
    grouped = (field.name for group in (ModelOptions, SearchOptions) for field in fields(group))
    assert keywords <= {*inspect.signature(translate).parameters, *grouped}


@pytest.mark.parametrize("flag", ["-memory", "-memory-columns", "—overwrite", "-top-k"])
def test_no_option_with_one_dash_is_taken_as_text(cli, flag):
    status, _, message = cli("translate", flag, "七")
    assert status == 2 and "two dashes" in message
