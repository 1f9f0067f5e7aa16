"""Translations with what to check in them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

from zhuyi import languages
from zhuyi.errors import Message
from zhuyi.translation.aligning.tags import UNIT
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.jobs import Result
from zhuyi.translation.runs import as_text

_DOUBTFUL_BELOW = 0.25  # a token's probability
_SUMMARIES = {
    "number": "a number lost, changed or added",
    "term": "a term not kept",
    "span": "a span placed by guess",
    "character": "a character that the model can't spell",
    "loop": "a loop",
    "omission": "words left out",
    "short": "too short",
    "long": "too long",
    "language": "the wrong language",
    "parts": "cut into parts",
}


@dataclass(frozen=True)
class Review:
    source: str
    text: str
    confidence: float  # from 0 to 1
    warnings: list[Concern]
    doubtful: list[tuple[int, int]]  # the start and end in `text` of each word that was unlikely


def reviews(results: Sequence[Result]) -> Iterator[Review]:
    """Scores each answer once more, for the probabilities of its tokens. They share a model."""
    if not results:
        return
    runner = results[0].runner
    eos = runner.model.tokenizer.eos_id
    tasks = [task for result in results for task in result.tasks]
    pairs = [(task.request.source, [*task.answers[0].hypothesis.ids, eos]) for task in tasks]
    scored = dict(zip(tasks, runner.force(pairs, attention=False), strict=True))
    for result in results:
        text, doubtful, done = as_text(result.runs()), [], 0
        for task in result.tasks:
            spelling, ids = task.presenter.spelling, task.answers[0].hypothesis.ids
            is_unlikely = scored[task].log_probs < math.log(_DOUBTFUL_BELOW)
            unlikely = list(compress(spelling.ends(ids), is_unlikely))
            shown = as_text(task.answers[0].runs)
            done = max(text.find(shown, done), done)
            stop = done + len(shown)
            # Stand-ins, tags and capitals have changed the text, so each word is looked for.
            for word in UNIT.finditer(spelling.decode(ids)):
                if (start := text.lower().find(word[0].lower(), done, stop)) >= 0:
                    done = start + len(word[0])
                    if word[0].isalnum() and any(word.start() < e <= word.end() for e in unlikely):
                        doubtful.append((start, done))
            done = stop
        source = as_text(result.layout.source)
        yield Review(source, text, result.confidence, result.concerns, doubtful)


@dataclass
class Summary:
    """One line about any number of translations."""

    noun: str = "line"
    total: int = 0
    flagged: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    first: Message | None = None  # the first warning, with its place
    translated: int = 0
    already_translated: int = 0

    def add(self, results: Sequence[Result], places: Iterable[Mapping[str, object]]) -> None:
        for place, result in zip(places, results, strict=True):
            self.translated += len(result.tasks)
            self.already_translated += result.layout.already_translated
            if concerns := [c for rank in range(result.count) for c in result.concerns_of(rank)]:
                self.flagged += 1
                self.kinds.update({concern.kind for concern in concerns})
                self.first = self.first or Message(concerns[0].message, place=self._named(place))
        self.total += len(results)

    def _named(self, place: Mapping[str, object]) -> str:
        if self.noun in place:
            return f"{self.noun.capitalize()} {place[self.noun]}"
        return ", ".join(map(str, place.values()))

    def notices(self, target: str | None, details: Message) -> Iterator[Message]:
        if first := self.first:
            text, advice = first.text, first.advice
            if self.total > 1:
                counts = ", ".join(f"{_SUMMARIES[k]}: {n}" for k, n in self.kinds.most_common())
                lead = f"Check {self.flagged} of {self.total} {self.noun}s ({counts})."
                text = f"{lead} {first.place}: {text}"
            if self.kinds.total() > 1:
                text, advice = f"{text} {details.text}".rstrip(), (*advice, *details.advice)
            yield Message(text, *advice, code="warnings")
        if self.already_translated > self.translated and target:
            yield Message(
                f"Most of the text is already in {languages.english_name(target)}, and is copied.",
                "{target_lang} chooses the language to translate into.",
                code="same_language",
            )
