"""A record of the tensors that one forward pass computed."""

from torch import Tensor


class Trace:
    """Pass one as `trace=`, then read `trace.tensors`, keyed by dotted names.

    Attention takes the textbook path while it is traced, so that there are steps to see.
    """

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.active = True
        self._prefix = ""

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        """Record `tensor` and hand it back, so that a formula can be traced in place."""
        if self.active:
            self.tensors[self._prefix + name] = tensor.detach()
        return tensor

    def inside(self, scope: str) -> "Trace":
        """A view of this trace that puts `scope` before every name."""
        if not self.active:
            return self
        view = Trace()
        view.tensors, view._prefix = self.tensors, f"{self._prefix}{scope}."
        return view


NO_TRACE = Trace()
NO_TRACE.active = False
