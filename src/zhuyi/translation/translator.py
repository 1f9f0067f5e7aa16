"""Text in, text out: split, protect, tokenise, batch, search, and restore."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Unpack, overload

from zhuyi.errors import UserError, require
from zhuyi.keywords import each_text, named_keywords, text_list
from zhuyi.models.directions import Direction, choose
from zhuyi.models.stored import StoredModel
from zhuyi.reading.lines import MAX_LINE_CHARACTERS
from zhuyi.reading.tables import Selection
from zhuyi.search.engine import Engine
from zhuyi.search.rules import Request, length_penalty
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import build, given, user_path
from zhuyi.translation.alignment import Links, Pair, join_links
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Job, Task, Translation
from zhuyi.translation.options import (
    LanguageKeywords,
    LanguageOptions,
    TranslateKeywords,
    TranslateOptions,
)
from zhuyi.translation.runner import Runner
from zhuyi.translation.segments import Segmenter, split_sentences

LINES_PER_BLOCK = 2000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Score(NamedTuple):
    log_prob: float
    tokens: int  # the end token included
    score: float  # as the search would rank it


class Translator:
    """Made by `zhuyi.load`. It can be shared between threads."""

    def __init__(self, model: StoredModel, engine: Engine, *, notices: bool = True) -> None:
        self.model, self.engine = model, engine
        self.runner = Runner(model, engine, notices)

    @overload
    def translate(self, text: str, **options: Unpack[TranslateKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **options: Unpack[TranslateKeywords]) -> list[str]: ...
    @named_keywords
    def translate(
        self, text: str | Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> str | list[str]:
        """The best translation of a text, or of each text in a list."""
        translations = list(self.stream(text, **options))
        return translations[0] if isinstance(text, str) else translations

    @named_keywords
    def stream(self, texts: Iterable[str], **options: Unpack[TranslateKeywords]) -> Iterator[str]:
        """Translate any number of texts in order, holding only a few thousand at a time."""
        checked, options["glossary"] = self._check(options)
        remaining = iter(each_text(texts, "texts"))

        lines_per_block = max(LINES_PER_BLOCK, self.engine.batch_tokens // 2)  # a GPU takes more

        def translations(done: int) -> Iterator[str]:
            while block := list(islice(remaining, lines_per_block)):
                options["first_line"] = done
                yield from (best[0].text for best in self.n_best(block, **options))
                done += len(block)

        return translations(checked.first_line)

    @named_keywords
    def n_best(
        self, texts: Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> list[list[Translation]]:
        """For each text, its `n_best` translations with their scores, best first."""
        job = self.prepare(texts, **options)
        self.runner.run(job.tasks, job.settings)
        return job.translations()

    @named_keywords
    def score(
        self, sources: Iterable[str], targets: Iterable[str], **options: Unpack[LanguageKeywords]
    ) -> list[Score]:
        """How likely the model finds each target, given its source. Lines are taken whole."""
        checked = build(LanguageOptions, given(options))
        pairs = self._encode_pairs(_paired(sources, targets), checked)
        scores = []
        for forced in self.runner.force(pairs, attention=False):
            log_prob, tokens = float(forced.log_probs.sum(dtype=float)), len(forced.log_probs)
            penalty = length_penalty(tokens, SearchSettings.length_penalty)
            scores.append(Score(log_prob, tokens, log_prob / penalty))
        return scores

    @named_keywords
    def align(
        self, sources: Iterable[str], targets: Iterable[str], **options: Unpack[LanguageKeywords]
    ) -> list[Links]:
        """For each pair, links from source word to target word, counted from 0."""
        checked, pairs = build(LanguageOptions, given(options)), _paired(sources, targets)
        direction = self.direction(checked.source_lang, checked.target_lang)
        parts = []
        for source, target in pairs:  # sentence by sentence, where the two sides agree on them
            sides = split_sentences(source, direction.source), split_sentences(target, None)
            agree = len(sides[0]) == len(sides[1])
            parts.append(list(zip(*sides, strict=True)) if agree else [(source, target)])
        return self.align_parts(pairs, parts, checked)

    def align_parts(
        self, pairs: Sequence[Pair], parts: Sequence[Sequence[Pair]], options: LanguageOptions
    ) -> list[Links]:
        """Align each pair by its parts, which stand in it in order."""
        direction = self.direction(options.source_lang, options.target_lang)
        texts = [(source.strip(), target.strip()) for each in parts for source, target in each]
        encoded = [
            pair
            for line, each in enumerate(parts, options.first_line)
            for part in each
            for pair in self._encode_pairs([part], replace(options, first_line=line))
        ]
        links = (
            self.runner.attention(forced, source, ids[:-1], direction).word_links(source, target)
            if source and target
            else []
            for (source, target), (_, ids), forced in zip(
                texts, encoded, self.runner.force(encoded, True), strict=True
            )
        )
        return [
            join_links(pair, each, list(islice(links, len(each))))
            for pair, each in zip(pairs, parts, strict=True)
        ]

    def direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        return choose(self.model.directions, source_lang, target_lang, self.model.name)

    def prepare(self, texts: Iterable[str], **keywords: Unpack[TranslateKeywords]) -> Job:
        options, glossary = self._check(keywords)
        job = Job(options.search, [], [])
        direction = self.direction(options.source_lang, options.target_lang)
        config, tokenizer = self.model.config, self.model.tokenizer
        limit = config.max_source_length or config.max_length
        segmenter = Segmenter(
            tokenizer,
            lambda text: self.model.encode(text, direction),
            limit,
            self.model.split is not False if options.split is None else options.split,
            options.source_lang or direction.source,
            glossary,
        )
        prefix = tokenizer.encode_target(job.settings.prefix)
        require(
            len(prefix) < config.max_length, "The prefix is longer than the model's longest output."
        )
        for line, text in enumerate(each_text(texts, "texts"), options.first_line + 1):
            job.layouts.append(layout := segmenter.lay_out(checked_text(text, line)))
            for tokens, parts in layout.overlong:
                self.runner.notice(
                    f"Line {line} has a sentence of {tokens} tokens, and the model takes {limit}. "
                    f"It is translated in {parts} parts."
                )
            for index, segment in enumerate(layout.segments):
                forced = () if index else prefix
                cap = min(
                    len(segment.source) + len(forced) + job.settings.max_extra_tokens,
                    config.max_length,
                )
                request = Request(segment.source, cap, forced, (job.settings.seed, line, index))
                job.tasks.append(Task(segment, request, direction, layout))
        return job

    def _check(self, keywords: TranslateKeywords) -> tuple[TranslateOptions, Glossary | None]:
        values = given(keywords)
        terms = values.pop("glossary", None)
        options = build(TranslateOptions, values)
        if isinstance(terms, str | os.PathLike):
            direction = self.direction(options.source_lang, options.target_lang)
            columns = options.glossary_columns
            selection = Selection(direction.source, direction.target, columns, "glossary_columns")
            return options, Glossary.read(user_path(terms), selection)
        if terms is None or isinstance(terms, Glossary):
            return options, terms
        require(
            isinstance(terms, Iterable), "'glossary' must be a mapping, pairs or a file's path."
        )
        return options, Glossary(terms)

    def _encode_pairs(
        self, texts: Sequence[Pair], options: LanguageOptions
    ) -> list[tuple[Sequence[int], Sequence[int]]]:
        tokenizer, limit = self.model.tokenizer, self.model.config.max_length
        direction = self.direction(options.source_lang, options.target_lang)
        pairs: list[tuple[Sequence[int], Sequence[int]]] = []
        for line, (source, target) in enumerate(texts, options.first_line + 1):
            source_ids = self.model.encode(checked_text(source, line).strip(), direction)
            target_ids = [
                *tokenizer.encode_target(checked_text(target, line).strip()),
                tokenizer.eos_id,
            ]
            longest = max(len(source_ids), len(target_ids))
            require(longest <= limit, f"Line {line} has {longest} tokens; the model takes {limit}.")
            pairs.append((source_ids, target_ids))
        return pairs


def _paired(sources: Iterable[str], targets: Iterable[str]) -> list[Pair]:
    sources, targets = text_list(sources, "sources"), text_list(targets, "targets")
    require(len(sources) == len(targets), f"{len(sources)} sources, but {len(targets)} targets.")
    return list(zip(sources, targets, strict=True))


def checked_text(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise UserError(f"Line {line} is {type(text).__name__}, not text.")
    if len(text) > MAX_LINE_CHARACTERS:
        raise UserError(f"Line {line} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
    if _SURROGATE.search(text):
        raise UserError(f"Line {line} holds bytes that are not valid Unicode.")
    return text
