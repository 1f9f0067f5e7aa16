import json
import os
import random
import shutil

import pytest

import zhuyi
from helpers import FIXTURES, toy_pairs
from zhuyi.documents.projects.lock import LOCK_NAME
from zhuyi.documents.projects.replaced import REPLACED_NAME
from zhuyi.translation.scheduling.runner import Runner

NUMBER, WORDS = "三百四十二", "three hundred forty two"


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


@pytest.fixture
def folders(tmp_path):
    (source := tmp_path / "in").mkdir(), (out := tmp_path / "out").mkdir()
    for name in ("a.md", "b.md", "style.css"):
        (source / name).write_text("七\n", "utf-8")
    return source, out


def names(paths):
    return sorted(path.name for path in paths)


def test_a_hand_made_translation_is_kept_until_its_source_changes(cli, trained, folders):
    source, out = folders
    arguments = "translate", "--model", trained, "--input", source, "--output", out
    (out / "a.md").write_text("by hand")
    os.utime(out / "a.md", (0, 0))
    assert "--overwrite" in cli(*arguments)[2] and (out / "a.md").read_text() == "by hand"
    (source / "a.md").write_text(NUMBER, "utf-8")
    assert cli(*arguments)[2].endswith(f"{source / 'a.md'}: by hand\n")
    assert (out / "a.md").read_text() == WORDS and "by hand" in (out / REPLACED_NAME).read_text()
    (out / "a.md").write_text("updated by hand")
    assert cli(*arguments, "--overwrite")[0] == 0 and (out / "a.md").read_text() == WORDS


def test_a_fresh_checkout_goes_by_digests(model, folders, tmp_path):
    model.translate_file(*folders)
    (folders[0] / "a.md").write_text(NUMBER, "utf-8")
    source, out = (shutil.copytree(each, tmp_path / "clone" / each.name) for each in folders)
    for path in (source / "b.md", out / "b.md", out / "a.md"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git does on Windows
    results = model.translate_file(source, out)
    assert names(results.translated) == ["a.md"] and not results.kept
    assert (out / "a.md").read_text() == WORDS
    assert str(tmp_path) not in (out / LOCK_NAME).read_text()


def test_only_real_changes_of_settings_count_and_edits_outlast_them(model, trained, folders):
    source, out = folders
    model.translate_file(source, out)
    for name in ("a.md", "style.css"):
        (out / name).write_text("edited")
    moved = zhuyi.load(shutil.copytree(trained, out.parent / "moved"), threads=1)
    spelt_out = {"beam": 4, "max_extra_tokens": 50, "source_lang": "zh", "target_lang": "en"}
    assert not moved.translate_file(source, out, **spelt_out).translated
    for term in ("sieben", "sept"):
        results = model.translate_file(source, out, glossary={"七": term})
        assert names(results.translated) == ["b.md"] and term in (out / "b.md").read_text()
    assert names(results.kept) == ["a.md", "style.css"] and not results.outdated
    assert (out / "a.md").read_text() == (out / "style.css").read_text() == "edited"


def test_without_a_lock_file_only_what_zhuyi_would_write_is_its_own(model, folders):
    source, out = folders
    model.translate_file(source, out)
    (out / LOCK_NAME).unlink(), (out / "a.md").write_text("edited")
    assert names(model.translate_file(source, out).kept) == ["a.md"]
    for path in source.iterdir():
        path.write_text(NUMBER, "utf-8")
    results = model.translate_file(source, out)
    assert [names(each) for each in (results.replaced, results.translated, results.copied)] == [
        ["a.md"], ["a.md", "b.md"], ["style.css"],
    ]  # fmt: skip


def test_an_edit_made_during_the_run_is_kept(model, folders, monkeypatch):
    source, out = folders
    search = Runner._search
    monkeypatch.setattr(
        Runner, "_search", lambda *a: ((out / "a.md").write_text("edited"), search(*a))[1]
    )
    with pytest.raises(zhuyi.UserError, match="changed during the run"):
        model.translate_file(source, out)
    assert (out / "a.md").read_text() == "edited" and (out / "b.md").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "take either side"),
        ('{"format_version": 1, "files": {"a.md": {"digests": "x"}}}', "damaged"),
        ('{"format_version": 3}', "later Zhuyi"),
    ],
)
def test_a_lock_file_that_cannot_be_read_is_refused(model, folders, content, message):
    (folders[1] / LOCK_NAME).write_text(content)
    with pytest.raises(zhuyi.UserError, match=message):
        model.translate_file(*folders)
    assert names(folders[1].iterdir()) == [LOCK_NAME]


def test_format_1_is_read(model, tmp_path):
    """Every source in the fixture has changed, and one file and one entry have been edited."""
    root = shutil.copytree(FIXTURES / "lock-1", tmp_path / "project")
    results = model.translate_file(root / "zh", root / "en")
    assert results.outdated == {root / "zh/app.json": ["edited"]}
    assert results.replaced == {root / "zh/edited.md": ["7!"]}
    assert (root / "en/plain.md").read_text() == f"{WORDS}\n"
    assert json.loads((root / "en/app.json").read_text()) == {"edited": "7!", "plain": WORDS}


def test_format_2_is_read(model, tmp_path):
    """One passage and one entry have been edited, and an edit of a deleted passage is saved."""
    root = shutil.copytree(FIXTURES / "lock-2", tmp_path / "project")
    (root / "zh/a.md").write_text(f"# 七\n\n九\n\n五月十七日\n\n{NUMBER}\n", "utf-8")
    (root / "zh/app.json").write_text(json.dumps(dict.fromkeys(["edited", "plain"], NUMBER)))
    assert not model.translate_file(root / "zh", root / "en").replaced
    assert (root / "en/a.md").read_text() == f"# seven\n\n9!\n\nMay the seventeenth\n\n{WORDS}\n"
    assert json.loads((root / "en/app.json").read_text()) == {"edited": "7!", "plain": WORDS}


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_edits_changes_and_losses_loses_a_persons_text(
    model, tmp_path, monkeypatch, seed
):
    chance, pairs = random.Random(seed), dict(toy_pairs(8))
    source, out = tmp_path / "in", tmp_path / "out"
    places = [(name, None) for name in ("a.md", "sub/b.txt", "c.html", "d.css")]
    places += [("app.json", key) for key in "xyz"]
    persons, options, lock_is_whole = {}, {}, True

    def read(folder, name, key):
        text = (folder / name).read_text("utf-8") if (folder / name).exists() else None
        return json.loads(text or "{}").get(key) if key else text

    def write(folder, name, key, text):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if key:
            text = json.dumps(json.loads(read(folder, name, None) or "{}") | {key: text})
        path.write_text(text, "utf-8")
        os.utime(path, (0, chance.randrange(2**31)))

    for step in range(80):
        place = chance.choice(places)
        action = chance.choice(["edit", "change", "change", "delete", "lose", "run", "run"])
        if action == "edit":
            persons[place] = f"a person's text {step}"
            write(out, *place, persons[place])
        elif action == "change":
            write(source, *place, chance.choice(list(pairs)))
        elif action == "delete":
            (out / place[0]).unlink(missing_ok=True)
            persons = {each: text for each, text in persons.items() if each[0] != place[0]}
        elif action == "lose":
            monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path / f"cache-{step}"))
            options = chance.choice([{}, {"beam": 1}, {"glossary": {"猫": "cat"}}])
            if seed % 2 and chance.random() < 0.3:
                (out / LOCK_NAME).unlink(missing_ok=True)
                lock_is_whole = False
        elif source.exists():
            for path, [text] in model.translate_file(source, out, **options).replaced.items():
                place = str(path.relative_to(source)), None
                assert text == persons.pop(place, text)
                assert text in (out / REPLACED_NAME).read_text() and read(out, *place) != text
            assert {each: read(out, *each) for each in persons} == persons
            for name, key in places if lock_is_whole else ():  # and all else is up to date
                if (name, key) not in persons and (text := read(source, name, key)):
                    assert read(out, name, key) == (text if name == "d.css" else pairs[text])
