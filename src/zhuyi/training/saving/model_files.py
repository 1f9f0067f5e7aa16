"""The models that a run writes: the best so far, and snapshots along the way."""

import math
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from zhuyi.errors import require
from zhuyi.files import atomic_folder
from zhuyi.models.folder import CONFIG, WEIGHTS, write_description, write_weights
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import TensorFile
from zhuyi.nn import Transformer
from zhuyi.nn.loading import make_module
from zhuyi.training.saving.checkpoint import as_arrays
from zhuyi.training.saving.run_folder import RunFolder, remove_model


@dataclass
class ModelFiles:
    folder: RunFolder
    described: StoredModel
    subclass: str | None
    snapshots: int

    def __post_init__(self) -> None:
        if not self.subclass and (path := self.folder.out / WEIGHTS).exists():
            before = TensorFile(path).notes.get("subclass")
            require(
                not before,
                f"{self.folder.out} was trained as the class {before}, and can't go on without it.",
                "Give that class, or choose another {out}.",
            )

    def write_best(self, model: Transformer) -> None:
        self._write_weights(self.folder.out, model)

    def snapshots_due(self, progress: float) -> int:
        """They crowd at the start, where a model changes fastest. The run's end makes the last."""
        return min(int(self.snapshots * math.sqrt(progress)), self.snapshots - 1)

    def write_snapshot(self, model: Transformer, step: int) -> None:
        if not self.snapshots:
            return
        found = self.folder.snapshots.glob(f"step-{'[0-9]' * 7}/{CONFIG}")
        kept = sorted(path.parent for path in found)
        name = f"step-{step:07}"
        for path in [path for path in kept if path.name >= name]:  # from steps that were redone
            remove_model(path)
            kept.remove(path)
        with atomic_folder(self.folder.snapshots / name) as partial:
            write_description(partial, self.described)
            self._write_weights(partial, model)
        while len(kept) >= self.snapshots:  # after a larger budget
            remove_model(kept.pop(len(kept) // 2))

    def _write_weights(self, folder: Path, model: Transformer) -> None:
        write_weights(folder, self.described.config, as_arrays(model.state_dict()), self.subclass)


def subclass_name(model: Transformer) -> str | None:
    """What a folder records, so that it never opens as the plain model and gives other results."""
    is_unaltered = type(model) is Transformer and (
        _parts(model) == _parts(make_module(None, model.config))
    )
    return None if is_unaltered else type(model).__name__


def _parts(model: Transformer) -> list[object]:
    """All that a user can alter in an instance, apart from its weights and its dropout."""
    ignored = ("training", "_modules", "_parameters", "_buffers")
    return [
        (
            (name, type(part)),
            {key: repr(value) for key, value in vars(part).items() if key not in ignored},
            {key: weight.shape for key, weight in part.named_parameters(recurse=False)},
            {
                key: table.cpu().numpy().tobytes()
                for key, table in part.named_buffers(recurse=False)
            },
        )
        for name, part in model.named_modules()
        if not isinstance(part, nn.Dropout)
    ]
