"""A training run from start to end: prepare or resume, then loop."""

import logging
import os
import shutil
import time
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import torch

from zhuyi.engines.torch_engine import load_transformer
from zhuyi.keywords import named_keywords
from zhuyi.models.directions import Direction, choose
from zhuyi.models.folder import read_description, write_description
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.settings import user_path
from zhuyi.system import usable_cores
from zhuyi.training import plan as planning
from zhuyi.training.checkpoint import RunState, load_checkpoint
from zhuyi.training.corpus import Survey, survey, with_languages_of_headers
from zhuyi.training.dataset import Dataset, write_dataset
from zhuyi.training.keywords import TrainKeywords
from zhuyi.training.loop import Loop, follow
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.process_group import ProcessGroup
from zhuyi.training.report import clock
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.settings import TrainSettings, gather
from zhuyi.training.trainer import Trainer
from zhuyi.training.validation import Validator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult:
    out: Path
    steps: int
    skipped_steps: int
    best: dict[str, float]  # step, loss, bleu and exact_match of the saved model, if validated
    interrupted: bool  # by Ctrl-C or SIGTERM; the same call resumes

    def __fspath__(self) -> str:
        """A result serves wherever its folder does, as in `zhuyi.load(result)`."""
        return str(self.out)


@named_keywords
def train(
    *,
    recipe: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    **settings: Unpack[TrainKeywords],
) -> TrainResult:
    """Do what `zhuyi train` does. The keywords are its flags, with `_` for `-`."""
    started = time.monotonic()
    recipe_path, data_path = (user_path(path) if path else None for path in (recipe, data))
    return run(gather(settings, recipe_path, data_path), started)


def run(settings: TrainSettings, started: float) -> TrainResult:
    assert settings.out
    folder, group = RunFolder(settings.out), ProcessGroup(settings.device or "auto")
    cores = max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    hardware = Hardware(group.device.type == "cpu", settings.threads or cores, group.size)
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(group.joined())
        if group.is_leader:
            named = with_languages_of_headers(settings)
            found = survey(named)
            stack.enter_context(folder.claimed())
            _prepare(settings, named, found, folder, hardware)
            del found
        group.broadcast()  # the others wait here for the files

        plan, dataset = folder.read_plan(), Dataset(folder.dataset)
        config, tokenizer, directions = read_description(folder.out)
        if settings.init and not folder.checkpoint.exists():
            model = load_transformer(replace(open_model(settings.init), config=config))
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(plan.seed)
                model = Transformer(config)
        model.to(group.device)
        trainer = Trainer(model, dataset, settings.weights, plan, hardware, group)
        stack.enter_context(closing(trainer))
        resuming = folder.checkpoint.exists()
        state = load_checkpoint(folder.checkpoint, trainer) if resuming else RunState()
        if not group.is_leader:
            follow(trainer, group)
            return TrainResult(folder.out, state.step, state.skipped, {}, interrupted=False)

        def read(name: str) -> Any:
            return model.state_dict()[name].cpu().numpy()

        stored = StoredModel(str(folder.out), config, tokenizer, directions, read)
        _log_plan(settings, stored, plan, dataset, group, hardware)
        if state.step:
            log.info("Resuming from step %d, after %s.", state.step, clock(state.seconds))
        validator = Validator(stored, dataset.valid, plan.valid_size, hardware.threads)
        ended = Loop(settings, plan, folder, trainer, validator, group, state, started).run()
    _log_summary(folder, state, dataset)
    return TrainResult(folder.out, state.step, state.skipped, state.best or {}, not ended)


def _prepare(
    asked: TrainSettings,
    settings: TrainSettings,
    found: Survey,
    folder: RunFolder,
    hardware: Hardware,
) -> None:
    """Write the tokenizer, the token ids and, last, the plan, unless they are there."""
    resuming = folder.record.exists()
    if resuming:
        folder.check_same_run(asked, found.digests)
        config, tokenizer, (direction, *_) = read_description(folder.out)
    elif settings.init:
        initial = open_model(settings.init)
        config, tokenizer = initial.config, initial.tokenizer
        direction = _direction_to_tune(settings, initial)
    else:
        preset = planning.choose_preset(settings, found, hardware)
        planning.choose_config(settings, preset, 1)  # a wrong shape is refused before the slow part
        tokenizer = planning.learn_tokenizer(settings, found, preset)
        size = len(tokenizer.target_pieces)
        if size < (settings.vocab_size or 0):
            log.info(
                "The corpus yields only %d of the %d tokens allowed.", size, settings.vocab_size
            )
        config = planning.choose_config(settings, preset, size)
        direction = Direction(settings.source_lang, settings.target_lang)
    if not resuming:
        shutil.rmtree(folder.dataset, ignore_errors=True)
    if not folder.dataset.exists():
        longest = min(settings.max_length or planning.DEFAULT_MAX_LENGTH, config.max_length)
        write_dataset(folder.dataset, settings, found, tokenizer, direction.prefix, longest)
    if resuming:
        plan = folder.read_plan()
    else:
        dataset = Dataset(folder.dataset)
        plan = planning.make_plan(settings, config, dataset, hardware)
        config = planning.fit_to_data(config, plan, dataset, fresh=not settings.init)
        write_description(folder.out, config, tokenizer, [direction])
    folder.write_record(asked, found.digests, plan)


def _direction_to_tune(settings: TrainSettings, initial: StoredModel) -> Direction:
    """A tag or prefix has to be one that the model knows. Without any, it may learn a new pair."""
    source, target = settings.source_lang, settings.target_lang
    direction = initial.directions[0]
    if any(each.prefix for each in initial.directions):
        direction = choose(initial.directions, source, target, initial.name)
    return Direction(source or direction.source, target or direction.target, direction.prefix)


def _log_plan(
    settings: TrainSettings,
    stored: StoredModel,
    plan: Plan,
    dataset: Dataset,
    group: ProcessGroup,
    hardware: Hardware,
) -> None:
    validation = "given" if settings.valid_source or settings.valid_corpus else "held out"
    log.info(
        "Data: %s training pairs; %s validation pairs, %s.",
        *(f"{len(dataset):,}", f"{len(dataset.valid):,}", validation),
    )
    log.info("Model: %s.", stored.summary)
    shown = {key: value for key, value in asdict(plan).items() if key != "default_steps"}
    log.info("Plan: %s.", ", ".join(f"{key} {value}" for key, value in shown.items()))
    budgets = [f"{settings.minutes:g} minutes"] if settings.minutes else []
    if settings.steps or not budgets:
        budgets.append(f"{settings.steps or plan.default_steps:,} steps")
    log.info(
        "Budget: %s, on %s, with %d process(es) of %d thread(s).",
        *(" or ".join(budgets), group.device, group.size, hardware.threads),
    )


def _log_summary(folder: RunFolder, state: RunState, dataset: Dataset) -> None:
    epochs = state.tokens / int(dataset.lengths[:, 1].sum(dtype=int))
    skipped = f", {state.skipped} of them skipped" if state.skipped else ""
    log.info("%d steps%s, %.1f epochs, in %s.", state.step, skipped, epochs, clock(state.seconds))
    if best := state.best:
        log.info(
            "%s holds the model of step %d: validation BLEU %.2f, exact match %.1f%% (greedy).",
            *(folder.out, best["step"], best["bleu"], best["exact_match"]),
        )
    elif state.step:
        log.info("%s holds the model as it stands, not yet validated.", folder.out)
