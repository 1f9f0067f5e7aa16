"""Pick and build an engine for a model."""

import logging
import os

from zhuyi.errors import require
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Engine
from zhuyi.system import installed, require_extra, usable_cores

_NO_NATIVE = "This Zhuyi was installed without a C++ compiler, so it has no native engine."

log = logging.getLogger(__name__)


def make_engine(
    model: StoredModel, engine: str, threads: int | None, device: str, precision: str
) -> Engine:
    require(
        engine in ("auto", "native", "torch"),
        f"Unknown engine '{engine}': use auto, native or torch.",
    )
    require(
        precision in ("auto", "int8", "float32"),
        f"Unknown precision '{precision}': use auto, int8 or float32.",
    )
    if engine == "auto":
        engine = _best_engine(device, precision)
    if engine == "native":
        require(installed("zhuyi._native"), f"{_NO_NATIVE} Install one, and then Zhuyi again.")
        require(device in ("auto", "cpu"), f"The native engine runs on the CPU, not on {device}.")
        from zhuyi.engines.native_engine import NativeEngine

        return NativeEngine(model, threads or usable_cores(), int8=precision != "float32")

    require(precision != "int8", "Only the native engine runs int8.")
    require_extra("torch", "torch", "The PyTorch engine")
    import torch

    from zhuyi.engines.torch_engine import TorchEngine, choose_device, load_transformer

    place = choose_device(device)
    if threads:
        torch.set_num_threads(threads)
    return TorchEngine(load_transformer(model).to(place))


def _best_engine(device: str, precision: str) -> str:
    if precision == "int8":
        return "native"
    if device not in ("auto", "cpu") or (device == "auto" and _has_cuda()):
        return "torch"
    if installed("zhuyi._native"):
        return "native"
    require_extra("torch", "torch", f"{_NO_NATIVE} Translating without it")
    log.warning("%s The slower PyTorch engine serves instead.", _NO_NATIVE)
    return "torch"


def _has_cuda() -> bool:
    """Importing PyTorch takes seconds, so ask it only where there is an NVIDIA driver."""
    drivers = ("/dev/nvidiactl", "/dev/dxg", "C:/Windows/System32/nvcuda.dll")
    if not any(map(os.path.exists, drivers)) or not installed("torch"):
        return False
    import torch

    return torch.cuda.is_available()
