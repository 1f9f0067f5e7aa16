"""The recurrent unit that Firefox's decoders have in place of self-attention.

It is from Kim et al. (2019), "From Research to Production and Back". Skip it on a first reading.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.nn.cache import KeyValueCache
from zhuyi.nn.masks import NO_MASKS, Masks
from zhuyi.nn.trace import NO_TRACE, Trace


class SSRU(nn.Module):
    """SSRU(x)_t = max(0, c_t), where c_t = f_t c_(t-1) + (1 - f_t) x_t W.

    The forget gate is f_t = sigmoid(x_t W_f + b_f), and each sentence starts from c = 0.
    """

    def __init__(self, d_model: int, *, bias: bool = True) -> None:
        super().__init__()
        self.w = nn.Linear(d_model, d_model, bias=False)
        self.w_f = nn.Linear(d_model, d_model, bias)

    def forward(
        self,
        x: Tensor,  # (B, T, d_model)
        masks: Masks = NO_MASKS,
        *,
        cache: KeyValueCache | None = None,
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, T, d_model)
        # Neither product depends on the state, so each covers all positions at once.
        gate = trace("gate", self.w_f(trace("input", x)).sigmoid())
        added = (1 - gate) * trace("candidate", self.w(x))
        if masks.positions is not None:
            gate = gate * (masks.positions[..., None] != 0)  # a row may hold several sentences
        state = cache.latest()[:, 0] if cache and cache.length else torch.zeros_like(added[:, 0])
        states = []
        for gate_t, added_t in zip(gate.unbind(1), added.unbind(1), strict=True):
            state = torch.addcmul(added_t, gate_t, state)  # (B, d_model)
            states.append(state)
        c = trace("state", torch.stack(states, dim=1))
        if cache is not None:
            cache.write(c[:, None])  # as a single head
        return trace("output", F.relu(c))
