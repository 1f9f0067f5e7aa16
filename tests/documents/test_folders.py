import gzip
import json
import os

import pytest

import zhuyi
from zhuyi.translation.scheduling.runner import Runner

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
    assert "3 translated" in cli(*arguments, "--beam", "1")[2]  # other settings make other output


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
        ("a.rtf", r"{\rtf1", False), ("a.yaml", "a: 七", False), ("a.xml", "<a>七</a>", False),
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
    assert cli(*arguments, "--format", "text")[0] == 0


def test_another_encoding_translates_again_what_it_reads_differently(trained, tree):
    (tree / "bad.json").unlink()
    translator, out = zhuyi.load(trained), tree.parent / "out"
    translator.translate_file(tree, out)
    assert not translator.translate_file(tree, out, encoding="utf-8").translated
    assert len(translator.translate_file(tree, out, encoding="mac-roman").translated) == 4


def test_the_output_never_replaces_the_glossary(trained, saved):
    glossary = saved("七\tseven\n", "terms.tsv")
    with pytest.raises(zhuyi.UserError, match="would overwrite"):
        zhuyi.load(trained).translate_file(saved(NUMBER, "a.txt"), glossary, glossary=glossary)


@pytest.fixture
def run(cli, trained, tmp_path, monkeypatch):
    """Translate, in a folder that holds `in/a.md`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.md").write_text(NUMBER, "utf-8")
    return lambda arguments: cli("translate", "--model", trained, *arguments.split())


@pytest.fixture
def nothing_is_translated(monkeypatch):
    monkeypatch.setattr(Runner, "_search", lambda *_: pytest.fail("it was translated first"))


def names_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file())


def test_hidden_files_and_links_out_of_the_tree_are_left_out(run, tmp_path):
    for name in ("secret.txt", "in/.env", "in/.ssh/id", "in/.well-known/a", "in/.htaccess"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("private")
    links = {"out.txt": "../secret.txt", "env": ".env", "id": ".ssh/id", "up": "..", "b.md": "a.md"}
    for name, target in (links | {"loop": "loop"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    status, _, errors = run("--input in --output out")
    assert status == 0 and "in/out.txt is left out" in errors
    expected = [".htaccess", ".well-known/a", ".zhuyi-lock.json", "a.md", "b.md"]
    assert names_in(tmp_path / "out") == expected


def test_documents_that_are_copied_untranslated_are_named(run, tmp_path):
    for name in ("b.rtf", "c.msg", "d.png"):
        (tmp_path / "in" / name).write_text(NUMBER, "utf-8")
    assert run("--input in --output out")[2].endswith("read them:\n  in/b.rtf\n  in/c.msg\n")


def test_two_files_never_go_to_one_output(run, tmp_path):
    (tmp_path / "in/a.md.gz").write_bytes(gzip.compress("七".encode()))
    status, _, errors = run("--input in --output out")
    assert status == 2 and "in/a.md.gz and in/a.md would both go to out/a.md" in errors
    assert (tmp_path / "out/a.md").read_text() == WORDS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input in/a.md --output in --overwrite", "would overwrite in/a.md"),
        ("--input in --output out --report in/deep/page.html", "would overwrite"),
        ("--input in/deep --output out --report out/page.html", "one of the outputs"),
        ("--input in/deep/page.html --output . --report page.html", "would overwrite"),
        ("--input in/a.md --output missing/a.md", "Can't write"),
        ("--input in/a.md --output b.md --report missing/r.html", "Can't write"),
        ("--input in --output in/a.md/out", "Can't write"),
        (f"--input in/a.md --output {'文' * 90}.md", "too long"),
        ("七 --output in", "is a folder"),
        ("七 --output x.docx", "--output x.txt"),
        ("七 --format text --output x.pdf", "--output x.txt"),
        ("--input in/a.md --output x.html", "--output x.md"),
        ("--input in/a.md --output x.md.gz", "no real .gz"),
        ("in/a.md", "--input in/a.md"),
        ("in --output out", "--input in"),
        ("--input mail", "is an e-mail"),
    ],
)
def test_a_refusal_comes_first_and_changes_nothing(
    run, tmp_path, nothing_is_translated, arguments, message
):
    (tmp_path / "in/deep").mkdir()
    for name in ("in/deep/page.html", "mail"):
        (tmp_path / name).write_text("Subject: 七\nMIME-Version: 1.0\n\n七\n", "utf-8")
    before = {name: (tmp_path / name).read_bytes() for name in names_in(tmp_path)}
    status, _, errors = run(arguments)
    assert status == 2 and message in errors
    assert {name: (tmp_path / name).read_bytes() for name in names_in(tmp_path)} == before


def test_an_unwritable_file_of_a_folder_is_not_translated(run, tmp_path, nothing_is_translated):
    (tmp_path / "out/a.md").mkdir(parents=True)
    status, _, errors = run("--input in --output out")
    assert status == 2 and "Can't write out/a.md" in errors


def test_a_file_put_into_a_folder_replaces_only_what_zhuyi_wrote(run, tmp_path):
    (tmp_path / "a.md").write_text("a person's")
    assert "--overwrite" in run("--input in/a.md --output .")[2]
    assert (tmp_path / "a.md").read_text() == "a person's"
    (tmp_path / "b.md").write_text("a person's")
    run("--input in/a.md --output b.md")  # named, and not in the lock file
    assert (tmp_path / "b.md").read_text() == WORDS


@pytest.mark.parametrize("report", ["report.html", "report.jsonl"])
def test_odd_names_reach_a_report_that_a_rerun_leaves(run, tmp_path, report):
    names = [os.fsdecode(b"caf\xe9.md"), "文" * 84 + ".md"]
    for name in names:
        (tmp_path / "in" / name).write_text(NUMBER, "utf-8")
    assert run(f"--input in --output out --report {report}")[0] == 0
    assert all((tmp_path / "out" / name).read_text() == WORDS for name in names)
    first = (tmp_path / report).read_text("utf-8")
    assert first.count(WORDS) == 3 and "caf\\udce9.md" in first
    assert run(f"--input in --output out --report {report}")[2] == "Files: 3 already done.\n"
    assert (tmp_path / report).read_text("utf-8") == first
