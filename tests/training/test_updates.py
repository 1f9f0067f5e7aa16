"""What one update does, held against the textbook's formulas and PyTorch's own optimiser."""

import copy
import math
from contextlib import closing

import pytest
import torch
from torch.testing import assert_close

from helpers import FIXTURES, RandomPools, random_transformer, textbook_loss, trainer_for, unpacked
from zhuyi import nn
from zhuyi.models.folder import read_description
from zhuyi.models.tensors import TensorFile
from zhuyi.training.optimizing import trainer as training
from zhuyi.training.optimizing.batches import make_batch
from zhuyi.training.optimizing.dropout import NoisePool, PooledDropout
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.optimizers import orthogonalise
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.saving.checkpoint import load_checkpoint
from zhuyi.training.saving.run_folder import RunFolder

padded_and_packed = pytest.mark.parametrize("packs", [False, True])


def small_model(**changes):
    return random_transformer(400, encoder_layers=1, decoder_layers=1, **changes)


def updated(trainer, step=1, rate=0.0):
    with closing(trainer):
        [outcome] = trainer.update(step, rate) + trainer.finish()
    return outcome


def gradients_of(model):
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


@pytest.mark.parametrize("packs, threads", [(False, 1), (False, 2), (True, 1)])
def test_an_update_has_the_smoothed_mean_loss_of_all_its_parts_and_its_gradient(packs, threads):
    plan = {"accumulate": 2, "dropout": 0, "clip_norm": 0, "label_smoothing": 0.3, "kernels": False}
    model, reference = small_model(), small_model()
    trainer, twin = (trainer_for(each, packs, threads, **plan) for each in (model, small_model()))
    with closing(twin):
        parts = [twin.stream.take() for _ in range(4)][2:]
    examples = [pair for part in parts for pair in (unpacked(part) if packs else part)]
    tokens = sum(len(target) for _, target in examples)
    expected = textbook_loss(reference, examples, 0.3) / tokens
    expected.backward()
    trainer.update(1, 0.0), trainer.finish()  # which must leave nothing behind for the next
    assert updated(trainer, 2)[1:3] == (pytest.approx(expected.item()), tokens)
    assert_close(gradients_of(model), gradients_of(reference), atol=1e-5, rtol=1e-3)


class OwnForward(nn.Transformer):
    def forward(self, *arguments):
        return 2 * super().forward(*arguments)


class OwnLogits(nn.Transformer):
    def logits(self, states):
        return 2 * super().logits(states)


@pytest.mark.parametrize("subclass", [OwnForward, OwnLogits])
def test_a_subclass_with_logits_of_its_own_gets_their_smoothed_loss(subclass):
    model, examples = subclass(small_model().config).eval(), RandomPools(5).all[:5]
    found = TranslationLoss(model, 0.3)(make_batch(examples, "cpu"))
    assert_close(found, textbook_loss(model, examples, 0.3))


def test_a_worker_starts_from_the_leaders_weights(monkeypatch):
    """Each process has built the user's instance for itself, with other random numbers."""
    leader, worker, build = small_model(seed=1), small_model(seed=2), ProcessGroup.__init__
    sent = iter(leader.state_dict().values())

    def second_of_two(group, device):
        build(group, device)
        group.rank, group.size = 1, 2

    monkeypatch.setattr(ProcessGroup, "__init__", second_of_two)
    monkeypatch.setattr("torch.distributed.broadcast", lambda tensor, src: tensor.copy_(next(sent)))
    trainer_for(worker)
    assert_close(worker.state_dict(), leader.state_dict())


@padded_and_packed
@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "format-4"])
def test_every_tensor_of_a_released_checkpoint_is_restored(name, packs):
    run = RunFolder(FIXTURES / name)
    model, file = nn.Transformer(read_description(run.out).config), TensorFile(run.checkpoint)
    with closing(trainer_for(model, packs, optimizer=run.read_plan().optimizer)) as trainer:
        load_checkpoint(run.checkpoint, trainer)
    weights = {f"weight/{key}": tensor for key, tensor in model.state_dict().items()}
    saved = {key: torch.from_numpy(file.read(key)) for key in file.shapes}
    assert_close(weights | trainer.optimizer.state(), saved, atol=0, rtol=0)


def test_a_gradient_is_clipped_to_the_planned_norm_and_a_smaller_one_is_left_alone():
    found = {}
    for limit in (0, 0.01, 1000):
        updated(trainer_for(model := small_model(), clip_norm=limit))
        found[limit] = gradients_of(model)
    assert_close(found[0.01], found[0] * 0.01 / found[0].norm())
    assert found[1000].equal(found[0]) and found[0].norm() > 0.1


@padded_and_packed
def test_dropout_has_the_planned_rate_and_follows_from_the_seed_and_the_step(packs):
    def dropped(step, seed=1):
        model, masks = small_model(dropout=0), []  # in evaluation mode, as validation leaves it
        trainer = trainer_for(model, packs, dropout=0.3, accumulate=2, seed=seed)
        trainer.model.encoder.layers[0].feed_forward_residual.dropout.register_forward_hook(
            lambda _, __, output: masks.append(output.flatten()[:1000] == 0)
        )
        updated(trainer, step)
        return torch.stack(masks)

    first = dropped(2)
    assert first.float().mean() == pytest.approx(0.3, abs=0.04)
    assert first.equal(dropped(2)) and not first[0].equal(first[1])
    assert not first.equal(dropped(3)) and not first.equal(dropped(2, seed=2))


def test_pooled_dropout_keeps_the_mean_and_follows_its_seed():
    pool, dropout, ones = NoisePool(0.3, 100_000, seed=1), PooledDropout(0.3), torch.ones(100_000)
    with pool.in_use("a"):
        first, second = dropout(ones), dropout(ones)
    with pool.in_use("a"):
        assert torch.equal(dropout(ones), first)
        assert torch.equal(dropout.eval()(ones), ones)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.005)


@padded_and_packed
def test_a_card_with_bfloat16_multiplies_in_it_and_keeps_float32_weights(packs, monkeypatch):
    results = []
    for has_it in (True, False):
        monkeypatch.setattr(training, "has_bfloat16", lambda _, has_it=has_it: has_it)
        model, seen = small_model(output_bias=True), set()
        model.decoder.layers[0].feed_forward.register_forward_hook(
            lambda _, __, output, seen=seen: seen.add(output.dtype)
        )
        loss = updated(trainer_for(model, packs, on_cpu=False, dropout=0)).loss
        assert seen == {torch.bfloat16 if has_it else torch.float32}
        results.append((loss, gradients_of(model)))
    (half_loss, half), (loss, full) = results
    assert half.dtype == torch.float32 and half_loss == pytest.approx(loss, rel=0.01)
    assert (half - full).norm() < 0.1 * full.norm()


def muon_by_the_book(weight, momentum, rate, decay):
    momentum.mul_(0.95).add_(0.05 * weight.grad)
    direction = 0.05 * weight.grad + 0.95 * momentum
    short, long = sorted(weight.shape)
    axis, side = int(weight.size(0) == short), long if long % short else short
    blocks = [orthogonalise(block[None])[0] for block in direction.split(side, axis)]
    weight -= rate * (decay * weight + 0.2 * math.sqrt(side) * torch.cat(blocks, axis))


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("kind", ["muon", "adam"])
@torch.no_grad()
def test_the_optimizer_follows_the_formulas_and_skips_what_is_not_finite(kind, fused):
    model = small_model(d_ff=48, d_k=5)  # square, cut into squares both ways, and neither
    weights = dict(copy.deepcopy(model).named_parameters())
    plan = {"optimizer": kind, "weight_decay": 0.5, "clip_norm": 0, "kernels": False}
    optimizer = trainer_for(model, **plan).optimizer
    optimizer._is_fused = fused  # as on MPS
    is_muon = lambda name: kind == "muon" and ".w_" in name and name.endswith("weight")  # noqa: E731
    momenta = {name: torch.zeros_like(weights[name]) for name in filter(is_muon, weights)}
    groups = [
        {"params": [weight], "weight_decay": 0.5 * (weight.dim() > 1)}
        for name, weight in weights.items()
        if name not in momenta
    ]
    adam = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.98), eps=1e-9)
    for loss, scale in [(2, 1), (math.nan, 1), (2, 3), (2, math.inf), (2, 0.5)]:
        for weight in weights.values():
            weight.grad = scale * torch.randn_like(weight)
        optimizer.sums.zero_()
        optimizer.accumulate(torch.tensor(loss), [weight.grad for weight in weights.values()])
        optimizer.step(torch.tensor(0.01))
        assert optimizer.loss.isfinite() == math.isfinite(loss * scale)
        if math.isfinite(loss * scale):
            adam.step()
            for name, momentum in momenta.items():
                muon_by_the_book(weights[name], momentum, 0.01, 0.5)
    assert_close(dict(model.named_parameters()), weights, atol=1e-5, rtol=1e-4)
    expected = {f"momentum/{name}": momentum for name, momentum in momenta.items()}
    for name, weight in weights.items():
        expected |= {f"{key}/{name}": value for key, value in adam.state.get(weight, {}).items()}
    assert_close(optimizer.state(), expected, atol=1e-6, rtol=1e-4)
    restored = trainer_for(small_model(d_ff=48, d_k=5), **plan).optimizer
    restored.restore(expected)
    assert_close(restored.state(), expected)
