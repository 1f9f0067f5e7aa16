from dataclasses import replace

import numpy as np
import pytest

from helpers import random_model
from zhuyi import _native
from zhuyi.engines import savings, screening
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model
from zhuyi.search.generation import generate
from zhuyi.search.rules import Request
from zhuyi.search.sampling import sample
from zhuyi.search.settings import SearchSettings

VOCABULARY = 30_000
SOURCES = [[*range(900 * n + 5, 900 * n + 8 + n), 0] for n in range(12)]


def changed(model, **weights):
    return replace(model, read=lambda name: weights[name] if name in weights else model.read(name))


def generated(engine, model, requests, **settings):
    with engine.generation(model.tokenizer, SearchSettings(**settings)) as generation:
        return generate(generation, requests)


@pytest.mark.parametrize("kernel", _native.kernels())
def test_sparse_layers_give_the_same_result_and_dense_ones_are_left_alone(kernel, monkeypatch):
    monkeypatch.setenv("ZHUYI_KERNEL", kernel)
    biases = {
        f"{stack}.layers.0.feed_forward.w_1.bias": np.full(528, -2.2, np.float32)
        for stack in ("encoder", "decoder")
    }
    model = changed(random_model(d_model=128, d_ff=528, norm="pre"), **biases)
    sparse, dense = NativeEngine(model, 2), NativeEngine(model, 2, sparse=False)
    assert (sparse.sparse_layers, dense.sparse_layers) == (2, 0)
    pairs = [[3, 9, 4, 0], [*range(2, 30)] * 3], [[*range(2, 30)] * 3, [7, 0]]
    for found, expected in zip(sparse.force(*pairs), dense.force(*pairs), strict=True):
        np.testing.assert_array_equal(found.log_probs, expected.log_probs)


@pytest.fixture(scope="module")
def model():
    """Its output matrix has a low rank, but for some noise, as a trained one has."""
    random = np.random.default_rng(0)
    matrix = random.normal(0, 0.2, (VOCABULARY, 32)) @ random.normal(0, 0.2, (32, 256))
    matrix += random.normal(0, 0.01, matrix.shape)
    plain = random_model(VOCABULARY, d_model=256, encoder_layers=1, decoder_layers=1)
    return changed(plain, **{"embedding.weight": matrix.astype(np.float32)})


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("screened") / "model", model)
    return path


@pytest.fixture(scope="module")
def screened(folder):
    return NativeEngine(open_model(folder), 1)


@pytest.fixture(scope="module")
def exact(model):
    return NativeEngine(model, 1, screened=False)


@pytest.mark.parametrize("beam", [1, 4])
def test_screening_finds_nearly_the_same_translations_and_scores(model, screened, exact, beam):
    assert (screened.screen_rank, exact.screen_rank) == (64, 0)
    requests = [Request(source, 6) for source in SOURCES]
    found, expected = (generated(e, model, requests, beam=beam) for e in (screened, exact))
    same = [(f, e) for [f], [e] in zip(found, expected, strict=True) if f.ids == e.ids]
    assert len(same) >= 9 and found != expected
    assert all(f.log_prob == pytest.approx(e.log_prob, abs=0.3) for f, e in same)


def test_scores_samples_forced_tokens_and_wide_beams_are_exact(model, screened, exact):
    def results(engine):
        forced = [Request(source, 4, prefix=(29_999, 17, 4000)) for source in SOURCES[:3]]
        free = [Request(source, 3) for source in SOURCES[:3]]
        return (
            [each.log_probs.tolist() for each in engine.force(SOURCES, SOURCES[::-1])],
            sample(engine, model.tokenizer, free, SearchSettings(sample=True)),
            generated(engine, model, forced),
            generated(engine, model, free, beam=33),
        )

    assert results(screened) == results(exact)


def test_bans_that_use_up_the_candidates_fall_back_to_the_exact_layer(model, screened, exact):
    request = Request(SOURCES[0], 2, banned=tuple(range(1, VOCABULARY - 4)))
    [found], [expected] = (generated(e, model, [request], n_best=4) for e in (screened, exact))
    assert found == expected and len(found) == 4


def test_screened_results_depend_on_neither_batch_nor_threads_nor_the_cache(
    model, folder, screened, monkeypatch
):
    requests = [Request(source, 5, prefix=(9,) * (n % 3)) for n, source in enumerate(SOURCES)]
    expected = generated(screened, model, requests, n_best=2)
    monkeypatch.delattr(savings._Fit, "__init__")
    engine = NativeEngine(open_model(folder), 3)
    assert generated(engine, model, requests, n_best=2) == expected
    assert [generated(engine, model, [r], n_best=2)[0] for r in requests] == expected


def test_logits_with_no_low_rank_get_no_screen():
    model = random_model(VOCABULARY, d_model=256, encoder_layers=1, decoder_layers=1)
    states = np.random.default_rng(0).normal(size=(2000, 256)).astype(np.float32)
    native = NativeEngine(model, 1, screened=False)._model
    assert screening.fit(native, model.config, states, [[0]] * 2000, [64]) is None
    assert screening.fit(native, model.config, states, [[0]] * 2000, [64, 256]).rank == 256
