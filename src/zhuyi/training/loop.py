"""The leader's loop: budget, validation, checkpoints, and how a run ends."""

import copy
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from zhuyi.errors import UserError, require
from zhuyi.models.folder import WEIGHTS, write_weights
from zhuyi.models.tensors import TensorFile, write_tensors
from zhuyi.nn import Transformer
from zhuyi.training.checkpoint import RunState, as_arrays, save_checkpoint
from zhuyi.training.optimizers import learning_rate
from zhuyi.training.plan import Plan
from zhuyi.training.process_group import ProcessGroup
from zhuyi.training.report import Report
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.settings import TrainSettings
from zhuyi.training.trainer import Trainer
from zhuyi.training.validation import Validator

MAX_SKIPPED_IN_A_ROW = 20
CHECKPOINT_INTERVAL_SECONDS = 60
_EXIT_SECONDS = 2.0

log = logging.getLogger(__name__)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that the step in hand can end."""
    requested = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return
    previous = [signal.signal(number, lambda *_: requested.set()) for number in signals]
    try:
        yield requested
    finally:
        for number, handler in zip(signals, previous, strict=True):
            signal.signal(number, handler)


def follow(trainer: Trainer, group: ProcessGroup) -> None:
    """Every worker but the leader just makes the updates that it is told to."""
    with stop_requests():
        while order := group.broadcast():
            trainer.update(*order)


@dataclass
class Loop:
    settings: TrainSettings
    plan: Plan
    folder: RunFolder
    trainer: Trainer
    validator: Validator
    group: ProcessGroup
    state: RunState
    started: float  # when this process started, by time.monotonic

    def __post_init__(self) -> None:
        settings = self.settings
        self._steps = settings.steps or (None if settings.minutes else self.plan.default_steps)
        self._origin = self.started - self.state.seconds
        self._report = Report(self.folder.events, self.state.step)
        self._saved_at = time.monotonic()
        self._save_seconds = self._step_seconds = 0.0

    def run(self) -> bool:
        """Train until the budget or the patience ends. False if a signal came first."""
        state, budget = self.state, [self.settings.minutes, self._steps]
        if state.best and not (self.folder.out / WEIGHTS).exists():
            log.warning("%s is gone, so the checkpoint's weights take its place.", WEIGHTS)
            state.best = None
            with self._report.shown():
                self._evaluate(self.trainer.model, f"Validation at step {state.step}")
            self._save()
        if state.finished == budget:
            log.info("This run has ended. A larger --minutes or --steps would train on.")
            self.group.broadcast(None)
            return True
        if state.finished:
            state.finished, state.stale = None, 0
        with stop_requests() as stop, self._report.shown():
            self._require_time_to_train()
            if not self.folder.checkpoint.exists():
                self._save()  # a model without a checkpoint is never written over
            if self.settings.init and state.validated_step < 0:
                self._validate()  # so that the model kept is never worse than the one given
                self._require_time_to_train()
            self._train(stop)
            self.group.broadcast(None)
            if not stop.is_set():
                self._conclude()
                state.finished = budget
            saved = self._save()
            if saved and state.best is None and state.step:
                self._keep(self.trainer.model)
            if state.step and not (self.folder.out / WEIGHTS).exists():
                raise self._diverged()
            return state.finished is not None

    def _require_time_to_train(self) -> None:
        require(
            self.state.step or self._progress() < 1,
            f"Getting ready took {self._seconds():.0f} s, which leaves nothing of --minutes "
            f"{self.settings.minutes}, so nothing was trained. Run again with a larger --minutes.",
        )

    def _train(self, stop: threading.Event) -> None:
        state, skipped_in_a_row = self.state, 0
        while not stop.is_set() and (self._progress() < 1 or state.step == 0):
            if self.plan.patience and state.stale >= self.plan.patience:
                log.info("Stopping early: no gain in the last %d validations.", state.stale)
                return
            before = time.monotonic()
            order = state.step + 1, learning_rate(self.plan, state.step + 1, self._progress())
            loss, tokens = self.trainer.update(*self.group.broadcast(order))
            self._step_seconds = time.monotonic() - before
            state.step += 1
            if math.isnan(loss):
                state.skipped += 1
                skipped_in_a_row += 1
                log.warning("Step %d: the loss is not finite, so it was skipped.", state.step)
                if skipped_in_a_row == MAX_SKIPPED_IN_A_ROW:
                    raise self._diverged()
                continue
            skipped_in_a_row = 0
            state.tokens += tokens
            self._report.step(
                state.step,
                loss,
                tokens,
                self._step_seconds,
                order[1],
                self._progress(),
                self._left(),
            )
            if self._validation_due():
                self._validate()
                self._save()
            elif self._save_due():
                self._save()

    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _progress(self) -> float:
        """The share of the budget spent. The clock keeps time back for the last validation."""
        by_steps = self.state.step / self._steps if self._steps else 0.0
        if not self.settings.minutes:
            return by_steps
        validations = 2 if self.plan.average_last > 1 else 1
        reserve = 1.2 * validations * self.state.validation_seconds + self._step_seconds
        usable = self.settings.minutes * 60 - reserve - 2 * self._save_seconds - _EXIT_SECONDS
        return max(by_steps, self._seconds() / max(usable, 1e-9))

    def _left(self) -> float:
        by_steps = (self._steps - self.state.step) * self._step_seconds if self._steps else math.inf
        by_clock = (self.settings.minutes or math.inf) * 60 - self._seconds()
        return max(min(by_steps, by_clock), 0)

    def _validation_due(self) -> bool:
        state = self.state
        if self.plan.valid_every:
            # Under a clock, one early validation is needed to learn how long the last will take.
            untimed = self.settings.minutes and state.validated_step < 0 and self._progress() > 0.5
            return state.step % self.plan.valid_every == 0 or bool(untimed)
        if state.validated_step < 0:
            return self._progress() > 0.2 or self._seconds() > 1800
        tenth = (self.settings.minutes or 0) * 6
        gap = max(min(tenth, 1800), 40 * state.validation_seconds)
        return self._seconds() - state.validated_at >= gap and self._progress() < 0.95

    def _save_due(self) -> bool:
        if self.settings.save_every:
            return self.state.step % self.settings.save_every == 0
        gap = max(CHECKPOINT_INTERVAL_SECONDS, 50 * self._save_seconds)
        return time.monotonic() - self._saved_at >= gap

    def _validate(self) -> None:
        state, before = self.state, time.monotonic()
        self._evaluate(self.trainer.model, f"Validation at step {state.step}")
        if self.plan.average_last > 1:
            weights = as_arrays(self.trainer.model.state_dict())
            write_tensors(self.folder.snapshot(state.step), weights)
            state.snapshots = [*state.snapshots, state.step][-self.plan.average_last :]
        state.validated_step, state.validated_at = state.step, self._seconds()
        state.validation_seconds = time.monotonic() - before

    def _evaluate(self, model: Transformer, label: str) -> None:
        """Validate `model`, and keep it if it is the best so far."""
        state = self.state
        if (result := self.validator(model)) is None:
            raise self._diverged()
        rank = (result.score, -result.loss)
        best = state.best is None or rank > (state.best["score"], -state.best["loss"])
        lowest = state.lowest_loss is None or result.loss < state.lowest_loss
        state.stale = 0 if best or lowest else state.stale + 1
        if lowest:
            state.lowest_loss = result.loss
        if best:
            self._keep(model)
            scores = {key: value for key, value in vars(result).items() if key != "samples"}
            state.best = {"step": state.step, **scores}
        self._report.validation(label, state.step, result, best)

    def _conclude(self) -> None:
        if self.state.validated_step != self.state.step:
            self._validate()
        if len(self.state.snapshots) > 1:
            files = [TensorFile(self.folder.snapshot(step)) for step in self.state.snapshots]
            average = copy.deepcopy(self.trainer.model)
            for name, tensor in average.state_dict().items():
                tensor.copy_(sum(torch.from_numpy(file.read(name)) for file in files) / len(files))
            self._evaluate(average, f"The average of the last {len(files)} checkpoints")

    def _keep(self, model: Transformer) -> None:
        write_weights(self.folder.out, model.config, as_arrays(model.state_dict()))

    def _save(self) -> bool:
        """Write a checkpoint, unless it would put broken weights over good ones."""
        before = time.monotonic()
        if not all(weight.isfinite().all() for weight in self.trainer.model.parameters()):
            return False
        self.state.seconds = self._seconds()
        save_checkpoint(self.folder.checkpoint, self.trainer, self.state)
        wanted = {self.folder.snapshot(step) for step in self.state.snapshots}
        for path in set(self.folder.training.glob("weights-*.safetensors")) - wanted:
            path.unlink()
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - before
        return True

    def _diverged(self) -> UserError:
        kept = "The last good checkpoint is kept. " * self.folder.checkpoint.exists()
        return UserError(
            f"Training stopped at step {self.state.step}: the loss is no longer finite "
            f"({self.state.skipped} steps skipped). {kept}"
            "Try a lower --learning-rate, with a new --out."
        )
