"""Text in, text out: split, protect, tokenise, batch, search, and restore."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, overload

from zhuyi.errors import UserError, require
from zhuyi.models.directions import Direction, choose
from zhuyi.models.stored import StoredModel
from zhuyi.reading.lines import MAX_LINE_CHARACTERS
from zhuyi.search.engine import Engine
from zhuyi.search.rules import Request, length_penalty
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import build
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Job, Task, Translation
from zhuyi.translation.runner import Runner
from zhuyi.translation.segments import Segmenter

LINES_PER_BLOCK = 2000
_SURROGATE = re.compile("[\ud800-\udfff]")

Terms = Glossary | Mapping[str, str] | str | os.PathLike[str]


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
    def translate(self, text: str, **options: Any) -> str: ...
    @overload
    def translate(self, text: Iterable[str], **options: Any) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Any) -> str | list[str]:
        """The best translation of a text, or of each text in a list. Options: see `prepare`."""
        if isinstance(text, str):
            return self.n_best([text], **options)[0][0].text
        return list(self.stream(text, **options))

    def stream(self, texts: Iterable[str], **options: Any) -> Iterator[str]:
        """Translate any number of texts in order, holding only a few thousand at a time."""
        options["glossary"] = _as_glossary(options.get("glossary"))
        remaining, done = iter(texts), 0
        while block := list(islice(remaining, LINES_PER_BLOCK)):
            yield from (best[0].text for best in self.n_best(block, first_line=done, **options))
            done += len(block)

    def n_best(self, texts: Sequence[str], **options: Any) -> list[list[Translation]]:
        """For each text, its `n_best` translations with their scores, best first."""
        job = self.prepare(texts, **options)
        self.runner.run(job.tasks, job.settings)
        return job.translations()

    def score(self, sources: Sequence[str], targets: Sequence[str], **options: Any) -> list[Score]:
        """How likely the model finds each target, given its source. Lines are taken whole."""
        scores = []
        for forced in self.runner.force(
            self._encode_pairs(sources, targets, **options), attention=False
        ):
            log_prob, tokens = float(forced.log_probs.sum(dtype=float)), len(forced.log_probs)
            penalty = length_penalty(tokens, SearchSettings.length_penalty)
            scores.append(Score(log_prob, tokens, log_prob / penalty))
        return scores

    def align(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[list[tuple[int, int]]]:
        """For each pair, links from source word to target word, counted from 0."""
        pairs = self._encode_pairs(sources, targets, **options)
        direction = self.direction(options.get("source_lang"), options.get("target_lang"))
        links = []
        for source, target, (_, ids), forced in zip(
            sources, targets, pairs, self.runner.force(pairs, True), strict=True
        ):
            source, target = source.strip(), target.strip()
            attention = (
                source and target and self.runner.attention(forced, source, ids[:-1], direction)
            )
            links.append(attention.word_links(source, target) if attention else [])
        return links

    def direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        return choose(self.model.directions, source_lang, target_lang, self.model.name)

    def prepare(
        self,
        texts: Sequence[str],
        *,
        split: bool = True,
        glossary: Terms | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        first_line: int = 0,  # the number of texts before these, for messages and for seeds
        **search_settings: Any,
    ) -> Job:
        require(not isinstance(texts, str), "Give a list of texts, not one text.")
        job = Job(build(SearchSettings, search_settings), [], [])
        direction = self.direction(source_lang, target_lang)
        config, tokenizer = self.model.config, self.model.tokenizer
        limit = config.max_source_length or config.max_length
        segmenter = Segmenter(
            tokenizer,
            lambda text: self.model.encode(text, direction),
            limit,
            split,
            source_lang or direction.source,
            _as_glossary(glossary),
        )
        prefix = tokenizer.encode_target(job.settings.prefix)
        require(
            len(prefix) < config.max_length, "The prefix is longer than the model's longest output."
        )
        for line, text in enumerate(texts, first_line + 1):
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

    def _encode_pairs(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        source_lang: str | None = None,
        target_lang: str | None = None,
        first_line: int = 0,
    ) -> list[tuple[Sequence[int], Sequence[int]]]:
        require(
            not isinstance(sources, str) and not isinstance(targets, str),
            "Give a list of sources and a list of targets.",
        )
        require(
            len(sources) == len(targets), f"{len(sources)} sources, but {len(targets)} targets."
        )
        tokenizer, limit = self.model.tokenizer, self.model.config.max_length
        direction = self.direction(source_lang, target_lang)
        pairs: list[tuple[Sequence[int], Sequence[int]]] = []
        for line, (source, target) in enumerate(zip(sources, targets, strict=True), first_line + 1):
            source_ids = self.model.encode(checked_text(source, line).strip(), direction)
            target_ids = [
                *tokenizer.encode_target(checked_text(target, line).strip()),
                tokenizer.eos_id,
            ]
            longest = max(len(source_ids), len(target_ids))
            require(longest <= limit, f"Line {line} has {longest} tokens; the model takes {limit}.")
            pairs.append((source_ids, target_ids))
        return pairs


def _as_glossary(terms: Terms | None) -> Glossary | None:
    if isinstance(terms, str | os.PathLike):
        return Glossary.read(terms)
    return Glossary(terms) if isinstance(terms, Mapping) else terms


def checked_text(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise UserError(f"Line {line} is {type(text).__name__}, not text.")
    if len(text) > MAX_LINE_CHARACTERS:
        raise UserError(f"Line {line} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
    if _SURROGATE.search(text):
        raise UserError(f"Line {line} holds bytes that are not valid Unicode.")
    return text
