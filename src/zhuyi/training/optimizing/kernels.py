"""Native matmuls and attention for training on an x86-64 core, in place of PyTorch's."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from zhuyi.system import installed

with suppress(ImportError):
    from zhuyi import _training

Matmul = Callable[..., Tensor]  # `matmul` or `plain_matmul`

_LONGEST_ATTENTION = 256  # the kernel keeps every weight, and PyTorch's is made for long rows


def instruction_sets() -> list[str]:
    """Those that this processor runs, the fastest first. All but AMX give the same bits."""
    return _training.instruction_sets() if installed("zhuyi._training") else []


def choose(planned: str) -> str:
    """The plan's instruction set, or this processor's best. Empty: PyTorch does the work."""
    usable = instruction_sets()
    return planned if planned in usable else next(iter(usable), "")


# Views are taken in NumPy. Each PyTorch operation hands over the interpreter lock, and getting
# it back from another thread costs more than the view.
def _stack(tensor: Tensor) -> Any:
    """As (count, rows, columns), with contiguous rows or columns."""
    array = (tensor if 1 in tensor.stride()[-2:] else tensor.contiguous()).numpy(force=True)
    return array if array.ndim == 3 else array[None]


def _rows(tensor: Tensor) -> Any:
    """A contiguous tensor as (1, rows, its last dimension)."""
    return tensor.numpy().reshape(1, -1, tensor.size(-1))


def matmul(
    instructions: str,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    *,
    add_to: Tensor | None = None,
) -> Tensor:
    """a @ b + bias, for two matrices or two stacks of them, with 16-bit factors. No autograd."""
    out = a.new_empty(*a.shape[:-1], b.size(-1)) if add_to is None else add_to
    offsets = None if bias is None else bias.numpy(force=True)
    result = out.numpy() if out.dim() == 3 else out.numpy()[None]
    _training.batched_matmul(
        instructions, _stack(a), _stack(b), offsets, add_to is not None, result
    )
    return out


def plain_matmul(
    a: Tensor, b: Tensor, bias: Tensor | None = None, *, add_to: Tensor | None = None
) -> Tensor:
    """The same by PyTorch."""
    if add_to is None:
        out = a @ b
    else:  # autocast leaves `addmm_` alone
        out = add_to.addmm_(a, b) if a.dtype == b.dtype == add_to.dtype else add_to.add_(a @ b)
    return out if bias is None else out.add_(bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, instructions: str
    ) -> Tensor:
        ctx.instructions = instructions
        x, weight = x.contiguous(), weight.contiguous()
        ctx.save_for_backward(x, weight)
        out = x.new_empty(*x.shape[:-1], weight.size(0))
        offsets = None if bias is None else bias.numpy()
        _training.batched_matmul(
            instructions, _rows(x), _rows(weight).swapaxes(1, 2), offsets, False, _rows(out)
        )
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), instructions = ctx.saved_tensors, ctx.instructions
        d_out = d_out.contiguous()
        d_rows, d_x, d_weight = _rows(d_out), torch.empty_like(x), torch.empty_like(weight)
        _training.batched_matmul(instructions, d_rows, _rows(weight), None, False, _rows(d_x))
        _training.batched_matmul(
            instructions, d_rows.swapaxes(1, 2), _rows(x), None, False, _rows(d_weight)
        )
        d_bias = d_out.sum_to_size(weight.size(0)) if ctx.needs_input_grad[2] else None
        return d_x, d_weight, d_bias, None


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, visible: Tensor, scale: float) -> Tensor:
        batch, heads, queries, _ = q.shape
        weights = q.new_empty(batch, heads, queries, (k.size(2) + 7) // 8 * 8)
        out = q.new_empty(batch, queries, heads, v.size(3)).transpose(1, 2)  # ready to be joined
        mask = visible.expand(batch, heads, queries, k.size(2)).numpy()
        _training.attend(q.numpy(), k.numpy(), v.numpy(), scale, weights.numpy(), mask, out.numpy())
        ctx.save_for_backward(q, k, v, weights)
        ctx.scale = scale
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.empty_like(tensor) for tensor in ctx.saved_tensors[:3]]
        q, k, v, weights = map(Tensor.numpy, ctx.saved_tensors)
        d_out = d_out if d_out.stride(3) == 1 else d_out.contiguous()
        _training.attend_backward(
            q, k, v, ctx.scale, weights, d_out.numpy(), *map(Tensor.numpy, gradients)
        )
        return (*gradients, None, None)


def _linear(instructions: str, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    out: Tensor = _Linear.apply(x, weight, bias, instructions)  # type: ignore[no-untyped-call]
    return out


@cache
def _causal_mask(queries: int, keys: int) -> Tensor:
    return torch.from_numpy(np.tri(queries, keys, dtype=bool))


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    **others: Any,
) -> Tensor:
    visible = torch.tensor(True) if attn_mask is None else attn_mask
    biased = visible.dtype != torch.bool
    if (
        others
        or biased
        or q.dim() != 4
        or q.size(3) % 8
        or v.size(3) % 8
        or k.size(2) > _LONGEST_ATTENTION
    ):
        return F.scaled_dot_product_attention(
            q, k, v, attn_mask, is_causal=is_causal, scale=scale, **others
        )
    if is_causal:
        visible = _causal_mask(q.size(2), k.size(2))
    scale = q.size(3) ** -0.5 if scale is None else scale
    out: Tensor = _Attention.apply(q, k, v, visible, scale)  # type: ignore[no-untyped-call]
    return out


class NativeKernels(TorchFunctionMode):
    """Within this context, the model's calls on this thread go to the kernels."""

    def __init__(self, instructions: str) -> None:
        self._linear = partial(_linear, instructions)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.linear:
            func = self._linear
        elif func is F.scaled_dot_product_attention:
            func = _attention
        return func(*args, **(kwargs or {}))
