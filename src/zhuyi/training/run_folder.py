"""The `training/` folder inside a model folder: whose run it is, and what the run was asked."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from zhuyi.errors import UserError, require
from zhuyi.files import PARTIAL_SUFFIX, naming_failures
from zhuyi.models.folder import FORMAT_VERSION, WEIGHTS, check_version, read_json, write_json
from zhuyi.settings import build
from zhuyi.training.plan import Plan
from zhuyi.training.settings import TrainSettings


class RunFolder:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.training = out / "training"
        self.record = self.training / "run.json"
        self.dataset = self.training / "dataset"
        self.checkpoint = self.training / "checkpoint.safetensors"
        self.events = self.training / "events"
        self.history = self.training / "history.csv"
        self.synthetic = self.training / "synthetic"
        self.reverse_model = self.training / "reverse"
        self.snapshots = out / "snapshots"
        self._lock = self.training / "lock"

    def weights_to_average(self, step: int) -> Path:
        return self.training / f"weights-{step}.safetensors"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this run. The system frees the lock if the process dies."""
        with naming_failures(self.out):
            ours = self.record.exists() or (self.training.is_dir() and not self._has_other_files())
            require(
                ours
                or not self.out.exists()
                or (self.out.is_dir() and not any(self.out.iterdir())),
                f"{self.out} already exists and holds no training run to resume. Choose another "
                "--out; to fine-tune a model, use --init.",
            )
            require(
                self.checkpoint.exists() or not (self.out / WEIGHTS).exists(),
                f"{self.out} holds a model, but not the checkpoint to resume it from "
                f"({self.checkpoint}). Choose another --out; to train the model further, "
                "use --init.",
            )
            self.training.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self._lock)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise UserError(f"{self.out} is in use by another training run.") from None
        try:
            for folder in (self.out, self.training, self.synthetic, self.snapshots):
                for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
            yield
        finally:
            lock.release()

    def _has_other_files(self) -> bool:
        """Whether there is more here than a run that died while it prepared would leave."""
        if (self.out / WEIGHTS).exists():
            return True
        if self._lock.exists() or self.dataset.exists():
            return False
        return any(self.training.iterdir()) or len(list(self.out.iterdir())) > 1

    def write_record(self, settings: TrainSettings, digests: Mapping[str, str], plan: Plan) -> None:
        record = {"asked": as_record(settings), "data": digests, "plan": asdict(plan)}
        write_json(self.record, {"format_version": FORMAT_VERSION, **record})

    def read_plan(self) -> Plan:
        return build(Plan, self._read_record()["plan"], str(self.record))

    def read_asked(self) -> dict[str, Any]:
        return dict(self._read_record()["asked"])

    def check_same_data(self, digests: Mapping[str, str]) -> None:
        before = self._read_record()["data"]
        changed = [name for name in {**before, **digests} if before.get(name) != digests.get(name)]
        require(
            not changed,
            f"{self.out} holds another run: the {' and the '.join(changed)} differs. "
            "Choose another --out.",
        )

    def _read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        check_version(record, self.record)
        for key in ("asked", "data", "plan"):
            require(isinstance(record.get(key), dict), f"{self.record} was altered: no '{key}'.")
        return record


def as_record(settings: TrainSettings) -> dict[str, Any]:
    """What was set, as it reads back from JSON. A corpus's text is compared by its digest."""
    record = {key: value for key, value in vars(settings).items() if value not in (None, ())}
    record.pop("validation", None)
    if tables := record.pop("corpora", None):
        keys = ("source_lang", "target_lang", "weight", "reverse_weight", "both_ways", "clean")
        record["corpora"] = [{key: getattr(table, key) for key in keys} for table in tables]
    for key in record.keys() & {"init", "teacher"}:  # a run may be resumed from another folder
        if Path(record[key]).exists():
            record[key] = str(Path(record[key]).resolve())
    return {
        key: list(value) if isinstance(value, tuple) else value for key, value in record.items()
    }
