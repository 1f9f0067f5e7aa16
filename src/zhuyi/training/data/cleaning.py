"""Find the pairs that would teach a model the wrong thing, and lines that are out of step."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import correlation

import numpy as np
from numpy.typing import NDArray

from zhuyi.errors import Message
from zhuyi.training.data.corpus import Corpus, Pair
from zhuyi.training.data.task import WORD, main_language, stays_in_one_language
from zhuyi.translation.checking.detector import detect

COPY, DUPLICATE = "copied from the source", "duplicated"
LANGUAGE, RATIO = "in the wrong language", "with a wild length ratio"
SLIPPED = "out of step"

_EXAMPLES = 3
_SAMPLE_PAIRS = 3000
_LANGUAGE_MARGIN = 5  # in log-probability, over the expected language
_LARGEST_SHIFT = 5
_SLIP_EVIDENCE = 50
_SLIP_MARGIN = 15  # pairs on each side, since lengths tell its ends only roughly

log = logging.getLogger(__name__)


class Cleaner:
    """Every test is relative to what is usual in this corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, settings, sample = corpus, corpus.settings, corpus.pairs(_SAMPLE_PAIRS)
        self._copies_are_right = stays_in_one_language(
            sample, settings.source_lang, settings.target_lang
        )
        self._is_first = np.zeros(len(corpus), bool)
        self._is_first[np.unique(corpus.hashes, return_index=True)[1]] = True
        lengths = np.log(np.array(corpus.sizes, np.float32).reshape(-1, 2) + 4)
        self._is_wild = _wild_ratios(lengths)
        # Synthetic pairs are in step, and their languages are the ones that were asked for.
        is_given, (sources, targets) = corpus.origin == "given", zip(*sample, strict=True)
        self._sides = (_Side(sources, targets), _Side(targets, sources)) if is_given else ()
        self._slips = find_slips(lengths) if is_given else []
        self._is_slipped = np.zeros(len(corpus), bool)
        for first, last, _ in self._slips:
            self._is_slipped[max(first - _SLIP_MARGIN, 0) : last + _SLIP_MARGIN + 1] = True
        self.dropped: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}

    def fault(self, index: int, pair: Pair) -> str | None:
        if self._is_slipped[index]:
            return SLIPPED
        if not self._is_first[index]:
            return DUPLICATE
        if not self._copies_are_right and _is_copy(pair):
            return COPY
        if self._is_wild[index]:
            return RATIO
        if any(map(_Side.is_foreign, self._sides, pair)):
            return LANGUAGE
        return None

    def drops(self, index: int, pair: Pair) -> bool:
        """Whether the pair has a fault, which is then counted."""
        if fault := self.fault(index, pair):
            self.dropped[fault] += 1
            if self.dropped[fault] <= _EXAMPLES:
                example = f"line {self._corpus.lines[index]}: {pair[0][:70]!r} → {pair[1][:70]!r}"
                self._examples.setdefault(fault, []).append(example)
        return fault is not None

    def report(self, with_examples: bool) -> None:
        name = self._corpus.settings.name
        if self.dropped:
            counts = ", ".join(f"{count:,} {fault}" for fault, count in self.dropped.items())
            text = f"cleaning dropped {self.dropped.total():,} of {len(self._corpus):,} pairs"
            advice = (
                [] if with_examples else ["{dry_run} shows examples; {clean:False} keeps them."]
            )
            log.warning(Message(f"{text}: {counts}.", *advice, place=name))
        elif with_examples:
            log.info("%s: cleaning found nothing to drop.", name)
        for fault, examples in self._examples.items() if with_examples else ():
            log.info("  %s:\n    %s", fault.capitalize(), "\n    ".join(examples))
        for first, last, shift in self._slips:
            log.warning(
                "%s: the sides seem to slip out of step near line %d, until about line %d. The "
                "targets there stand %d line(s) too %s. Mend the files to train on those pairs.",
                *(name, self._corpus.lines[first], self._corpus.lines[last], abs(shift)),
                "late" if shift > 0 else "early",
            )


def _is_copy(pair: Pair) -> bool:
    """A name or a term may rightly be the same on both sides, but not a phrase."""
    if abs(len(pair[0]) - len(pair[1])) > 3:
        return False
    source, target = (WORD.findall(side.lower()) for side in pair)
    return source == target and len(source) > 2


def _wild_ratios(log_lengths: NDArray[np.float32]) -> NDArray[np.bool_]:
    ratios = log_lengths[:, 1] - log_lengths[:, 0]
    deviations = np.abs(ratios - np.median(ratios))
    spread = 1.4826 * float(np.median(deviations))  # the standard deviation, but robust
    wild: NDArray[np.bool_] = deviations > max(math.log(1.8), 4.5 * spread)
    # In a task such as labelling, one side's length says nothing about the other's.
    usual = log_lengths[~wild]
    related = (
        len(usual) > 20
        and np.ptp(usual[:100_000], 0).min() > 0
        and correlation(*usual[:100_000].T.tolist()) > 0.5
    )
    return wild & bool(related)


class _Side:
    def __init__(self, lines: Sequence[str], other_side: Sequence[str]) -> None:
        self._language = main_language(lines)
        # A line counts once, or foreign boilerplate would make its own words familiar.
        ours, theirs = (
            Counter(WORD.findall(" ".join(set(side)).lower())) for side in (lines, other_side)
        )
        self._known = {word for word, n in ours.items() if n > 2 and n > 4 * theirs[word]}

    def is_foreign(self, line: str) -> bool:
        if not self._language:
            return False
        words = WORD.findall(line.lower())
        # The detector is slow, and misled by names, so it sees only lines of unfamiliar words.
        if len(words) < 4 or 2 * sum(map(self._known.__contains__, words)) > len(words):
            return False
        if sum(word[0].isupper() for word in WORD.findall(line)) > 0.7 * len(words):
            return False
        return detect(line, self._language, _LANGUAGE_MARGIN) != self._language


def find_slips(log_lengths: NDArray[np.float32]) -> list[tuple[int, int, int]]:
    """Runs of pairs whose sources fit the lengths of other targets better: first, last, shift."""
    if len(log_lengths) < 50 or log_lengths.std(0).min() == 0:
        return []
    source, target = ((log_lengths - log_lengths.mean(0)) / log_lengths.std(0)).T

    def misfit(shift: int) -> NDArray[np.float32]:
        return np.minimum((source - np.roll(target, -shift)) ** 2, np.float32(4))  # type: ignore[no-any-return]

    runs, in_step = [], misfit(0)
    for shift in (*range(-_LARGEST_SHIFT, 0), *range(1, _LARGEST_SHIFT + 1)):
        # The margin keeps a corpus with unrelated lengths from drifting into a run by chance.
        gains = (in_step - misfit(shift) - 0.5).cumsum(dtype=float)
        runs += [(first, last, shift) for first, last in _climbs(np.concatenate([[0], gains]))]
    return sorted(runs)


def _climbs(totals: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    """Each stretch in which a running total gains `_SLIP_EVIDENCE`, and doesn't lose as much."""
    if (totals - np.minimum.accumulate(totals)).max() <= _SLIP_EVIDENCE:
        return
    values, low, high = [*totals.tolist(), -math.inf], 0, 0
    for index, value in enumerate(values):
        if value > values[high]:
            high = index
        elif value < max(values[low], values[high] - _SLIP_EVIDENCE):
            if values[high] - values[low] > _SLIP_EVIDENCE:
                yield low, high - 1
            low = high = index
