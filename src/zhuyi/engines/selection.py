"""Pick and build an engine for a model, or for an ensemble."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from zhuyi.errors import require
from zhuyi.models.stored import StoredModel, require_fit
from zhuyi.search.generation import Engine
from zhuyi.system import installed, require_extra, usable_cores

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

_NO_NATIVE = "This Zhuyi was installed without a C++ compiler, so it has no native engine."
_HALF_PRECISIONS = ("float16", "bfloat16")

log = logging.getLogger(__name__)


def make_engine(
    models: Sequence[StoredModel],
    engine: str,
    threads: int | None,
    device: str,
    precision: str,
    module: "Module | None" = None,
) -> Engine:
    # The members of an ensemble must score the same tokens.
    models = [models[0], *(replace(m, shortlist=models[0].shortlist) for m in models[1:])]
    threads = threads and min(threads, usable_cores())  # more would only wait for each other
    if device == "auto":  # no GPU has been measured to translate faster, so one must be asked for
        device = "cpu"
    needs_torch = device != "cpu" or precision in _HALF_PRECISIONS or module is not None
    if engine == "auto" and precision != "int8":
        if not needs_torch and not installed("zhuyi._native"):
            require_extra("torch", "torch", f"{_NO_NATIVE} Translating without it")
            log.warning("%s The slower PyTorch engine serves instead.", _NO_NATIVE)
            needs_torch = True
        engine = "torch" if needs_torch else "native"
    if engine == "torch":
        return _torch_engine(models, precision, module, device, threads)

    require(installed("zhuyi._native"), f"{_NO_NATIVE} Install one, and then Zhuyi again.")
    require(device == "cpu", f"The native engine runs on the CPU, not on {device}.")
    require(not needs_torch, "The native engine runs the plain model, in int8 or float32.")
    from zhuyi.engines.ensemble import Ensemble
    from zhuyi.engines.native_engine import NativeEngine

    members = [NativeEngine(m, threads or usable_cores(), precision != "float32") for m in models]
    return members[0] if len(members) == 1 else Ensemble(members)


def _torch_engine(
    models: Sequence[StoredModel],
    precision: str,
    module: "Module | None",
    device: str,
    threads: int | None,
) -> Engine:
    require(precision != "int8", "Only the native engine runs int8.")
    require_extra("torch", "torch", "The PyTorch engine")
    import torch

    from zhuyi.engines.devices import choose_device, has_bfloat16
    from zhuyi.engines.torch_engine import TorchEngine, shortlist_of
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
        "T5's activations overflow float16.",
        "Use {precision:bfloat16}.",
    )
    for model in models:
        require_fit(model, precision)
    dtype = getattr(torch, precision)
    # `module` may be an instance, which can hold only one member's weights.
    empty = [module, *(copy.deepcopy(module) for _ in models[1:])]
    modules = [each.to(place, dtype) for each in map(load_transformer, models, empty)]
    return TorchEngine(*modules, shortlist=shortlist_of(models[0]))
