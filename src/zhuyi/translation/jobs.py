"""Texts as independent tasks, and their results put together again."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zhuyi.search.rules import Hypothesis, Request
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.runs import Run, Runs, as_text, as_written, merged, text_run, ungrouped
from zhuyi.translation.scheduling.runner import Runner
from zhuyi.translation.segmenting.layout import Layout
from zhuyi.translation.segmenting.segments import Presenter, Segment

_WIDE_STOP = re.compile("[。！？；：][”’」』）\"')]*$")  # it holds its own space


class Translation(NamedTuple):
    text: str
    score: float  # log_prob with the length penalty; the mean, if the text went in parts
    log_prob: float


class Answer(NamedTuple):
    """One translation of one segment."""

    runs: Runs
    hypothesis: Hypothesis
    concerns: Sequence[Concern] = ()


@dataclass(eq=False)
class Task:
    """One segment on its way through the model."""

    segment: Segment
    request: Request
    presenter: Presenter
    layout: Layout
    answers: list[Answer] = field(default_factory=list)  # best first

    @property
    def concerns(self) -> Sequence[Concern]:
        """About the best answer."""
        return self.answers[0].concerns


@dataclass
class Result:
    """One text's layout, and its tasks once they have run."""

    layout: Layout
    tasks: Sequence[Task]
    runner: Runner  # of the model that translates it
    earlier: "Result | None" = None  # its way into English, if it has come through that

    @property
    def count(self) -> int:
        """The n-th translation of a text joins the n-th answer of each of its segments."""
        return max([len(task.answers) for task in self.tasks], default=1)

    def answers(self, rank: int = 0) -> list[Answer]:
        return [task.answers[min(rank, len(task.answers) - 1)] for task in self.tasks]

    def runs(self, rank: int = 0) -> Runs:
        answers, pieces = self.answers(rank), self.layout.pieces
        if len(pieces) == len(answers) == 1:  # the usual line: one bare sentence
            return ungrouped(answers[0].runs)
        waiting, runs, between, last = iter(answers), [], list[Run](), ""
        for piece in pieces:
            if isinstance(piece, Run):
                between.append(text_run(piece.text) if piece.kind == "term" else piece)
                continue
            answer = next(waiting).runs
            runs += [*_joined(last, between, as_text(answer)), *answer]
            between, last = [], as_text(answer)
        return ungrouped(merged([*runs, *_joined(last, between, "")]))

    def translation(self, rank: int = 0) -> Translation:
        found = [answer.hypothesis for answer in self.answers(rank)]
        score = sum([each.score for each in found]) / max(len(found), 1)
        return Translation(as_text(self.runs(rank)), score, sum([each.log_prob for each in found]))

    def translations(self) -> list[Translation]:
        return [self.translation(rank) for rank in range(self.count)]

    def sentences(self, rank: int = 0) -> list[tuple[str, str]]:
        """Each translated sentence beside its source."""
        pairs = zip(self.tasks, self.answers(rank), strict=True)
        return [(as_written(task.segment.runs), as_text(answer.runs)) for task, answer in pairs]

    def concerns_of(self, rank: int) -> list[Concern]:
        own = [*self.layout.concerns, *(c for each in self.answers(rank) for c in each.concerns)]
        return list(dict.fromkeys([*self.earlier.concerns, *own] if self.earlier else own))

    @property
    def concerns(self) -> list[Concern]:
        return self.concerns_of(0)

    @property
    def confidence(self) -> float:
        """The geometric mean of the tokens' probabilities, times the share that was translated.

        A sentence that is copied counts as 0. Numbers, codes and marks need no translating.
        """
        found = [answer.hypothesis for answer in self.answers()]
        tokens = sum(len(h.ids) + 1 for h in found) - sum(t.request.unscored for t in self.tasks)
        own = math.exp(sum(h.log_prob for h in found) / max(tokens, 1))
        skipped = self.layout.already_translated
        skipped += sum(concern.kind == "language" for concern in self.layout.concerns)
        pairs = zip(self.tasks, self.sentences(), strict=True)
        copied = skipped + sum(task.presenter.translates and a == b for task, (a, b) in pairs)
        own *= 1 - copied / max(skipped + len(self.tasks), 1)
        return own * self.earlier.confidence if self.earlier else own


def _joined(last: str, between: Runs, following: str) -> Runs:
    """Chinese has no space between sentences, and English needs one: before any opening tag."""
    if any(run.kind == "point" and run.text[-1:] in ("{", "}") for run in between):
        return between  # the syntax of an ICU message
    words = [index for index, run in enumerate(between) if run.kind == "text"]
    copied = as_text([between[index] for index in words])
    is_closed = any(run.kind == "close" and run.text[-1:] not in ("", ">") for run in between)
    if following and not copied.strip(" ") and _WIDE_STOP.search(last) and not is_closed:
        return [run for run in between if run.kind != "text"]
    runs = list(between)
    if copied.strip() and re.search(r"[.!?]$", copied) and needs_space(copied, following):
        runs.insert(words[-1] + 1, text_run(" "))
    if needs_space(last, copied or following) and (not copied or copied[0].isalnum()):
        place = next((i for i, run in enumerate(runs) if run.kind in ("open", "text")), len(runs))
        runs.insert(place, text_run(" "))
    return runs
