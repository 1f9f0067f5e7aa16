"""AdamW, Muon, and their learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from zhuyi.nn import Transformer
from zhuyi.training.optimizing.kernels import Matmul, plain_matmul
from zhuyi.training.plan import Plan

Mapper = Callable[..., Iterable[object]]  # `map`, or a thread pool's

_DECAY_SHARE = 0.6  # of the budget, under the linear schedule
_MOMENTUM, _BETAS, _EPSILON = 0.95, (0.9, 0.98), 1e-9
_BLOCKS_PER_TASK = 8  # on a CPU; a GPU takes all matrices of one shape at once
_ALIGNMENT = 64  # elements; fast kernels want each gradient to start on a boundary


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


def _block_shape(rows: int, columns: int) -> tuple[int, int]:
    """A matrix is cut into squares if its sides allow, which are cheaper to orthogonalise."""
    short, long = sorted((rows, columns))
    return (rows, columns) if long % short else (short, short)


class Optimizer:
    """Clipping and AdamW, with Muon taking over the layers' matrices if the plan says so.

    A step reads nothing back to the host, so a GPU can run ahead of it.
    """

    def __init__(
        self, model: Transformer, plan: Plan, mapper: Mapper = map, matmul: Matmul = plain_matmul
    ) -> None:
        self._plan, self._map, self._matmul = plan, mapper, matmul
        self._named = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self.weights: list[Tensor] = list(self._named.values())
        sizes = [weight.numel() + -weight.numel() % _ALIGNMENT for weight in self.weights]
        # The gradients and then the loss, in one buffer, so that workers exchange them at once.
        self.sums = self.weights[0].new_zeros(sum(sizes) + 1)
        *spans, _ = torch.split(self.sums, [*sizes, 1])
        self._gradients = {}
        for (name, weight), span in zip(self._named.items(), spans, strict=True):
            weight.grad = self._gradients[name] = span[: weight.numel()].view_as(weight)
        self.loss = self.sums.new_zeros(())  # summed, of the last step; NaN if that was skipped
        self._is_fused = self.sums.device.type in ("cpu", "cuda")

        self._state: dict[str, Tensor] = {}
        self._muon_groups = list(self._group_for_muon(model)) if plan.optimizer == "muon" else []
        self._adam_names = [name for name in self._named if f"momentum/{name}" not in self._state]
        for name in self._adam_names:
            self._state[f"exp_avg/{name}"] = torch.zeros_like(self._named[name])
            self._state[f"exp_avg_sq/{name}"] = torch.zeros_like(self._named[name])
            counted_on = self.sums.device if self._is_fused else "cpu"
            self._state[f"step/{name}"] = torch.zeros((), device=counted_on)

    def _group_for_muon(self, model: Transformer) -> Iterator[tuple[list[str], Tensor]]:
        """The names of some matrices of one shape, and their momenta in one stack."""
        by_shape = defaultdict(list)
        for name, module in model.named_modules():
            if isinstance(module, nn.Linear) and f"{name}.weight" in self._named:
                by_shape[module.weight.shape].append(f"{name}.weight")
        for shape, alike in by_shape.items():
            blocks = shape.numel() // math.prod(_block_shape(*shape))
            count = max(1, _BLOCKS_PER_TASK // blocks) if self.sums.is_cpu else len(alike)
            for start in range(0, len(alike), count):
                names = alike[start : start + count]
                momenta = self.sums.new_zeros(len(names), *shape)
                self._state |= {f"momentum/{n}": m for n, m in zip(names, momenta, strict=True)}
                yield names, momenta

    def accumulate(self, loss: Tensor, gradients: Sequence[Tensor]) -> None:
        torch._foreach_add_(list(self._gradients.values()), list(gradients))
        self.sums[-1].add_(loss)

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """With a loss or a gradient that isn't finite, nothing changes."""
        norm = nn.utils.clip_grad_norm_(
            self.weights, self._plan.clip_norm or math.inf, foreach=self._is_fused
        )
        finite = (self.sums[-1] + norm).isfinite()
        self.loss.copy_(torch.where(finite, self.sums[-1], math.nan))
        tasks = [partial(self._adam, rate, finite)]
        tasks += [partial(self._muon, *group, rate, finite) for group in self._muon_groups]
        list(self._map(lambda task: task(), tasks))

    @torch.no_grad()
    def _adam(self, rate: Tensor, finite: Tensor) -> None:
        if not self._is_fused and not finite:  # only the fused kernel can skip without the host
            return
        for decays in (True, False):  # matrices do; biases and norms don't
            names = [name for name in self._adam_names if (self._named[name].dim() > 1) == decays]
            first, second, steps = (
                [self._state[f"{kind}/{name}"] for name in names]
                for kind in ("exp_avg", "exp_avg_sq", "step")
            )
            adamw(
                [self._named[name] for name in names],
                [self._gradients[name] for name in names],
                first,
                second,
                [],
                steps,
                fused=self._is_fused,
                found_inf=(~finite).float() if self._is_fused else None,
                lr=rate if self._is_fused else float(rate),
                beta1=_BETAS[0],
                beta2=_BETAS[1],
                eps=_EPSILON,
                weight_decay=self._plan.weight_decay if decays else 0.0,
                amsgrad=False,
                maximize=False,
            )

    @torch.no_grad()
    def _muon(self, names: list[str], momenta: Tensor, rate: Tensor, finite: Tensor) -> None:
        gradients = torch.stack([self._gradients[name] for name in names]).nan_to_num_(0, 0, 0)
        momenta.lerp_(gradients, (finite * (1 - _MOMENTUM)).to(momenta.dtype))
        directions = gradients.lerp_(momenta, _MOMENTUM)  # Nesterov's look-ahead

        _, rows, columns = momenta.shape
        height, width = _block_shape(rows, columns)
        blocks = directions.view(-1, height, columns // width, width).transpose(1, 2)
        updates = orthogonalise(blocks.flatten(0, 1).contiguous(), self._matmul)
        updates = updates.view(blocks.shape).transpose(1, 2).reshape(momenta.shape)

        weights: list[Tensor] = [self._named[name] for name in names]
        rate, scale = rate * finite, 0.2 * math.sqrt(max(height, width))  # as Adam's usual update
        updated = torch.stack(weights).mul_(1 - rate * self._plan.weight_decay)
        torch._foreach_copy_(weights, updated.addcmul_(updates, -rate * scale).unbind())

    def state(self) -> dict[str, Tensor]:
        """Every running average, as `kind/parameter`."""
        return self._state

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """What a checkpoint lacks had not been updated yet, and stays zero."""
        for key, tensor in tensors.items():
            self._state[key].copy_(tensor)
