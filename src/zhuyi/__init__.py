"""Zhuyi: the Transformer of "Attention Is All You Need", from text files to translations."""

import importlib
from typing import TYPE_CHECKING, Any

from zhuyi.errors import UserError
from zhuyi.system import require_extra

if TYPE_CHECKING:
    from zhuyi import nn
    from zhuyi.api import Translator, load
    from zhuyi.evaluation import evaluate
    from zhuyi.explainer.explanation import explain
    from zhuyi.training.run import train

__version__ = "0.1.0"
__all__ = ["Translator", "UserError", "evaluate", "explain", "load", "nn", "train"]

# Loaded on first use, so that `import zhuyi` is quick and never imports PyTorch.
_HOMES = {
    "Translator": "zhuyi.api",
    "evaluate": "zhuyi.evaluation",
    "explain": "zhuyi.explainer.explanation",
    "load": "zhuyi.api",
    "nn": "zhuyi.nn",
    "train": "zhuyi.training.run",
}
_NEED_TORCH = ("explain", "nn", "train")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zhuyi' has no attribute '{name}'")
    if name in _NEED_TORCH:
        require_extra("torch", "torch", f"zhuyi.{name}")
    module = importlib.import_module(_HOMES[name])
    return module if name == "nn" else getattr(module, name)
