import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import zhuyi
from helpers import FIXTURES, random_model
from zhuyi.models.directions import Direction
from zhuyi.models.folder import write_model
from zhuyi.models.locate import STARTER, open_model
from zhuyi.models.tensors import TensorFile

FORMAT_1 = FIXTURES / "format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "format-4"])
@pytest.mark.parametrize("engine", ["torch", "native"])
def test_a_model_of_each_format_still_gives_its_scores(engine, name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text("utf-8"))
    translator = zhuyi.load(FIXTURES / name, engine, precision="float32")
    [forced] = translator.score([expected["source"]], [expected["text"]])
    assert forced.log_prob == pytest.approx(expected["log_prob"], abs=1e-3)
    [[best]] = translator.n_best([expected["source"]], split=False)  # with no repairs
    plain = {"format-3": "theeeeeeeeee", "format-4": "five"}.get(name, expected["text"])
    assert best.text.startswith(plain)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "format-4"])
def test_a_checkpoint_of_each_format_still_resumes(name, tmp_path, caplog, monkeypatch):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    settings = json.loads((FIXTURES / f"{name}.json").read_text("utf-8"))["settings"]
    settings["steps"] += 2
    checkpoint = "training/checkpoint.safetensors"
    monkeypatch.chdir(FIXTURES)  # where format 3's `init` is
    result = zhuyi.train(corpus=FIXTURES / "format-1.tsv", out=folder, **settings)
    assert f"Resuming from step {result.steps - 2}" in caplog.text
    # Two steps at the end of the schedule move each weight a little, and no more.
    before, after = TensorFile(FIXTURES / name / checkpoint), TensorFile(folder / checkpoint)
    weights = [key for key in before.shapes if key.startswith("weight/")]
    assert 0 < max(np.abs(after.read(key) - before.read(key)).max() for key in weights) < 0.01
    assert not (folder / "training" / "dataset").exists()
    settings["steps"] += 1  # which prepares the data again
    assert zhuyi.train(corpus=FIXTURES / "format-1.tsv", out=folder, **settings).steps == 153


def cut(content):
    return content[: len(content) // 2]


def flip(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


@pytest.mark.parametrize("engine", ["torch", "native"])
@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.safetensors", cut, "cut off"),
        ("model.safetensors", flip, "checksum"),
        ("model.safetensors", None, "missing"),
        ("subwords.model", cut, "checksum"),
        ("subwords.model", None, "missing"),
        ("config.json", cut, "cut off"),
        ("config.json", lambda c: c.replace(b'version": 1', b'version": 99'), "Upgrade"),
        ("config.json", lambda c: c.replace(b'"relu"', b'"gelu"'), "altered"),
        ("config.json", lambda c: c.replace(b'"heads"', b'"head"'), "nearest"),
        ("config.json", lambda c: c.replace(b'"sha256"', b'"x"'), "altered"),
    ],
)
def test_a_damaged_folder_names_the_file_and_the_cause(folder, engine, name, damage, cause):
    zhuyi.load(folder, engine)  # a warm cache must not hide the damage
    path = folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(zhuyi.UserError, match=f"{name}.*{cause}"):
        zhuyi.load(folder, engine)


def test_averaging_and_ensembles_need_one_vocabulary(cli, tmp_path):
    models = {"a": random_model(seed=1), "b": random_model(seed=2), "other": random_model(31)}
    for name, model in models.items():
        write_model(tmp_path / name, model)
    both = "--model", tmp_path / "a", "--model", tmp_path / "b"
    assert cli("average", *both, "--out", tmp_path / "mean")[0] == 0
    for name, array in open_model(tmp_path / "mean").weights().items():
        np.testing.assert_allclose(array, (models["a"].weight(name) + models["b"].weight(name)) / 2)
    assert "already exists" in cli("average", *both, "--out", tmp_path / "a")[2]
    assert cli("translate", "s3", *both)[0] == 0
    assert "one vocabulary" in cli("translate", "s3", *both, "--model", tmp_path / "other")[2]


def test_the_bundled_model_serves_both_ways_when_none_is_named(cli):
    sentence = cli("translate", "--precision=float32", "我昨天在图书馆读了一本新书。")[1]
    assert sentence == "I read a new book at the library yesterday.\n"
    for flag in ("--target-lang=zh", "--source-lang=en"):
        assert cli("translate", flag, "machine learning")[1] == "机器学习\n"
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 24_000_000


def test_the_bundled_model_translates_labels_and_does_not_spell_them_by_sound(cli):
    labels = {"Save": "保存", "Delete": "删除", "Copy": "复制", "Cancel": "取消", "Help": "帮助"}
    found = {label: cli("translate", "--target-lang=zh", label)[1].strip() for label in labels}
    assert found == labels


def test_models_of_opposite_directions_are_neither_averaged_nor_an_ensemble(cli, tmp_path):
    for name, pair in {"a": ("zh", "en"), "b": ("en", "zh"), "any": (None, None)}.items():
        write_model(tmp_path / name, replace(random_model(), directions=(Direction(*pair),)))
    both = "--model", tmp_path / "a", "--model", tmp_path / "b"
    for command in (("translate", "s3"), ("average", "--out", tmp_path / "mean")):
        status, _, errors = cli(*command, *both)
        assert status == 2 and "no language pair in common" in errors
    assert zhuyi.load([tmp_path / "any", tmp_path / "a"])._texts.model.directions[0].target == "en"


@pytest.mark.parametrize("format", ["zhuyi", "ctranslate2"])
def test_weights_that_do_not_fit_float16_are_refused(cli, tmp_path, format):
    plain = random_model()
    write_model(tmp_path / "m", replace(plain, read=lambda name: plain.read(name) * 1e6))
    out = "--out", tmp_path / "out", "--format", format, "--precision", "float16"
    status, _, errors = cli("export", "--model", tmp_path / "m", *out)
    assert status == 2 and "doesn't fit float16" in errors and not (tmp_path / "out").exists()
