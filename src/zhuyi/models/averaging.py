"""One model whose weights are the mean of several."""

from collections.abc import Sequence
from dataclasses import replace

from zhuyi.errors import require
from zhuyi.models.shortlist_file import shortlist_bytes
from zhuyi.models.stored import StoredModel, require_one_vocabulary, shared_directions
from zhuyi.models.tensors import Array


def average_models(models: Sequence[StoredModel]) -> StoredModel:
    require(len(models) >= 2, "Give at least two models to average.")
    require_one_vocabulary(models)
    first = models[0]
    for other in models[1:]:
        require(
            (other.subclass, other.subclass_shapes) == (first.subclass, first.subclass_shapes),
            f"{first.name} and {other.name} were trained as different classes.",
        )
        for key, value in vars(first.config).items():
            require(
                key in ("dropout", "max_source_length") or getattr(other.config, key) == value,
                f"{key} is {value} in {first.name}, "
                f"but {getattr(other.config, key)} in {other.name}.",
            )

    def read(name: str) -> Array:
        return sum((model.weight(name) for model in models[1:]), first.weight(name)) / len(models)

    # Models that were tuned on different data need words that each other's shortlists lack.
    shortlists = {model.shortlist and shortlist_bytes(model.shortlist) for model in models}
    shortlist = first.shortlist if len(shortlists) == 1 else None
    directions = shared_directions(models)
    return replace(first, directions=directions, read=read, weights_file=None, shortlist=shortlist)
