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
from zhuyi.training.settings import PATH_KEYS, TrainSettings, flag

_BUDGETS = ("minutes", "steps")
# These may change when a run is resumed. Data is compared by content, not by path.
_FREE = (*_BUDGETS, *PATH_KEYS, "out", "encoding", "columns", "save_every", "device", "threads")


class RunFolder:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.training = out / "training"
        self.record = self.training / "run.json"
        self.dataset = self.training / "dataset"
        self.checkpoint = self.training / "checkpoint.safetensors"
        self.events = self.training / "events"
        self._lock = self.training / "lock"

    def snapshot(self, step: int) -> Path:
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
            for folder in (self.out, self.training):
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
        record = {"asked": _asked(settings), "data": digests, "plan": asdict(plan)}
        write_json(self.record, {"format_version": FORMAT_VERSION, **record})

    def read_plan(self) -> Plan:
        return build(Plan, self._read_record()["plan"], str(self.record))

    def check_same_run(self, settings: TrainSettings, digests: Mapping[str, str]) -> None:
        record, now = self._read_record(), _asked(settings)
        before = record["asked"]
        differences = [f"the {n} differs" for n in digests if digests[n] != record["data"].get(n)]
        for key in sorted(before.keys() | now.keys()):
            old, new = before.get(key), now.get(key)
            if key in _BUDGETS:
                unbudgeted = not before.keys() & _BUDGETS
                changed = not unbudgeted and (bool(old) != bool(new) or (old and new < old))
            else:
                changed = key not in _FREE and old != new
            if changed:
                old, new = ("unset" if value is None else value for value in (old, new))
                differences.append(f"{flag(key)} was {old} and is now {new}")
        require(
            not differences,
            f"{self.out} holds another run: {'; '.join(differences)}. Choose another --out. "
            "Only a larger --minutes or --steps continues a run.",
        )

    def _read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        check_version(record, self.record)
        for key in ("asked", "data", "plan"):
            require(isinstance(record.get(key), dict), f"{self.record} was altered: no '{key}'.")
        return record


def _asked(settings: TrainSettings) -> dict[str, Any]:
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in asdict(settings).items()
        if value not in (None, ())
    }
