"""What a run shows: a bar on a terminal, one changing line in a notebook, plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from zhuyi.training.optimizing.trainer import Outcome
from zhuyi.training.saving.history import History
from zhuyi.training.validation import Validation

_LOG_INTERVAL_SECONDS = 30
_NOTEBOOK_INTERVAL_SECONDS = 0.5
_CURVE_INTERVAL_STEPS = 10

log = logging.getLogger(__name__)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Report:
    def __init__(self, history: History) -> None:
        self._history, console = history, Console(stderr=True)
        self._in_notebook = console.is_jupyter
        self._bar = Progress(
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=self._in_notebook or not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("starting", total=1)
        self._cell: Any = None
        self._shown_at: float | None = None
        self._loss = self._tokens = self._seconds = 0.0  # sums that forget old steps
        self._last_step = self._last_validation = ""

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._history.opened(), nullcontext() if self._bar.disable else self._bar:
            yield

    def step(
        self, outcome: Outcome, took: float, seconds: float, progress: float, left: float
    ) -> None:
        self._loss = 0.95 * self._loss + outcome.loss * outcome.tokens
        self._tokens = 0.95 * self._tokens + outcome.tokens
        self._seconds = 0.95 * self._seconds + took
        loss, speed = self._loss / self._tokens, self._tokens / self._seconds
        line = f"step {outcome.step}  loss {loss:.3f}  {speed:,.0f} tokens/s  {clock(left)} left"
        self._bar.update(self._task, completed=progress, description=line)
        self._last_step, first = f"{min(progress, 1):4.0%}  {line}", self._shown_at is None
        interval = _NOTEBOOK_INTERVAL_SECONDS if self._in_notebook else _LOG_INTERVAL_SECONDS
        if self._shown_at is None or time.monotonic() - self._shown_at >= interval:
            self._shown_at = time.monotonic()
            if self._in_notebook:
                self._update_cell()
            elif self._bar.disable:
                log.info("%s", line)
        if first or outcome.step % _CURVE_INTERVAL_STEPS == 0:
            values = {"loss": loss, "tokens_per_second": speed, "learning_rate": outcome.rate}
            self._history.add(outcome.step, seconds, **values)

    def validation(
        self, label: str, step: int, seconds: float, result: Validation, best: bool
    ) -> None:
        each = ", ".join(f"{name} {bleu:.2f}" for name, bleu in result.bleu_by_direction.items())
        bleu = f"{result.bleu:.2f}" + (f" ({each})" if len(result.bleu_by_direction) > 1 else "")
        self._last_validation = (
            f"{label}: loss {result.loss:.3f}  BLEU {bleu}  exact match {result.exact_match:.1f}%"
            + ("  (best, saved)" if best else "")
        )
        log.info("%s", self._last_validation)
        for source, reference, translation in result.samples:
            log.info(
                "  source     %s\n  reference  %s\n  model      %s", source, reference, translation
            )
        if self._in_notebook:
            self._update_cell()
        values = {"valid_loss": result.loss, "bleu": result.bleu, "exact_match": result.exact_match}
        self._history.add(step, seconds, **values)

    def _update_cell(self) -> None:
        from IPython.display import DisplayHandle

        content = {"text/plain": f"{self._last_step}\n{self._last_validation}"}
        is_new, self._cell = self._cell is None, self._cell or DisplayHandle()
        (self._cell.display if is_new else self._cell.update)(content, raw=True)
