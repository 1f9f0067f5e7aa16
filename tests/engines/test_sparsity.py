from dataclasses import replace

import numpy as np
import pytest

from helpers import random_model
from zhuyi import _native
from zhuyi.engines import sparsity
from zhuyi.engines.native_cache import NativeCache
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model


@pytest.fixture(scope="module")
def model():
    """The first layer of each stack is sparse, and the second is dense."""
    plain, bias = random_model(d_model=128, d_ff=528, norm="pre"), np.full(528, -2.2, np.float32)
    return replace(
        plain, read=lambda name: bias if ".0.feed_forward.w_1.bias" in name else plain.read(name)
    )


@pytest.mark.parametrize("kernel", _native.kernels())
def test_sparse_layers_give_the_same_result_and_dense_ones_are_left_alone(
    model, kernel, monkeypatch
):
    monkeypatch.setenv("ZHUYI_KERNEL", kernel)
    sparse = NativeEngine(model, 2)
    monkeypatch.setattr(sparsity, "_MAX_DENSITY", -1)
    dense = NativeEngine(model, 2)
    assert "2 sparse" in sparse.description and "sparse" not in dense.description
    pairs = [[3, 9, 4, 0], [*range(2, 30)] * 3], [[*range(2, 30)] * 3, [7, 0]]
    for found, expected in zip(sparse.force(*pairs), dense.force(*pairs), strict=True):
        np.testing.assert_array_equal(found.log_probs, expected.log_probs)


def test_densities_are_cached_apart_from_what_the_first_release_kept(model, tmp_path, monkeypatch):
    write_model(tmp_path / "m", model)
    stored = open_model(tmp_path / "m")
    NativeCache(stored, _native.kernels()[0]).load(
        "savings []",
        lambda fill: fill("densities", memoryview(bytes(16))),  # it would make every layer sparse
        lambda: lambda name, out: None,
    )
    assert "2 sparse" in NativeEngine(stored, 1).description
    monkeypatch.delattr(sparsity, "_densities")
    assert "2 sparse" in NativeEngine(stored, 1).description
