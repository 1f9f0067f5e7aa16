"""An output that follows its source, `--check`, and several languages in one run."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import docx
import pytest

import zhuyi
from zhuyi.documents.projects.lock import LOCK_NAME
from zhuyi.documents.projects.placeholders import broken_placeholders
from zhuyi.documents.projects.replaced import REPLACED_NAME
from zhuyi.translation.scheduling.runner import Runner

NUMBER, WORDS = "三百四十二", "three hundred forty two"
DATE, DAY = "五月十七日", "the seventeenth of May"
TIME, HOUR = "九点二十分", "twenty past nine"


def write(name, *paragraphs):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def read(name):
    return Path(name).read_text("utf-8").strip().split("\n\n")


def edit(name, old, new):
    text = Path(name).read_text("utf-8")
    assert old in text
    Path(name).write_text(text.replace(old, new), "utf-8")


@pytest.fixture
def run(cli, trained, tmp_path, monkeypatch):
    """`zh/a.md` is translated to `en/a.md`, in which the date has then been edited."""

    def run(arguments="--input zh --output en", model=trained):
        return cli("translate", "--model", model, "--threads", 1, *arguments.split())

    monkeypatch.chdir(tmp_path)
    write("zh/a.md", "# 七", DATE, TIME)
    run()
    edit("en/a.md", DAY, "*May* 17")
    return run


def test_only_new_passages_are_translated(run, monkeypatch):
    search, searched = Runner._search, []
    monkeypatch.setattr(Runner, "_search", lambda s, r, t: (searched.extend(r), search(s, r, t))[1])
    write("zh/a.md", "## 七", TIME, NUMBER, f"> {DATE}")
    assert run()[0] == 0 and len(searched) == 1
    assert read("en/a.md") == ["## seven", HOUR, WORDS, "> *May* 17"]


def test_an_edit_whose_source_changes_is_shown_saved_and_can_come_back(run):
    edit("zh/a.md", DATE, NUMBER)
    assert "*May* 17" in run("--input zh --output en --report r.jsonl")[2]
    rows = [json.loads(line) for line in Path("r.jsonl").read_text("utf-8").splitlines()]
    assert [(row["text"], row.get("earlier")) for row in rows][1] == (WORDS, "*May* 17")
    run("--input zh --output en --report r.html")  # a later report has it too
    assert "*May* 17" in Path("r.html").read_text("utf-8")
    edit("zh/a.md", NUMBER, DATE)
    run()
    assert read("en/a.md") == ["# seven", "*May* 17", HOUR]


def test_an_edit_follows_its_passage_to_another_file_and_an_orphan_is_named(run):
    Path("zh/a.md").rename("zh/b.md")
    assert run()[2].endswith("have gone. They are kept:\n  en/a.md\n")
    assert read("en/b.md") == read("en/a.md") == ["# seven", "*May* 17", HOUR]


def test_an_edit_follows_its_passage_to_a_file_that_is_updated_earlier(run):
    write("zh/a.md", "# 七", TIME)
    write("zh/0.md", DATE)
    run()
    assert read("en/0.md") == ["*May* 17"]


@pytest.mark.parametrize("part", ["zh/sub --output en/sub", "zh/sub/b.md --output en/sub/b.md"])
def test_a_run_on_part_of_a_project_uses_its_lock_file(run, part):
    write("zh/sub/b.md", DATE, TIME)
    run()
    edit("en/sub/b.md", DAY, "edited")
    edit("zh/sub/b.md", TIME, NUMBER)
    assert "have gone" not in run(f"--input {part}")[2]
    assert (
        read("en/sub/b.md") == ["edited", WORDS] and run("--input zh --output en --check")[0] == 0
    )


@pytest.mark.parametrize("writes", range(4))
def test_a_run_that_is_killed_between_two_writes_loses_nothing(run, trained, monkeypatch, writes):
    class Killed(BaseException):
        pass

    def replace(*arguments):
        if not next(allowed, None):
            raise Killed
        return real(*arguments)

    edit("en/a.md", HOUR, "9:20")
    write("zh/a.md", "# 七", "九", DATE, NUMBER)
    real, allowed = Path.replace, iter([True] * writes)  # the lock, the edit, the output, the lock
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", replace)
        zhuyi.load(trained, threads=1).translate_file("zh", "en")
    edit("zh/a.md", "九", "九点二十一分")
    run()
    assert read("en/a.md") == ["# seven", "twenty one past nine", "*May* 17", WORDS]
    assert json.loads(Path("en", REPLACED_NAME).read_text("utf-8"))["text"] == "9:20"


def test_an_edited_office_file_is_kept_whole_and_named(run):
    def save(name, text):
        document = docx.Document()
        document.add_paragraph(text)
        document.save(name)

    save("zh/b.docx", NUMBER)
    run()
    save("en/b.docx", "edited"), save("zh/b.docx", DATE)
    assert run()[2].endswith("translated again:\n  zh/b.docx\n")
    assert docx.Document("en/b.docx").paragraphs[0].text == "edited"
    assert run("--input zh --output en --check")[:2] == (1, "en/b.docx: stale\n")


def test_a_notebook_that_was_run_in_both_languages_stays_valid(run):
    def save(name, text, *outputs):
        code = {"cell_type": "code", "outputs": [*outputs], "source": ["x"]}
        cells = [{"cell_type": "markdown", "source": [text]}, code]
        write(name, json.dumps({"cells": cells}, indent=1, ensure_ascii=False))

    save("zh/b.ipynb", DATE)
    run()
    save("en/b.ipynb", "edited", {"text": ["1"]})
    save("zh/b.ipynb", DATE, {"data": {"text/plain": ["2", "3"]}})
    assert run()[0] == 0
    assert json.loads(Path("en/b.ipynb").read_text())["cells"][0]["source"] == ["edited"]
    assert '\\"1\\"' in Path("en", REPLACED_NAME).read_text()


@pytest.mark.parametrize("delimiter", ",;")
def test_a_table_that_a_spreadsheet_has_saved_keeps_its_cells(run, delimiter):
    write("zh/b.csv", f"id,name,note,price\n1,{NUMBER},{DATE},5\n2,{TIME},七,6")
    run()
    rows = [
        ["id", "name", "note", "price"],
        ["1", "Mine, all; mine", DAY, "5"],
        ["2", HOUR, "", "6"],
    ]
    with Path("en/b.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    edit("zh/b.csv", "七,6", f"九,6\n3,{DATE},九,7")
    assert run()[0] == 0
    rows[2:] = ["2", HOUR, "nine", "6"], ["3", DAY, "nine", "7"]
    assert (
        list(csv.reader(Path("en/b.csv").read_text("utf-8-sig").splitlines(), delimiter=delimiter))
        == rows
    )


def test_a_table_follows_its_sources_columns_but_not_a_persons(run):
    write("zh/b.csv", f"id,name\n1,{NUMBER}\n2,{DATE}")
    run()
    edit("en/b.csv", DAY, "edited")
    write("zh/b.csv", f"id,price,name\n1,5,{NUMBER}\n2,6,{DATE}")
    run()
    assert read("en/b.csv") == [f"id,price,name\n1,5,{WORDS}\n2,6,edited"]
    write("en/b.csv", f"price,id,name\n5,1,{WORDS}\n6,2,edited")
    edit("zh/b.csv", "2,6", "3,7,七\n2,6")
    assert "Columns of en/b.csv have been moved" in run()[2]


def test_a_page_that_an_editor_has_laid_out_anew_stays_well_formed(run):
    write("zh/b.html", f"<body><div><p>{DATE}</p></div></body>")
    run()
    write("en/b.html", "<body>\n <div>\n  <p>edited</p>\n </div>\n <p>mine</p>\n</body>")
    edit("zh/b.html", "</div>", "<p>七</p></div>")
    assert run()[2].endswith("<p>mine</p>\n")
    assert read("en/b.html") == ["<body><div><p>edited</p><p>seven</p></div></body>"]


@pytest.mark.skipif(not shutil.which("git"), reason="there is no git")
def test_changes_to_neighbouring_passages_merge_in_git(run):
    shutil.copy(lock := Path("en", LOCK_NAME), "base")
    for side, old, new in (("ours", "# 七", "# 九"), ("theirs", DATE, NUMBER)):
        shutil.copytree("zh", f"{side}-zh"), shutil.copytree("en", side)
        edit(f"{side}-zh/a.md", old, new)
        run(f"--input {side}-zh --output {side}")
    for name, base in (("-zh/a.md", "zh/a.md"), ("/a.md", "en/a.md"), (f"/{LOCK_NAME}", lock)):
        command = ["git", "merge-file", "-p", f"ours{name}", base, f"theirs{name}"]
        Path(base).write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    assert run()[2] == "Files: 1 already done.\n" and read("en/a.md") == ["# nine", WORDS, HOUR]


def test_check_lists_what_is_outstanding_with_no_model_and_no_writing(run):
    check = "--input zh --output en --check", "no-such-model"
    write("zh/app.json", json.dumps({"a": "七 {name}", "b": "九", "c": "八"}))
    run()
    assert run(*check) == (0, "", "Everything is up to date.\n")
    write("zh/app.json", json.dumps({"a": "七 {name}", "b": "十", "c": "八", "d": "九"}))
    edit("en/app.json", "{name}", "{nom}")
    write("zh/a.md", "# 七", NUMBER, TIME, "九"), write("zh/b.md", "七")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    status, listed, _ = run(*check)
    assert status == 1 and before == {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert listed.splitlines() == [
        "en/a.md: stale, and edited by a person: zh/a.md, line 3",
        "en/a.md: missing: zh/a.md, line 7",
        "en/app.json: broken placeholders: a: the translation lacks {name} and has {nom}, "
        "which its source doesn't",
        "en/app.json: stale: b",
        "en/app.json: missing: d",
        "en/b.md: missing",
    ]


@pytest.mark.parametrize(
    ("source", "translation", "is_broken"),
    [
        ("%s of %d", "%2$d: %1$s", False), ("%s and %s", "%s", True), ("%(n)s", "%(m)s", True),
        ("{{name}}", "{{ name }}", False), ("{{name}}", "{name}}", True), ("50% off", "50 %", False),
        ("{n, plural, one {# cat} other {# cats}}", "{n, plural, other {#只猫}}", False),
        ("{n, plural, one {# cat} other {# cats}}", "{n, Plural, one {#} andere {#}", True),
        ("<0>Help</0>", "Hilfe", True), ("$USER$", "$NUTZER$", True),
    ],
)  # fmt: skip
def test_placeholders_may_move_but_not_change(source, translation, is_broken):
    assert bool(broken_placeholders(source, translation)) == is_broken


def test_each_language_gets_its_file_and_its_plural_forms(run, trained):
    config = json.loads((shutil.copytree(trained, Path("many")) / "config.json").read_text())
    config["directions"] = [config["directions"][0] | {"target": each} for each in ("ru", "ja")]
    write("many/config.json", json.dumps(config))
    icu = "{n, plural, one {七} other {九}}"
    write("zh.json", json.dumps({"a_one": "{{count}} 七", "a_other": "{{count}} 九", "b": icu}))
    items = '<item quantity="one">七</item><item quantity="other">九</item>'
    write("zh/a.xml", f'<resources><plurals name="a">{items}</plurals></resources>')
    for files in ("zh.json --output {lang}.json", "zh --output out/{lang}"):
        arguments = f"--target-lang ru --target-lang ja --input {files}"
        assert run(arguments, "many")[0] == run(f"{arguments} --check")[0] == 0
    for language, forms in {"ru": ["one", "few", "many", "other"], "ja": ["other"]}.items():
        strings = json.loads(Path(f"{language}.json").read_text("utf-8"))
        assert [*strings] == [*(f"a_{form}" for form in forms), "b"]
        assert [word for word in strings["b"].split() if word in {"one", *forms}] == forms
        assert Path(f"out/{language}/a.xml").read_text("utf-8").split('"')[3::2] == forms
    assert "{lang}" in run("--target-lang ru --target-lang ja --input zh --output en", "many")[2]
