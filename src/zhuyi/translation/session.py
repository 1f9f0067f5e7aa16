"""The one loop from texts to results: in blocks, with a report and a summary of what to check."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from zhuyi.errors import Message
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.report import Report
from zhuyi.translation.review import Review, Summary, reviews
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.translator import TextTranslator, as_runs

Place = Mapping[str, object]  # where a text stands, such as {"line": 3}

log = logging.getLogger(__name__)


@dataclass
class Session:
    translator: TextTranslator
    options: Options
    report: Report | None = None
    summary: Summary = field(default_factory=Summary)
    characters_per_block: int = sys.maxsize  # smaller blocks show progress more often
    notices: list[Message] = field(default_factory=list)  # about files, and not about one text

    def translate(self, texts: Iterable[str]) -> list[str]:
        return [result.translation().text for block in self.lines(texts) for result in block]

    def lines(self, texts: Iterable[object]) -> Iterator[list[Result]]:
        """Texts that are numbered on from those before."""
        numbered = zip(count(self.summary.total + 1), texts)
        return self.blocks(({self.summary.noun: n}, as_runs(text, n)) for n, text in numbered)

    def blocks(
        self, texts: Iterable[tuple[Place, Runs]], options: Options | None = None
    ) -> Iterator[list[Result]]:
        """Only one block of the texts is held at a time."""
        remaining = iter(texts)
        while block := self._next_block(remaining):
            places, runs = zip(*block, strict=True)
            results = self.translator.run(runs, options or self.options, self.summary.total)
            self.summary.add(results, places)
            if self.report:
                self.report.add(zip(places, reviews(results), strict=True))
            yield results

    def _next_block(self, texts: Iterator[tuple[Place, Runs]]) -> list[tuple[Place, Runs]]:
        block, characters, most = [], 0, self.translator.lines_per_block
        for place, runs in texts:
            block.append((place, runs))
            characters += len(as_text(runs))
            if len(block) == most or characters >= self.characters_per_block:
                break
        return block

    def add_notices(self, file: str, notices: Iterable[Message]) -> None:
        for notice in dict.fromkeys(notices):
            self.notices.append(notice)
            if self.report:
                review = Review("", "", 1.0, [Concern("file", notice)], [])
                self.report.add([({"file": file}, review)])

    def log(self, details: Message) -> None:
        """`details` says where all the warnings can be read."""
        target = self.translator.only_target(self.options)
        for notice in (*self.notices, *self.summary.notices(target, details)):
            log.warning(notice)
