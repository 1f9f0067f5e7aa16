"""Any model that Zhuyi opens, as a module."""

import os
from collections.abc import Callable

import torch

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig
from zhuyi.models.locate import STARTER, open_model
from zhuyi.models.stored import StoredModel
from zhuyi.nn.model import Transformer

Module = Transformer | Callable[[ModelConfig], Transformer]  # one to fill, or its class


def load(model: str | os.PathLike[str] | None = None, module: Module | None = None) -> Transformer:
    """A model folder, a hub name or the bundled model, in float32 and in evaluation mode."""
    stored = open_model(STARTER if model is None else model, as_subclass=module is not None)
    return load_transformer(stored, module)


def make_module(module: Module | None, config: ModelConfig, seed: int = 0) -> Transformer:
    if not isinstance(module, torch.nn.Module) and (module is None or callable(module)):
        with torch.random.fork_rng(devices=[]):  # the caller's random stream is left alone
            torch.manual_seed(seed)
            module = (module or Transformer)(config)
    if not isinstance(module, Transformer):
        kind = type(module).__name__
        raise UserError(f"Give a zhuyi.nn.Transformer, or a subclass of it, not {kind}.")
    return module


def load_transformer(
    stored: StoredModel, module: Module | None = None, *, may_add_weights: bool = False
) -> Transformer:
    model = make_module(module, stored.config)
    unused = sorted({*(stored.subclass_shapes or ())} - {*model.state_dict()})
    require(
        may_add_weights or not unused,
        f"{stored.name} was trained as the class {stored.subclass}, and {type(model).__name__} has "
        f"no place for its weights {', '.join(unused[:3])}.",
    )
    for name, tensor in model.state_dict().items():
        try:
            array = stored.weight(name)
        except KeyError:
            require(may_add_weights, f"{stored.name} has no weight '{name}'.")
            continue
        shapes = f"{array.shape} in {stored.name}, but {tuple(tensor.shape)} in the module"
        require(array.size == tensor.numel(), f"The weight '{name}' has the shape {shapes}.")
        tensor.copy_(torch.tensor(array).view_as(tensor))
    return model.eval()
