"""Which changes of settings a run can go on with."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from zhuyi.errors import require
from zhuyi.models.config import PRESETS
from zhuyi.models.folder import WEIGHTS
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.training.plan import DEFAULT_MAX_LENGTH, Plan, budget
from zhuyi.training.saving.checkpoint import read_state
from zhuyi.training.saving.run_folder import RunFolder, as_record
from zhuyi.training.settings import PATH_KEYS, TrainSettings, named

_BUDGETS = ("minutes", "steps")
_ADJUSTABLE = ("patience", "valid_every")  # these change no update
_SET_BY_BUDGET = ("warmup_steps", "dropout", "weight_decay", "valid_every")
# Data is compared by content, not by path.
_FREE = {*PATH_KEYS, *_ADJUSTABLE, "out", "encoding", "columns", "validation", "device", "threads"}
_FREE |= {"save_every", "keep_snapshots", "dry_run"}

log = logging.getLogger(__name__)


def has_ended(settings: TrainSettings, folder: RunFolder) -> bool:
    """Whether the run has spent this budget, and its model is there."""
    finished = read_state(folder.checkpoint).finished
    return finished == budget(settings, folder.read_plan()) and (folder.out / WEIGHTS).exists()


def require_same_run(
    settings: TrainSettings, folder: RunFolder, model: StoredModel, fresh: Plan
) -> None:
    """Refuse any setting that changes the run. `fresh` is the plan that a new run would get."""
    saved, before, now = folder.read_plan(), folder.read_asked(), as_record(settings)
    in_effect = _in_effect(settings, saved, model, before)
    defaults = _in_effect(settings, replace(fresh, augment=saved.augment), model, {})
    differences = []
    for key in sorted((before.keys() | now.keys()) - _FREE):
        old, new = before.get(key), now.get(key)
        if key in _BUDGETS:
            unbudgeted = not before.keys() & _BUDGETS
            changed = not unbudgeted and (bool(old) != bool(new) or (old and new < old))
        elif key in ("init", "teacher") and old and new:
            changed = Path(old).resolve() != Path(new).resolve()
        elif new is None:
            changed = old != defaults.get(key)
        else:
            changed = new != (in_effect.get(key) if old is None else old)
        if changed:
            old, new = ("unset" if value is None else value for value in (old, new))
            change = f"was {old} and is now {new}".replace("{", "{{").replace("}", "}}")
            differences.append(f"{named(key)} {change}")
    require(
        not differences,
        f"{folder.out} holds another run:",
        f"{'; '.join(differences)}.",
        "Choose another {out}. Only a larger {minutes} or {steps} continues a run.",
    )


def continued_plan(settings: TrainSettings, folder: RunFolder, fresh: Plan) -> Plan:
    """The saved plan, adjusted to a larger budget."""
    before, now = folder.read_asked(), as_record(settings)
    plan = replace(folder.read_plan(), **{key: now[key] for key in _ADJUSTABLE if key in now})
    if all(before.get(key) == now.get(key) for key in _BUDGETS):
        return plan
    changes = {
        k: v for k, v in asdict(fresh).items() if k in _SET_BY_BUDGET and v != getattr(plan, k)
    }
    shown = ", ".join(f"{key} {getattr(plan, key)} → {value}" for key, value in changes.items())
    if changes:
        log.warning("The plan follows the larger budget: %s.", shown)
    return replace(plan, **changes)


def _in_effect(
    settings: TrainSettings, plan: Plan, model: StoredModel, asked: dict[str, Any]
) -> dict[str, Any]:
    """The value that each unset flag has in this run."""
    config, tokenizer, direction = asdict(model.config), model.tokenizer, model.directions[0]
    presets = [
        name for name, shape in PRESETS.items() if shape.get("d_model", 512) == config["d_model"]
    ]
    return (
        config
        | asdict(plan)
        | {
            "preset": asked.get("preset") or (presets or ["tiny"])[0],
            "max_length": DEFAULT_MAX_LENGTH,
            "source_lang": direction.source,
            "target_lang": direction.target,
            "vocabulary": getattr(tokenizer, "source_unit", "subwords"),
            "target_vocabulary": getattr(tokenizer, "target_unit", "subwords"),
            "weights": [1.0] * len(settings.training_sets),
            "both_ways": False,
            "clean": not isinstance(tokenizer, Symbols),
            "split_digits": True,
            "tag_back_translations": True,
            "separate_vocabularies": not tokenizer.is_shared,
            "split": model.split is not False,
        }
    )
