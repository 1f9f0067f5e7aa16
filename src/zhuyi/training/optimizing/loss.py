"""Label-smoothed cross-entropy, computed so that the full logits never exist."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.nn import Transformer
from zhuyi.nn.masks import real_tokens
from zhuyi.training.optimizing.batches import Batch
from zhuyi.training.optimizing.kernels import Matmul, plain_matmul
from zhuyi.training.optimizing.packing import PADDING, packed_masks

_CPU_CHUNK_ROWS = 256  # whose logits stay in the cache
_GPU_CHUNK_LOGITS = 2**26
_GPU_ALIGNMENT = 64  # its matmul is much slower on an odd number of columns
_NEVER = -1e9  # the logit of a column that only fills up


def plain_loss(logits: Tensor, targets: Tensor, real: Tensor | None, smoothing: float) -> Tensor:
    """The textbook path, over (..., V) logits."""
    if real is not None:
        targets = targets.masked_fill(~real, PADDING)
    return F.cross_entropy(
        logits.flatten(0, -2).float(),
        targets.flatten(),
        ignore_index=PADDING,
        label_smoothing=smoothing,
        reduction="sum",
    )


class TranslationLoss(nn.Module):
    """A batch's loss, summed over its real target tokens."""

    def __init__(
        self,
        model: Transformer,
        smoothing: float,
        matmul: Matmul = plain_matmul,
        on_cpu: bool = True,
    ) -> None:
        super().__init__()
        self.model, self.smoothing, self.matmul = model, smoothing, matmul
        self.vocab_size = len(model.output_weight)
        self.chunk_rows = _CPU_CHUNK_ROWS if on_cpu else _GPU_CHUNK_LOGITS // self.vocab_size
        self.extra_columns = 0 if on_cpu else -self.vocab_size % _GPU_ALIGNMENT

    def forward(self, batch: Batch | Tensor) -> Tensor:
        """`batch` is padded, or the array of a `PackedBatch`."""
        model = self.model
        if isinstance(batch, Tensor):
            states, targets, real = self._packed_states(batch)
        elif type(model).forward is Transformer.forward:
            states, targets, real = *self._padded_states(batch), None
        else:
            real = real_tokens(batch.target_lengths, batch.target.size(1))
            return plain_loss(model(*batch), batch.target, real, self.smoothing)
        if type(model).logits is not Transformer.logits:  # the chunks assume one linear map
            return plain_loss(model.logits(states), targets, real, self.smoothing)
        loss: Tensor = _ChunkedLoss.apply(  # type: ignore[no-untyped-call]
            states, model.output_weight, model.output_bias, targets, real, self
        )
        return loss

    def _padded_states(self, batch: Batch) -> tuple[Tensor, Tensor]:  # (N, d_model), (N,)
        memory = self.model.encode(batch.source, batch.source_lengths)
        # Padded rows are dropped just below, so they need no mask here.
        states = self.model.decode(batch.target.roll(1, 1), memory, batch.source_lengths)
        states, targets = states.flatten(0, 1), batch.target.flatten()
        if (real := real_tokens(batch.target_lengths, batch.target.size(1))) is None:
            return states, targets
        rows = real.flatten().nonzero()[:, 0]
        return states.index_select(0, rows), targets[rows]

    def _packed_states(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Padding is marked and not dropped, so that the host needn't wait to count it."""
        (source, source_positions), (target, target_positions) = batch.long()
        source_masks, masks, memory_masks = packed_masks(source_positions, target_positions)
        memory = self.model.encode(source, masks=source_masks)
        previous = target.roll(1, 1)
        states = self.model.decode(previous, memory, masks=masks, memory_masks=memory_masks)
        return states.flatten(0, 1), target.flatten(), target_positions.flatten() != PADDING

    def loss_and_gradient(
        self,
        states: Tensor,  # (rows, d_model)
        weight: Tensor,  # (V, d_model), with `bias` such that the mean logit is 0
        bias: Tensor | None,
        targets: Tensor,  # (rows, 1)
        real: Tensor | None,  # (rows, 1)
    ) -> tuple[Tensor, Tensor]:
        """One chunk's loss, and its logits' gradient: softmax minus the smoothed target."""
        logits = self.matmul(states, weight.T, bias)  # (rows, V); bfloat16 under autocast
        d_logits = logits.to(weight.dtype)
        losses = self.smoothing * d_logits.gather(1, targets)
        chances = torch.softmax(d_logits, -1, out=d_logits).gather(1, targets)
        losses -= chances.clamp_min(torch.finfo(chances.dtype).tiny).log()
        d_logits.scatter_(1, targets, chances - (1 - self.smoothing))
        d_logits -= self.smoothing / self.vocab_size
        if real is not None:
            losses *= real
            d_logits *= real
        return losses.sum(), d_logits.to(logits.dtype)


class _ChunkedLoss(torch.autograd.Function):
    """The gradients are made on the way, a chunk of rows at a time."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,  # (N, d_model)
        weight: Tensor,  # (V, d_model)
        bias: Tensor | None,
        targets: Tensor,  # (N,)
        real: Tensor | None,  # (N,)
        loss: TranslationLoss,
    ) -> Tensor:
        d_bias = None if bias is None else torch.zeros_like(bias)
        # Softmax ignores a shift. With one that makes the mean logit 0, the loss is
        # -log p(target) + smoothing * the target's logit, and rounding errors don't pile up.
        weight, bias = weight - weight.mean(0), None if bias is None else bias - bias.mean()
        if extra := loss.extra_columns:
            bias = weight.new_zeros(len(weight)) if bias is None else bias
            weight, bias = F.pad(weight, (0, 0, 0, extra)), F.pad(bias, (0, extra), value=_NEVER)
        d_states, d_weight = torch.zeros_like(states), torch.zeros_like(weight)
        total = weight.new_zeros(())
        for start in range(0, len(states), loss.chunk_rows):
            rows = slice(start, start + loss.chunk_rows)
            counted = None if real is None else real[rows, None]
            part, d_logits = loss.loss_and_gradient(
                states[rows], weight, bias, targets[rows, None], counted
            )
            total += part
            loss.matmul(d_logits, weight, add_to=d_states[rows])
            loss.matmul(d_logits.T, states[rows], add_to=d_weight)
            if d_bias is not None:
                d_bias += d_logits.sum(0, dtype=d_bias.dtype)[: loss.vocab_size]
        ctx.gradients = d_states, d_weight[: loss.vocab_size], d_bias
        return total

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # scaled in place, so they serve once
        scaled = (None if gradient is None else gradient.mul_(d_loss) for gradient in gradients)
        return (*scaled, None, None, None)
