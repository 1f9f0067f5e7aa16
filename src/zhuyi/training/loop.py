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
from zhuyi.models.folder import WEIGHTS
from zhuyi.models.tensors import TensorFile, write_tensors
from zhuyi.nn import Transformer
from zhuyi.training.optimizing.optimizers import learning_rate
from zhuyi.training.optimizing.process_group import STOP, UPDATE, VALIDATE, ProcessGroup
from zhuyi.training.optimizing.trainer import Outcome, Trainer
from zhuyi.training.plan import Plan, budget
from zhuyi.training.report import Report
from zhuyi.training.saving.checkpoint import RunState, as_arrays, save_checkpoint
from zhuyi.training.saving.history import History
from zhuyi.training.saving.model_files import ModelFiles
from zhuyi.training.settings import TrainSettings
from zhuyi.training.validation import Validator

MAX_SKIPPED_IN_A_ROW = 20
CHECKPOINT_INTERVAL_SECONDS = 60
_EXIT_SECONDS = 2.0

log = logging.getLogger(__name__)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that the step in flight can end."""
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


def follow(trainer: Trainer, validator: Validator, group: ProcessGroup) -> None:
    """Every worker but the leader just does what it is told to."""
    with stop_requests():
        while (order := group.order())[0] != STOP:
            if order[0] == UPDATE:
                trainer.update(*order[1:])
            else:
                validator(trainer.model, group)


@dataclass
class Loop:
    settings: TrainSettings
    plan: Plan
    files: ModelFiles
    trainer: Trainer
    validator: Validator
    group: ProcessGroup
    state: RunState
    started: float  # when this process started, by time.monotonic

    def __post_init__(self) -> None:
        self._steps = budget(self.settings, self.plan)[1]
        self._origin = self.started - self.state.seconds
        self.folder = self.files.folder
        self._history = History(self.folder.history, self.folder.events, self.state.step)
        self._report, self._skipped_in_a_row = Report(self._history), 0
        self._saved_at = time.monotonic()
        self._save_seconds = self._step_seconds = 0.0

    def run(self) -> bool:
        """Train until the budget or the patience ends. False if a signal came first."""
        state, allowed = self.state, budget(self.settings, self.plan)
        with stop_requests() as stop, self._report.shown():
            if state.best and not (self.folder.out / WEIGHTS).exists():
                log.warning("%s is gone, so the checkpoint's weights take its place.", WEIGHTS)
                state.best = None
                self._evaluate(self.trainer.model, f"Validation at step {state.step}")
                self._save(is_last=True)
            if state.finished == allowed:
                self.group.order(STOP)
                return True
            self._require_time_to_train()
            if state.finished:
                state.finished, state.stale = None, 0
            if state.written or not self.folder.checkpoint.exists():
                state.written = {}
                self._save()  # a model without a checkpoint is never written over
            if self.settings.init and state.validated_step < 0:
                self._validate()  # so that the model kept is never worse than the one given
                self._require_time_to_train()
            self._train(stop)
            if not stop.is_set() and state.validated_step != state.step:
                self._validate()
            self.group.order(STOP)
            if not stop.is_set():
                self._try_the_average()
                self.files.write_snapshot(self.trainer.model, state.step)
                state.finished = allowed
            if state.best is None and state.step and self._is_finite():
                self.files.write_best(self.trainer.model)
            self._save(is_last=True)
            if state.step and not (self.folder.out / WEIGHTS).exists():
                raise self._diverged()
            return state.finished is not None

    def _require_time_to_train(self) -> None:
        require(
            (self.state.step and not self.state.finished)
            or not self.settings.minutes
            or self._progress() < 1,
            f"Getting ready took {time.monotonic() - self.started:.0f} s, which leaves nothing of "
            f"{self.settings.minutes} minutes, so nothing was trained.",
            "Run again with a larger {minutes}.",
        )

    def _train(self, stop: threading.Event) -> None:
        state = self.state
        snapshots = self.files.snapshots_due(self._progress() if state.step else 0)
        while not stop.is_set() and (self._progress() < 1 or state.step == 0):
            if self.plan.patience and state.stale >= self.plan.patience:
                log.info("Stopping early: no gain in the last %d validations.", state.stale)
                return
            before = time.monotonic()
            rate = learning_rate(self.plan, state.step + 1, self._progress())
            outcomes = self.trainer.update(*self.group.order(UPDATE, state.step + 1, rate)[1:])
            state.step += 1
            self._step_seconds = time.monotonic() - before
            if (due := self.files.snapshots_due(self._progress())) > snapshots:
                snapshots = due
                self.files.write_snapshot(self.trainer.model, state.step)
            validates = self._validation_due()
            saves = validates or self._save_due()
            self._record(outcomes + (self.trainer.finish() if saves else []))
            if saves and not self._skipped_in_a_row:
                if validates:
                    self._validate()
                self._save()
        self._record(self.trainer.finish())

    def _record(self, outcomes: list[Outcome]) -> None:
        state = self.state
        for outcome in outcomes:
            if math.isnan(outcome.loss):
                state.skipped += 1
                self._skipped_in_a_row += 1
                log.warning("Step %d: the loss is not finite, so it was skipped.", outcome.step)
                if self._skipped_in_a_row == MAX_SKIPPED_IN_A_ROW:
                    raise self._diverged()
            else:
                self._skipped_in_a_row = 0
                state.tokens += outcome.tokens
                times = self._step_seconds, self._seconds(), self._progress(), self._left()
                self._report.step(outcome, *times)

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
        self.group.order(VALIDATE)
        self._evaluate(self.trainer.model, f"Validation at step {state.step}", self.group)
        if self.plan.average_last > 1 and state.step:  # never the model that --init gave
            weights = as_arrays(self.trainer.model.state_dict())
            write_tensors(self.folder.weights_to_average(state.step), weights)
            state.averaged_steps = [*state.averaged_steps, state.step][-self.plan.average_last :]
        state.validated_step, state.validated_at = state.step, self._seconds()
        state.validation_seconds = time.monotonic() - before

    def _evaluate(self, model: Transformer, label: str, group: ProcessGroup | None = None) -> None:
        """Validate `model`, and keep it if it is the best so far."""
        state = self.state
        if (result := self.validator(model, group)) is None:
            raise self._diverged()
        rank = (result.score, -result.loss)
        best = state.best is None or rank > (state.best["score"], -state.best["loss"])
        lowest = state.lowest_loss is None or result.loss < state.lowest_loss
        state.stale = 0 if best or lowest else state.stale + 1
        if lowest:
            state.lowest_loss = result.loss
        if best:
            self.files.write_best(model)
            scores = {key: getattr(result, key) for key in ("loss", "bleu", "exact_match", "score")}
            state.best = {"step": state.step, **scores}
        self._report.validation(label, state.step, self._seconds(), result, best)

    def _try_the_average(self) -> None:
        if len(self.state.averaged_steps) > 1:
            files = [
                TensorFile(self.folder.weights_to_average(step))
                for step in self.state.averaged_steps
            ]
            average = copy.deepcopy(self.trainer.model)
            for name, tensor in average.state_dict().items():
                tensor.copy_(sum(torch.from_numpy(file.read(name)) for file in files) / len(files))
            self._evaluate(average, f"The average of the last {len(files)} checkpoints")

    def _is_finite(self) -> bool:
        return all(weight.isfinite().all() for weight in self.trainer.model.parameters())

    def _save(self, is_last: bool = False) -> None:
        """Write a checkpoint, unless it would put broken weights over good ones."""
        before, state = time.monotonic(), self.state
        if not self._is_finite():
            return
        state.seconds = self._seconds()
        self._history.save()
        if is_last:
            state.written = self.folder.digests()
        save_checkpoint(self.folder.checkpoint, self.trainer, state)
        for path in self.folder.training.glob("weights-*.safetensors"):
            step = path.stem.removeprefix("weights-")
            if step.isdecimal() and int(step) not in state.averaged_steps:
                path.unlink()
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - before

    def _diverged(self) -> UserError:
        kept = "The last good checkpoint is kept." if self.folder.checkpoint.exists() else ""
        return UserError(
            f"Training stopped at step {self.state.step}: the loss is no longer finite "
            f"({self.state.skipped} steps skipped).",
            f"{kept} Try a lower {{learning_rate}}, with a new {{out}}.".lstrip(),
        )
