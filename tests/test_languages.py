import pytest
from babel import localedata

from zhuyi import languages
from zhuyi.server import detection
from zhuyi.translation.checking import detector


@pytest.mark.parametrize(
    ("tag", "spellings"),
    {
        "de": ["DE", "deu", "ger", "German", "Deutsch", "德语"],
        "zh": ["zh_CN", "zh-Hans", "cmn", "zho_Hans", "汉语", "Chinese (Simplified)"],
        "zh-hant": ["zh-TW", "cmn_Hant", "繁體中文", "Chinese (Traditional)"],
        "pt-br": ["pt_BR", "Brazilian Portuguese", "Portuguese (Brazil)"],
        "tl": ["tgl", "Tagalog"],
    }.items(),
)
def test_each_spelling_of_a_language_has_one_tag(tag, spellings):
    assert {languages.canonical(spelling) for spelling in spellings} == {tag}


@pytest.mark.parametrize("word", ["Germany", "Chinese food", "key", "the", "roa"])
def test_other_words_are_no_languages(word):
    assert not languages.is_known(word)


@pytest.mark.parametrize(
    "text", ["Ciao bella", "Merci beaucoup", "Guten Morgen", "机器学习 Python"]
)
def test_the_checks_and_the_server_agree_on_a_language(text):
    assert detector.detect(text) == languages.base_code(detection.detect(text, ())["language"])


def test_varieties_are_named():
    names = map(languages.name_with_variety, ["zt", "pt-BR", "de"])
    assert list(names) == ["Chinese (Traditional)", "Portuguese (Brazil)", "German"]


def test_gathering_names_leaves_babels_data_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path))
    monkeypatch.setattr(localedata, "_cache", {})
    monkeypatch.setattr(localedata, "locale_identifiers", lambda: ["de"])
    assert languages._codes_by_name.__wrapped__("languages")["deutsch"] == "de"
    assert localedata.load("de")["number_symbols"]["latn"]["percentSign"] == "%"
