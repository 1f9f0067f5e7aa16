import json

import pytest

import zhuyi
from zhuyi.documents.corpora import read_corpus
from zhuyi.reading.tables import Selection
from zhuyi.translation.remembering.memory import Memory

ENTRIES = {
    "Save the file": "Datei speichern",
    "Delete 3 of 12 files?": "3 von 12 Dateien löschen?",
    "Hello, {name}!": "你好，{name}！",
    "It costs 1,200.50 euros.": "Es kostet 1.200,50 Euro.",
    "Step 2 of 2": "Schritt 2 von 2",
    "Wait 5 days": "Fünf Tage warten",
}


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Save the file.", "Datei speichern."),
        ("SAVE THE FILE", "DATEI SPEICHERN"),
        ("Delete 12 of 40 files", "12 von 40 Dateien löschen"),
        ("Hello, %s?", "你好，%s？"),
        ("It costs 3,000.25 euros.", "Es kostet 3.000,25 Euro."),
        ("Step 1 of 2", None),  # which is which?
        ("Wait 6 days", None),  # the translation spells its number out
        ("Save the files", None),
    ],
)
def test_a_near_match_is_used_if_its_differences_can_be_carried_over(source, target):
    match = Memory(ENTRIES, "memory").match(source)
    assert (match and match.target) == target


def test_other_matches_from_75_percent_are_only_shown(model, saved, tmp_path):
    source, report = saved("三百四十二\n\n七\n", "a.md"), tmp_path / "r.jsonl"
    model.translate_file(source, tmp_path / "b.md", memory={"三百四十五": "345"}, report=report)
    first, second = map(json.loads, report.read_text("utf-8").splitlines())
    assert first["text"] == "three hundred forty two" and "similar" not in second
    assert first["similar"] == {"source": "三百四十五", "target": "345", "similarity": 0.8}


def test_a_memory_serves_a_passage_with_markup(model):
    memory = {"运行 `make` 命令": "Run `make` first"}
    found = model.translate_document("# *运行 `test` 命令*".encode(), name="a.md", memory=memory)
    assert found == b"# *Run `test` first*"


def test_a_source_and_its_translation_are_a_memory_and_a_corpus(model, saved, tmp_path):
    for folder in ("zh", "en"):
        (tmp_path / folder).mkdir()
    (
        saved('{"a": "七", "b": "九", "c": "三百四十二"}', "zh/app.json"),
        saved("# 十\n\n*六*", "zh/a.md"),
    )
    saved('{"b": "9", "a": "7"}', "en/app.json"), saved("# 10\n\n*6*", "en/a.md")
    folders = tmp_path / "zh", tmp_path / "en"
    pairs = [pair[1:] for pair in read_corpus(folders, Selection(), None).rows]
    assert pairs == [("十", "10"), ("六", "6"), ("七", "7"), ("九", "9")]
    files = tuple(folder / "app.json" for folder in folders)
    assert model.translate(["九", "三百四十二"], memory=files) == ["9", "three hundred forty two"]
    saved("# 10", "en/a.md")
    with pytest.raises(zhuyi.UserError, match="differ in their number of passages"):
        model.translate("七", memory=tuple(folder / "a.md" for folder in folders))


def test_a_tmx_may_mix_two_englishes(model, saved):
    unit = (
        '<tu><tuv xml:lang="zh-CN"><seg>{}</seg></tuv><tuv xml:lang="{}"><seg>{}</seg></tuv></tu>'
    )
    units = unit.format("七", "EN-US", "Seven!") + unit.format("九", "EN-GB", "Nine!")
    memory = saved(f"<tmx><header/><body>{units}</body></tmx>", "a.tmx")
    assert model.translate(["七", "九"], memory=memory) == ["Seven!", "Nine!"]
