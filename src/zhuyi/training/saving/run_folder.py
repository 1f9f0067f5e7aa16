"""The `training/` folder inside a model folder: whose run it is, and what the run was asked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from zhuyi.errors import UserError, require
from zhuyi.files import file_digest, naming_failures, remove_leftovers
from zhuyi.models.folder import (
    CONFIG,
    FORMAT_VERSION,
    WEIGHTS,
    check_version,
    read_json,
    write_json,
)
from zhuyi.settings import build
from zhuyi.training.plan import Plan
from zhuyi.training.settings import TrainSettings

_KEY = "[0-9a-f]" * 16


class RunFolder:
    """A folder is a run's only if it has the run's record, which is the first thing written."""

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
            remove_leftovers(self.training)
            require(
                self._has_record() or self._is_empty(),
                f"{self.out} already exists and holds no training run to resume.",
                "Choose another {out}; to fine-tune a model, use {init}.",
            )
            require(
                self.checkpoint.exists() or not (self.out / WEIGHTS).exists(),
                f"{self.out} holds a model, but not the checkpoint to resume it from "
                f"({self.checkpoint}).",
                "Choose another {out}; to train the model further, use {init}.",
            )
            self.training.mkdir(parents=True, exist_ok=True)
            if not self.record.exists():
                write_json(self.record, {"format_version": FORMAT_VERSION})
            lock = filelock.FileLock(self._lock)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise UserError(f"{self.out} is in use by another training run.") from None
        try:
            for folder in (self.out, self.synthetic, self.snapshots):
                remove_leftovers(folder)
            yield
        finally:
            lock.release()

    def _has_record(self) -> bool:
        return self.record.is_file() and "format_version" in read_json(self.record)

    def _is_empty(self) -> bool:
        if self.training.is_dir() and not any(self.training.iterdir()):
            return list(self.out.iterdir()) == [self.training]
        return not self.out.exists() or (self.out.is_dir() and not any(self.out.iterdir()))

    @property
    def has_plan(self) -> bool:
        return read_json(self.record).keys() != {"format_version"}

    def digests(self) -> dict[str, str]:
        """Of the files that a resumed run writes again, and that people have reason to change."""
        paths = (self.out / WEIGHTS, self.history)
        return {path.name: file_digest(path) for path in paths if path.exists()}

    def remove_dataset(self) -> None:
        _remove(self.dataset, "index.json", "ids.bin", "lengths.bin")

    def remove_text(self) -> None:
        """Delete all that holds the user's text, since people share a model's folder."""
        self.remove_dataset()
        _remove(self.synthetic, f"{_KEY}.json", f"*-{_KEY}.jsonl")
        if (reverse := RunFolder(self.reverse_model)).training.is_dir():
            reverse.remove_text()
            _remove(reverse.events, "events.out.tfevents.*")
            ours = (reverse.checkpoint, reverse.history, reverse._lock, reverse.record)
            remove_model(reverse.out)
            _remove(reverse.training, *(path.name for path in ours))
            _remove(reverse.out)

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
            f"{self.out} holds another run: the {' and the '.join(changed)} differs.",
            "Choose another {out}.",
        )

    def _read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        check_version(record, self.record)
        for key in ("asked", "data", "plan"):
            require(isinstance(record.get(key), dict), f"{self.record} was altered: no '{key}'.")
        for key in ("compile", "cuda_graphs"):  # older records have them; they change no update
            record["asked"].pop(key, None)
            record["plan"].pop(key, None)
        return record


def remove_model(folder: Path) -> None:
    """Delete a model that a run wrote, and leave whatever else has been put beside it."""
    with suppress(UserError, KeyError):
        tokenizer_files = read_json(folder / CONFIG)["tokenizer"]["sha256"]
        _remove(folder, WEIGHTS, *(Path(name).name for name in tokenizer_files), CONFIG)


def _remove(folder: Path, *patterns: str) -> None:
    """The folder goes too, if that leaves it empty."""
    with naming_failures(folder):
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            path.unlink()
    remove_leftovers(folder)
    with suppress(OSError):
        folder.rmdir()


def as_record(settings: TrainSettings) -> dict[str, Any]:
    """What was set, as it reads back from JSON. A corpus's text is compared by its digest."""
    record = {key: value for key, value in vars(settings).items() if value not in (None, ())}
    record = record.pop("model", {}) | record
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
