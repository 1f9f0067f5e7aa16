"""Two models in a row, for a pair that has none of its own: into English, and out of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from zhuyi.errors import UserError
from zhuyi.models.directions import Direction
from zhuyi.translation.aligning.alignment import Pair
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.runs import Runs, carved, merged, text_run
from zhuyi.translation.segmenting.segments import Segment
from zhuyi.translation.translator import TextTranslator

PIVOT = "en"


class PivotTranslator(TextTranslator):
    """Its results are the second translator's, each with the first one's as `earlier`."""

    def __init__(
        self,
        first: TextTranslator,
        second: TextTranslator,
        target_lang: str,
        source_lang: str | None = None,
    ) -> None:
        self._first, self._second, self._source_lang = first, second, source_lang
        source = first.direction(source_lang, PIVOT).source
        direction = replace(second.direction(PIVOT, target_lang), source=source)
        name = f"{first.model.name}, then {second.model.name}"
        front = replace(second.model, name=name, directions=(direction,), read=self._refuse)
        super().__init__(front, second.engine, target_lang, [first.model, second.model])
        self.runner = second.runner

    def run(self, texts: Sequence[Runs], options: Options, first_line: int = 0) -> list[Result]:
        self.direction(options.source_lang, options.target_lang)  # refuses any other pair
        best_only = replace(options, n_best=1, prefix="", min_length=None)
        best_only = replace(best_only, source_lang=self._source_lang, target_lang=PIVOT)
        english = self._first.run(texts, best_only, first_line)
        # What the tables have settled is already in the target language, and passes through.
        memory = options.memory and options.memory.keeping_targets
        onward = replace(options, glossary=None, memory=memory)
        onward = replace(onward, source_lang=PIVOT, target_lang=self._target_lang)
        results = self._second.run([*map(_as_a_source, english)], onward, first_line)
        for before, after in zip(english, results, strict=True):
            after.layout.source, after.earlier = before.layout.source, before
        return results

    def _refuse(self, *_: object) -> NoReturn:
        raise UserError(
            f"This pair goes through English ({self.model.name}), so it can only be translated.",
            "Name one model with {model}.",
        )

    def _encode_pair(self, pair: Pair, direction: Direction, line: int) -> NoReturn:
        self._refuse()


def _as_a_source(result: Result) -> Runs:
    """The English, with each glossary term as a protected word."""
    layout = result.layout
    if layout.branches:  # an ICU message must be text again to be taken apart again
        return merged(run if run in layout.source else text_run(run.text) for run in result.runs())
    laid_out = (run for p in layout.pieces for run in (p.runs if isinstance(p, Segment) else [p]))
    terms = Glossary({run.text: run.text for run in laid_out if run.kind == "term"})
    return carved(result.runs(), partial(terms.find, direction=Direction(PIVOT)))
