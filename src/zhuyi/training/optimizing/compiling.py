"""`torch.compile`, applied from outside the model and only while a usual batch goes through."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from zhuyi.training.optimizing.loss import TranslationLoss


class Compiled:
    """The layers of a stack share their code, so one compiled layer serves them all."""

    def __init__(self, loss: TranslationLoss) -> None:
        layers = [*loss.model.encoder.layers, *loss.model.decoder.layers]
        methods = [(loss, "loss_and_gradient"), *((layer, "forward") for layer in layers)]
        self._methods = {
            (owner, name): torch.compile(getattr(owner, name), fullgraph=True, dynamic=False)
            for owner, name in methods
        }

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Validation has many shapes, each of which would be compiled anew."""
        for (owner, name), compiled in self._methods.items():
            setattr(owner, name, compiled)
        try:
            yield
        finally:
            for owner, name in self._methods:
                delattr(owner, name)
