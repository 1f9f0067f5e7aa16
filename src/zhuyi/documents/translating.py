"""Translate documents or lines that have been read, for one report and one summary."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from zhuyi import languages
from zhuyi.documents.base import Document, Passage
from zhuyi.errors import UserError, require
from zhuyi.translation.cancellation import check_cancelled
from zhuyi.translation.jobs import Result
from zhuyi.translation.report import Report
from zhuyi.translation.review import Summary, reviews
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.translator import LINES_PER_BLOCK, TextTranslator, as_runs

_Entry = tuple[int, str, Passage]  # its document's index and name, and a passage


class Translated(NamedTuple):
    document: Document
    runs: list[Runs]  # of each passage
    content: bytes


@dataclass
class DocumentTranslator:
    translator: TextTranslator
    options: dict[str, Any]  # the translator's keywords, with the glossary and the memory read
    report: Report | None = None
    summary: Summary = field(default_factory=lambda: Summary("passage"))
    characters_per_block: int = sys.maxsize  # smaller blocks show progress more often
    on_block: Callable[[Sequence[Passage], Sequence[Result]], None] | None = None

    def translate(self, documents: Sequence[tuple[str, Document]]) -> list[bytes]:
        return [each.content for each in self.translate_each(documents)]

    def translate_each(self, documents: Sequence[tuple[str, Document]]) -> list[Translated]:
        """Documents of one direction share their batches."""
        groups: dict[tuple[str | None, str | None], list[_Entry]] = defaultdict(list)
        pairs = [self._languages(name, document) for name, document in documents]
        for index, (name, document) in enumerate(documents):
            groups[pairs[index]] += [(index, name, passage) for passage in document.passages]
        translations: list[list[Runs]] = [[] for _ in documents]
        for (source, target), entries in groups.items():
            options: dict[str, Any] = {**self.options, "source_lang": source, "target_lang": target}
            options["split"] = True
            for block in _blocks(entries, self.characters_per_block):
                found = self.translator.run([passage.runs for *_, passage in block], **options)
                places = [{"file": name, "place": passage.place} for _, name, passage in block]
                self.summary.add(found, [", ".join(place.values()) for place in places])
                self._report(places, found)
                for (index, *_), result in zip(block, found, strict=True):
                    translations[index].append(result.runs())
                if self.on_block:
                    self.on_block([passage for *_, passage in block], found)
        check_cancelled()
        return [
            Translated(document, runs, document.render(runs, self._tag(*pair)))
            for (_, document), runs, pair in zip(documents, translations, pairs, strict=True)
        ]

    def translate_lines(self, lines: Sequence[str]) -> list[Result]:
        """The next lines of a plain text that is streamed."""
        done = self.summary.total
        texts = map(as_runs, lines, count(done + 1))
        found = self.translator.run(texts, first_line=done, **self.options)
        self._report(({self.summary.noun: number} for number in count(done + 1)), found)
        self.summary.add(found)
        return found

    def _report(self, places: Iterable[Mapping[str, object]], found: Sequence[Result]) -> None:
        if self.report:
            self.report.add(zip(places, reviews(self.translator.runner, found), strict=False))

    def _tag(self, source: str | None, target: str | None) -> str | None:
        language = self.translator.target_language(source, target)
        return language and (languages.recognise(language) or language)

    def _languages(self, name: str, document: Document) -> tuple[str | None, str | None]:
        """A language that the file declares picks the direction."""
        source, target = self.options.get("source_lang"), self.options.get("target_lang")
        declared = document.target_lang
        require(
            not (target and declared)
            or languages.base_code(target) == languages.base_code(declared),
            f"{name} declares that its translations are in {declared}, but {target} is asked for.",
        )
        source, target = source or document.source_lang, target or declared
        try:
            self.translator.direction(source, target)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        return source, target


def _blocks(entries: Sequence[_Entry], max_characters: int) -> Iterator[Sequence[_Entry]]:
    start = characters = 0
    for end, (*_, passage) in enumerate(entries, 1):
        characters += len(as_text(passage.runs))
        if end == len(entries) or end - start == LINES_PER_BLOCK or characters >= max_characters:
            yield entries[start:end]
            start, characters = end, 0
