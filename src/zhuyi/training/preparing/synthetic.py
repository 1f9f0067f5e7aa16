"""Synthetic pairs: a teacher's translations, and back-translations of monolingual text."""

import hashlib
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from zhuyi.errors import UserError, require, require_settings
from zhuyi.files import atomic_file, naming_failures
from zhuyi.loading import LoadSettings, open_translator
from zhuyi.models.directions import Direction, matching
from zhuyi.models.folder import read_json, write_json
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel
from zhuyi.nn.loading import Module
from zhuyi.reading.lines import read_lines
from zhuyi.training.data.corpus import SAMPLE_PAIRS, Corpus, Origin, inherit, require_a_file
from zhuyi.training.data.task import WORD, main_language
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.training.settings import SHAPE_KEYS, CorpusSettings, TrainSettings
from zhuyi.translation.checking.detector import language_group
from zhuyi.translation.options import Options
from zhuyi.translation.session import Session
from zhuyi.translation.translator import TextTranslator

_CHUNK_LINES = 2000  # a killed run loses at most this many translations
_LONGEST_LINE = 4000  # characters; training would drop a longer one anyway
_SHARED_WITH_REVERSE = ("model", "seed", "batch_tokens", "max_length", "device", "threads")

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


def offers(model: StoredModel, direction: Direction) -> bool:
    """Whether the model says that it translates between these two languages."""
    named = [each for each in model.directions if any(each.sources) and each.target]
    source, target = direction.source, direction.target
    return bool(source and target and matching(named, source, target))


def reverse_settings(settings: TrainSettings, out: Path) -> TrainSettings:
    """A run with a quarter of the budget on the same pairs, turned round."""

    def turned(corpus: CorpusSettings) -> CorpusSettings:
        corpus = replace(inherit(corpus, settings), both_ways=False)
        other = replace(corpus, source_lang=corpus.target_lang, target_lang=corpus.source_lang)
        if corpus.source:
            return replace(other, source=corpus.target, target=corpus.source)
        pairs = Corpus(corpus, settings.encoding).read()
        return replace(other, corpus=None, pairs=tuple((p.target, p.source) for p in pairs))

    corpora = [turned(each) for each in settings.training_sets if each.target or not each.source]
    require_settings(corpora, "Back-translation needs pairs, or a {teacher} that goes in reverse.")
    return TrainSettings(
        out=out,
        corpora=tuple(corpora),
        validation=tuple(map(turned, settings.validation_sets)),
        encoding=settings.encoding,
        clean=settings.clean,
        minutes=settings.minutes and settings.minutes / 4,
        steps=settings.steps and math.ceil(settings.steps / 4),
        **{key: getattr(settings, key) for key in (*SHAPE_KEYS, *_SHARED_WITH_REVERSE)},
    )


@dataclass
class Synthesiser:
    settings: TrainSettings
    corpora: Sequence[Corpus]  # those with two sides
    run: RunFolder
    module: Module | None  # the user's own, which the model that --init gives may need
    train: Callable[[TrainSettings], Path]
    _translators: dict[str | None, TextTranslator] = field(default_factory=dict)

    def make(self) -> list[Corpus]:
        settings, made = self.settings, []
        for corpus in self.corpora if settings.teacher else ():
            made.append(self._distil((pair.source for pair in corpus.read()), corpus.settings))
        for each in settings.training_sets:
            if each.source and not each.target:
                lines = _lines(each.source, settings.encoding)
                made.append(self._distil(lines, inherit(each, settings)))
        for path in settings.monolingual:
            like = inherit(CorpusSettings(source=path), settings)
            lines = _lines(path, settings.encoding)
            if not self._is_source_side(path):
                made.append(self._back_translate(lines, like))
            elif settings.both_ways:  # the text is the target of the reverse direction
                like = replace(like, source_lang=like.target_lang, target_lang=like.source_lang)
                made.append(self._back_translate(lines, like))
            else:
                made.append(self._distil(lines, like))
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
            "language.",
            "To have it translated instead, add {teacher}.",
        )
        return self.corpus(sources, like, self.settings.teacher, "distilled")

    def _back_translate(self, targets: Iterable[str], like: CorpusSettings) -> Corpus | None:
        reverse = Direction(like.target_lang, like.source_lang)
        names = filter(None, (self.settings.teacher, self.settings.init))
        model = next((name for name in names if offers(open_model(name, True), reverse)), None)
        require(
            model or like.source_lang == self.settings.source_lang,
            f"Back-translating {like.name} needs a model that translates {reverse}.",
            "Give one as {teacher} or {init}.",
        )
        return self.corpus(targets, like, model, "back-translated")

    def corpus(
        self, lines: Iterable[str], like: CorpusSettings, model: str | None, origin: Origin
    ) -> Corpus | None:
        """The lines, each with its other side. With no `model`, a reverse model is trained."""
        lines = (line for line in lines if len(line) <= _LONGEST_LINE)
        name = "General text" if origin == "rehearsed" else like.name
        if self.settings.dry_run:
            log.info("%s: %s lines would be %s.", name, f"{sum(1 for _ in lines):,}", origin)
            return None
        step = -1 if origin == "back-translated" else 1
        source, target = (like.source_lang, like.target_lang)[::step]
        direction = Direction(source, target)
        path, done = self.run.synthetic / f"{origin}-{_key(like.name, direction)}.jsonl", 0
        with naming_failures(self.run.synthetic):
            self.run.synthetic.mkdir(exist_ok=True)
        with atomic_file(path) as file:
            while chunk := list(islice(lines, _CHUNK_LINES)):
                for pair in zip(chunk, self._chunk(chunk, model, direction, origin), strict=True):
                    entry = dict(zip(("source", "target"), pair[::step], strict=True))
                    file.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())
                done += len(chunk)
                log.info("%s: %s lines %s (%s).", name, f"{done:,}", origin, direction)
        # A model's output serves best as a source, so synthetic pairs are never turned round.
        settings = replace(
            like, source=None, target=None, pairs=(), corpus=path, columns=(), both_ways=False
        )
        return Corpus(settings, "utf-8", origin).survey(SAMPLE_PAIRS)

    def _chunk(
        self, lines: list[str], model: str | None, direction: Direction, origin: Origin
    ) -> list[str]:
        """Kept back-translations serve whichever model made them, so that stages can share them."""
        kept = self.settings.back_translations if origin == "back-translated" else None
        path = (
            kept or self.run.synthetic
        ) / f"{_key(None if kept else model, direction, lines)}.json"
        with suppress(UserError, KeyError):
            return list(read_json(path)["translations"])
        with naming_failures(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        # A back-translation is only read, never learnt, so it isn't worth the time of a beam.
        beam = 1 if origin == "back-translated" else Options.beam
        translations = self.translate(lines, model, direction, beam)
        write_json(path, {"translations": translations})
        return translations

    def translate(
        self, lines: list[str], model: str | None, direction: Direction, beam: int = Options.beam
    ) -> list[str]:
        if model not in self._translators:
            name = model or self.train(reverse_settings(self.settings, self.run.reverse_model))
            threads, device = self.settings.threads, self.settings.device or "auto"
            is_subclass = model and model == self.settings.init and open_model(name, True).subclass
            module = self.module if is_subclass else None
            asked = LoadSettings((str(name),), threads=threads, device=device)
            self._translators[model] = open_translator(asked, module)
        options = Options(beam=beam, source_lang=direction.source, target_lang=direction.target)
        return Session(self._translators[model], options).translate(lines)


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
