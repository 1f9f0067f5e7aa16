"""The same sentences, run through each snapshot of a training run."""

import csv
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zhuyi.errors import require
from zhuyi.explainer.experiments import translate
from zhuyi.explainer.traced_run import TracedRun
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel, require_one_vocabulary
from zhuyi.models.tensors import Array

MAX_SNAPSHOTS = 40
MAX_CURVE_POINTS = 400


@dataclass(frozen=True)
class Snapshot:
    step: int
    translations: list[str]  # its own, one for each sentence
    # These two are for the explained translations, so that the rows stay the same.
    log_probs: list[list[float]]
    attention: list[Array]  # each (layers, H, T, S)


@dataclass(frozen=True)
class History:
    snapshots: list[Snapshot]
    curves: dict[str, list[tuple[int, float]]]  # the step and the value


def snapshot_folders(model: StoredModel) -> list[Path]:
    found = Path(model.name, "snapshots").glob("step-*")
    folders = sorted((path for path in found if re.fullmatch(r"step-\d+", path.name)), key=_step)
    require(
        folders,
        f"{model.name} has no snapshots, so there is no history to show.",
        "Train a model with {keep_snapshots:8}, and name its folder with {model}.",
    )
    return [folders[index] for index in _spread(len(folders), MAX_SNAPSHOTS)]


def replay(run: TracedRun, folders: list[Path]) -> History:
    model, snapshots = run.subject.stored, []
    sources, targets, _ = zip(*run.trials, strict=True)
    for folder in folders:
        stored = open_model(folder, as_subclass=run.subject.module is not None)
        require_one_vocabulary([model, stored])
        require(
            replace(stored.config, dropout=0) == replace(model.config, dropout=0),
            f"{folder} has another shape than {model.name}, so it is not from this run.",
        )
        subject = replace(run.subject, stored=stored, loaded=None)
        forced = subject.engine([run.without]).force(sources, targets, True)
        log_probs = [subject.scores(each) for each in forced]
        attention = [np.asarray(each.attention) for each in forced]
        snapshots.append(
            Snapshot(_step(folder), translate(subject, run.trials), log_probs, attention)
        )
    table = Path(model.name, "training", "history.csv")
    return History(snapshots, {name: _curve(table, name) for name in ("loss", "valid_loss")})


def _step(folder: Path) -> int:
    return int(folder.name.removeprefix("step-"))


def _spread(count: int, most: int) -> list[int]:
    """At most `most` indices, evenly spaced from the first to the last."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most))]


def _curve(table: Path, column: str) -> list[tuple[int, float]]:
    lines = table.read_text("utf-8-sig", "replace").splitlines() if table.is_file() else []
    points = []
    for row in csv.DictReader(lines):
        with suppress(KeyError, TypeError, ValueError):  # a row holds only what its step measured
            if math.isfinite(value := float(row[column])):
                points.append((int(row["step"]), value))
    return [points[index] for index in _spread(len(points), MAX_CURVE_POINTS)]
