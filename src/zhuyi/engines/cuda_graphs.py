"""Replay a function's kernels as one CUDA graph, so that launching them costs next to nothing."""

from collections.abc import Callable

import torch
from torch import Tensor

from zhuyi.engines.devices import upload


class Captured:
    """Calls `function` with a host tensor moved to the device, and never waits for the device.

    The function leaves its results in tensors that outlive it. On CUDA, if `enabled`, it runs
    once for each shape of its argument, and is replayed from then on. Otherwise it is called.
    """

    def __init__(
        self, function: Callable[[Tensor], None], device: torch.device, enabled: bool
    ) -> None:
        self._function, self._device = function, device
        self._enabled = enabled and device.type == "cuda"
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        if self._enabled:
            self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
            self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, argument: Tensor) -> None:
        if not self._enabled:
            self._function(upload(argument, self._device))
        elif (shape := tuple(argument.shape)) in self._graphs:
            graph, on_device = self._graphs[shape]
            on_device.copy_(argument.pin_memory(), non_blocking=True)
            graph.replay()
        else:
            on_device = argument.to(self._device)
            self._graphs[shape] = self._run_and_capture(on_device), on_device

    def _run_and_capture(self, argument: Tensor) -> torch.cuda.CUDAGraph:
        graph, current = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._device)
        self._stream.wait_stream(current)
        try:
            with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
                self._function(argument)
                self._stream.synchronize()
                free, total = torch.cuda.mem_get_info()
                if free < 0.7 * total:  # a graph can't use the memory that the first run has freed
                    torch.cuda.empty_cache()
                # `torch.cuda.graph` would also collect garbage, which takes longer than all this.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    self._function(argument)
                finally:
                    graph.capture_end()
        finally:
            current.wait_stream(self._stream)
        return graph
