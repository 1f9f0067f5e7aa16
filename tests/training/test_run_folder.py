"""A run loses none of the user's files, and a finished one keeps none of their text."""

import shutil

import numpy as np
import pytest

import zhuyi
from helpers import SMALL, write_lines, write_pairs
from toy_corpus import prepared, sentences
from zhuyi.models.tensors import TensorFile
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.preparing.prepare import Preparation
from zhuyi.training.validation import Validation, Validator

PAIRS = sentences(60)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(Validator, "__call__", lambda *_: Validation(1, 1, 1, 1, [], {}))
    corpus = write_pairs(tmp_path / "pairs.tsv", PAIRS[:50])
    return SMALL | {"corpus": corpus, "out": tmp_path / "out", "steps": 2, "valid_size": 1}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('{"mine": 1}')
    return {folder / name: b'{"mine": 1}' for name in names}


@pytest.mark.parametrize(
    "names",
    [
        ["training/dataset/train.en", "config.json"],
        ["training/dataset/index.json"],
        ["training/lock", "notes.txt"],
        ["training/run.json"],
        ["config.json"],
    ],
)
def test_a_folder_that_only_looks_like_a_runs_is_left_alone(run, names):
    mine = put(run["out"], *names)
    (run["out"] / "training").mkdir(exist_ok=True)
    with pytest.raises(zhuyi.UserError, match="holds no training run"):
        zhuyi.train(**run)
    assert contents(run["out"]) == mine


def test_a_run_that_failed_while_preparing_writes_over_nothing(run):
    with pytest.raises(zhuyi.UserError, match="over 4 tokens"):
        zhuyi.train(**run, max_length=4)
    mine = put(run["out"], "config.json")
    with pytest.raises(zhuyi.UserError, match=r"config\.json is in the run's way"):
        zhuyi.train(**run)
    assert mine.items() <= contents(run["out"]).items()


def test_files_that_are_put_into_a_runs_folder_outlive_it(run):
    names = ["dataset/train.en", "synthetic/mine.json", "weights-best.safetensors", ".my.partial"]
    mine = put(prepared(**run) / "training", *names, "reverse/training/notes")
    mine |= put(run["out"] / "snapshots", "step-best/config.json", "step-0000009/notes")
    zhuyi.train(**run, keep_snapshots=1)
    mine |= put(run["out"] / "snapshots", "step-0000002/notes")
    zhuyi.train(**run | {"steps": 3}, keep_snapshots=1)
    assert not (run["out"] / "snapshots" / "step-0000002" / "model.safetensors").exists()
    assert mine.items() <= contents(run["out"]).items()


@pytest.mark.parametrize("name", ["model.safetensors", "training/history.csv"])
def test_training_on_does_not_write_over_a_file_that_was_changed(run, name):
    mine = put(zhuyi.train(**run).out, name)
    with pytest.raises(zhuyi.UserError, match="was changed after the run stopped"):
        zhuyi.train(**run | {"steps": 4})
    assert mine.items() <= contents(run["out"]).items()
    (run["out"] / name).unlink()
    assert zhuyi.train(**run | {"steps": 4}).steps == 4


def test_a_run_that_dies_while_training_on_still_resumes(run, monkeypatch):
    def update(self, step, rate, real=Trainer.update):
        assert step < 4
        return real(self, step, rate)

    zhuyi.train(**run, valid_every=1)
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(Trainer, "update", update)
        zhuyi.train(**run | {"steps": 5})
    assert zhuyi.train(**run | {"steps": 5}).steps == 5


def test_a_finished_run_keeps_no_text(run, tmp_path):
    german = write_lines(tmp_path / "de", [target for _, target in PAIRS[50:]])
    out = zhuyi.train(**run, monolingual=german, clean=False).out
    kept = {path.relative_to(out).parts[:2][-1] for path in out.rglob("*")} - {"lock", "training"}
    model = {"config.json", "model.safetensors", "subwords.model"}
    assert kept == model | {"run.json", "checkpoint.safetensors", "history.csv", "events"}
    everything = b"".join(contents(out).values())
    assert not any(side[:12].encode() in everything for pair in PAIRS for side in pair)


def test_training_on_prepares_the_same_data_again(run, tmp_path):
    dataset = prepared(**run) / "training" / "dataset"
    saved, other = shutil.copytree(dataset, tmp_path / "saved"), tmp_path / "other"
    shutil.copytree(zhuyi.train(**run).out, other)
    shutil.copytree(saved, other / "training" / "dataset")
    ends = [zhuyi.train(**run | {"steps": 5, "out": out}).out for out in (run["out"], other)]
    first, second = (TensorFile(out / "training" / "checkpoint.safetensors") for out in ends)
    assert all(np.array_equal(first.read(name), second.read(name)) for name in first.shapes)


def test_a_run_that_has_ended_or_is_refused_prepares_nothing(run, monkeypatch):
    steps = zhuyi.train(**run).steps
    monkeypatch.delattr(Preparation, "_write_dataset")
    assert zhuyi.train(**run).steps == steps
    with pytest.raises(zhuyi.UserError, match="holds another run"):
        zhuyi.train(**run | {"steps": 9, "seed": 2})
