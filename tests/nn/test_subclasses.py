"""A change to the model, in place or in a subclass, reaches everything that runs it."""

import runpy
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import zhuyi
from helpers import (
    ROOT,
    SMALL,
    RandomPools,
    explain_stored,
    random_model,
    random_transformer,
    toy_pairs,
    trainer_for,
    unpacked,
)
from zhuyi import nn
from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.models.averaging import average_models
from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.training import run as running
from zhuyi.training.optimizing.batches import make_batch
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.packing import Packer
from zhuyi.translation.scheduling.scheduler import Scheduler

Rotary = runpy.run_path(str(ROOT / "examples" / "rotary.py"))["Rotary"]
RUN = SMALL | {"corpus": toy_pairs(200), "steps": 4, "valid_size": 1}


class Tempered(Rotary):
    def __init__(self, config):
        super().__init__(config)
        self.temperature = torch.nn.Parameter(torch.ones(()))

    def logits(self, states):
        return super().logits(states) / self.temperature


@pytest.fixture(scope="module")
def tempered(tmp_path_factory):
    out = tmp_path_factory.mktemp("tempered")
    return zhuyi.train(**RUN, model=Tempered, out=out, keep_snapshots=2).out


def generated(network, tokenizer, requests):
    found = Scheduler(TorchEngine(network), tokenizer).run(requests, SearchSettings())
    return [best for [best] in found]


def log_prob(network, source, target):
    """By one uncached pass."""
    source, target = torch.tensor([source]), torch.tensor([target])
    return network(source, target).log_softmax(-1).gather(2, target[..., None]).sum().item()


def test_a_change_to_decode_reaches_packed_training_generation_and_the_explainer(monkeypatch):
    decode, model = nn.Transformer.decode, random_model()
    monkeypatch.setattr(nn.Transformer, "decode", lambda *a, **k: 0 * decode(*a, **k))
    # With no states left, every token is as likely as any other.
    with closing(trainer_for(random_transformer(400), packs=True)) as trainer:
        [outcome] = trainer.update(1, 0.0) + trainer.finish()
    assert outcome.loss == pytest.approx(torch.tensor(400.0).log().item())
    even = -torch.tensor(30.0).log().item()
    [best] = generated(load_transformer(model), model.tokenizer, [Request([4, 5, 0], 6)])
    assert best.log_prob == pytest.approx(even * (len(best.ids) + 1))
    [sentence] = explain_stored(model, ["s4"], ["s5"], beam=1).sentences
    assert sentence.log_probs == pytest.approx([even, even])


@pytest.mark.parametrize("module", [Rotary, Tempered])
def test_rotary_positions_give_the_same_loss_and_gradients_packed_and_padded(module):
    network = load_transformer(random_model(), module, may_add_weights=True)
    [batch] = Packer(RandomPools(20), 1024).batches(0, 0)[-1:]
    results = []
    for layout in (torch.from_numpy(batch.array), make_batch(list(unpacked(batch)), "cpu")):
        loss = TranslationLoss(network, 0.1)(layout)
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()))])
    assert_close(*results, atol=2e-3, rtol=1e-3)


def test_rotary_positions_tell_order_and_depend_only_on_distances():
    network, source = load_transformer(random_model(), Rotary), torch.tensor([[4, 5, 6, 7]])
    memory = network.encode(source)
    assert_close(network.encode(source, masks=nn.Masks(positions=torch.arange(9, 13))), memory)
    assert not torch.allclose(network.encode(source.flip(1)).flip(1), memory, atol=1e-3)


def test_rotary_positions_generate_with_the_cache_what_they_score_without():
    model = random_model()
    network = load_transformer(model, Rotary)
    requests = [Request([*range(4, 4 + n), 0], 12, min_length=n) for n in (2, 9, 5)]
    for request, best in zip(requests, generated(network, model.tokenizer, requests), strict=True):
        expected = log_prob(network, request.source, [*best.ids, model.tokenizer.eos_id])
        assert best.log_prob == pytest.approx(expected, abs=1e-3)


class Mixing(nn.Transformer):
    """On packed rows, it would let one pair see another."""

    def encode(self, source, lengths=None):
        return super().encode(source, lengths).cumsum(1)


class OwnForward(Rotary):
    def forward(self, *arguments, **keywords):
        return 2 * super().forward(*arguments, **keywords)


@pytest.mark.parametrize(
    "module, layout",
    [(None, "Tensor"), (Rotary, "Tensor"), (Mixing, "Batch"), (OwnForward, "Batch")],
)
def test_a_gpu_packs_rows_only_for_a_module_that_allows_it(module, layout, tmp_path, monkeypatch):
    forward, seen = TranslationLoss.forward, set()
    monkeypatch.setattr(running, "_hardware", lambda *_: running.Hardware(False, 1, 1))
    monkeypatch.setattr(
        TranslationLoss, "forward", lambda s, b: seen.add(type(b).__name__) or forward(s, b)
    )
    assert zhuyi.train(**RUN | {"steps": 1}, model=module, out=tmp_path).steps == 1
    assert seen == {layout}


def test_a_subclass_is_recorded_even_if_only_padding_shows_it(tmp_path):
    class Unmasked(nn.Transformer):
        def encode(self, source, lengths=None, **keywords):
            return super().encode(source, **keywords)

    zhuyi.train(**RUN, model=Unmasked, out=tmp_path)
    with pytest.raises(zhuyi.UserError, match="trained as the class Unmasked"):
        zhuyi.load(tmp_path)
    with pytest.raises(zhuyi.UserError, match="can't go on without it"):
        zhuyi.train(**RUN | {"steps": 8}, out=tmp_path)


@pytest.mark.parametrize(
    "alter",
    [
        lambda model: setattr(model.encoder.layers[0].self_attention, "scale", 1.0),
        lambda model: setattr(model.encoder, "final_norm", torch.nn.Tanh()),
        lambda model: model.decoder.layers[0].register_forward_hook(lambda *given: -given[2]),
        lambda model: model.decoder.positions.table[150:].zero_(),
    ],
)
def test_an_altered_instance_counts_as_a_subclass(alter):
    model = random_transformer()
    assert running.subclass_name(model) is None
    alter(model)
    assert running.subclass_name(model) == "Transformer"


def test_a_subclass_is_averaged_with_its_own_weights_and_stays_one(tempered, tmp_path):
    folders = sorted((tempered / "snapshots").iterdir())
    models = [open_model(folder, as_subclass=True) for folder in folders]
    write_model(tmp_path / "mean", average_models(models))
    first, second = (nn.load(folder, Tempered).temperature for folder in folders)
    assert first != second
    assert_close(nn.load(tmp_path / "mean", Tempered).temperature, (first + second) / 2)
    with pytest.raises(zhuyi.UserError, match="trained as the class Tempered"):
        zhuyi.load(tmp_path / "mean")
    with pytest.raises(zhuyi.UserError, match="different classes"):
        average_models([models[0], replace(models[1], subclass=None)])


def test_the_explainer_runs_a_subclass_and_never_the_plain_model_in_its_place(tempered):
    translator = zhuyi.load(tempered, module=Tempered)
    [(expected, *_)] = translator.score("七", "seven")
    asked = {"target": "seven", "beam": 1}
    for model in ({"model": translator}, {"model": tempered, "module": Tempered}):
        explanation = zhuyi.explain("七", **model, **asked, history=True)
        assert sum(explanation.sentences[0].log_probs) == pytest.approx(expected, abs=1e-4)
        first, last = (sum(each.log_probs[0]) for each in explanation.history.snapshots)
        assert first != last == pytest.approx(expected, abs=1e-4)
    assert translator.score("七", "seven")[0].log_prob == expected
    without = zhuyi.explain("七", translator, **asked, without="positions")
    assert without.sentences[0].log_probs != explanation.sentences[0].log_probs
    with pytest.raises(zhuyi.UserError, match="class Tempered"):
        zhuyi.explain("七", tempered)


def test_a_class_that_lacks_some_of_the_weights_is_refused():
    model = random_model()
    shapes = {**model.shapes, "gate.weight": (1,)}
    with pytest.raises(zhuyi.UserError, match="no place for its weights gate"):
        load_transformer(replace(model, subclass="Gated", subclass_shapes=shapes), nn.Transformer)
