"""With no model named and a language left open, each call goes to the model for its own pair."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from zhuyi import languages
from zhuyi.errors import Message, UserError
from zhuyi.models.directions import Direction
from zhuyi.models.stored import no_weights
from zhuyi.translation.aligning.alignment import Links, Pair
from zhuyi.translation.checking.detector import language_scores
from zhuyi.translation.checking.language_check import FEW_WORDS, other_language
from zhuyi.translation.detection import _spread
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.pivot import PIVOT
from zhuyi.translation.runs import Runs, outline, text_run
from zhuyi.translation.segmenting.layout import Layout
from zhuyi.translation.translator import Score, TextTranslator

log = logging.getLogger(__name__)


class RoutingTranslator(TextTranslator):
    """A direction with no source takes any, which is then detected.

    `model` and `engine` are those of `usual`, and say nothing about what serves another pair.
    """

    def __init__(
        self,
        usual: TextTranslator,
        directions: tuple[Direction, ...],
        open_pair: Callable[[str, str], TextTranslator],
        target_lang: str | None,
    ) -> None:
        front = replace(usual.model, directions=directions, read=no_weights)
        super().__init__(front, usual.engine, target_lang, usual.members)
        self._open_pair, self._opening = open_pair, threading.Lock()
        self._opened: dict[tuple[str, str], TextTranslator] = {}
        self._detects = not all(direction.source for direction in directions)

    @property
    def opened(self) -> list[TextTranslator]:
        """Those that calls have gone to."""
        return list(self._opened.values())

    def for_pair(self, source_lang: str | None, target_lang: str | None) -> TextTranslator:
        direction = self.direction(source_lang, target_lang)
        if not direction.source:
            raise UserError(
                "The source language is needed to choose a model.", "Give {source_lang}."
            )
        pair = languages.canonical(direction.source), self._target_lang or direction.target or ""
        with self._opening:
            if pair not in self._opened:
                self._opened[pair] = self._open_pair(*pair)
            return self._opened[pair]

    def following(self, texts: Sequence[Runs], options: Options) -> Options:
        if not self._detects:
            return super().following(texts, options)
        return self._with_source([*map(outline, texts)], options)

    def run(self, texts: Sequence[Runs], options: Options, first_line: int = 0) -> list[Result]:
        options = self._with_source(outlines := [*map(outline, texts)], options)
        if self._detects and not options.source_lang:
            return [*map(self._copied, texts)]
        translator, options = self._serving(outlines, options)
        return translator.run(texts, options, first_line)

    def score(self, texts: Sequence[Pair], options: Options, first_line: int = 0) -> list[Score]:
        translator, options = self._serving([source for source, _ in texts], options)
        return translator.score(texts, options, first_line)

    def align_parts(
        self,
        pairs: Sequence[Pair],
        parts: Sequence[Sequence[Pair]],
        options: Options,
        first_line: int = 0,
    ) -> list[Links]:
        translator, options = self._serving([source for source, _ in pairs], options)
        return translator.align_parts(pairs, parts, options, first_line)

    def _serving(self, texts: Sequence[str], options: Options) -> tuple[TextTranslator, Options]:
        source = self._with_source(texts, options).source_lang
        usual = self.direction(None, options.target_lang).source or PIVOT
        translator = self.for_pair(source or usual, options.target_lang)
        return translator, replace(options, source_lang=None)

    def _with_source(self, texts: Sequence[str], options: Options) -> Options:
        """The source stays None if there is nothing to translate."""
        if not self._detects or options.source_lang not in (None, "auto"):
            return options
        usual = self.direction(None, options.target_lang)
        source = _source_of(texts, usual) if texts else usual.source
        if source and source not in (usual.source, *self._announced):
            self._announced.add(source)
            notice = f"Detected {languages.with_name(source)} as the source language."
            log.warning(Message(notice, "{source_lang} overrules."))
        return replace(options, source_lang=source)

    def _copied(self, runs: Runs) -> Result:
        has_words = any(map(str.isalpha, outline(runs)))
        return Result(Layout(runs, [*runs], already_translated=int(has_words)), [], self.runner)


def translator_for(
    translator: TextTranslator, texts: Sequence[str], source: str | None, target: str | None
) -> TextTranslator:
    """The one whose `model` really translates these texts."""
    if not isinstance(translator, RoutingTranslator):
        return translator
    options = translator.following(
        [[text_run(text)] for text in texts], Options(source_lang=source, target_lang=target)
    )
    return translator._serving(texts, options)[0]


def _source_of(texts: Sequence[str], usual: Direction) -> str | None:
    """The main language, leaving out texts that have no words or are in the target language."""
    sample, target = _spread(texts), languages.base_code(usual.target or "und")
    if usual.source:  # which only clear signs overrule, so the slow detector is seldom needed
        if not other_language(sample, usual.source, target, FEW_WORDS):
            return usual.source
        found = _likeliest(sample, usual.source, target)
        return usual.source if found in (None, target) else found
    if (found := _likeliest(sample)) not in (None, target):
        return found
    others = [text for text in texts if _likeliest(text, target) not in (None, target)]
    return _likeliest(_spread(others)) if others else None


def _likeliest(text: str, *expected: str) -> str | None:
    return next(iter(language_scores(text, expected)), None)
