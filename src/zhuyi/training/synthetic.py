"""Pairs that a model makes: a teacher's translations, and back-translations of one-sided text."""

import hashlib
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from zhuyi.errors import UserError, require
from zhuyi.files import atomic_file
from zhuyi.loading import load
from zhuyi.models.directions import Direction, matching
from zhuyi.models.folder import read_json, write_json
from zhuyi.reading.lines import read_lines
from zhuyi.training.corpus import SAMPLE_PAIRS, Corpus, inherit, require_a_file
from zhuyi.training.settings import SHAPE_KEYS, CorpusSettings, TrainSettings
from zhuyi.training.task import WORD, main_language
from zhuyi.translation.language_check import language_group
from zhuyi.translation.translator import TextTranslator

_CHUNK_LINES = 2000  # a killed run loses at most this many translations
_LONGEST_LINE = 4000  # characters; training would drop a longer one anyway
_SHARED_WITH_REVERSE = (
    *SHAPE_KEYS,
    "preset",
    "seed",
    "batch_tokens",
    "max_length",
    "device",
    "threads",
)

log = logging.getLogger(__name__)


def one_sided_digest(settings: TrainSettings) -> dict[str, str]:
    files = [each.source for each in settings.training_sets if each.source and not each.target]
    digest = hashlib.sha256()
    for path in (*files, *settings.monolingual):
        require_a_file(path)
        for line in _lines(path, settings.encoding, quiet=False):
            digest.update(f"{line}\n".encode())
    return {"one-sided text": digest.hexdigest()} if files or settings.monolingual else {}


def _lines(path: Path, encoding: str | None, quiet: bool = True) -> Iterator[str]:
    return filter(None, map(str.strip, read_lines(path, encoding, quiet=quiet)))


def reverse_settings(settings: TrainSettings, out: Path) -> TrainSettings:
    """A run with a quarter of the budget on the same pairs, turned round."""

    def turned(corpus: CorpusSettings) -> CorpusSettings:
        corpus = inherit(corpus, settings)
        pairs = tuple(
            (target, source) for _, source, target in Corpus(corpus, settings.encoding).read()
        )
        named = {"source_lang": corpus.target_lang, "target_lang": corpus.source_lang}
        return CorpusSettings(pairs=pairs, weight=corpus.weight, clean=corpus.clean, **named)  # type: ignore[arg-type]

    corpora = [turned(each) for each in settings.training_sets if each.target or not each.source]
    require(
        corpora, "Back-translation needs some pairs, or a --teacher with the reverse direction."
    )
    return TrainSettings(
        out=out,
        corpora=tuple(corpora),
        validation=tuple(map(turned, settings.validation_sets)),
        minutes=settings.minutes and settings.minutes / 4,
        steps=settings.steps and math.ceil(settings.steps / 4),
        **{key: getattr(settings, key) for key in _SHARED_WITH_REVERSE},
    )


@dataclass
class Synthesiser:
    settings: TrainSettings
    corpora: Sequence[Corpus]  # those with two sides
    folder: Path
    train_reverse: Callable[[], Path]  # a model of the opposite direction

    def make(self) -> list[Corpus]:
        settings, made = self.settings, []
        one_sided = [each for each in settings.training_sets if each.source and not each.target]
        for corpus in self.corpora if settings.teacher else ():
            made.append(self._distil((pair.source for pair in corpus.read()), corpus.settings))
        for each in one_sided:
            assert each.source
            lines = _lines(each.source, settings.encoding)
            made.append(self._distil(lines, inherit(each, settings)))
        for path in settings.monolingual:
            like = inherit(CorpusSettings(source=path), settings)
            make = self._distil if self._is_source_side(path) else self._back_translate
            made.append(make(_lines(path, settings.encoding), like))
        return [corpus for corpus in made if corpus]

    def _is_source_side(self, path: Path) -> bool:
        """By the words that only one side of the corpus has, or else by the language."""
        lines = list(islice(_lines(path, self.settings.encoding), 1000))
        require(lines, f"{path} is empty.")
        pairs = [pair for corpus in self.corpora for pair in corpus.pairs(2000)]
        sources, targets = ({w for p in pairs for w in WORD.findall(p[side])} for side in (0, 1))
        votes = Counter((w in sources) - (w in targets) for w in WORD.findall(" ".join(lines)))
        if pairs:
            return votes[1] > votes[-1]
        return main_language(lines) == language_group(self.settings.source_lang or "und")

    def _distil(self, sources: Iterable[str], like: CorpusSettings) -> Corpus | None:
        require(
            self.settings.teacher,
            f"{like.name} is in the source language, and back-translation needs text in the target "
            "language. To have it translated instead, add --teacher.",
        )
        direction = self._teacher.direction(like.source_lang, like.target_lang)
        return self._corpus(sources, like, lambda: self._teacher, direction, turned=False)

    def _back_translate(self, targets: Iterable[str], like: CorpusSettings) -> Corpus | None:
        reverse = Direction(like.target_lang, like.source_lang)
        for name in filter(None, (self.settings.teacher, self.settings.init)):
            translator = self._load(name)
            named = [d for d in translator.model.directions if any(d.sources) and d.target]
            if (
                reverse.source
                and reverse.target
                and matching(named, reverse.source, reverse.target)
            ):
                return self._corpus(targets, like, lambda t=translator: t, reverse, turned=True)  # type: ignore[misc]
        return self._corpus(targets, like, lambda: self._reverse_model, reverse, turned=True)

    def _corpus(
        self,
        lines: Iterable[str],
        like: CorpusSettings,
        translator: Callable[[], TextTranslator],
        direction: Direction,
        turned: bool,
    ) -> Corpus | None:
        lines = (line for line in lines if len(line) <= _LONGEST_LINE)
        kind = "back-translated" if turned else "distilled"
        if self.settings.dry_run:
            log.info("%s: %d lines would be %s.", like.name, sum(1 for _ in lines), kind)
            return None
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{kind}-{_key(like.name, direction)}.jsonl"
        with atomic_file(path) as file:
            done = 0
            while chunk := list(islice(lines, _CHUNK_LINES)):
                for pair in zip(chunk, self._translate(chunk, translator, direction), strict=True):
                    source, target = pair[::-1] if turned else pair
                    file.write(f"{json.dumps({'source': source, 'target': target})}\n".encode())
                done += len(chunk)
                log.info("%s: %s lines %s.", like.name, f"{done:,}", kind)
        # A model's output serves best as a source, so made pairs are never turned round.
        settings = replace(
            like, source=None, target=None, pairs=(), corpus=path, columns=(), both_ways=False
        )
        return Corpus(settings, back_translated=turned).survey(SAMPLE_PAIRS)

    def _translate(
        self, lines: list[str], translator: Callable[[], TextTranslator], direction: Direction
    ) -> list[str]:
        path = (
            self.folder
            / f"{_key(self.settings.teacher, self.settings.init, direction, lines)}.json"
        )
        with suppress(UserError, KeyError):
            return list(read_json(path)["translations"])
        translations = translator().translate(
            lines, source_lang=direction.source, target_lang=direction.target
        )
        write_json(path, {"translations": translations})
        return translations

    @cached_property
    def _teacher(self) -> TextTranslator:
        return self._load(self.settings.teacher or "")

    @cached_property
    def _reverse_model(self) -> TextTranslator:
        return self._load(self.train_reverse())

    def _load(self, name: str | Path) -> TextTranslator:
        translator = load(
            name, threads=self.settings.threads, device=self.settings.device or "auto"
        )
        translator.notices = False
        return translator


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
