from dataclasses import replace

import numpy as np
import pytest
import torch

import zhuyi
from helpers import DEVICES, VARIANTS, engine_for, random_model
from zhuyi.engines import torch_generation
from zhuyi.engines.ensemble import Ensemble
from zhuyi.engines.selection import make_engine
from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.nn import Transformer
from zhuyi.nn.loading import load_transformer
from zhuyi.nn.trace import NO_TRACE
from zhuyi.search.beam import beam_search
from zhuyi.search.rules import Phrase, Request, run_to_the_end
from zhuyi.search.sampling import sampling_steps
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler

pytestmark = pytest.mark.parametrize("device", DEVICES)
SEARCHES = [
    {"beam": 1},
    {"beam": 4, "n_best": 3, "length_penalty": 2.0},
    {"sample": True, "n_best": 2},
    {"top_k": 5, "top_p": 0.8, "temperature": 1.5},
]


def requests(count, vocab_size=30):
    random = np.random.default_rng(0)
    sources = [
        random.integers(4, vocab_size, random.integers(1, 40)).tolist() for _ in range(count)
    ]
    return [Request(source, len(source) // 2 + 3, seed=(n,)) for n, source in enumerate(sources)]


def generated(device, models, batch, settings):
    engine = TorchEngine(*(load_transformer(model).to(device) for model in models))
    return Scheduler(engine, models[0].tokenizer).run(batch, settings)


def sample(*arguments):
    return run_to_the_end(sampling_steps(*arguments))


def assert_same(found, expected):
    assert [[h.ids for h in best] for best in found] == [[h.ids for h in b] for b in expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(*([h[1:3] for h in best] for best in (ours, theirs)), atol=2e-3)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_searches_on_the_device_equal_numpys(device, variant, search, monkeypatch):
    monkeypatch.setitem(torch_generation._MAX_ROWS, device, 8)  # so that slots are used again
    size = 300 if variant == "marian" else 12
    model, settings = random_model(size, **VARIANTS[variant]), SearchSettings(**search)
    batch, reference = requests(11, size), sample if settings.sampling else beam_search
    expected = reference(engine_for(model, "torch"), model.tokenizer, batch, settings)
    assert_same(generated(device, [model], batch, settings), expected)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("ngram", [0, 1, 3])
def test_prefixes_lengths_and_repeats_on_the_device_equal_numpys(
    device, ngram, search, monkeypatch
):
    monkeypatch.setitem(torch_generation._MAX_ROWS, device, 8)
    model, settings = random_model(), SearchSettings(no_repeat_ngram=ngram, **search)
    batch = [
        replace(request, prefix=(1, 7)[: n % 3], unscored=min(n % 3, n % 2), min_length=n)
        for n, request in enumerate(requests(11))
    ]
    reference = sample if settings.sampling else beam_search
    expected = reference(engine_for(model, "torch"), model.tokenizer, batch, settings)
    assert_same(generated(device, [model], batch, settings), expected)


def test_an_ensemble_is_averaged_on_the_device(device):
    models, batch = [random_model(seed=seed) for seed in (1, 2)], requests(4)
    on_host = Ensemble([engine_for(model, "torch") for model in models])
    expected = beam_search(on_host, models[0].tokenizer, batch, SearchSettings())
    assert_same(generated(device, models, batch, SearchSettings()), expected)
    stepped = TorchEngine(*(load_transformer(model).to(device) for model in models))
    assert_same(beam_search(stepped, models[0].tokenizer, batch, SearchSettings()), expected)


def test_each_member_of_an_ensemble_keeps_its_weights_when_one_instance_is_given(device):
    models, pair = [random_model(seed=seed) for seed in (1, 2)], ([[5, 6, 0]], [[7, 8, 0]])
    found, expected = (
        make_engine(models, "torch", 1, device, "float32", module).force(*pair)[0].log_probs
        for module in (Transformer(models[0].config), None)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_sequences_join_and_are_aborted_between_steps(device):
    model, settings = random_model(), SearchSettings(length_penalty=3.0)
    batch = [Request([5, 6, 0], 30), Request([7, 0], 30), Request([8, 0], 9), Request([9] * 90, 70)]
    expected = generated(device, [model], batch, settings)
    engine = TorchEngine(load_transformer(model).to(device))
    with engine.generation(model.tokenizer, settings) as generation:
        running, aborted = map(generation.add, batch[:2])
        found = generation.step()
        generation.abort(aborted)
        late, too_long_for_the_cache, never_started = map(generation.add, [*batch[2:], batch[0]])
        generation.abort(never_started)
        for _ in range(120):
            found |= generation.step()
    assert set(found) == {running, late, too_long_for_the_cache}
    assert_same([found[number] for number in sorted(found)], [expected[0], *expected[2:]])


class Reworked(Transformer):
    """It has the released signatures, and changes the memory, the states and the logits."""

    def encode(self, source, lengths=None, *, trace=NO_TRACE):
        return super().encode(source, lengths, trace=trace).tanh()

    def decode(
        self, previous, memory, source_lengths=None, target_lengths=None, *, cache=None,
        trace=NO_TRACE,
    ):  # fmt: skip
        lengths = source_lengths, target_lengths
        states = super().decode(previous, 3 * memory, *lengths, cache=cache, trace=trace)
        return states + memory[:, :1]

    def logits(self, states):
        return 2 * super().logits(states)


def test_a_subclass_generates_what_its_forward_pass_scores(device):
    model, batch = random_model(), requests(5)
    network = load_transformer(model, Reworked).to(device)
    scheduler = Scheduler(TorchEngine(network), model.tokenizer)
    batch += [replace(batch[0], banned=(9,)), replace(batch[1], phrases=(Phrase((7, 8), 1),))]
    found = scheduler.run(batch, SearchSettings())
    for request, [best] in zip(batch, found, strict=True):
        source, target = (
            torch.tensor([ids], device=device)
            for ids in (request.source, [*best.ids, model.tokenizer.eos_id])
        )
        expected = network(source, target).log_softmax(-1).gather(2, target[..., None]).sum()
        assert best.log_prob == pytest.approx(expected.item(), abs=2e-3)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_translates_scores_and_keeps_terms(device, precision, trained):
    translator = zhuyi.load(trained, device=device, precision=precision)
    assert precision in translator._texts.engine.description
    assert translator.translate("三百四十二") == "three hundred forty two"
    assert -2 < translator.score("三百四十二", "three hundred forty two")[0].log_prob < 0
    assert "Maytime" in translator.translate("<b>五月</b>三日", glossary={"五月": "Maytime"})
