import json

import pytest

import zhuyi
from zhuyi.translation.runner import Runner

NUMBER, WORDS = "三百四十二", "three hundred forty two"


@pytest.fixture
def tree(tmp_path):
    files = {
        "a.md": f"[{NUMBER}](sub/b.md#{NUMBER})\n",
        "sub/b.md": f"# {NUMBER}\n",
        "c.txt": f"{NUMBER}\n",
    }
    files |= {"d.py": f"{NUMBER} = 1\n", "bad.json": "{", "e.html": "<p>Привет, как дела?</p>"}
    for name, content in files.items():
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, "utf-8")
    return tmp_path / "in"


def test_a_folder_is_translated_past_a_bad_file_and_only_once(cli, trained, tree, tmp_path):
    out, report = tree / "en", tmp_path / "report.jsonl"
    arguments = "translate", "--model", trained, "--input", tree, "--output", out
    status, _, errors = cli(*arguments, "--report", report)
    assert status == 2 and "bad.json, line 1" in errors and "4 translated, 1 copied" in errors
    assert (out / "c.txt").read_text() == f"{WORDS}\n"
    assert (out / "sub/b.md").read_text("utf-8") == f'# <a id="{NUMBER}"></a>{WORDS}\n'
    assert (out / "d.py").read_bytes() == (tree / "d.py").read_bytes()
    [warned] = [e for e in map(json.loads, report.read_text("utf-8").splitlines()) if e["warnings"]]
    assert (warned["file"], warned["place"]) == (str(tree / "e.html"), "line 1")

    (tree / "bad.json").write_text(f'["{NUMBER}"]', "utf-8")
    (out / "c.txt").write_text("edited by hand")
    status, _, errors = cli(*arguments)
    assert status == 0 and "1 translated, 5 already done" in errors and not (out / "en").exists()
    assert (out / "c.txt").read_text() == "edited by hand"
    assert "5 translated" in cli(*arguments, "--beam", "1")[2]  # other settings make other output


def test_files_share_a_batch_and_a_repeated_sentence_is_searched_once(trained, tree, monkeypatch):
    (tree / "bad.json").unlink()
    search, batches = Runner._search, []
    monkeypatch.setattr(Runner, "_search", lambda s, r, t: (batches.append(r), search(s, r, t))[1])
    results = zhuyi.load(trained).translate_file(tree, tree.parent / "out")
    assert len(results.translated) == 4 and [len(batch) for batch in batches] == [1]
    with pytest.raises(zhuyi.UserError, match="is or holds the input"):
        zhuyi.load(trained).translate_file(tree, tree)


def test_an_exact_match_in_a_memory_is_used_as_it_stands(cli, trained, saved):
    memory = saved("en\tzh\nLucky <7>.\t七。\n", "memory.tsv")
    page = saved(f"<p><b>七。</b></p><p>七。{NUMBER}</p>", "a.html")
    output = cli("translate", "--model", trained, "--input", page, "--memory", memory)[1]
    assert output == f"<p><b>Lucky &lt;7&gt;.</b></p><p>Lucky &lt;7&gt;. {WORDS}</p>"


def test_a_declared_language_picks_the_direction_or_the_file_is_refused(cli, trained, saved):
    path = saved('msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "七"\nmsgstr ""\n', "a.po")
    assert "doesn't translate any → fr" in cli("translate", "--model", trained, "--input", path)[2]
    assert (
        "declares"
        in cli("translate", "--model", trained, "--input", path, "--target-lang", "en")[2]
    )


@pytest.mark.parametrize(
    ("name", "content", "is_text"),
    [
        ("a.pdf", "%PDF-1.4", False), ("a.yaml", "a: 七", False), ("a.xml", "<a>七</a>", False),
        ("a.py", "七 = 1", False), ("run", "#!/bin/sh\n", False), ("a.cs", "int a;\nint b;\n", False),
        ("package.json", "{}", False), ("train.cs", "七\n", True), ("notes.2024", "七\n", True),
    ],
)  # fmt: skip
def test_what_cannot_be_preserved_is_refused(cli, trained, saved, name, content, is_text):
    arguments = "translate", "--model", trained, "--input", saved(content, name)
    status, _, errors = cli(*arguments)
    assert (
        status == 0 if is_text else status == 2 and "docx" in errors and "--format text" in errors
    )
    assert cli(*arguments, "--format", "text")[0] == (2 if name == "a.pdf" else 0)


def test_another_encoding_translates_a_folder_again(trained, tree):
    (tree / "bad.json").unlink()
    translator, out = zhuyi.load(trained), tree.parent / "out"
    translator.translate_file(tree, out)
    assert len(translator.translate_file(tree, out, encoding="utf-8").translated) == 4


def test_the_output_never_replaces_the_glossary(trained, saved):
    glossary = saved("七\tseven\n", "terms.tsv")
    with pytest.raises(zhuyi.UserError, match="would overwrite"):
        zhuyi.load(trained).translate_file(saved(NUMBER, "a.txt"), glossary, glossary=glossary)
