"""Two models in a row, for a pair that has none of its own: into English, and out of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn, Unpack

from zhuyi.errors import UserError
from zhuyi.models.directions import Direction
from zhuyi.translation.alignment import Pair
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Job, Result
from zhuyi.translation.memory import Memory
from zhuyi.translation.options import TranslateKeywords
from zhuyi.translation.runs import Runs, merged, text_run
from zhuyi.translation.translator import TextTranslator

PIVOT = "en"


class PivotTranslator(TextTranslator):
    """A job's tasks are the second model's. The first has run by the time that they exist."""

    def __init__(self, first: TextTranslator, second: TextTranslator, target_lang: str) -> None:
        self._first, self._second = first, second
        direction = replace(second.direction(None, None), source=first.direction(None, None).source)
        name = f"{first.model.name}, then {second.model.name}"
        front = replace(second.model, name=name, directions=(direction,), read=self._refuse)
        super().__init__(front, second.engine, target_lang=target_lang)
        self.runner = second.runner

    def prepare(self, texts: Iterable[Runs], **keywords: Unpack[TranslateKeywords]) -> Job:
        options = self.read_tables(keywords)
        self.direction(options.source_lang, options.target_lang)  # refuses any other pair
        keywords["source_lang"] = keywords["target_lang"] = None
        best_only: TranslateKeywords = {"n_best": 1, "prefix": "", "min_length": None}
        english = self._first.run(texts, **keywords | best_only)
        # What the tables have settled is already in the target language, and passes through.
        if isinstance(glossary := keywords["glossary"], Glossary):
            keywords["glossary"] = glossary.keeping_targets
        if isinstance(memory := keywords["memory"], Memory):
            keywords["memory"] = memory.keeping_targets
        job = self._second.prepare(map(_as_a_source, english), **keywords)
        for before, after in zip(english, job.results, strict=True):
            after.layout.source, after.earlier = before.layout.source, before
        return job

    def _refuse(self, *_: object) -> NoReturn:
        raise UserError(
            f"This pair goes through English ({self.model.name}), so it can only be translated. "
            "Name one model with --model."
        )

    def _encode_pair(self, pair: Pair, direction: Direction, line: int) -> NoReturn:
        self._refuse()


def _as_a_source(result: Result) -> Runs:
    """A document's markup stays typed. What was found in the text itself will be found again."""
    markup = {run for run in result.layout.source if run.kind != "text"}
    return merged(run if run in markup else text_run(run.text) for run in result.runs())
