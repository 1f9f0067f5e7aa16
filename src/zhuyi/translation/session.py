"""The one loop from texts to results: in blocks, with a report and a summary of what to check."""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, islice

from zhuyi import languages
from zhuyi.errors import Message
from zhuyi.translation.any_source import sources_of
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.remembering.memory import Match
from zhuyi.translation.report import Place, Report, Row, as_reviewed
from zhuyi.translation.review import Review, Summary, reviews
from zhuyi.translation.runs import Runs, as_text, outline
from zhuyi.translation.translator import TextTranslator, as_runs

Progress = Callable[[int, int], object]  # the characters that are done, and all that are known of

_PROGRESS_STEPS = 50
_MIN_STEP_CHARACTERS = 2000  # less would leave the engine's batches half empty

log = logging.getLogger(__name__)


@dataclass
class Session:
    translator: TextTranslator
    options: Options
    report: Report | None = None
    summary: Summary = field(default_factory=Summary)
    progress: Progress | None = None
    characters_per_block: int = sys.maxsize  # smaller blocks show progress more often
    notices: list[Message] = field(default_factory=list)  # about files, and not about one text
    detects_source: bool = False  # `source_lang` was "auto"
    is_settled: bool = False  # the text has had its say about the languages
    _done: int = 0
    _expected: int = 0

    def unheard(self) -> "Session":
        """For translations that the user didn't ask for, which join no summary."""
        return replace(self, summary=Summary(), progress=None, notices=[], is_settled=True)

    def settle_languages(self, texts: Sequence[Runs]) -> None:
        """Once for an input, so that all of it goes one way."""
        if self.is_settled or not any(any(map(str.isalpha, as_text(runs))) for runs in texts):
            return
        if self.detects_source:
            whole = "\n".join(map(outline, texts[:: len(texts) // 100 + 1]))
            [source] = sources_of([whole], self.translator, self.options.target_lang)
            self.options, self.detects_source = replace(self.options, source_lang=source), False
        self.options, self.is_settled = self.translator.following(texts, self.options), True

    def translate(self, texts: Iterable[str]) -> list[str]:
        return [result.translation().text for block in self.lines(texts) for result in block]

    def lines(self, texts: Iterable[object]) -> Iterator[list[Result]]:
        """Texts that are numbered on from those before."""
        numbered = zip(count(self.summary.total + 1), texts)
        return self.blocks(({self.summary.noun: n}, as_runs(text, n)) for n, text in numbered)

    def blocks(
        self,
        texts: Iterable[tuple[Place, Runs]],
        options: Options | None = None,
        is_reported: bool = True,
    ) -> Iterator[list[Result]]:
        """Only one block of the texts is held at a time."""
        remaining = iter(texts)
        while block := self._next_block(remaining):
            places, runs = zip(*block, strict=True)
            results = self._run(runs, options)
            self.summary.add(results, places)
            if self.report and is_reported:
                self.report.add(self.rows(places, results, options or self.options))
            if self.progress:
                self._done += sum(len(as_text(each)) for each in runs)
                self.progress(self._done, self._expected)
            yield results

    def _run(self, texts: Sequence[Runs], options: Options | None) -> list[Result]:
        if options or not self.detects_source:
            if not options:
                self.settle_languages(texts)
            return self.translator.run(texts, options or self.options, self.summary.total)
        sources = sources_of([*map(outline, texts)], self.translator, self.options.target_lang)
        indices, results = defaultdict(list), dict[int, Result]()
        for index, source in enumerate(sources):
            indices[source].append(index)
        for source, own in indices.items():
            options = replace(self.options, source_lang=source)
            found = self.translator.run([texts[i] for i in own], options, self.summary.total)
            results |= zip(own, found, strict=True)
        return [results[index] for index in range(len(texts))]

    def expect(self, characters: int) -> None:
        """Tell the progress callback of more to come."""
        self._expected += characters
        if self.progress:
            self.characters_per_block = max(self._expected // _PROGRESS_STEPS, _MIN_STEP_CHARACTERS)
            self.progress(self._done, self._expected)

    def _next_block(self, texts: Iterator[tuple[Place, Runs]]) -> list[tuple[Place, Runs]]:
        block, room = [], self.characters_per_block
        for place, runs in islice(texts, self.translator.lines_per_block):
            block.append((place, runs))
            if (room := room - len(as_text(runs))) <= 0:
                break
        return block

    def rows(
        self, places: Iterable[Place], results: Sequence[Result], options: Options
    ) -> list[Row]:
        target = self.translator.only_target(options)
        language = (target and languages.recognise(target)) or target or ""
        rows = []
        for place, result, review in zip(places, results, reviews_of(results), strict=True):
            review = as_reviewed(review, result)
            similar = self.similar(review.source) if result.tasks else None
            rows.append(Row(place, review, language, similar=similar))
        return rows

    def similar(self, source: str) -> Match | None:
        return self.options.memory.similar(source) if self.options.memory else None

    def add_notices(self, file: str, notices: Iterable[Message]) -> None:
        for notice in dict.fromkeys(notices):
            self.notices.append(notice)
            if self.report:
                self.report.add(
                    [Row({"file": file}, Review("", "", 1.0, [Concern("file", notice)], []))]
                )

    def log(self, details: Message) -> None:
        """`details` says where all the warnings can be read."""
        target = self.translator.only_target(self.options)
        for notice in (*self.notices, *self.summary.notices(target, details)):
            log.warning(notice)


def reviews_of(results: Sequence[Result]) -> Iterator[Review]:
    """With a detected source, one block may have gone through several models."""
    for _, own in groupby(results, lambda result: result.runner):
        yield from reviews(list(own))
