import copy
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from helpers import AMX, INTEGER_SETS, VARIANTS, random_transformer, trainer_for
from zhuyi.training.optimizing import kernels
from zhuyi.training.optimizing.optimizers import orthogonalise

BEST = next(iter(INTEGER_SETS), "")
needs_amx = pytest.mark.skipif(AMX not in kernels.instruction_sets(), reason="no AMX here")
with_and_without_amx = pytest.mark.parametrize(
    "instructions", [BEST, pytest.param(AMX, marks=needs_amx)]
)
pytestmark = pytest.mark.skipif(not BEST, reason="the kernels are for x86-64 with AVX2")
native_matmul = partial(kernels.matmul, BEST)
sizes = st.integers(1, 40) | st.sampled_from([128, 257, 531])


def error(ours, plain):
    return float((ours - plain).norm() / plain.norm())


def operands(rows, depth, columns, turn_a, turn_b, biased):
    torch.manual_seed(0)
    a = torch.randn(depth, rows).T if turn_a else torch.randn(rows, depth + 3)[:, :depth]
    b = torch.randn(columns, depth).T if turn_b else torch.randn(depth, 2 * columns)[:, ::2]
    return a, b, torch.randn(columns) if biased else None, torch.randn(rows, columns)


@given(sizes, sizes, sizes, st.tuples(*[st.booleans()] * 3), st.booleans())
def test_products_of_any_shape_and_layout(rows, depth, columns, choices, adding):
    a, b, bias, start = operands(rows, depth, columns, *choices)
    ours, plain = (
        matmul(a, b, bias, add_to=start.clone() if adding else None)
        for matmul in (native_matmul, kernels.plain_matmul)
    )
    # Rounding moves each value by at most half of 1/32,000 of its line's length.
    bound = a.norm(dim=1, keepdim=True) * b.norm(dim=0) * depth**0.5 / 30_000
    assert ((ours - plain).abs() <= bound + 1e-6).all()
    for other in INTEGER_SETS:  # so a run resumes bit for bit on another processor
        assert torch.equal(
            kernels.matmul(other, a, b, bias, add_to=start.clone() if adding else None), ours
        )


@needs_amx
@given(sizes, sizes, sizes, st.tuples(*[st.booleans()] * 3), st.booleans())
def test_amx_loses_nothing_but_the_rounding_of_its_factors(rows, depth, columns, choices, adding):
    a, b, bias, start = operands(rows, depth, columns, *choices)
    ours = kernels.matmul(AMX, a, b, bias, add_to=start.clone() if adding else None)
    rounded = a.bfloat16().float(), b.bfloat16().float()
    plain = kernels.plain_matmul(*rounded, bias, add_to=start if adding else None)
    assert_close(ours, plain, atol=2e-4, rtol=1e-5)


@needs_amx
def test_a_run_that_began_without_amx_resumes_without_it():
    assert kernels.instruction_sets()[0] == AMX
    assert kernels.choose("avx2") == "avx2"


@given(st.sampled_from([16, 24, 48, 144]), sizes, st.booleans())
def test_a_matrix_times_its_own_transpose(rows, depth, turned):
    torch.manual_seed(0)
    a = torch.randn(2, depth, rows).mT if turned else torch.randn(2, rows, depth)
    assert_close(native_matmul(a, a.mT), native_matmul(a, a.clone().mT))


@pytest.mark.parametrize("depth", [1, 2, 128, 32_000])
def test_the_largest_sums_do_not_overflow(depth):
    a = torch.tensor([[1e12], [-1e-9], [1.0]]).expand(3, depth).contiguous()
    assert_close(native_matmul(a, a.T), (a.double() @ a.double().T).float(), rtol=5e-3, atol=0)


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
@pytest.mark.parametrize("turned", [False, True])
@with_and_without_amx
def test_a_row_that_is_not_finite_shows_and_spoils_no_other(bad, turned, instructions):
    a = torch.ones(20, 3).T if turned else torch.ones(3, 20)
    a[0, 5], a[1] = bad, 0
    out = kernels.matmul(instructions, a, torch.ones(20, 4))
    assert not out[0].isfinite().any()
    assert_close(out[1:], torch.tensor([[0.0], [20.0]]).expand(2, 4), rtol=1e-3, atol=0)


@given(st.integers(1, 35), st.integers(1, 35), st.sampled_from([8, 32, 40]), st.booleans())
def test_attention_and_its_gradients(queries, keys, width, masked):
    torch.manual_seed(0)
    shapes = [(queries, width), (keys, width), (keys, 24)]
    inputs = [torch.randn(2, n, 3, d).transpose(1, 2).requires_grad_() for n, d in shapes]
    mask = torch.rand(2, 1, queries, keys) < 0.4 if masked else None  # some rows see no key
    plain = F.scaled_dot_product_attention(*inputs, attn_mask=mask, scale=0.3)
    with kernels.NativeKernels(BEST):
        ours = F.scaled_dot_product_attention(*inputs, attn_mask=mask, scale=0.3)
    assert ours.grad_fn.name() == "_AttentionBackward"
    d_out = torch.randn_like(plain)
    results = [(out, *torch.autograd.grad(out, inputs, d_out)) for out in (ours, plain)]
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
@with_and_without_amx
def test_a_whole_models_gradients_equal_pytorchs(variant, instructions):
    first = random_transformer(400, **{"d_model": 32, "dropout": 0.1} | VARIANTS[variant])
    results = []
    for native in (True, False):
        model = copy.deepcopy(first)
        trainer = trainer_for(model, kernels=native, instructions=instructions, dropout=0.1)
        assert trainer.native == native
        loss = trainer.update(1, 0.0)[0].loss
        results.append((loss, torch.cat([p.grad.flatten() for p in model.parameters()])))
    (our_loss, ours), (plain_loss, plain) = results
    loss_error, gradient_error = (2e-3, 0.1) if instructions == AMX else (1e-4, 0.02)
    assert our_loss == pytest.approx(plain_loss, rel=loss_error)
    assert 0 < error(ours, plain) < gradient_error  # rounding flips a few ReLUs


def test_muon_gives_the_same_directions():
    torch.manual_seed(0)
    matrices = torch.randn(3, 96, 64)
    assert error(orthogonalise(matrices, native_matmul), orthogonalise(matrices)) < 0.005


def test_arrays_that_do_not_fit_are_refused():
    from zhuyi import _training

    with pytest.raises(ValueError, match="don't make a matmul"):
        native_matmul(torch.ones(2, 3), torch.ones(4, 5))
    with pytest.raises(ValueError, match="don't make a matmul"):
        native_matmul(torch.ones(2, 3), torch.ones(3, 5), torch.ones(4))
    with pytest.raises(ValueError, match="contiguous rows"):
        native_matmul(torch.ones(2, 3), torch.ones(3, 5), add_to=torch.ones(5, 2).T)
    q, mask = np.ones((1, 1, 3, 8), np.float32), np.ones((1, 1, 3, 3), bool)
    with pytest.raises(ValueError, match="don't make an attention"):
        _training.attend(q, q, q[:, :, :2], 1.0, q.copy(), mask, q.copy())
    with pytest.raises(ValueError, match="mask"):
        _training.attend(q, q, q, 1.0, q.copy(), mask[:, :, :2], q.copy())
