"""A run's curves, as a CSV file and as TensorBoard's events."""

import csv
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from zhuyi.files import naming_failures, write_atomically

Row = dict[str, float]

_CURVES = {
    "loss": "train/loss",
    "learning_rate": "train/learning_rate",
    "tokens_per_second": "train/tokens_per_second",
    "valid_loss": "valid/loss",
    "bleu": "valid/bleu",
    "exact_match": "valid/exact_match",
}
_COLUMNS = ("step", "seconds", *_CURVES)


def read_history(path: Path) -> list[Row]:
    """A row holds only what was measured at its step."""
    rows = []
    for row in csv.DictReader(io.StringIO(path.read_text("utf-8") if path.exists() else "")):
        with suppress(ValueError, TypeError, KeyError):  # a spreadsheet may have saved over it
            rows.append({k: float(v) for k, v in row.items() if v} | {"step": int(row["step"])})
    return rows


class History:
    def __init__(self, path: Path, events: Path, first_step: int) -> None:
        self._path, self._events, self._first_step = path, events, first_step
        self._rows = [row for row in read_history(path) if row["step"] <= first_step]

    @contextmanager
    def opened(self) -> Iterator[None]:
        # Records are written in this thread, so that a full disk is an error and not a hang.
        with naming_failures(self._events):
            self._events.mkdir(exist_ok=True)
            self._writer = RecordWriter(str(self._events / f"events.out.tfevents.{time.time_ns()}"))
        self._write(Event(file_version="brain.Event:2"))
        restart = Event(step=self._first_step + 1)  # tells TensorBoard to drop the steps redone
        restart.session_log.status = restart.session_log.START
        self._write(restart)
        try:
            yield
        finally:
            with naming_failures(self._events):
                self._writer.close()

    def add(self, step: int, seconds: float, **values: float) -> None:
        if not self._rows or self._rows[-1]["step"] != step:
            self._rows.append({"step": step, "seconds": round(seconds, 2)})
        self._rows[-1] |= {name: float(f"{value:.6g}") for name, value in values.items()}
        for name, value in values.items():
            self._write(Event(step=step, summary=scalar(_CURVES[name], value)))

    def save(self) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(self._rows)
        write_atomically(self._path, text.getvalue().encode())

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        with naming_failures(self._events):
            self._writer.write(event.SerializeToString())
            self._writer.flush()
