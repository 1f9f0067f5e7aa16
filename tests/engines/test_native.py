import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import VARIANTS, engine_for, random_model
from zhuyi import UserError, _native
from zhuyi.engines import native_cache, native_weights, selection
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.folder import write_model, write_weights
from zhuyi.models.locate import open_model
from zhuyi.search.rules import Phrase, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler


def sentences(lengths, vocab_size, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(4, vocab_size, length).tolist() for length in lengths]


def generated(engine, model, requests, **settings):
    return Scheduler(engine, model.tokenizer).run(requests, SearchSettings(**settings))


@pytest.fixture(params=_native.kernels())
def kernel(request, monkeypatch):
    monkeypatch.setenv("ZHUYI_KERNEL", request.param)


@pytest.mark.parametrize(("kind", "tolerance"), [("float32", 1e-3), ("int8", 0.6)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_kernel_matches_pytorch(kernel, variant, kind, tolerance):
    model = random_model(601, **VARIANTS[variant])
    reference, native = engine_for(model, "torch"), engine_for(model, kind, threads=2)
    pairs = sentences([1, 9, 150, 70, 64], 601), sentences([17, 1, 80, 2, 65], 601, seed=1)
    for found, expected in zip(
        native.force(*pairs, True), reference.force(*pairs, True), strict=True
    ):
        assert np.abs(found.log_probs - expected.log_probs).max() < tolerance
        assert np.abs(found.log_probs - expected.log_probs).mean() < tolerance / 4
        assert np.abs(found.attention - expected.attention).mean() < tolerance / 40


def test_what_the_output_rows_have_in_common_costs_int8_no_precision():
    def error(common):
        model = random_model(601, tie_output=False)
        model.read("output.weight")[:, 3] += common  # the same for every logit
        pairs = sentences([20] * 4, 601), sentences([20] * 4, 601, seed=1)
        found = [engine_for(model, kind).force(*pairs) for kind in ("int8", "float32")]
        return np.mean([abs(a.log_probs - b.log_probs) for a, b in zip(*found, strict=True)])

    assert error(100) < 1.2 * error(0)


def test_no_more_threads_are_started_than_there_are_cores(monkeypatch):
    monkeypatch.setattr(selection, "usable_cores", lambda: 3)
    for asked, used in ((None, 3), (2, 2), (500, 3)):
        assert selection.make_engine([random_model()], "auto", asked, "cpu", "auto").workers == used


@pytest.mark.parametrize("k", [1, 5, 300, None])
def test_steps_match_pytorch_as_beams_fork_and_end(k):
    model, random = random_model(601, **VARIANTS["marian"]), np.random.default_rng(0)
    runs = [
        engine_for(model, kind).start(sentences([3, 8], 601), 5) for kind in ("float32", "torch")
    ]
    for parents in ([0, 1], [0, 0, 0, 1] * 20, [79, 2, 2], [1], [0, 0]):
        tokens = random.integers(0, 601, len(parents))
        wanted, banned = (random.integers(-1, 601, (len(parents), n)) for n in (3, 200))
        found, expected = (run.step(np.array(parents), tokens, k, wanted, banned) for run in runs)
        np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=1e-3)
        np.testing.assert_allclose(
            found.wanted[wanted >= 0], expected.wanted[wanted >= 0], atol=1e-3
        )
        assert (found.ids == expected.ids).mean() > 0.99


@pytest.mark.parametrize("layers", [1, 3])
def test_a_hypothesis_has_the_coverage_of_its_own_forced_pass(layers):
    model = random_model(decoder_layers=layers)
    engine = engine_for(model, "int8")
    requests = [Request(source, 9, coverage=True) for source in sentences([1, 5, 40], 30)]
    requests.append(replace(requests[1], phrases=(Phrase((7, 8), 2),)))
    for request, best in zip(requests, generated(engine, model, requests, n_best=3), strict=True):
        for hypothesis in best:
            [forced] = engine.force([request.source], [[*hypothesis.ids, 0]], attention=True)
            expected = forced.attention[layers // 2 :].mean((0, 1)).max(0)
            np.testing.assert_allclose(hypothesis.coverage, expected, atol=1e-5)


def test_int8_results_depend_on_neither_batch_nor_threads():
    model = random_model(3000, d_model=128, d_ff=512, norm="pre")
    requests = [Request(source, 12) for source in sentences([5, 40, 1, 17, 90] * 4, 3000)]

    def run(engine, batch):
        return generated(engine, model, batch, n_best=4)

    expected = run(engine_for(model, "int8"), requests)
    for threads in (2, 5):
        engine = engine_for(model, "int8", threads)
        assert run(engine, requests) == expected
        assert [run(engine, [request])[0] for request in requests] == expected
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(lambda r, e=engine: run(e, [r])[0], requests)) == expected


@pytest.mark.skipif("avx2" not in _native.kernels(), reason="needs a kernel with 16-bit sums")
@given(
    seed=st.integers(0, 1000),
    size=st.sampled_from([1e-38, 1e-3, 1, 3e38]),
    spread=st.sampled_from([0, 0.01, 1, 2]),
    kept=st.sampled_from([0.05, 0.5, 1]),
)
def test_no_16_bit_lane_can_overflow(seed, size, spread, kept):
    random = np.random.default_rng(seed)
    weights = (1 - spread * random.random((16, 64))) * (random.random((16, 64)) < kept)
    weights = (size * weights * random.choice([-1, 1], (16, 1))).astype(np.float32)
    panels, columns = _native.to_panels(weights, np.zeros(16, np.float32), True, "avx2")
    lanes = panels.astype(int).reshape(4, 4, 16, 2, 2)  # round, step, output, lane, pair
    assert 255 * lanes.clip(min=0).sum((1, 4)).max() <= 32767
    assert 255 * lanes.clip(max=0).sum((1, 4)).min() >= -32768
    restored = lanes.transpose(2, 0, 1, 3, 4).reshape(16, 64) * columns[1, :, None].astype(float)
    assert (np.abs(restored - weights) <= 0.501 * columns[1, :, None]).all()


@pytest.mark.parametrize("name", sorted({*_native.kernels()} - {"avx2", "avx512"}))
def test_kernels_with_32_bit_sums_get_the_whole_range_of_int8(name):
    weights = np.random.default_rng(0).normal(size=(16, 64)).astype(np.float32)
    panels, _ = _native.to_panels(weights, np.zeros(16, np.float32), True, name)
    assert (np.abs(panels.astype(int)).reshape(16, 16, 4).max((0, 2)) == 127).all()


@pytest.mark.skipif("avx2" not in _native.kernels(), reason="needs a kernel with 16-bit sums")
def test_weights_that_were_converted_for_another_kernel_are_not_reused(tmp_path, monkeypatch):
    def score(model, kernel):
        monkeypatch.setenv("ZHUYI_KERNEL", kernel)
        return engine_for(model, "int8").force([[4]], [[5]])[0].log_probs[0]

    model = random_model(seed=13)
    write_model(tmp_path / "m", model)
    score(open_model(tmp_path / "m"), "portable")
    assert score(open_model(tmp_path / "m"), "avx2") == score(model, "avx2")


def test_every_kernel_of_this_processor_passes_its_self_test():
    """A kernel that fails is left out of the list, so the list is held against the flags."""
    flags = set(Path("/proc/cpuinfo").read_text().split() if sys.platform == "linux" else [])
    needs = {
        "portable": set(),
        "avx2": {"avx2", "fma", "f16c"},
        "avx-vnni": {"avx_vnni"},
        "avx512": {"avx512vl", "avx512bw", "avx512dq"},
        "avx512-vnni": {"avx512_vnni", "avx512vl", "avx512bw"},
        "neon-dotprod": {"asimddp"},
    }
    assert {name for name, needed in needs.items() if needed <= flags} <= set(_native.kernels())


@pytest.fixture(scope="module")
def engine():
    return engine_for(random_model(), "int8")


any_ids = st.lists(st.integers(-2, 32) | st.sampled_from([-(2**63), 2**31, 2**63 - 1]), max_size=4)


@settings(max_examples=300)
@example(batch=[[3, 0]], steps=[([0], [1], 4)], max_steps=2, asked=5)
@given(
    batch=st.lists(st.just([3, 0]) | any_ids, max_size=2),
    steps=st.lists(
        st.tuples(st.just([0]) | any_ids, st.just([1]) | any_ids, st.integers(-1, 31)), max_size=4
    ),
    max_steps=st.sampled_from([-1, 0, 2, 2, 2, 201]),
    asked=st.integers(-3, 31),
)
def test_bad_shapes_and_ids_are_errors_and_never_crashes(engine, batch, steps, max_steps, asked):
    try:
        decoding = engine.start(batch, max_steps)
        for parents, tokens, k in steps:
            ids = np.full((len(parents), 1), asked)
            found = decoding.step(np.array(parents, int), np.array(tokens, int), k, ids, ids)
            assert len(found.log_probs) == len(parents)
        assert all(0 <= id_ < 30 for sentence in batch for id_ in sentence)
        assert len(engine.force(batch, [tokens for _, tokens, _ in steps], True)) == len(steps)
    except ValueError as error:
        good_steps = all((parents, tokens) == ([0], [1]) for parents, tokens, _ in steps)
        good = batch == [[3, 0]] and max_steps == 2 and 0 <= asked < 30 and good_steps
        assert str(error) and not (good and len(steps) == 1 and 0 < steps[0][2] <= 30)


@pytest.mark.parametrize(
    "key", ["vocab", "d_model", "d_k", "heads", "max_length", "start_id", "decoder_layers"]
)
@pytest.mark.parametrize("value", [-5, 48, 2**31 - 1])
def test_settings_that_dont_fit_the_arrays_are_refused(key, value):
    model = random_model()
    shape = native_weights.native_shape(model.config, True) | {key: value}
    with pytest.raises((ValueError, KeyError)):
        _native.Model(
            shape,
            native_weights.WeightConverter(model, True, "portable", lambda share: None),
            "portable",
            1,
        )


@pytest.mark.parametrize("kind", ["int8", "float32"])
def test_huge_weights_give_no_crash_and_no_nan(kernel, kind):
    plain, none = random_model(), np.zeros((1, 0), int)
    engine = engine_for(replace(plain, read=lambda name: plain.read(name) * 1e36), kind)
    found = engine.start([[4, 5, 0]], 3).step(np.array([0]), np.array([0]), 4, none, none)
    assert not np.isnan(found.log_probs).any() and ((found.ids >= 0) & (found.ids < 30)).all()


def test_converted_weights_are_cached_by_content_and_survive_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path / "cache"))

    def score(name):
        return engine_for(open_model(tmp_path / name), "int8").force([[4]], [[5]])[0].log_probs[0]

    for seed, name in enumerate("ab"):
        write_model(tmp_path / name, random_model(seed=seed))
    expected = score("a")
    [cached] = (tmp_path / "cache" / "packed").iterdir()
    with monkeypatch.context() as patch:
        patch.delattr(native_weights.WeightConverter, "__init__")
        assert score("a") == expected
    content = cached.read_bytes()
    cached.write_bytes(content[:200] + bytes(500) + content[700:])
    assert score("a") == expected != score("b")
    monkeypatch.setenv("ZHUYI_CACHE", os.devnull)
    assert score("a") == expected


def test_the_cache_keeps_only_its_newest_files(tmp_path, monkeypatch):
    monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(native_cache, "_MAX_FILES", 3)
    (folder := tmp_path / "cache" / "packed").mkdir(parents=True)
    for age in range(4):
        (folder / f"old-{age}.zip").touch()
        os.utime(folder / f"old-{age}.zip", (1000 - age, 1000 - age))
    write_model(tmp_path / "m", random_model())
    engine_for(open_model(tmp_path / "m"), "int8")
    assert len([*folder.iterdir()]) == 3
    assert sorted(path.stem for path in folder.glob("old-*")) == ["old-0", "old-1"]


def test_an_outsized_gain_in_the_last_norm_costs_int8_little():
    """As in T5, the output matrix makes up for the gain with small weights."""
    plain = random_model(601, d_model=64, norm="pre", tie_output=False)
    gains = np.where(np.arange(64) == 3, 200, 1).astype(np.float32)
    scales = {"decoder.final_norm.weight": gains, "output.weight": 1 / gains}
    model = replace(plain, read=lambda name: plain.read(name) * scales.get(name, 1))
    pairs = sentences([9] * 4, 601), sentences([40] * 4, 601, seed=1)
    found, expected = (
        np.array([each.log_probs for each in engine_for(model, kind).force(*pairs)])
        for kind in ("int8", "float32")
    )
    assert np.abs(found - expected).mean() < 0.1


def test_t5_is_refused_in_float16():
    with pytest.raises(UserError, match="overflow float16"):
        selection.make_engine([random_model(**VARIANTS["t5"])], "auto", 1, "cpu", "float16")


def test_weights_that_are_replaced_while_open_do_not_poison_the_cache(tmp_path):
    def score(model):
        return engine_for(model, "int8").force([[4]], [[5]])[0].log_probs[0]

    old, new = random_model(seed=11), random_model(seed=12)
    write_model(tmp_path / "m", old)
    opened = open_model(tmp_path / "m")
    write_weights(tmp_path / "m", new.config, new.weights())
    assert score(opened) == score(old)
    assert score(open_model(tmp_path / "m")) == score(new) != score(old)
    assert score(opened) == score(old)


def test_without_the_native_engine_pytorch_serves_and_with_neither_we_say_so(monkeypatch, caplog):
    monkeypatch.setattr(selection, "installed", lambda name: name != "zhuyi._native")
    arguments = [random_model()], "auto", None, "cpu", "auto"
    assert selection.make_engine(*arguments).description.startswith("torch")
    assert "without a C++ compiler" in caplog.text
    monkeypatch.setattr("zhuyi.system.installed", lambda name: False)
    with pytest.raises(UserError, match=r'pip install "\.\[torch\]"'):
        selection.make_engine(*arguments)


def test_translating_scoring_and_evaluating_import_no_pytorch(tmp_path):
    write_model(tmp_path / "m", random_model())
    (tmp_path / "t").write_text("s3 s4\n")
    script = """if True:
        import sys
        from zhuyi.cli import main
        for command in ("translate s3", "score --source t --target t", "info",
                        "evaluate --source t --reference t"):
            assert main([*command.split(), "--model", "m", "--device", "cpu"]) == 0
        assert "torch" not in sys.modules
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert f"native, int8, {_native.kernels()[0]}" in done.stdout


@pytest.mark.parametrize("engine", ["auto", "torch"])
def test_the_automatic_device_is_the_cpu_though_there_is_a_gpu(engine, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    chosen = selection.make_engine([random_model()], engine, 1, "auto", "auto")
    assert isinstance(chosen, NativeEngine) if engine == "auto" else chosen.device.type == "cpu"
