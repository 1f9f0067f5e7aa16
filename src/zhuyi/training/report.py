"""What a run shows: a bar on a terminal, plain lines elsewhere, and TensorBoard curves."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from zhuyi.files import naming_failures
from zhuyi.training.validation import Validation

_LOG_INTERVAL_SECONDS = 30
_CURVE_INTERVAL_STEPS = 10

log = logging.getLogger(__name__)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Report:
    def __init__(self, events: Path, first_step: int) -> None:
        self._events, self._first_step = events, first_step
        self._bar = Progress(
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("starting", total=1)
        self._last_line = time.monotonic()
        self._loss = self._tokens = self._seconds = 0.0  # sums that forget old steps

    @contextmanager
    def shown(self) -> Iterator[None]:
        # Records are written in this thread, so that a full disk is an error and not a hang.
        with naming_failures(self._events):
            self._events.mkdir(exist_ok=True)
            self._writer = RecordWriter(str(self._events / f"events.out.tfevents.{time.time_ns()}"))
        self._write(Event(file_version="brain.Event:2"))
        restart = Event(step=self._first_step + 1)  # tells TensorBoard to drop the steps redone
        restart.session_log.status = restart.session_log.START
        self._write(restart)
        self._bar.start() if not self._bar.disable else None
        try:
            yield
        finally:
            self._bar.stop() if not self._bar.disable else None
            with naming_failures(self._events):
                self._writer.close()

    def step(
        self,
        step: int,
        loss: float,
        tokens: int,
        seconds: float,
        rate: float,
        progress: float,
        left: float,
    ) -> None:
        self._loss = 0.95 * self._loss + loss * tokens
        self._tokens = 0.95 * self._tokens + tokens
        self._seconds = 0.95 * self._seconds + seconds
        loss, speed = self._loss / self._tokens, self._tokens / self._seconds
        line = f"step {step}  loss {loss:.3f}  {speed:,.0f} tokens/s  {clock(left)} left"
        self._bar.update(self._task, completed=progress, description=line)
        first = step == self._first_step + 1
        if self._bar.disable and (
            first or time.monotonic() - self._last_line >= _LOG_INTERVAL_SECONDS
        ):
            self._last_line = time.monotonic()
            log.info("%s", line)
        if first or step % _CURVE_INTERVAL_STEPS == 0:
            self._curves("train", step, loss=loss, tokens_per_second=speed, learning_rate=rate)

    def validation(self, label: str, step: int, result: Validation, best: bool) -> None:
        log.info(
            "%s: loss %.3f  BLEU %.2f  exact match %.1f%%%s",
            *(label, result.loss, result.bleu, result.exact_match, "  (best, saved)" * best),
        )
        for source, reference, translation in result.samples:
            log.info(
                "  source     %s\n  reference  %s\n  model      %s", source, reference, translation
            )
        self._curves(
            "valid", step, loss=result.loss, bleu=result.bleu, exact_match=result.exact_match
        )

    def _curves(self, group: str, step: int, **values: float) -> None:
        for name, value in values.items():
            self._write(Event(step=step, summary=scalar(f"{group}/{name}", value)))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        with naming_failures(self._events):
            self._writer.write(event.SerializeToString())
            self._writer.flush()
