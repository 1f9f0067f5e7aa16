import copy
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
    needs_gpu,
    random_transformer,
    trainer_for,
    write_pairs,
)
from zhuyi.engines.cuda_graphs import Captured
from zhuyi.training import run as running
from zhuyi.training.batches import make_batch
from zhuyi.training.device_trainer import DeviceTrainer
from zhuyi.training.flat_optimizer import FlatOptimizer
from zhuyi.training.loss import TranslationLoss
from zhuyi.training.packed_loss import PackedLoss
from zhuyi.training.packing import Packer
from zhuyi.training.run_folder import RunFolder

on_each_device = pytest.mark.parametrize("device", DEVICES)


class RandomPools:
    longest = 190

    def __init__(self, count):
        random = np.random.default_rng(0)
        lengths = [*random.integers(1, 40, (count, 2)), (190, 3), (5, 140)]
        self.all = [tuple(random.integers(0, 30, n).tolist() for n in pair) for pair in lengths]

    def examples(self, epoch, pool):
        return self.all

    def shuffled(self, epoch, pool, count):
        return range(count)


def unpacked(batch):
    for (ids, positions), (target_ids, target_positions) in batch.array.transpose(2, 0, 1, 3):
        sides = (
            np.split(i[p >= 0], np.flatnonzero(p == 0))[1:]
            for i, p in ((ids, positions), (target_ids, target_positions))
        )
        yield from (
            (source.tolist(), target.tolist()) for source, target in zip(*sides, strict=True)
        )


def test_packing_holds_each_pair_once_in_two_shapes():
    pools = RandomPools(3000)
    batches = Packer(pools, 1024).batches(0, 0)
    assert sorted(pair for batch in batches for pair in unpacked(batch)) == sorted(pools.all)
    assert {batch.array.shape[2:] for batch in batches} == {(8, 128), (5, 192)}
    assert sum(batch.tokens for batch in batches) > 0.8 * 1024 * len(batches)


@on_each_device
@pytest.mark.parametrize("variant", VARIANTS)
def test_packed_rows_give_the_loss_and_gradients_of_padded_ones(device, variant):
    model = random_transformer(**VARIANTS[variant])
    [batch] = Packer(RandomPools(20), 1024).batches(0, 0)[-1:]
    expected = TranslationLoss(model, 0.1)(make_batch(list(unpacked(batch)), "cpu"), chunked=False)
    gradients = torch.autograd.grad(expected, list(model.parameters()))
    packed = PackedLoss(model.to(device), 0.1, torch.float32)
    packed._chunk_logits = 20_000
    loss, found = packed(torch.from_numpy(batch.array).to(device))
    assert_close([loss, *found], [expected, *gradients], atol=2e-3, rtol=1e-3, check_device=False)


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_the_flat_optimizer_equals_the_usual_one_and_skips_what_is_not_finite(optimizer):
    first = random_transformer(400, d_ff=48, d_k=5)
    usual = trainer_for(copy.deepcopy(first), optimizer=optimizer)
    flat = FlatOptimizer(first, usual._plan)
    for step in range(4):
        gradients = [torch.randn_like(parameter) for parameter in first.parameters()]
        flat.accumulate(torch.tensor(math.nan if step == 1 else 14.0), gradients)
        flat.step(torch.tensor([0.01, 7]))
        assert math.isnan(flat.loss) if step == 1 else flat.loss == 2
        if step != 1:
            for parameter, gradient in zip(usual.model.parameters(), gradients, strict=True):
                parameter.grad = gradient / 7
            torch.nn.utils.clip_grad_norm_(usual.model.parameters(), 1)
            usual.optimizer.step(0.01)
    assert_close(first.state_dict(), usual.model.state_dict(), atol=1e-5, rtol=1e-4)
    assert_close(flat.state(), usual.optimizer.state(), atol=1e-6, rtol=1e-4)


@on_each_device
def test_running_out_of_memory_splits_the_batch_and_says_so(device, monkeypatch, caplog):
    def losses():
        with closing(
            trainer_for(random_transformer(400, dropout=0), DeviceTrainer, device=device)
        ) as trainer:
            outcomes = [each for step in range(6) for each in trainer.update(step, 0.01)]
            return [outcome.loss for outcome in outcomes + trainer.finish()]

    def with_little_memory(self, batch):
        if batch.size(2) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return call(self, batch)

    expected, call = losses(), PackedLoss.__call__
    monkeypatch.setattr(PackedLoss, "__call__", with_little_memory)
    assert losses() == pytest.approx(expected, abs=0.02) and expected[-1] < expected[0]
    assert "ran out of memory" in caplog.text


@needs_gpu
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_an_update_never_waits_for_the_gpu(cuda_graphs):
    trainer = trainer_for(
        random_transformer(400), DeviceTrainer, device="cuda", cuda_graphs=cuda_graphs
    )
    with closing(trainer):
        trainer.update(1, 0.01)
        torch.cuda.set_sync_debug_mode("error")
        try:
            assert trainer.update(2, 0.01) == []
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert [math.isfinite(outcome.loss) for outcome in trainer.finish()] == [True, True]


def test_graphs_and_compiling_are_off_until_a_resumed_run_asks(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_hardware", lambda *_: running.Hardware(False, 1, 1))
    enabled, build = [], Captured.__init__
    monkeypatch.setattr(
        Captured, "__init__", lambda *given: enabled.append(given[-1]) or build(*given)
    )
    corpus = write_pairs(tmp_path / "copy.tsv", [(f"a {n}", f"b {n}") for n in range(50)])
    run = SMALL | {"corpus": corpus, "out": tmp_path / "out"}
    zhuyi.train(**run, steps=2)
    assert enabled and not any(enabled) and not RunFolder(run["out"]).read_plan().compile
    zhuyi.train(**run, steps=4, cuda_graphs=True)
    assert any(enabled)


@pytest.mark.parametrize(
    "device, cuda_graphs",
    [("cpu", False), *(pytest.param("cuda", on, marks=needs_gpu) for on in (False, True))],
)
def test_a_copy_task_is_learned_across_a_move_from_the_cpu_and_back(
    device, cuda_graphs, tmp_path, monkeypatch
):
    random = np.random.default_rng(0)
    words = [" ".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    corpus = write_pairs(tmp_path / "copy.tsv", [(word, word) for word in words])
    run = SMALL | {"corpus": corpus, "out": tmp_path / "out", "dropout": 0.0, "learning_rate": 0.02}
    zhuyi.train(**run, steps=5)
    with monkeypatch.context() as patch:  # the same code runs on a CPU
        hardware = running.Hardware(on_cpu=False, threads=3, processes=1)
        patch.setattr(running, "_hardware", lambda *_: hardware)
        moved = run | {"device": device, "cuda_graphs": cuda_graphs}
        assert zhuyi.train(**moved, steps=250).best["exact_match"] > 80
    assert zhuyi.train(**run, steps=252).history[-1]["exact_match"] > 80
