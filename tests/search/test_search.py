import itertools
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import engine_for, random_model
from zhuyi.engines.ensemble import Ensemble
from zhuyi.search.beam import beam_search
from zhuyi.search.constrained import constrained_steps
from zhuyi.search.rules import Phrase, Request, finish, run_to_the_end
from zhuyi.search.sampling import sampling_steps
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler

engines = pytest.mark.parametrize("kind", ["torch", "float32", "int8"])
sources = st.lists(st.integers(2, 4), min_size=1, max_size=6).map(lambda ids: [*ids, 0])


def sample(*arguments):
    return run_to_the_end(sampling_steps(*arguments))


def search(model, engine, requests, method=beam_search, **settings):
    return method(engine, model.tokenizer, requests, SearchSettings(**settings))


@engines
@given(source=sources, seed=st.integers(0, 20), alpha=st.sampled_from([0, 0.6, 3.0]))
def test_a_wide_beam_equals_exhaustive_search(kind, source, seed, alpha):
    """With alpha 3 the winner is long and ends late, so stopping early would miss it."""
    model = random_model(5, seed)
    engine = engine_for(model, kind)
    every = [list(ids) for n in range(1, 5) for ids in itertools.product([2, 3, 4], repeat=n)]
    forced = engine.force([source] * len(every), [[*ids, 0] for ids in every])
    scores = [finish(i, f.log_probs.sum(), alpha).score for i, f in zip(every, forced, strict=True)]
    [found] = search(model, engine, [Request(source, 5)], beam=128, n_best=3, length_penalty=alpha)
    assert [h.score for h in found] == pytest.approx(sorted(scores)[::-1][:3], abs=1e-4)
    assert scores[every.index(found[0].ids)] == pytest.approx(max(scores), abs=1e-4)


@engines
@pytest.mark.parametrize(
    "settings", [{"beam": 1}, {"n_best": 4}, {"no_repeat_ngram": 2}, {"sample": True, "n_best": 3}]
)
@given(batch=st.lists(sources, min_size=1, max_size=3), prefix=st.sampled_from([(), (7, 9)]))
def test_search_scores_are_forced_scores_in_any_batch(kind, settings, batch, prefix):
    model, method = random_model(), sample if "sample" in settings else beam_search
    engine, requests = engine_for(model, kind), [Request(s, len(s) + 4, prefix) for s in batch]
    for request, best in zip(
        requests, search(model, engine, requests, method, **settings), strict=True
    ):
        [alone] = search(model, engine, [request], method, **settings)
        assert [h.ids for h in alone] == [h.ids for h in best]
        assert len(best) == settings.get("n_best", 1)
        for hypothesis in best:
            [forced] = engine.force([request.source], [[*hypothesis.ids, 0]])
            assert hypothesis.log_prob == pytest.approx(forced.log_probs.sum(), abs=1e-3)
            assert tuple(hypothesis.ids[: len(prefix)]) == prefix
            assert 0 < len(hypothesis.ids) < request.max_length


@given(
    batch=st.lists(sources, min_size=1, max_size=4),
    beam=st.integers(1, 9),
    seed=st.integers(0, 9),
    alpha=st.sampled_from([0, 0.6, 2.0]),
    ngram=st.sampled_from([0, 0, 1, 2, 3]),
    rules=st.fixed_dictionaries(
        {},
        optional={
            "prefix": st.just((5, 5)),
            "banned": st.just((3,)),
            "min_length": st.integers(1, 9),
        },
    ),
)
def test_the_loop_in_cpp_equals_the_numpy_search(batch, beam, seed, alpha, ngram, rules):
    model = random_model(7, seed)
    engine = engine_for(model, "int8")
    requests = [Request(s, len(s) + 5, **given) for s in batch * 4 for given in ({}, rules)]
    requests += [Request(s, 6, (4, 5), unscored=1) for s in batch]
    settings = SearchSettings(beam, (beam + 1) // 2, alpha, no_repeat_ngram=ngram)
    found = Scheduler(engine, model.tokenizer).run(requests, settings)
    assert found == beam_search(engine, model.tokenizer, requests, settings)


phrases = st.builds(
    Phrase,
    st.lists(st.integers(2, 11), min_size=1, max_size=3).map(tuple),
    st.integers(0, 8),
    st.sampled_from([1.0, 0.25]),
)
constrained_requests = st.builds(
    Request,
    sources,
    st.integers(2, 14),
    st.sampled_from([(), (), (5, 5)]),
    phrases=st.lists(phrases, min_size=1, max_size=4).map(tuple),
    banned=st.sampled_from([(), (3,)]),
    min_length=st.sampled_from([0, 0, 2]),
)


@given(
    requests=st.lists(constrained_requests, min_size=1, max_size=4),
    beam=st.sampled_from([1, 4, 7]),
    seed=st.integers(0, 9),
    ngram=st.sampled_from([0, 0, 2]),
)
def test_required_phrases_in_cpp_equal_the_numpy_search(requests, beam, seed, ngram):
    model = random_model(14, seed)
    model.tokenizer.target_pieces[4] = "字"  # after which any token may follow
    model.tokenizer.continues_a_word = lambda id_: id_ % 3 == 2
    engine = engine_for(model, "int8")
    settings = SearchSettings(beam, (beam + 1) // 2, no_repeat_ngram=ngram)
    with mock.patch("zhuyi.search.stepping.constrained_steps", None):
        found = Scheduler(engine, model.tokenizer).run(requests, settings)
    assert found == run_to_the_end(constrained_steps(engine, model.tokenizer, requests, settings))


@engines
@pytest.mark.parametrize("method", [beam_search, sample])
def test_the_empty_or_blank_hypothesis_is_never_chosen(kind, method):
    plain = random_model(output_bias=True)
    bias = np.array([30, 20, 6] + [0] * 27, np.float32)  # the end, the unknown token, a space
    model = replace(plain, read=lambda name: bias if name == "output_bias" else plain.read(name))
    model.tokenizer.target_pieces[2] = " "
    [[best]] = search(model, engine_for(model, kind), [Request([5, 0], 200)], method, top_k=0)
    assert 1 not in best.ids
    assert model.tokenizer.decode_line(best.ids)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_ngram_repeats(n):
    model, request = random_model(), Request([5, 6, 0], 25)
    [[best]] = search(model, engine_for(model, "torch"), [request], beam=1, no_repeat_ngram=n)
    grams = [tuple(best.ids[start : start + n]) for start in range(len(best.ids) - n + 1)]
    assert len(grams) == len(set(grams)) > 3


@pytest.mark.parametrize(
    "settings", [{"sample": True}, {"temperature": 0.5}, {"top_k": 2}, {"top_p": 0.6}]
)
def test_samples_follow_the_reshaped_distribution(settings):
    model, ids = random_model(8), range(2, 8)
    engine = engine_for(model, "torch")
    chances = np.exp([f.log_probs[0] for f in engine.force([[3, 0]] * 6, [[i] for i in ids])])
    chances = chances ** (1 / settings.get("temperature", 1))
    order = np.argsort(-chances)
    needed = np.searchsorted(chances[order].cumsum() / chances.sum(), settings.get("top_p", 1)) + 1
    chances[order[settings.get("top_k", needed) :]] = 0
    requests = [Request([3, 0], 2, seed=(seed,)) for seed in range(3000)]
    counts = Counter(best[0].ids[0] for best in search(model, engine, requests, sample, **settings))
    assert [counts[i] / 3000 for i in ids] == pytest.approx(chances / chances.sum(), abs=0.03)


def test_an_ensemble_averages_probabilities():
    models = [random_model(seed=seed) for seed in (1, 2)]
    members = [engine_for(models[0], "torch"), engine_for(models[1], "float32")]
    [[best]] = search(models[0], Ensemble(members), [Request([4, 5, 0], 8)])
    pair = [[4, 5, 0]], [[*best.ids, 0]]
    mean = np.log(np.mean([np.exp(member.force(*pair)[0].log_probs) for member in members], axis=0))
    assert best.log_prob == pytest.approx(mean.sum(), abs=1e-3)
    assert Ensemble(members).force(*pair)[0].log_probs == pytest.approx(mean, abs=1e-5)
