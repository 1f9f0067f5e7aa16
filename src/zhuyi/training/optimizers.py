"""Adam, Muon, and their learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from zhuyi.nn import Transformer
from zhuyi.training.kernels import Matmul, plain_matmul
from zhuyi.training.plan import Plan

Mapper = Callable[..., Iterable[object]]  # `map`, or a thread pool's

_DECAY_SHARE = 0.6  # of the budget, under the linear schedule
MOMENTUM, BETAS, EPSILON = 0.95, (0.9, 0.98), 1e-9
_BLOCKS_PER_TASK = 8


def learning_rate(plan: Plan, step: int, progress: float) -> float:
    """The rate of update number `step`, counted from 1, with `progress` of the budget spent."""
    warmup = max(plan.warmup_steps, 1)
    if plan.schedule == "inverse-sqrt":
        return plan.learning_rate * min(step / warmup, math.sqrt(warmup / step))
    return plan.learning_rate * min(step / warmup, 1, max(1 - progress, 0) / _DECAY_SHARE)


def orthogonalise(
    matrices: Tensor,  # (blocks, rows, columns)
    matmul: Matmul = plain_matmul,
) -> Tensor:
    """Push every singular value towards 1, by five steps of Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT, matmul).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):  # x <- a x + b (x xᵀ) x + c (x xᵀ)² x, with Keller Jordan's coefficients
        gram = matmul(x, x.mT)
        factor = matmul(gram, gram.mT).mul_(2.0315).sub_(gram, alpha=4.775)
        factor.diagonal(dim1=1, dim2=2).add_(3.4445)
        x = matmul(factor, x)
    result: Tensor = x.to(matrices.dtype)
    return result


def _square_blocks(matrix: Tensor) -> tuple[Tensor, ...]:
    """Views that cut a matrix into squares if its sides allow, so that all can be batched."""
    short, long = sorted(matrix.shape)
    if long == short or long % short:
        return (matrix,)
    return matrix.chunk(long // short, int(matrix.size(0) == short))


def muon_names(model: Transformer, plan: Plan) -> list[str]:
    linear = [f"{n}.weight" for n, m in model.named_modules() if isinstance(m, nn.Linear)]
    return linear if plan.optimizer == "muon" else []


class Optimizer:
    """AdamW, with Muon taking over the layers' matrices if the plan says so."""

    def __init__(
        self, model: Transformer, plan: Plan, mapper: Mapper = map, matmul: Matmul = plain_matmul
    ) -> None:
        self._plan, self._map, self._matmul = plan, mapper, matmul
        self._parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        muon = [name for name in muon_names(model, plan) if name in self._parameters]
        self._momenta = {name: torch.zeros_like(self._parameters[name]) for name in muon}
        rest = [p for name, p in self._parameters.items() if name not in self._momenta]
        self._adam = torch.optim.AdamW(
            [
                {"params": [p for p in rest if p.dim() > 1], "weight_decay": plan.weight_decay},
                {"params": [p for p in rest if p.dim() <= 1], "weight_decay": 0.0},
            ],
            betas=BETAS,
            eps=EPSILON,
            fused=model.embedding.weight.device.type in ("cpu", "cuda"),
        )

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate
        by_shape = defaultdict(list)
        for name, momentum in self._momenta.items():
            weight = self._parameters[name]
            if weight.grad is None:  # a user's module may leave a layer out
                continue
            for blocks in zip(*map(_square_blocks, (weight, weight.grad, momentum)), strict=True):
                by_shape[blocks[0].shape].append(blocks)
        on_cpu = next(iter(self._parameters.values())).is_cpu
        size = _BLOCKS_PER_TASK if on_cpu else 2**20  # a GPU takes them all at once
        tasks: list[Callable[[], object]] = [self._adam.step]
        for alike in by_shape.values():
            tasks += [
                partial(self._muon, alike[start : start + size], rate)
                for start in range(0, len(alike), size)
            ]
        list(self._map(lambda task: task(), tasks))

    @torch.no_grad()
    def _muon(self, blocks: list[tuple[Tensor, ...]], rate: float) -> None:
        weights, gradients, momenta = zip(*blocks, strict=True)
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        directions = torch._foreach_lerp(gradients, momenta, MOMENTUM)  # Nesterov's look-ahead
        updates = orthogonalise(torch.stack(directions), self._matmul)
        scale = 0.2 * math.sqrt(max(updates.shape[1:]))  # the size of a typical Adam update
        torch._foreach_mul_(weights, 1 - rate * self._plan.weight_decay)
        torch._foreach_add_(weights, updates.unbind(), alpha=-rate * scale)

    def state(self) -> dict[str, Tensor]:
        """Every running average, as `kind/parameter`."""
        tensors = {f"momentum/{name}": momentum for name, momentum in self._momenta.items()}
        for name, parameter in self._parameters.items():
            for kind, tensor in self._adam.state.get(parameter, {}).items():
                tensors[f"{kind}/{name}"] = tensor
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for key, tensor in tensors.items():
            kind, name = key.split("/")
            parameter = self._parameters[name]
            if kind == "momentum":
                self._momenta[name].copy_(tensor)
            else:
                self._adam.state[parameter][kind] = tensor.to(parameter.device, copy=True)
