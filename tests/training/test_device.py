import math
from contextlib import closing

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import zhuyi
from helpers import (
    DEVICES,
    SMALL,
    VARIANTS,
    RandomPools,
    needs_gpu,
    random_transformer,
    textbook_loss,
    trainer_for,
    unpacked,
    write_pairs,
)
from zhuyi.training import run as running
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.packing import Packer

on_each_device = pytest.mark.parametrize("device", DEVICES)


def test_packing_holds_each_pair_once_in_two_shapes():
    pools = RandomPools(3000)
    batches = Packer(pools, 1024).batches(0, 0)
    assert sorted(pair for batch in batches for pair in unpacked(batch)) == sorted(pools.all)
    assert {batch.array.shape[2:] for batch in batches} == {(8, 128), (5, 192)}
    assert sum(batch.tokens for batch in batches) > 0.8 * 1024 * len(batches)


@pytest.mark.parametrize("threads", [1, 2])  # with two, another process packs ahead
def test_a_packed_stream_goes_through_the_epochs_and_resumes_anywhere(threads):
    def taken(count, start=None):
        with closing(trainer_for(random_transformer(400), True, threads, batch_tokens=200)) as made:
            if start:
                made.stream.seek(start)
            return [(made.stream.take().array.tolist(), made.stream.position) for _ in range(count)]

    unbroken = taken(12)
    epochs = [[array for array, at in unbroken if at.epoch == epoch] for epoch in (0, 1)]
    assert len(epochs[0]) > 2 and epochs[0][: len(epochs[1])] != epochs[1] != []
    for done in (2, len(epochs[0])):
        assert taken(12 - done, unbroken[done - 1][1]) == unbroken[done:]


@on_each_device
@pytest.mark.parametrize("variant", VARIANTS)
def test_packed_rows_give_the_loss_and_gradients_of_padded_ones(device, variant):
    model = random_transformer(**VARIANTS[variant])
    [batch] = Packer(RandomPools(20), 1024).batches(0, 0)[-1:]
    expected = textbook_loss(model, list(unpacked(batch)), 0.1)
    gradients = torch.autograd.grad(expected, list(model.parameters()))
    packed = TranslationLoss(model.to(device), 0.1, on_cpu=False)
    packed.chunk_rows = 300
    loss = packed(torch.from_numpy(batch.array).to(device))
    found = torch.autograd.grad(loss, list(model.parameters()))
    assert_close([loss, *found], [expected, *gradients], atol=2e-3, rtol=1e-3, check_device=False)


@on_each_device
@pytest.mark.parametrize("packs", [True, False])
def test_running_out_of_memory_splits_the_batch_and_says_so(device, packs, monkeypatch, caplog):
    def losses():
        model = random_transformer(400)
        with closing(trainer_for(model, packs, device=device, on_cpu=False, dropout=0)) as trainer:
            outcomes = [each for step in range(4) for each in trainer.update(step, 0.01)]
            return [outcome.loss for outcome in outcomes + trainer.finish()]

    def with_little_memory(self, batch):
        calls.append(batch.size(2) if packs else len(batch.source))
        if calls[-1] > room or len(calls) == 4:  # once, after some pieces have been added
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, batch)

    expected, forward, room, calls = losses(), TranslationLoss.forward, 4, []
    monkeypatch.setattr(TranslationLoss, "forward", with_little_memory)
    assert losses() == pytest.approx(expected, abs=0.02) and expected[-1] < expected[0]
    assert "ran out of memory" in caplog.text
    room = 0
    with pytest.raises(zhuyi.UserError, match="even on one row"):
        losses()


@needs_gpu
def test_an_update_never_waits_for_the_gpu():
    trainer = trainer_for(random_transformer(400), packs=True, device="cuda")
    with closing(trainer):
        trainer.update(1, 0.01)
        torch.cuda.set_sync_debug_mode("error")
        try:
            assert trainer.update(2, 0.01) == []
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert [math.isfinite(outcome.loss) for outcome in trainer.finish()] == [True, True]


@on_each_device
def test_a_copy_task_is_learned_across_a_move_from_the_cpu_and_back(device, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    words = [" ".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    corpus = write_pairs(tmp_path / "copy.tsv", [(word, word) for word in words])
    run = SMALL | {"corpus": corpus, "out": tmp_path / "out", "dropout": 0.0, "learning_rate": 0.02}
    zhuyi.train(**run, steps=5)
    with monkeypatch.context() as patch:  # the same code runs on a CPU
        hardware = running.Hardware(on_cpu=False, threads=3, processes=1)
        patch.setattr(running, "_hardware", lambda *_: hardware)
        assert zhuyi.train(**run | {"device": device}, steps=250).best["exact_match"] > 80
    assert zhuyi.train(**run, steps=252).history[-1]["exact_match"] > 80
