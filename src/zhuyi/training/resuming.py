"""Which changes of settings a run can go on with."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from zhuyi.errors import require
from zhuyi.models.config import PRESETS
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.training.dataset import Dataset
from zhuyi.training.plan import DEFAULT_MAX_LENGTH, Hardware, Plan, make_plan
from zhuyi.training.run_folder import RunFolder, as_record
from zhuyi.training.settings import PATH_KEYS, TrainSettings, flag

_BUDGETS = ("minutes", "steps")
_ADJUSTABLE = ("patience", "valid_every", "compile", "cuda_graphs")  # these change no update
_SET_BY_BUDGET = ("warmup_steps", "dropout", "weight_decay", "valid_every")
# Data is compared by content, not by path.
_FREE = {*PATH_KEYS, *_ADJUSTABLE, "out", "encoding", "columns", "validation", "device", "threads"}
_FREE |= {"save_every", "keep_snapshots", "dry_run"}

log = logging.getLogger(__name__)


def continued_plan(
    settings: TrainSettings,
    folder: RunFolder,
    model: StoredModel,
    dataset: Dataset,
    hardware: Hardware,
) -> Plan:
    """The saved plan, adjusted to a larger budget. Any setting that changes the run is refused."""
    saved, before, now = folder.read_plan(), folder.read_asked(), as_record(settings)
    fresh = make_plan(settings, model.config, dataset, hardware)
    in_effect = _in_effect(saved, model, dataset, before)
    defaults = _in_effect(replace(fresh, augment=saved.augment), model, dataset, {})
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
            differences.append(f"{flag(key)} was {old} and is now {new}")
    require(
        not differences,
        f"{folder.out} holds another run: {'; '.join(differences)}. Choose another --out. "
        "Only a larger --minutes or --steps continues a run.",
    )
    plan = replace(saved, **{key: now[key] for key in _ADJUSTABLE if key in now})
    if all(before.get(key) == now.get(key) for key in _BUDGETS):
        return plan
    changes = {
        k: v for k, v in asdict(fresh).items() if k in _SET_BY_BUDGET and v != getattr(plan, k)
    }
    shown = ", ".join(f"{key} {getattr(plan, key)} → {value}" for key, value in changes.items())
    if changes and model.split is None:  # a run of format 1 goes on as it would have
        log.warning(
            "This run keeps its first plan. A new run with this budget would change: %s.", shown
        )
        return plan
    if changes:
        log.warning("The plan follows the larger budget: %s.", shown)
    return replace(plan, **changes)


def _in_effect(
    plan: Plan, model: StoredModel, dataset: Dataset, asked: dict[str, Any]
) -> dict[str, Any]:
    """The value that each unset flag has in this run."""
    config, tokenizer, direction = asdict(model.config), model.tokenizer, model.directions[0]
    is_text, is_format_1 = not isinstance(tokenizer, Symbols), model.split is None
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
            "weights": [1.0] * len(dataset.sizes),
            "both_ways": False,
            "clean": is_text and not is_format_1,
            "split_digits": not is_format_1,
            "split": model.split is not False,
        }
    )
