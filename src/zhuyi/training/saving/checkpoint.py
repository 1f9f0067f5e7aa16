"""All that a run needs to go on, in one safetensors file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from zhuyi.errors import UserError
from zhuyi.models.folder import FORMAT_VERSION, check_version
from zhuyi.models.tensors import Array, TensorFile, write_tensors
from zhuyi.training.optimizing.batches import Position
from zhuyi.training.optimizing.trainer import Trainer

_WEIGHT = "weight/"


@dataclass
class RunState:
    step: int = 0
    seconds: float = 0.0  # including resumed runs
    tokens: int = 0
    skipped: int = 0  # updates with a non-finite loss
    best: dict[str, float] | None = None  # the validation scores of the saved model
    lowest_loss: float | None = None
    stale: int = 0  # validations since the score or the loss last gained
    validated_step: int = -1
    validated_at: float = 0.0  # seconds
    validation_seconds: float = 0.0
    averaged_steps: list[int] = field(default_factory=list)  # whose weights are kept to average
    finished: list[float | None] | None = None  # the minutes and steps that the run ended under
    written: dict[str, str] = field(default_factory=dict)  # the files' digests when it stopped


def as_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def save_checkpoint(path: Path, trainer: Trainer, state: RunState) -> None:
    tensors = {_WEIGHT + name: tensor for name, tensor in trainer.model.state_dict().items()}
    notes = {
        "format_version": FORMAT_VERSION,
        "state": asdict(state),
        "stream": trainer.stream.position,
    }
    write_tensors(path, as_arrays(tensors | trainer.optimizer.state()), notes)


def read_state(path: Path) -> RunState:
    """That of a new run, if there is no checkpoint."""
    if not path.exists():
        return RunState()
    notes = TensorFile(path).notes
    check_version(notes, path)
    try:
        state = dict(notes["state"])
        state.setdefault("averaged_steps", state.pop("snapshots", []))  # its name in older files
        return RunState(**state)
    except (KeyError, TypeError):
        raise UserError(f"{path} holds no state of a run.") from None


def load_checkpoint(path: Path, trainer: Trainer) -> None:
    file = TensorFile(path)
    tensors = {name: torch.from_numpy(file.read(name)) for name in file.shapes}
    weights = {
        n.removeprefix(_WEIGHT): tensors.pop(n) for n in file.shapes if n.startswith(_WEIGHT)
    }
    try:
        trainer.model.load_state_dict(weights)
        trainer.optimizer.restore(tensors)
        trainer.stream.seek(Position(*file.notes["stream"]))
    except (RuntimeError, KeyError, TypeError):
        raise UserError(f"{path} doesn't fit the model that config.json describes.") from None
