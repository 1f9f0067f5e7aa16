import errno
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import zhuyi
from helpers import SMALL, ZHUYI, flags, toy_pairs, write_lines, write_pairs
from zhuyi.models.locate import open_model
from zhuyi.models.tensors import TensorFile
from zhuyi.training.dataset import Dataset
from zhuyi.training.loss import TranslationLoss
from zhuyi.training.trainer import Trainer

PAIRS = toy_pairs(200)


@pytest.fixture
def run(tmp_path):
    """The settings of a very short run."""
    corpus = write_pairs(tmp_path / "pairs.tsv", PAIRS)
    return SMALL | {"corpus": corpus, "out": tmp_path / "out", "steps": 4}


def checkpoint(out):
    return TensorFile(out / "training" / "checkpoint.safetensors")


def saved_step(out):
    try:
        return checkpoint(out).notes["state"]["step"]
    except zhuyi.UserError:
        return 0


def start(settings, launcher=ZHUYI):
    return subprocess.Popen(
        [*launcher, "train", *flags(settings)], stderr=subprocess.PIPE, text=True
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.001)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_kill_9_at_any_moment_ends_with_the_unbroken_runs_weights(run, tmp_path):
    run |= {"steps": 60, "save_every": 1, "valid_every": 15, "average_last": 2, "dropout": 0.2}
    run |= {"threads": 2}
    out, unbroken = run["out"], tmp_path / "unbroken"
    zhuyi.train(**run | {"out": unbroken})
    moments = [
        lambda: (out / "training").exists(),  # while it prepares
        lambda: saved_step(out) >= 3 and any(out.glob("training/.*.partial")),  # in a save
        lambda: saved_step(out) >= 29,  # around a validation
        lambda: saved_step(out) >= 52,
    ]
    for moment in moments:
        with start(run) as process:
            wait_for(moment, process)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    zhuyi.train(**run)
    assert (out / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()
    resumed, expected = checkpoint(out), checkpoint(unbroken)
    assert all(np.array_equal(resumed.read(name), expected.read(name)) for name in expected.shapes)
    assert not list(out.rglob("*.partial"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_a_model_and_the_line_to_resume(run, number):
    run |= {"steps": 100_000, "save_every": 1}
    with start(run) as process:
        wait_for(lambda: saved_step(run["out"]), process)
        with pytest.raises(zhuyi.UserError, match="in use by another"):
            zhuyi.train(**run)
        process.send_signal(number)
        messages = process.stderr.read()
    assert "To resume, run:\n  zhuyi train --encoder-layers=1" in messages
    assert "Traceback" not in messages and zhuyi.load(run["out"]).translate("七")


def test_only_a_larger_budget_continues_a_run(run, tmp_path, caplog):
    zhuyi.train(**run)
    before = contents(run["out"])
    for change, message in (
        ({"seed": 2}, "--seed was unset and is now 2"),
        ({"steps": 3}, "--steps was 4 and is now 3"),
        ({"corpus": write_pairs(tmp_path / "other.tsv", PAIRS[1:])}, "training data differs"),
    ):
        with pytest.raises(zhuyi.UserError, match=message):
            zhuyi.train(**run | change)
    assert zhuyi.train(**run).steps == 4 and "has ended" in caplog.text
    assert contents(run["out"]) == before
    run["corpus"].write_text(run["corpus"].read_text("utf-8"), "utf-16", newline="\r\n")
    assert zhuyi.train(**run | {"steps": 6}).steps == 6


def test_a_folder_with_other_files_is_left_alone(run, tmp_path):
    (tmp_path / "training").mkdir()
    with pytest.raises(zhuyi.UserError, match="holds no training run"):
        zhuyi.train(**run | {"out": tmp_path})
    assert len(list(tmp_path.rglob("*"))) == 2


def test_a_full_disk_keeps_the_previous_checkpoint(run, monkeypatch):
    def fsync(descriptor):
        if "checkpoint" in Path(f"/proc/self/fd/{descriptor}").readlink().name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    zhuyi.train(**run)
    with (
        monkeypatch.context() as patch,
        pytest.raises(zhuyi.UserError, match=r"checkpoint.*No space"),
    ):
        patch.setattr(os, "fsync", fsync)
        zhuyi.train(**run | {"steps": 8})
    assert saved_step(run["out"]) == 4 and zhuyi.train(**run | {"steps": 8}).steps == 8


@pytest.mark.parametrize("lasting", [False, True])
def test_a_non_finite_loss_is_skipped_and_stops_the_run_if_it_lasts(run, monkeypatch, lasting):
    forward, calls = TranslationLoss.forward, iter(range(1, 1000))

    def spoilt(self, batch):
        call = next(calls)
        return forward(self, batch) * (math.nan if call == 4 or (lasting and call > 4) else 1)

    monkeypatch.setattr(TranslationLoss, "forward", spoilt)
    run |= {"steps": 30, "save_every": 1}
    if lasting:
        with pytest.raises(zhuyi.UserError, match="last good checkpoint is kept"):
            zhuyi.train(**run)
    else:
        assert zhuyi.train(**run).skipped_steps == 1
    saved = checkpoint(run["out"])
    assert saved.notes["state"]["step"] == (3 if lasting else 30)
    assert all(np.isfinite(saved.read(name)).all() for name in saved.shapes)


def test_odd_pairs_are_dropped_and_counted_and_the_rest_stay_aligned(run, tmp_path, caplog):
    pairs = [("七", ""), ("八\t九", "eight\tnine"), ("长", "word " * 2000), *PAIRS]
    sides = [write_lines(tmp_path / f"side{i}", [pair[i] for pair in pairs]) for i in (0, 1)]
    valid = write_pairs(tmp_path / "valid.tsv", [*PAIRS[:3], ("新", "new")])
    zhuyi.train(
        **run | {"corpus": None},
        source=sides[0],
        target=sides[1],
        valid_corpus=valid,
        vocab_size=9000,
        clean=False,
    )
    for notice in (
        "dropped 1 pair(s) with a blank",
        "Dropped 1 training",
        "3 validation pair(s) also",
        "of the 9000",
    ):
        assert notice in caplog.text
    dataset, tokenizer = (
        Dataset(run["out"] / "training" / "dataset"),
        open_model(run["out"]).tokenizer,
    )
    assert [tuple(map(tokenizer.decode, dataset[i])) for i in range(len(dataset))] == [
        pairs[1],
        *PAIRS,
    ]


def test_unequal_files_are_refused_before_anything_is_written(run, tmp_path):
    source, target = write_lines(tmp_path / "s", "abc"), write_lines(tmp_path / "t", "ab")
    with pytest.raises(zhuyi.UserError, match="has 3 lines"):
        zhuyi.train(source=source, target=target, out=run["out"])
    assert not run["out"].exists()


def test_held_out_pairs_are_not_trained_on_even_if_they_repeat(run):
    write_pairs(run["corpus"], PAIRS * 3)
    zhuyi.train(**run, clean=False)
    dataset = Dataset(run["out"] / "training" / "dataset")
    assert (len(dataset.valid), len(dataset)) == (10, 3 * 190)
    [events] = (run["out"] / "training" / "events").iterdir()
    assert b"train/loss" in events.read_bytes() and b"valid/bleu" in events.read_bytes()


def test_early_stopping_keeps_the_best_model(run, monkeypatch):
    update = Trainer.update
    monkeypatch.setattr(
        Trainer, "update", lambda s, step, rate: update(s, step, rate if step <= 10 else 0)
    )
    result = zhuyi.train(**run | {"steps": 500}, valid_every=10, patience=2)
    assert (result.steps, result.best["step"]) == (30, 10)


def test_a_clock_budget_ends_the_run(run):
    result = zhuyi.train(**run | {"steps": None}, minutes=0.05)
    assert result.best and not result.interrupted


def test_a_symbols_task_is_recognised_and_learned(run):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    write_pairs(run["corpus"], [(word, " ".join(word.upper())) for word in words])
    result = zhuyi.train(**run | {"steps": 250}, valid_every=250, dropout=0.0, learning_rate=0.02)
    assert open_model(run["out"]).tokenizer.units == "characters to symbols"
    assert result.best["exact_match"] > 80


TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", "-m", "zhuyi"]


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.slow
def test_two_workers_make_the_same_update_as_one(run, tmp_path, parts):
    """Neither count divides by two, and with one part a worker has nothing to do."""
    run |= {"steps": 1, "accumulate": parts, "dropout": 0.1, "clip_norm": 0}
    zhuyi.train(**run | {"out": tmp_path / "still", "learning_rate": 1e-12})
    zhuyi.train(**run | {"out": tmp_path / "one"})
    with start(run, TORCHRUN) as process:
        messages = process.stderr.read()
    assert process.returncode == 0 and "2 process(es)" in messages, messages
    one, two = checkpoint(tmp_path / "one"), checkpoint(run["out"])
    still = checkpoint(tmp_path / "still")
    for name in ("weight/embedding.weight", "weight/decoder.layers.0.feed_forward.w_1.weight"):
        assert np.abs(two.read(name) - still.read(name)).max() > 1e-3  # AdamW's, and Muon's
    for name in one.shapes:
        if "w_k.bias" not in name:  # its true gradient is zero, and Adam magnifies the rounding
            np.testing.assert_allclose(
                two.read(name), one.read(name), atol=2e-5, rtol=1e-3, err_msg=name
            )


@pytest.mark.slow
def test_a_killed_worker_ends_the_job_and_the_same_command_resumes(run):
    run |= {"steps": 120, "save_every": 1}
    with start(run, TORCHRUN) as process:
        wait_for(lambda: saved_step(run["out"]) >= 2, process)
        workers = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
        os.kill(int(workers[-1]), signal.SIGKILL)
        messages = process.stderr.read()
    assert process.returncode != 0 and "lost contact with another worker" in messages, messages
    with start(run, TORCHRUN) as process:
        messages = process.stderr.read()
    assert "Resuming from step" in messages and saved_step(run["out"]) == 120


def test_a_model_without_its_checkpoint_is_never_written_over(run):
    zhuyi.train(**run)
    (run["out"] / "training" / "checkpoint.safetensors").unlink()
    before = contents(run["out"])
    with pytest.raises(zhuyi.UserError, match=r"not the checkpoint.*--init"):
        zhuyi.train(**run)
    assert contents(run["out"]) == before


def test_a_budget_that_is_spent_before_the_first_step_gives_no_model(run):
    with pytest.raises(zhuyi.UserError, match="larger --minutes"):
        zhuyi.train(**run, minutes=0.001)
    assert not (run["out"] / "model.safetensors").exists()
    assert zhuyi.train(**run, minutes=5).steps == 4


def test_a_lost_model_is_written_again_from_the_checkpoint(run, caplog):
    zhuyi.train(**run)
    before = (weights := run["out"] / "model.safetensors").read_bytes()
    weights.unlink()
    zhuyi.train(**run)
    assert weights.read_bytes() == before and "is gone" in caplog.text


def test_a_headers_languages_become_the_models_and_turn_the_validation_file(run, tmp_path):
    write_pairs(run["corpus"], [("Chinese", "English"), *PAIRS[5:]])
    turned = [pair[::-1] for pair in [("中文", "英文"), *PAIRS[:5]]]
    result = zhuyi.train(**run, valid_corpus=write_pairs(tmp_path / "valid.tsv", turned))
    assert [str(direction) for direction in open_model(result).directions] == ["zh → en"]
    assert [pair[:2] for pair in Dataset(run["out"] / "training" / "dataset").valid] == PAIRS[:5]


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert zhuyi.train(**run | {"out": "~/run"}).out == tmp_path / "run"
    assert zhuyi.load("~/run").translate("七")
