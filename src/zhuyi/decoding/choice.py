"""Pick and build an engine for a model."""

from zhuyi.decoding.engine import Engine
from zhuyi.store.model import StoredModel


def make_engine(
    model: StoredModel, engine: str, threads: int | None, device: str, precision: str
) -> Engine:
    import torch

    from zhuyi.decoding.torch_engine import TorchEngine, choose_device, load_transformer

    if threads:
        torch.set_num_threads(threads)
    return TorchEngine(load_transformer(model).to(choose_device(device)))
