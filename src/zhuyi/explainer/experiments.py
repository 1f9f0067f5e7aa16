"""Translate and score sentences with parts of the model taken away, many runs to a batch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zhuyi.explainer.ablation import AblatedEngine, whole_model_parts
from zhuyi.explainer.parts import Part, Parts, names_of
from zhuyi.explainer.subject import Subject
from zhuyi.search.beam import beam_search
from zhuyi.translation.scheduling.cancellation import check_cancelled

_CACHE_BYTES_PER_BATCH = 2**26


class Trial(NamedTuple):
    source: list[int]
    target: list[int]  # the translation whose tokens are scored
    without: Parts


@dataclass(frozen=True)
class Experiment:
    without: list[str]
    translation: str  # the search's result, with those parts gone
    log_probs: list[float]  # of each token of the translation that is being explained


def one_part_at_a_time(
    subject: Subject, trials: Sequence[Trial], parts: Sequence[Part]
) -> list[list[Experiment]]:
    """For each trial: the run as it is, and then without each of `parts` as well."""
    return [
        run_experiments(
            subject, [trial, *(trial._replace(without=trial.without | {part}) for part in parts)]
        )
        for trial in trials
    ]


def run_experiments(subject: Subject, trials: Sequence[Trial]) -> list[Experiment]:
    results = zip(trials, translate(subject, trials), score(subject, trials), strict=True)
    return [Experiment(names_of(trial.without), text, scores) for trial, text, scores in results]


def translate(subject: Subject, trials: Sequence[Trial]) -> list[str]:
    tokenizer, translations = subject.stored.tokenizer, [""] * len(trials)
    for engine, indices in _batches(subject, trials):
        requests = [subject.request(trials[index].source) for index in indices]
        found = beam_search(engine, tokenizer, requests, subject.search)
        for index, [best] in zip(indices, found, strict=True):
            translations[index] = tokenizer.decode_line(best.ids)
    return translations


def score(subject: Subject, trials: Sequence[Trial]) -> list[list[float]]:
    log_probs: list[list[float]] = [[] for _ in trials]
    for engine, indices in _batches(subject, trials):
        sources, targets, _ = zip(*(trials[index] for index in indices), strict=True)
        for index, forced in zip(indices, engine.force(sources, targets), strict=True):
            log_probs[index] = subject.scores(forced)
    return log_probs


def _batches(
    subject: Subject, trials: Sequence[Trial]
) -> Iterator[tuple[AblatedEngine, list[int]]]:
    config, groups = subject.stored.config, defaultdict(list)
    for index, trial in enumerate(trials):
        groups[whole_model_parts(trial.without)].append(index)
    steps = max((subject.request(trial.source).max_length for trial in trials), default=1)
    bytes_per_step = 4 * config.decoder_layers * config.heads * (config.d_k + config.d_v)
    size = max(1, _CACHE_BYTES_PER_BATCH // (subject.beam * steps * bytes_per_step))
    for group in groups.values():
        for start in range(0, len(group), size):
            check_cancelled()
            indices = group[start : start + size]
            yield subject.engine([trials[i].without for i in indices]), indices


def affordable_parts(
    subject: Subject, trials: Sequence[Trial], parts: Sequence[Part], operations: float
) -> Sequence[Part]:
    """All the parts if their runs fit in `operations`; else without heads, then without layers."""
    tokens = sum(len(trial.source) + (subject.beam + 1) * len(trial.target) for trial in trials)
    most = operations / (2 * subject.stored.parameter_count * tokens)
    no_heads = [part for part in parts if not part.head]
    no_layers = [part for part in parts if not part.layer]
    return next((each for each in (parts, no_heads, no_layers) if len(each) <= most), [])
