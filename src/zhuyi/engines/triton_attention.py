"""One query's attention over scattered cells of a cache, as a GPU kernel. No key is ever copied."""

# mypy: ignore-errors
import torch
import triton
import triton.language as tl
from torch import Tensor

_KEYS_AT_ONCE = 16


@triton.jit(do_not_specialize=["longest"])
def _kernel(
    q, keys, values, cells, lengths, bias, out, scale, longest,
    HEADS: tl.constexpr, D_K: tl.constexpr, D_V: tl.constexpr, WIDTH: tl.constexpr,
    BLOCK: tl.constexpr, BIASED: tl.constexpr,
):  # fmt: skip
    row, head, dims = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, WIDTH)
    query = tl.load(q + (row * HEADS + head) * D_K + dims, dims < D_K, 0).to(tl.float32) * scale
    length = tl.load(lengths + row)
    # The softmax is taken a block at a time, with its largest score so far and its sum.
    largest, total = tl.full((), float("-inf"), tl.float32), tl.zeros((), tl.float32)
    mixed = tl.zeros((WIDTH,), tl.float32)
    start = 0
    while start < length:
        places = start + tl.arange(0, BLOCK)
        real = places < length
        found = (tl.load(cells + row * longest + places, real, 0).to(tl.int64) * HEADS + head)[
            :, None
        ]
        k = tl.load(keys + found * D_K + dims[None, :], real[:, None] & (dims < D_K)[None, :], 0)
        v = tl.load(values + found * D_V + dims[None, :], real[:, None] & (dims < D_V)[None, :], 0)
        scores = tl.sum(k.to(tl.float32) * query[None, :], 1)
        if BIASED:
            scores += tl.load(bias + (row * longest + places) * HEADS + head, real, 0).to(
                tl.float32
            )
        scores = tl.where(real, scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 0))
        weights, shrink = tl.exp(scores - new_largest), tl.exp(largest - new_largest)
        mixed = mixed * shrink + tl.sum(weights[:, None] * v.to(tl.float32), 0)
        largest, total = new_largest, total * shrink + tl.sum(weights, 0)
        start += BLOCK
    result = (mixed / total).to(out.dtype.element_ty)
    tl.store(out + (row * HEADS + head) * D_V + dims, result, dims < D_V)


def attend(
    q: Tensor,
    keys: Tensor,
    values: Tensor,
    cells: Tensor,
    lengths: Tensor,
    bias: Tensor | None,
    scale: float,
) -> Tensor:
    """(rows, H, d_v), from one query a row, (rows, H, d_k), and a bias of (rows, L, H)."""
    (rows, heads, d_k), d_v = q.shape, values.size(2)
    out = torch.empty(rows, heads, d_v, dtype=q.dtype, device=q.device)
    _kernel[rows, heads](
        q, keys, values, cells, lengths, q if bias is None else bias, out, scale, cells.size(1),
        heads, d_k, d_v, triton.next_power_of_2(max(d_k, d_v)), _KEYS_AT_ONCE, bias is not None,
        num_warps=1,
    )  # fmt: skip
    return out
