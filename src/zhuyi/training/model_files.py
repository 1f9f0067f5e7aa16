"""The models that a run writes: the best so far, and snapshots along the way."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch

from zhuyi.files import atomic_folder
from zhuyi.models.folder import write_description, write_weights
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.nn.loading import make_module
from zhuyi.training.checkpoint import as_arrays
from zhuyi.training.run_folder import RunFolder


@dataclass
class ModelFiles:
    folder: RunFolder
    described: StoredModel
    is_plain: bool  # and not the user's own module
    snapshots: int

    def write_best(self, model: Transformer) -> None:
        self._write_weights(self.folder.out, model)

    def snapshots_due(self, progress: float) -> int:
        """They crowd at the start, where a model changes fastest. The run's end makes the last."""
        return min(int(self.snapshots * math.sqrt(progress)), self.snapshots - 1)

    def write_snapshot(self, model: Transformer, step: int) -> None:
        if not self.snapshots:
            return
        kept = sorted(self.folder.snapshots.glob("step-*"))
        name = f"step-{step:07}"
        for path in [path for path in kept if path.name >= name]:  # from steps that were redone
            shutil.rmtree(path)
            kept.remove(path)
        with atomic_folder(self.folder.snapshots / name) as partial:
            write_description(partial, self.described)
            self._write_weights(partial, model)
        while len(kept) >= self.snapshots:  # after a larger budget
            shutil.rmtree(kept.pop(len(kept) // 2))

    def _write_weights(self, folder: Path, model: Transformer) -> None:
        subclass = (
            None if self.is_plain or _acts_as_the_plain_model(model) else type(model).__name__
        )
        write_weights(folder, self.described.config, as_arrays(model.state_dict()), subclass)


@torch.no_grad()
def _acts_as_the_plain_model(model: Transformer) -> bool:
    """If so, the folder opens in either engine, with no need for the user's class."""
    plain = make_module(None, model.config).to(model.embedding.weight.device).eval()
    try:
        plain.load_state_dict(model.state_dict())
    except RuntimeError:
        return False
    length = min(model.config.max_length, 128)
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(model.config.vocab_size, (2, 2, length), generator=generator)
    ids = (ids % (model.config.source_vocab_size or model.config.vocab_size)).to(
        plain.embedding.weight.device
    )
    return torch.allclose(model.eval()(*ids), plain(*ids), atol=1e-5)
