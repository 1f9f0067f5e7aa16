"""Texts as independent tasks, and their results put together again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zhuyi.models.directions import Direction
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.segments import Layout, Segment
from zhuyi.translation.spans import find_spans


class Translation(NamedTuple):
    text: str
    score: float  # log_prob with the length penalty; the mean, if the text went in parts
    log_prob: float


@dataclass
class Task:
    """One segment on its way through the model."""

    segment: Segment
    request: Request
    direction: Direction
    layout: Layout
    results: list[Translation] = field(default_factory=list)


@dataclass
class Job:
    """Texts laid out for translation. Their tasks may run in any batches, with other jobs'."""

    settings: SearchSettings
    layouts: list[Layout]
    tasks: list[Task]

    def translations(self) -> list[list[Translation]]:
        """The n-th translation of a text joins the n-th result of each of its segments."""
        tasks = iter(self.tasks)
        return [
            _assemble(layout, [next(tasks).results for _ in layout.segments])
            for layout in self.layouts
        ]

    def parts(self) -> list[list[tuple[str, str]]]:
        """For each translation of each text in turn, its sentences beside their sources."""
        tasks, found = iter(self.tasks), []
        for layout in self.layouts:
            mine = [next(tasks) for _ in layout.segments]
            for rank in range(max((len(task.results) for task in mine), default=1)):
                found.append(
                    [
                        (t.segment.written or t.segment.text, t.results[: rank + 1][-1].text)
                        for t in mine
                    ]
                )
        return found


def _assemble(layout: Layout, choices: Sequence[Sequence[Translation]]) -> list[Translation]:
    if choices and layout.pieces == layout.segments[:1]:  # the usual line: one bare sentence
        return list(choices[0])
    translations = []
    for rank in range(max(map(len, choices), default=1)):
        chosen = [results[min(rank, len(results) - 1)] for results in choices]
        outputs, parts, last, gap = iter(chosen), [], "", ""
        for piece in layout.pieces:
            if isinstance(piece, str):
                gap += piece
            else:
                text = next(outputs).text
                parts += [_with_a_space(gap) if needs_space(last, text) else gap, text]
                last, gap = text, ""
        parts.append(gap)
        score = sum(each.score for each in chosen) / max(len(chosen), 1)
        translations.append(
            Translation("".join(parts), score, sum(each.log_prob for each in chosen))
        )
    return translations


def _with_a_space(gap: str) -> str:
    """Chinese has no space between sentences, and English needs one: before any opening tag."""
    spans = list(find_spans(gap))
    if sum(map(str.isspace, gap)) > sum(c.isspace() for *_, span in spans for c in span.text):
        return gap
    place = next((start for start, _, span in spans if span.kind == "open"), len(gap))
    return f"{gap[:place]} {gap[place:]}"
