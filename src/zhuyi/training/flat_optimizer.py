"""The optimiser for a GPU: the same AdamW and Muon, in a few large operations on flat buffers."""

import math
from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from zhuyi.nn import Transformer
from zhuyi.training.optimizers import BETAS, EPSILON, MOMENTUM, muon_names, orthogonalise
from zhuyi.training.plan import Plan

_ALIGNMENT = 64  # elements; fast kernels want each weight to start on a boundary


class FlatOptimizer:
    """The model's weights become views of one buffer, in which alike ones are neighbours."""

    def __init__(self, model: Transformer, plan: Plan) -> None:
        self._plan, self._parameters = plan, dict(model.named_parameters())
        self._muon_names = muon_names(model, plan)
        groups: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            # A Muon matrix goes by its shape; an AdamW weight only by whether it decays.
            is_muon = name in self._muon_names
            groups[tuple(parameter.shape) if is_muon else (parameter.dim() > 1,)].append(name)
        self._spans: dict[str, slice] = {}
        self._groups: dict[tuple[int, ...], slice] = {}
        end = 0
        for key, names in groups.items():
            start = end
            for name in names:
                self._spans[name] = slice(end, end := end + self._parameters[name].numel())
                end += -end % _ALIGNMENT if len(key) == 1 else 0
            self._groups[key] = slice(start, end)
            end += -end % _ALIGNMENT

        zeros = model.embedding.weight.new_zeros
        self._weights, self._first, self._second = zeros(end), zeros(end), zeros(end)
        self.sums = zeros(end + 1)  # the gradients and then the loss, for one exchange
        self.loss = zeros(())  # a token, in the last step; NaN if that was skipped
        self._steps = zeros(())
        self._gradients = [self._view(self.sums, name) for name in self._parameters]
        for name, parameter in self._parameters.items():
            parameter.data = self._view(self._weights, name).copy_(parameter.data)

    def _view(self, buffer: Tensor, name: str) -> Tensor:
        return buffer[self._spans[name]].view_as(self._parameters[name])

    def accumulate(self, loss: Tensor, gradients: list[Tensor]) -> None:
        torch._foreach_add_(self._gradients, gradients)
        self.sums[-1].add_(loss)

    @torch.no_grad()
    def step(self, rate_and_tokens: Tensor) -> None:
        """A non-finite gradient gets the weight zero, so that the host needn't wait to see it."""
        rate, tokens = rate_and_tokens
        loss, norm = self.sums[-1] / tokens, torch.linalg.vector_norm(self.sums[:-1]) / tokens
        finite = (loss + norm).isfinite()
        self.loss.copy_(torch.where(finite, loss, math.nan))
        clipping = ((self._plan.clip_norm or math.inf) / (norm + 1e-6)).clamp(max=1)
        gradients = torch.where(finite, self.sums[:-1] * (clipping / tokens), 0)
        taken = finite.float()
        self._steps += taken
        for key, span in self._groups.items():
            if len(key) == 1:
                update = self._adam(gradients[span], span, taken)
            else:
                update = self._muon(gradients[span], span, taken, *key)
            if key != (False,):
                update.add_(self._weights[span], alpha=self._plan.weight_decay)
            self._weights[span].addcmul_(update, rate * taken, value=-1)
        self.sums.zero_()

    def _adam(self, gradient: Tensor, span: slice, taken: Tensor) -> Tensor:
        first = self._first[span].lerp_(gradient, taken * (1 - BETAS[0]))
        second = self._second[span].lerp_(gradient.square(), taken * (1 - BETAS[1]))
        first_bias, second_bias = (1 - beta ** self._steps.clamp(min=1) for beta in BETAS)
        update: Tensor = first / (second / second_bias).sqrt_().add_(EPSILON).mul_(first_bias)
        return update

    def _muon(
        self, gradient: Tensor, span: slice, taken: Tensor, rows: int, columns: int
    ) -> Tensor:
        momentum = self._first[span].lerp_(gradient, taken * (1 - MOMENTUM))
        direction = gradient.lerp(momentum, MOMENTUM)
        side = min(rows, columns)
        height, width = (rows, columns) if max(rows, columns) % side else (side, side)
        blocks = direction.view(-1, height, columns // width, width).transpose(1, 2)
        update = orthogonalise(blocks.flatten(0, 1)).view(blocks.shape).transpose(1, 2)
        return update.flatten().mul_(0.2 * math.sqrt(max(height, width)))

    def state(self) -> dict[str, Tensor]:
        """Named as `Optimizer` names it, so that a checkpoint moves between devices."""
        tensors = {}
        for name in self._parameters:
            if name in self._muon_names:
                tensors[f"momentum/{name}"] = self._view(self._first, name)
            else:
                tensors[f"exp_avg/{name}"] = self._view(self._first, name)
                tensors[f"exp_avg_sq/{name}"] = self._view(self._second, name)
                tensors[f"step/{name}"] = self._steps
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        state = self.state()
        for key, tensor in tensors.items():
            state[key].copy_(tensor)
