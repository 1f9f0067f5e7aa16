"""A training run from start to end: prepare or resume, then loop."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Unpack

import torch

from zhuyi.engines.devices import rough_flops
from zhuyi.errors import Message
from zhuyi.keywords import PathName, named_keywords
from zhuyi.models.directions import describe
from zhuyi.models.folder import read_description
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.nn.loading import Module, load_transformer, make_module
from zhuyi.settings import user_path
from zhuyi.system import usable_cores
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.keywords import TrainKeywords
from zhuyi.training.loop import Loop, follow
from zhuyi.training.optimizing import kernels
from zhuyi.training.optimizing.batches import Pools
from zhuyi.training.optimizing.packing import is_packable
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.preparing.prepare import Preparation
from zhuyi.training.preparing.resuming import has_ended
from zhuyi.training.report import clock
from zhuyi.training.saving.checkpoint import RunState, load_checkpoint, read_state
from zhuyi.training.saving.history import Row, read_history
from zhuyi.training.saving.model_files import ModelFiles, subclass_name
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.training.settings import TrainSettings, gather
from zhuyi.training.validation import Validator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult:
    out: Path
    steps: int
    skipped_steps: int
    best: dict[str, float]  # step, loss, bleu and exact_match of the saved model, if validated
    interrupted: bool  # by Ctrl-C or SIGTERM; the same call resumes
    history: list[Row] = field(default_factory=list, repr=False)

    def __fspath__(self) -> str:
        """A result serves wherever its folder does, as in `zhuyi.load(result)`."""
        return str(self.out)


@named_keywords
def train(
    *,
    recipe: PathName | None = None,
    data: PathName | None = None,
    **settings: Unpack[TrainKeywords],
) -> TrainResult:
    """Do what `zhuyi train` does. The keywords are its flags, with `_` for `-`.

    `model` is a `zhuyi.nn.Transformer` to train in place, or a class to build from the config, or
    the settings of a recipe's `[model]` table.
    """
    started = time.monotonic()
    model = settings.get("model")
    module = model if callable(model) else None
    options = {**settings, "model": None} if module is not None else settings
    recipe_path, data_path = (user_path(path) if path else None for path in (recipe, data))
    return run(gather(options, recipe_path, data_path), started, module)


def run(
    settings: TrainSettings, started: float, module: Module | None = None, alone: bool = False
) -> TrainResult:
    group = ProcessGroup(settings.device or "auto", alone or bool(settings.dry_run))
    hardware = _hardware(settings, group)
    if settings.dry_run:
        return _dry_run(settings, module, hardware, group)
    assert settings.out
    folder = RunFolder(settings.out)
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(group.joined())
        if group.is_leader:
            # The data is read before the folder is made, so that bad data leaves nothing.
            preparation = Preparation(settings, folder, hardware, module, _train_reverse)
            stack.enter_context(folder.claimed())
            stack.enter_context(_leaving_no_text(folder))
            preparation.run()
            del preparation
        group.wait_for_preparation()

        plan, state = folder.read_plan(), read_state(folder.checkpoint)
        if has_ended(settings, folder):
            log.info(
                Message("This run has ended.", "A larger {minutes} or {steps} would train on.")
            )
            return _result(folder, state, interrupted=False)
        dataset = stack.enter_context(closing(Dataset(folder.dataset, settings.weights)))
        stored = read_description(folder.out)
        model = _initial_model(settings, stored, plan, module, folder).to(group.device)
        packs = not hardware.on_cpu and (module is None or is_packable(model))
        pools = Pools(dataset, stored, plan, whole_epochs=not (packs or plan.augment))
        trainer = Trainer(model, pools, plan, hardware, group, packs)
        stack.enter_context(closing(trainer))
        if folder.checkpoint.exists():
            load_checkpoint(folder.checkpoint, trainer)
        validator = Validator(stored, dataset.valid, plan.valid_size, hardware.threads)
        if not group.is_leader:
            follow(trainer, validator, group)
            return TrainResult(folder.out, state.step, state.skipped, {}, interrupted=False)

        _log_plan(settings, stored, plan, dataset, group, hardware)
        if state.step:
            log.info("Resuming from step %d, after %s.", state.step, clock(state.seconds))
        subclass = None if module is None else subclass_name(model)
        files = ModelFiles(folder, stored, subclass, settings.keep_snapshots or 0)
        ended = Loop(settings, plan, files, trainer, validator, group, state, started).run()
    _log_summary(settings, folder, state, dataset)
    return _result(folder, state, interrupted=not ended)


def _result(folder: RunFolder, state: RunState, interrupted: bool) -> TrainResult:
    best, history = state.best or {}, read_history(folder.history)
    return TrainResult(folder.out, state.step, state.skipped, best, interrupted, history)


@contextmanager
def _leaving_no_text(folder: RunFolder) -> Iterator[None]:
    """A finished run keeps no text, unless Ctrl-C stops it while it prepares to train on."""
    is_interrupted = False
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        is_interrupted = True
        raise
    finally:
        if not is_interrupted and read_state(folder.checkpoint).finished:
            folder.remove_text()


def _hardware(settings: TrainSettings, group: ProcessGroup) -> Hardware:
    cores = max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    return Hardware(
        on_cpu=group.device.type == "cpu",
        threads=settings.threads or cores,
        processes=group.size,
        device_flops=rough_flops(group.device),
        instructions=next(iter(kernels.instruction_sets()), ""),
    )


def _train_reverse(settings: TrainSettings) -> Path:
    log.info("Training a model of the reverse direction, to back-translate with.")
    result = run(settings, time.monotonic(), alone=True)
    if result.interrupted:
        raise KeyboardInterrupt
    return result.out


def _initial_model(
    settings: TrainSettings,
    stored: StoredModel,
    plan: Plan,
    module: Module | None,
    folder: RunFolder,
) -> Transformer:
    model = make_module(module, stored.config, plan.seed)
    if settings.init and not folder.checkpoint.exists():
        initial = open_model(settings.init, as_subclass=module is not None)
        load_transformer(initial, model, may_add_weights=True)
    return model


def _dry_run(
    settings: TrainSettings, module: Module | None, hardware: Hardware, group: ProcessGroup
) -> TrainResult:
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        with folder.claimed():
            Preparation(settings, folder, hardware, module, _train_reverse).run()
        stored, dataset = read_description(folder.out), Dataset(folder.dataset)
        _log_plan(settings, stored, folder.read_plan(), dataset, group, hardware)
    log.info("This was a dry run, so nothing was trained or written.")
    return TrainResult(settings.out or Path(), 0, 0, {}, interrupted=False)


def _log_plan(
    settings: TrainSettings,
    stored: StoredModel,
    plan: Plan,
    dataset: Dataset,
    group: ProcessGroup,
    hardware: Hardware,
) -> None:
    validation = "given" if settings.validation_sets else "from the corpus"
    log.info(
        "Data: %s training pairs; %s validation pairs, %s.",
        *(f"{len(dataset):,}", f"{len(dataset.valid):,}", validation),
    )
    log.info("Model: %s; %s.", stored.summary, describe(stored.directions))
    unused = () if hardware.on_cpu else ("kernels", "instructions")
    shown = {
        k: v for k, v in asdict(plan).items() if k not in ("default_steps", *unused) and v != ""
    }
    log.info("Plan: %s.", ", ".join(f"{key} {value}" for key, value in shown.items()))
    budgets = [f"{settings.minutes:g} minutes"] if settings.minutes else []
    if settings.steps or not budgets:
        budgets.append(f"{settings.steps or plan.default_steps:,} steps")
    log.info(
        "Budget: %s, on %s, with %d process(es) of %d thread(s).",
        *(" or ".join(budgets), group.device, group.size, hardware.threads),
    )


def _log_summary(
    settings: TrainSettings, folder: RunFolder, state: RunState, dataset: Dataset
) -> None:
    epochs = state.tokens / dataset.epoch_tokens
    skipped = f", {state.skipped} of them skipped" if state.skipped else ""
    log.info("%d steps%s, %.1f epochs, in %s.", state.step, skipped, epochs, clock(state.seconds))
    if best := state.best:
        log.info(
            "%s holds the model of step %d: validation BLEU %.2f, exact match %.1f%% (greedy).",
            *(folder.out, best["step"], best["bleu"], best["exact_match"]),
        )
        if best["step"] == 0 < state.step:
            text = f"Fine-tuning never beat {settings.init} on the validation set"
            text += f", so {folder.out} holds the original weights."
            log.warning(Message(text, "Try more data, or another {learning_rate}."))
    elif state.step:
        log.info("%s holds the model as it stands, not yet validated.", folder.out)
