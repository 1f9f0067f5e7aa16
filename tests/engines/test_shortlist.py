"""Firefox's kind of model in each engine: an SSRU, two vocabularies and a lexical shortlist."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import random_model
from zhuyi import _native
from zhuyi.engines.selection import make_engine
from zhuyi.models.shortlist import Shortlist
from zhuyi.search.beam import beam_search
from zhuyi.search.rules import Phrase, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler

VOCAB = 601
FIREFOX = {"ssru": True, "positions": "marian", "output_bias": True, "d_model": 72}
RANDOM = np.random.default_rng(0)
SOURCES = [[*RANDOM.integers(2, VOCAB, length).tolist(), 0] for length in (1, 70, 6, 3)]
TARGETS = [[*RANDOM.integers(2, VOCAB, length).tolist(), 0] for length in (9, 80, 1, 30)]

engines = pytest.mark.parametrize("kind", ["torch", "float32", "int8"])


def shortlisted(source_vocab_size=None, seed=0):
    model = random_model(VOCAB, seed, source_vocab_size=source_vocab_size, **FIREFOX)
    random = np.random.default_rng(seed)
    offsets = np.cumsum([0, *random.integers(0, 20, source_vocab_size or VOCAB)], dtype=np.uint32)
    ids = random.integers(0, VOCAB, offsets[-1], np.uint32)
    return replace(model, shortlist=Shortlist(offsets, ids, 3, not source_vocab_size))


def engine_for(kind, *models):
    if kind == "torch":
        return make_engine(models, "torch", 1, "cpu", "float32")
    return make_engine(models, "native", 2, "cpu", kind)


def search(engine, model, requests, **settings):
    return Scheduler(engine, model.tokenizer).run(requests, SearchSettings(**settings))


def test_a_list_has_the_frequent_the_linked_and_the_copied_tokens_and_is_filled_up_to_eight():
    offsets, ids = np.array([0, 1, *[3] * 29], np.uint32), np.array([9, 20, 25], np.uint32)
    allowed = Shortlist(offsets, ids, 2, True).allowed([1, 17], [29], 30)
    assert np.flatnonzero(allowed).tolist() == [0, 1, 2, 3, 4, 17, 20, 25, 29]


@pytest.mark.parametrize("kernel", _native.kernels())
@pytest.mark.parametrize(("kind", "tolerance"), [("float32", 1e-3), ("int8", 0.6)])
@pytest.mark.parametrize("has_shortlist", [False, True])
def test_every_kernel_scores_any_target_as_pytorch_does(
    kernel, kind, tolerance, has_shortlist, monkeypatch
):
    monkeypatch.setenv("ZHUYI_KERNEL", kernel)
    model = shortlisted() if has_shortlist else replace(shortlisted(700), shortlist=None)
    found, expected = (
        np.concatenate([each.log_probs for each in engine_for(k, model).force(SOURCES, TARGETS)])
        for k in (kind, "torch")
    )
    assert np.abs(found - expected).max() < tolerance
    assert np.abs(found - expected).mean() < tolerance / 4


@engines
@pytest.mark.parametrize("source_vocab_size", [None, 700])
def test_each_sentences_softmax_covers_its_own_list(kind, source_vocab_size):
    model, none = shortlisted(source_vocab_size), np.zeros((len(SOURCES), 0), int)
    rows = np.arange(len(SOURCES))
    found = engine_for(kind, model).start(SOURCES, 1).step(rows, rows, None, none, none).log_probs
    expected = [model.shortlist.allowed(source, [0], VOCAB) for source in SOURCES]
    np.testing.assert_equal(np.isfinite(found), expected)
    np.testing.assert_allclose(np.exp(found).sum(1), 1, atol=1e-4)


@engines
@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("beam", [1, 4])
def test_searches_equal_numpys_and_their_scores_are_the_forced_ones(kind, members, beam):
    models = [shortlisted(700, seed) for seed in range(members)]
    engine, model = engine_for(kind, *models), models[0]
    unlisted = int(np.flatnonzero(~model.shortlist.allowed(SOURCES[0], [0], VOCAB))[-1])
    requests = [*(Request(source, 9) for source in SOURCES), Request(SOURCES[0], 9, (unlisted,))]
    found = search(engine, model, requests, beam=beam)
    alone = [beam_search(engine, model.tokenizer, [r], SearchSettings(beam))[0] for r in requests]
    assert [best.ids for [best] in found] == [best.ids for [best] in alone]

    requests.append(Request(SOURCES[0], 9, phrases=(Phrase((unlisted, 5), 2),)))
    found += search(engine, model, requests[-1:], beam=beam)
    assert all(unlisted in best.ids for [best] in found[-2:])
    for request, [best] in zip(requests, found, strict=True):
        [forced] = engine.force([request.source], [[*best.ids, 0]])
        assert best.log_prob == pytest.approx(forced.log_probs.sum(), abs=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"offsets": np.zeros(3, np.uint32)},
        {"offsets": np.arange(VOCAB + 1, dtype=np.uint32)[::-1].copy()},
        {"ids": np.zeros(3, np.uint32)},
        {"ids": np.full(20 * VOCAB, VOCAB, np.uint32)},
    ],
)
def test_a_list_that_was_made_for_another_vocabulary_is_refused_at_both_levels(change):
    model = shortlisted()
    shortlist = replace(model.shortlist, **change)
    assert model.shortlist.fits(VOCAB, VOCAB) and not shortlist.fits(VOCAB, VOCAB)
    native = engine_for("int8", replace(model, shortlist=None))._model
    with pytest.raises(ValueError, match="doesn't fit"):
        native.use_shortlist(shortlist.offsets, shortlist.ids, 3, True, 0)
