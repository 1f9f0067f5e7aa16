import errno
import json
import math
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import zhuyi
from helpers import SMALL, ZHUYI, flags, toy_pairs, write_lines, write_pairs
from zhuyi.models.locate import open_model
from zhuyi.models.tensors import TensorFile
from zhuyi.training.data.dataset import ValidationPair
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.preparing.prepare import Preparation
from zhuyi.training.saving.checkpoint import save_checkpoint
from zhuyi.training.validation import Validation, Validator

PAIRS = toy_pairs(200)


@pytest.fixture
def run(tmp_path):
    """The settings of a very short run."""
    corpus = write_pairs(tmp_path / "pairs.tsv", PAIRS)
    quick = {
        "steps": 4,
        "valid_size": 3,
        "max_length": 14,
    }  # an untrained model writes to the limit
    return SMALL | quick | {"corpus": corpus, "out": tmp_path / "out"}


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
        time.sleep(0.05)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


# A dry run loads all that is slow to load. Each fork then dies at the given call of a function.
KILLER = """
import itertools, json, os, pkgutil, signal, sys
from unittest import mock

import torch._dynamo, zhuyi.training.run

settings, moments = map(json.loads, sys.argv[1:])
zhuyi.train(**settings, dry_run=True)
for function, calls in moments:
    if not os.fork():
        real, seen = pkgutil.resolve_name(function), itertools.count(1)

        def fatal(*arguments):
            if next(seen) == calls:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)

        with mock.patch(function, fatal):
            zhuyi.train(**settings)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL, function
zhuyi.train(**settings)
zhuyi.train(**settings | {"out": settings["out"] + "-unbroken"})
"""


@pytest.mark.slow
def test_kill_9_at_any_moment_ends_with_the_unbroken_runs_weights(run, tmp_path):
    run |= {"steps": 16, "save_every": 1, "valid_every": 5, "average_last": 2, "dropout": 0.2}
    run |= {"threads": 2, "valid_size": 2}
    out, unbroken = run["out"], tmp_path / "out-unbroken"
    moments = [
        ("zhuyi.training.saving.run_folder.write_json", 1),  # with nothing but an empty folder
        ("zhuyi.training.data.dataset.write_json", 1),  # while it prepares
        ("zhuyi.models.folder.write_json", 1),  # with a plan and a tokenizer, but no config.json
        ("pathlib.Path.replace", 12),  # in a save, with a partial file
        ("zhuyi.training.report.Report.validation", 2),  # after a model, before its checkpoint
        ("zhuyi.training.loop.Loop._try_the_average", 1),
        ("zhuyi.training.saving.run_folder.RunFolder.remove_text", 1),
    ]
    arguments = json.dumps(run, default=str), json.dumps(moments)
    patient = os.environ | {"OMP_WAIT_POLICY": "passive"}  # spinning is slow on a busy machine
    subprocess.run([sys.executable, "-c", KILLER, *arguments], check=True, env=patient)
    assert (out / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()
    resumed, expected = checkpoint(out), checkpoint(unbroken)
    assert all(np.array_equal(resumed.read(name), expected.read(name)) for name in expected.shapes)
    assert not list(out.rglob("*.partial")) and not (out / "training" / "dataset").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_a_model_and_the_line_to_resume(run, cli, monkeypatch, number):
    def update(self, step, rate, real=Trainer.update):
        if step == 2:
            with pytest.raises(zhuyi.UserError, match="in use by another"):
                zhuyi.train(**run)
            signal.raise_signal(number)
        return real(self, step, rate)

    monkeypatch.setattr(Trainer, "update", update)
    monkeypatch.setattr(sys, "argv", ["zhuyi", "train", *flags(run)])
    status, _, messages = cli(*sys.argv[1:])
    assert status == 130 and "To resume, run:\n  zhuyi train --encoder-layers=1" in messages
    assert "Traceback" not in messages and zhuyi.load(run["out"]).translate("七")
    assert saved_step(run["out"]) == 2 and (run["out"] / "training" / "dataset").exists()


def test_only_a_larger_budget_continues_a_run(run, tmp_path, caplog):
    zhuyi.train(**run)
    before = contents(run["out"])
    for change, message in (
        ({"seed": 2}, "'seed' was unset and is now 2"),
        ({"valid_corpus": PAIRS[:2]}, "validation data differs"),
        ({"steps": 3}, "'steps' was 4 and is now 3"),
        ({"corpus": write_pairs(tmp_path / "other.tsv", PAIRS[1:])}, "training data differs"),
    ):
        with pytest.raises(zhuyi.UserError, match=message):
            zhuyi.train(**run | change)
    assert zhuyi.train(**run).steps == 4 and "has ended" in caplog.text
    assert contents(run["out"]) == before
    run["corpus"].write_text(run["corpus"].read_text("utf-8"), "utf-16", newline="\r\n")
    assert zhuyi.train(**run | {"steps": 6}).steps == 6


def test_a_full_disk_keeps_the_previous_checkpoint(run, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_size > (run["out"] / "model.safetensors").stat().st_size * 1.5:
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


def test_unequal_files_are_refused_before_anything_is_written(run, tmp_path):
    source, target = write_lines(tmp_path / "s", "abc"), write_lines(tmp_path / "t", "ab")
    with pytest.raises(zhuyi.UserError, match="has 3 lines"):
        zhuyi.train(source=source, target=target, out=run["out"])
    assert not run["out"].exists()


def test_early_stopping_keeps_the_best_model(run, monkeypatch):
    update = Trainer.update
    monkeypatch.setattr(
        Trainer, "update", lambda s, step, rate: update(s, step, rate if step <= 10 else 0)
    )
    result = zhuyi.train(**run | {"steps": 500}, valid_every=10, patience=2)
    assert (result.steps, result.best["step"]) == (30, 10)


@pytest.fixture
def clock(monkeypatch):
    """Time stands still, but for a second in each update."""
    now = SimpleNamespace(seconds=0.0)

    def update(self, step, rate, real=Trainer.update):
        now.seconds += 1
        return real(self, step, rate)

    for module in ("run", "loop"):
        fake = SimpleNamespace(monotonic=lambda: now.seconds)
        monkeypatch.setattr(f"zhuyi.training.{module}.time", fake)
    monkeypatch.setattr(Trainer, "update", update)
    scripted(monkeypatch, scores=range(100))
    return now


def test_a_clock_budget_ends_the_run_in_time_and_counts_resumed_runs(run, clock):
    result = zhuyi.train(**run | {"steps": None}, minutes=0.25)
    assert result.best and not result.interrupted and 11 <= clock.seconds <= 15
    zhuyi.train(**run | {"steps": None}, minutes=0.5)
    assert 26 <= clock.seconds <= 30


def test_the_clock_keeps_time_back_for_the_last_validation(run, clock, monkeypatch):
    def slow(*arguments, real=Validator.__call__):
        clock.seconds += 6
        return real(*arguments)

    monkeypatch.setattr(Validator, "__call__", slow)
    zhuyi.train(**run | {"steps": None}, minutes=0.5)
    assert 24 <= clock.seconds <= 30


def test_a_run_that_died_goes_on_as_if_unbroken_and_lists_each_step_once(run, monkeypatch):
    def save(path, trainer, state):
        assert state.step < 4  # after the history of that step has been written
        save_checkpoint(path, trainer, state)

    scripted(monkeypatch, scores=range(100))
    run |= {"steps": 5, "valid_every": 1}
    unbroken = zhuyi.train(**run | {"out": run["out"].with_name("unbroken")})
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr("zhuyi.training.loop.save_checkpoint", save)
        zhuyi.train(**run)
    resumed = zhuyi.train(**run | {"valid_every": 5})
    assert [row["step"] for row in resumed.history if "bleu" in row] == [1, 2, 3, 5]
    first, second = checkpoint(resumed.out), checkpoint(unbroken.out)
    assert all(np.array_equal(first.read(name), second.read(name)) for name in first.shapes)


def test_validation_gives_the_loss_of_a_token_and_the_mean_bleu_of_the_directions():
    pairs = [
        ValidationPair("我喜欢猫。", "I like cats.", 0),
        ValidationPair("I like tea.", "我爱茶。", 1),
    ]
    result = Validator(open_model("starter"), pairs, 2, 1)(zhuyi.nn.load())
    translator = zhuyi.load(precision="float32")
    scores = [
        translator.score(*pair[:2], target_lang=language)[0]
        for pair, language in zip(pairs, ("en", "zh"), strict=True)
    ]
    loss = -sum(each.log_prob for each in scores) / sum(each.tokens for each in scores)
    into_english, into_chinese = result.bleu_by_direction.values()
    assert result.loss == pytest.approx(loss, abs=1e-3) and into_english != into_chinese
    assert result.score == result.bleu == pytest.approx((into_english + into_chinese) / 2)


def test_a_budget_that_preparing_again_uses_up_is_refused(run, clock, monkeypatch):
    def prepare(self, real=Preparation.run):
        clock.seconds += 20
        real(self)

    zhuyi.train(**run | {"steps": None}, minutes=0.1)
    monkeypatch.setattr(Preparation, "run", prepare)
    with pytest.raises(zhuyi.UserError, match=r"took 20 s.*larger 'minutes'"):
        zhuyi.train(**run | {"steps": None}, minutes=0.2)


def scripted(monkeypatch, scores, losses=None):
    """Validations give these results in turn. Returns the embeddings that each one is shown."""
    seen = []

    def validate(self, model, group=None):
        score, loss = scores[len(seen)], losses[len(seen)] if losses else 1.0
        seen.append(model.embedding.weight.detach().numpy().copy())
        return Validation(loss, score, 0.0, score, [], {})

    monkeypatch.setattr(Validator, "__call__", validate)
    return seen


def test_the_folder_holds_the_best_model_and_not_the_last(run, monkeypatch):
    seen = scripted(monkeypatch, scores=[1, 3, 3, 2], losses=[1, 2, 1.5, 1])
    result = zhuyi.train(**run, valid_every=1)
    saved = open_model(result).weight("embedding.weight")
    assert result.best["step"] == 3  # the loss settles a tie
    assert [np.array_equal(saved, each) for each in seen] == [False, False, True, False]


def test_a_falling_loss_keeps_a_run_from_stopping_early(run, monkeypatch):
    scripted(monkeypatch, scores=[5, 1, 1, 1, 1, 1], losses=[9, 8, 7, 7, 7, 7])
    assert zhuyi.train(**run | {"steps": 6}, valid_every=1, patience=2).steps == 5


def test_the_average_is_the_mean_of_the_last_validated_weights(run, monkeypatch):
    seen = scripted(monkeypatch, scores=[1, 1, 1, 1, 2])
    result = zhuyi.train(**run, valid_every=1, average_last=3)
    saved = open_model(result).weight("embedding.weight")
    np.testing.assert_allclose(saved, np.mean(seen[1:4], axis=0), atol=1e-6)
    assert len(list(result.out.glob("training/weights-*"))) == 3


def test_a_symbols_task_is_recognised_and_learned(run):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    write_pairs(run["corpus"], [(word, " ".join(word.upper())) for word in words])
    run |= {"steps": 250, "valid_every": 250, "valid_size": 45}
    result = zhuyi.train(**run, dropout=0.0, learning_rate=0.02)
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
    run |= {"steps": 60, "save_every": 1}
    with start(run, TORCHRUN) as process:
        wait_for(lambda: saved_step(run["out"]) >= 2, process)
        workers = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
        # Paused, torchrun can't end the other worker before that one has said what happened.
        process.send_signal(signal.SIGSTOP)
        try:
            os.kill(int(workers[-1]), signal.SIGKILL)
            state = ["ps", "-o", "stat=", "-p", workers[0]]
            wait_for(lambda: subprocess.check_output(state).startswith(b"Z"), process)
        finally:
            process.send_signal(signal.SIGCONT)
        messages = process.stderr.read()
    assert process.returncode != 0 and "lost contact with another worker" in messages, messages
    with start(run, TORCHRUN) as process:
        messages = process.stderr.read()
    assert "Resuming from step" in messages and saved_step(run["out"]) == 60


def test_a_model_without_its_checkpoint_is_never_written_over(run):
    zhuyi.train(**run)
    (run["out"] / "training" / "checkpoint.safetensors").unlink()
    before = contents(run["out"])
    with pytest.raises(zhuyi.UserError, match=r"not the checkpoint.*'init'"):
        zhuyi.train(**run)
    assert contents(run["out"]) == before


def test_a_budget_that_is_spent_before_the_first_step_gives_no_model(run):
    with pytest.raises(zhuyi.UserError, match="larger 'minutes'"):
        zhuyi.train(**run, minutes=0.001)
    assert not (run["out"] / "model.safetensors").exists()
    assert zhuyi.train(**run, minutes=5).steps == 4


def test_a_lost_model_is_written_again_from_the_checkpoint(run, caplog):
    zhuyi.train(**run)
    before = (weights := run["out"] / "model.safetensors").read_bytes()
    weights.unlink()
    zhuyi.train(**run)
    assert weights.read_bytes() == before and "is gone" in caplog.text


def test_the_curves_are_written_for_tensorboard(run):
    [events] = (zhuyi.train(**run).out / "training" / "events").iterdir()
    assert b"train/loss" in events.read_bytes() and b"valid/bleu" in events.read_bytes()


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert zhuyi.train(**run | {"out": "~/run"}).out == tmp_path / "run"
    assert zhuyi.load("~/run").translate("七")
