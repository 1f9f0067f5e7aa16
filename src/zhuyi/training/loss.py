"""Label-smoothed cross-entropy, computed so that the full logits never exist."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.nn import Transformer
from zhuyi.nn.masks import real_tokens
from zhuyi.training.batches import Batch
from zhuyi.training.kernels import Matmul, plain_matmul

_CHUNK_ROWS = 256


class TranslationLoss(nn.Module):
    """A batch's loss, summed over its real target tokens."""

    def __init__(self, model: Transformer, smoothing: float, matmul: Matmul = plain_matmul) -> None:
        super().__init__()
        self.model, self.smoothing, self.matmul = model, smoothing, matmul

    def forward(self, batch: Batch, *, chunked: bool | None = None) -> Tensor:
        """Chunks keep the logits in a CPU's cache; on a GPU the plain formula is used."""
        model = self.model
        if (
            type(model).forward is not Transformer.forward
            or type(model).logits is not Transformer.logits
        ):
            return self._by_forward(batch)
        memory = model.encode(batch.source, batch.source_lengths)
        # Padded rows are dropped just below, so they need no mask here.
        states = model.decode(batch.target.roll(1, 1), memory, batch.source_lengths)
        states, targets = states.flatten(0, 1), batch.target.flatten()  # (B * T, d), (B * T,)
        if (real := real_tokens(batch.target_lengths, batch.target.size(1))) is not None:
            rows = real.flatten().nonzero()[:, 0]
            states, targets = states.index_select(0, rows), targets[rows]
        if chunked is None:
            chunked = states.is_cpu and states.requires_grad
        if chunked:
            loss: Tensor = _ChunkedLoss.apply(  # type: ignore[no-untyped-call]
                states,
                model.output_weight,
                model.output_bias,
                targets,
                self.smoothing,
                self.matmul,
            )
            return loss
        logits = model.logits(states).float()
        return F.cross_entropy(logits, targets, label_smoothing=self.smoothing, reduction="sum")

    def _by_forward(self, batch: Batch) -> Tensor:
        """For a subclass that makes its logits in its own way."""
        logits, targets = self.model(*batch).float(), batch.target
        if (real := real_tokens(batch.target_lengths, targets.size(1))) is not None:
            targets = targets.masked_fill(~real, -1)
        return F.cross_entropy(
            logits.flatten(0, 1),
            targets.flatten(),
            ignore_index=-1,
            label_smoothing=self.smoothing,
            reduction="sum",
        )


class _ChunkedLoss(torch.autograd.Function):
    """The logits' gradient is softmax minus the smoothed target, so it is made on the way."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,  # (N, d_model)
        weight: Tensor,  # (V, d_model)
        bias: Tensor | None,
        targets: Tensor,  # (N,)
        smoothing: float,
        matmul: Matmul,
    ) -> Tensor:
        d_states, d_weight = torch.zeros_like(states), torch.zeros_like(weight)
        d_bias = None if bias is None else torch.zeros_like(bias)
        # Softmax ignores a shift. With one that makes the mean logit 0, the loss is
        # -log p(target) + smoothing * the target's logit, and rounding errors don't pile up.
        weight, bias = weight - weight.mean(0), None if bias is None else bias - bias.mean()
        loss = states.new_zeros(())
        for start in range(0, len(states), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            right = targets[rows, None]
            logits = matmul(states[rows], weight.T, bias)  # (rows, V)
            loss += smoothing * logits.gather(1, right).sum()
            d_logits = torch.softmax(logits, -1, out=logits)
            chances = d_logits.gather(1, right)
            loss -= chances.clamp_min(torch.finfo(chances.dtype).tiny).log().sum()
            d_logits.scatter_(1, right, chances - (1 - smoothing)).sub_(smoothing / len(weight))
            matmul(d_logits, weight, add_to=d_states[rows])
            matmul(d_logits.T, states[rows], add_to=d_weight)
            if d_bias is not None:
                d_bias += d_logits.sum(0)
        ctx.gradients = d_states, d_weight, d_bias
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        scaled = (None if gradient is None else gradient * d_loss for gradient in ctx.gradients)
        return (*scaled, None, None, None)
