"""Pick and build an engine for a model, or for an ensemble."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from zhuyi.engines.ensemble import Ensemble
from zhuyi.errors import require
from zhuyi.models.stored import StoredModel, require_fit
from zhuyi.search.engine import Decoding, Engine, Forced, Sentences
from zhuyi.system import installed, require_extra, usable_cores

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

_NO_NATIVE = "This Zhuyi was installed without a C++ compiler, so it has no native engine."
_HALF_PRECISIONS = ("float16", "bfloat16")
_GPU_START_SECONDS = 6  # to load PyTorch and start CUDA
_CORE_OPERATIONS = 1.5e11  # a second, in the native engine

log = logging.getLogger(__name__)


def make_engine(
    models: Sequence[StoredModel],
    engine: str,
    threads: int | None,
    device: str,
    precision: str,
    module: "Module | None" = None,
    cuda_graphs: bool = False,
) -> Engine:
    require(
        engine in ("auto", "native", "torch"),
        f"Unknown engine '{engine}': use auto, native or torch.",
    )
    require(
        precision in ("auto", "int8", "float32", *_HALF_PRECISIONS),
        f"Unknown precision '{precision}': use auto, int8, float32, float16 or bfloat16.",
    )
    needs_torch = (
        device not in ("auto", "cpu") or precision in _HALF_PRECISIONS or module is not None
    )
    torch_engine = partial(_torch_engine, models, precision, module, cuda_graphs)
    if engine == "torch" or (engine == "auto" and needs_torch and precision != "int8"):
        return torch_engine(device, threads)
    if engine == "auto" and precision != "int8" and not installed("zhuyi._native"):
        require_extra("torch", "torch", f"{_NO_NATIVE} Translating without it")
        log.warning("%s The slower PyTorch engine serves instead.", _NO_NATIVE)
        return torch_engine(device, threads)

    require(installed("zhuyi._native"), f"{_NO_NATIVE} Install one, and then Zhuyi again.")
    require(device in ("auto", "cpu"), f"The native engine runs on the CPU, not on {device}.")
    require(not needs_torch, "The native engine runs the plain model, in int8 or float32.")
    from zhuyi.engines.native_engine import NativeEngine

    members = [NativeEngine(m, threads or usable_cores(), precision != "float32") for m in models]
    native: Engine = members[0] if len(members) == 1 else Ensemble(members)
    if engine == device == "auto" and precision != "int8" and _may_have_cuda():
        return GpuWhenItPays(native, models, partial(torch_engine, "cuda", None))
    return native


def _torch_engine(
    models: Sequence[StoredModel],
    precision: str,
    module: "Module | None",
    cuda_graphs: bool,
    device: str,
    threads: int | None,
) -> Engine:
    require(precision != "int8", "Only the native engine runs int8.")
    require_extra("torch", "torch", "The PyTorch engine")
    import torch

    from zhuyi.engines.devices import choose_device, has_bfloat16
    from zhuyi.engines.torch_engine import TorchEngine
    from zhuyi.nn.loading import load_transformer

    place = choose_device(device)
    if threads:
        torch.set_num_threads(threads)
    overflows = any(m.config.norm_kind == "rms" and not m.config.scale_scores for m in models)  # T5
    if precision == "auto" and (place.type != "cuda" or module is not None):
        precision = "float32"
    elif precision == "auto":
        precision = "float16" if not overflows else "bfloat16" if has_bfloat16(place) else "float32"
    require(
        not (overflows and precision == "float16"),
        "T5's activations overflow float16. Use --precision bfloat16.",
    )
    for model in models:
        require_fit(model, precision)
    modules = [load_transformer(m, module).to(place, getattr(torch, precision)) for m in models]
    return TorchEngine(*modules, cuda_graphs=cuda_graphs and module is None)


def _may_have_cuda() -> bool:
    """Importing PyTorch takes seconds, so this only looks for it and for an NVIDIA driver."""
    drivers = ("/dev/nvidiactl", "/dev/dxg", "C:/Windows/System32/nvcuda.dll")
    return any(map(os.path.exists, drivers)) and installed("torch")


class GpuWhenItPays:
    """The native engine, until the work would take it longer than the GPU takes to start."""

    def __init__(
        self, native: Engine, models: Sequence[StoredModel], start_gpu: Callable[[], Engine]
    ) -> None:
        self._engine, self._start_gpu = native, start_gpu
        self.description = f"{native.description}; the GPU for large jobs"
        self.vocab_size, self.workers = native.vocab_size, native.workers
        self.batch_tokens = native.batch_tokens
        self._tokens_left: float | None = (
            _GPU_START_SECONDS * _CORE_OPERATIONS * native.workers
        ) / sum(2 * model.parameter_count for model in models)
        self._choosing = threading.Lock()

    def for_tokens(self, tokens: int) -> Engine:
        """The engine for work of this size, which is added to all the work so far."""
        with self._choosing:
            if self._tokens_left is not None:
                self._tokens_left -= tokens
                if self._tokens_left < 0:
                    self._tokens_left = None
                    self._move_to_the_gpu()
            return self._engine

    def _move_to_the_gpu(self) -> None:
        import torch

        if torch.cuda.is_available():
            try:
                self._engine = self._start_gpu()
            except torch.OutOfMemoryError:
                log.warning("The GPU has no room for the model, so the CPU goes on.")
            else:
                self.description = self._engine.description
                log.info("This job is large, so it goes on in %s.", self.description)

    def start(self, sources: Sentences, max_steps: int) -> Decoding:
        return self._engine.start(sources, max_steps)

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        return self._engine.force(sources, targets, attention)
