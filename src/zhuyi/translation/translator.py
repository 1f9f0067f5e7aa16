"""The translator: lays texts out, has their sentences solved, and hands the results back."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple, Unpack, overload

from zhuyi import languages
from zhuyi.errors import UserError, require
from zhuyi.keywords import each_text, named_keywords, text_list
from zhuyi.models.directions import Direction, choose
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.stored import StoredModel
from zhuyi.reading.lines import MAX_LINE_CHARACTERS
from zhuyi.reading.pairs import complete_pairs, read_pairs
from zhuyi.reading.tables import Pairs, Selection
from zhuyi.search.generation import Engine
from zhuyi.search.rules import Request, length_penalty
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import build, given, user_path
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.translation.alignment import Attention, Links, Pair, join_links
from zhuyi.translation.cancellation import check_cancelled, run_cancellable
from zhuyi.translation.detection import with_source
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Job, Result, Task, Translation
from zhuyi.translation.layout import Planner
from zhuyi.translation.memory import Memory
from zhuyi.translation.options import (
    LanguageKeywords,
    LanguageOptions,
    TranslateKeywords,
    TranslateOptions,
)
from zhuyi.translation.review import Review, Summary, reviews
from zhuyi.translation.runner import IdPair, Runner
from zhuyi.translation.runs import Runs, outline, text_run
from zhuyi.translation.segments import Presenter
from zhuyi.translation.sentences import split_sentences
from zhuyi.translation.solving import solve
from zhuyi.translation.spelling import Spelling

LINES_PER_BLOCK = 2000
_SURROGATE = re.compile("[\ud800-\udfff]")

log = logging.getLogger(__name__)


class Score(NamedTuple):
    log_prob: float
    tokens: int  # the end token included
    score: float  # as the search would rank it


class TextTranslator:
    """All of `zhuyi.Translator` but its files. It can be shared between threads."""

    def __init__(
        self,
        model: StoredModel,
        engine: Engine,
        *,
        notices: bool = True,
        target_lang: str | None = None,
    ) -> None:
        self.model, self.engine, self.notices = model, engine, notices
        self.runner, self._spelling = Runner(model, engine), Spelling(model.tokenizer)
        self._target_lang = target_lang
        self._announced: set[str | None] = set()  # languages that have had their notice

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

    @overload
    async def translate_async(self, text: str, **options: Unpack[TranslateKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    async def translate_async(
        self, text: Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> list[str]: ...
    @named_keywords
    async def translate_async(
        self, text: str | Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> str | list[str]:
        """`translate` for asyncio. Concurrent calls share batches; cancelling stops the work."""
        return await run_cancellable(lambda: self.translate(text, **options))

    @named_keywords
    def stream(self, texts: Iterable[str], **options: Unpack[TranslateKeywords]) -> Iterator[str]:
        """Translate any number of texts in order, holding only a few thousand at a time."""
        return (r.translation().text for block in self._blocks(texts, options) for r in block)

    @named_keywords
    def n_best(
        self, texts: Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> list[list[Translation]]:
        """For each text, its `n_best` translations with their scores, best first."""
        return [result.translations() for block in self._blocks(texts, options) for result in block]

    @named_keywords
    def review(self, texts: Iterable[str], **options: Unpack[TranslateKeywords]) -> list[Review]:
        """For each text, its translation with warnings, a confidence and the doubtful words."""
        blocks = self._blocks(texts, options, quiet=True)
        return [review for block in blocks for review in reviews(self.runner, block)]

    def _blocks(
        self, texts: Iterable[str], options: TranslateKeywords, quiet: bool = False
    ) -> Iterator[list[Result]]:
        checked = self.read_tables(options)  # before the first text is asked for
        remaining = iter(each_text(texts, "texts"))
        lines_per_block = max(LINES_PER_BLOCK, self.engine.batch_tokens // 2)  # a GPU takes more

        def blocks(done: int) -> Iterator[list[Result]]:
            while block := list(islice(remaining, lines_per_block)):
                options["first_line"] = done
                results = self.run(map(as_runs, block, count(done + 1)), **options)
                if self.notices and not quiet:
                    (summary := Summary()).add(results, (f"Line {n}" for n in count(done + 1)))
                    target = self.direction(checked.source_lang, checked.target_lang).target
                    summary.log(target, "`review` gives the details.")
                yield results
                done += len(block)

        return blocks(checked.first_line)

    def run(self, texts: Iterable[Runs], **options: Unpack[TranslateKeywords]) -> list[Result]:
        job = self.prepare(texts, **options)
        solve(self.runner, job.tasks, job.settings)
        return job.results

    @named_keywords
    def score(
        self, sources: Iterable[str], targets: Iterable[str], **options: Unpack[LanguageKeywords]
    ) -> list[Score]:
        """How likely the model finds each target, given its source. Lines are taken whole."""
        checked = build(LanguageOptions, given(options))
        texts = _paired(sources, targets)
        directions = self._directions([source for source, _ in texts], checked)
        pairs = list(map(self._encode_pair, texts, directions, count(checked.first_line + 1)))
        direction = self.direction(checked.source_lang, checked.target_lang)
        scores, unscored = [], len(self.model.forced_ids(direction))
        for forced in self.runner.force(pairs, attention=False):
            log_prob = float(forced.log_probs[unscored:].sum(dtype=float))
            tokens = len(forced.log_probs)
            penalty = length_penalty(tokens, SearchSettings.length_penalty)
            scores.append(Score(log_prob, tokens - unscored, log_prob / penalty))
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
        directions = self._directions([source for source, _ in pairs], options)
        texts, encoded = [], []
        for line, (each, direction) in enumerate(zip(parts, directions, strict=True), 1):
            presenter = self._presenter(direction, options, False)
            texts += [(presenter, source.strip(), target.strip()) for source, target in each]
            encoded += [self._encode_pair(p, direction, options.first_line + line) for p in each]
        links = (
            Attention.of(forced, presenter, source, ids[:-1]).word_links(source, target)
            if source and target
            else []
            for (presenter, source, target), (_, ids), forced in zip(
                texts, encoded, self.runner.force(encoded, True), strict=True
            )
        )
        return [
            join_links(pair, each, list(islice(links, len(each))))
            for pair, each in zip(pairs, parts, strict=True)
        ]

    def direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        return choose(self.model.directions, source_lang, target_lang, self.model.name)

    def target_language(self, source_lang: str | None, target_lang: str | None) -> str | None:
        """As it was asked for, which may name a script or a region that the model doesn't."""
        return target_lang or self._target_lang or self.direction(source_lang, target_lang).target

    def only_target(self, source_lang: str | None, target_lang: str | None) -> str | None:
        """None if the languages given leave the direction open, as a document may choose it."""
        try:
            return self.target_language(source_lang, target_lang)
        except UserError:
            return None

    def prepare(self, texts: Iterable[Runs], **keywords: Unpack[TranslateKeywords]) -> Job:
        options = self.read_tables(keywords)
        texts = list(texts)
        directions = self._directions([*map(outline, texts)], options)
        tables: list[Any] = [keywords["glossary"], keywords["memory"]]
        planners = {
            direction: Planner(self._presenter(direction, options, options.split), *tables)
            for direction in dict.fromkeys(directions)
        }
        request = self._request_maker(options, keywords.get("max_extra_tokens") is not None)
        job = Job(options.search, [], [])
        for line, runs, direction in zip(count(options.first_line + 1), texts, directions):
            check_cancelled()
            planner = planners[direction]
            layout = planner.lay_out(runs)
            tasks = [
                Task(segment, request(segment.source, line, index), planner.presenter, layout)
                for index, segment in enumerate(layout.segments)
            ]
            job.results.append(Result(layout, tasks))
            job.tasks += tasks
        return job

    def _request_maker(
        self, options: TranslateOptions, is_cap_given: bool
    ) -> Callable[[list[int], int, int], Request]:
        """A function of a segment's source, its line, and its place in the line."""
        model, own = self.model, self._generation(options.ignore_model_settings)
        direction = self.direction(options.source_lang, options.target_lang)
        is_forced = direction.target_tag or own.first_id is not None
        forced, longest = model.forced_ids(direction) if is_forced else (), model.config.max_length
        first = (*forced, *model.tokenizer.encode_target(options.prefix))
        require(len(first) < longest, "The prefix is longer than the model's longest output.")
        shortest = options.min_length and options.min_length + len(forced)
        require(shortest < longest, "'min_length' is above the model's longest output.")

        def request(source: list[int], line: int, index: int) -> Request:
            prefix = forced if index else first
            cap = len(source) + len(prefix) + options.max_extra_tokens
            if own.summary_length and not is_cap_given:
                cap = len(prefix) + own.summary_length + 1
            if cap <= shortest and not is_cap_given:
                cap = shortest + options.max_extra_tokens
            cap, seed = min(cap, longest), (options.seed, line, index)
            return Request(source, cap, prefix, seed, (), own.banned, shortest, len(forced))

        return request

    def _generation(self, is_ignored: object) -> GenerationDefaults:
        return GenerationDefaults() if is_ignored else self.model.generation

    def _directions(self, texts: Sequence[str], options: LanguageOptions) -> list[Direction]:
        direction = self.direction(options.source_lang, options.target_lang)
        return with_source(self.model, direction, texts, self._announced)

    def _presenter(
        self, direction: Direction, options: LanguageOptions, split: bool | None
    ) -> Presenter:
        split = self.model.split is not False if split is None else split
        splits = split and not isinstance(self.model.tokenizer, Symbols)
        asked = options.target_lang or self._target_lang or direction.target
        presenter = Presenter(self.model, direction, self._spelling, splits, asked)
        distance = asked and direction.target and languages.distance(direction.target, asked)
        is_unmet = distance == languages.OTHER_SCRIPT and not presenter.writes_traditional
        if is_unmet and asked not in self._announced:
            self._announced.add(asked)
            log.warning("The nearest to %s is %s, in another script.", asked, direction.target)
        return presenter

    def read_tables(
        self, keywords: TranslateKeywords, encoding: str | None = None
    ) -> TranslateOptions:
        """Checks the keywords, and puts the glossary and the memory, once read, in their places."""
        values = given(keywords)
        tables = {key: values.pop(key, None) for key in ("glossary", "memory")}
        own = self._generation(values.get("ignore_model_settings"))
        defaults = {"min_length": own.min_length, "no_repeat_ngram": own.no_repeat_ngram}
        options = build(TranslateOptions, defaults | values)
        for key, kind in (("glossary", Glossary), ("memory", Memory)):
            table, name = tables[key], f"The {key}"
            if isinstance(table, str | os.PathLike):
                direction = self.direction(options.source_lang, options.target_lang)
                columns = getattr(options, f"{key}_columns")
                flag = f"--{key}-columns"
                selection = Selection(direction.source, direction.target, columns, flag)
                rows = self._read_pairs(path := user_path(table), selection, encoding).rows
                table, name = (pair[1:] for pair in complete_pairs(rows, str(path))), str(path)
            if table is not None and not isinstance(table, kind):
                require(
                    isinstance(table, Iterable),
                    f"'{key}' must be a mapping, pairs or a file's path.",
                )
                table = kind(table, name)
            keywords[key] = table  # type: ignore[literal-required]
        return options

    def _read_pairs(self, path: Path, selection: Selection, encoding: str | None) -> Pairs:
        return read_pairs(path, selection, encoding)

    def _encode_pair(self, pair: Pair, direction: Direction, line: int) -> IdPair:
        source, target = (checked_text(side, line).strip() for side in pair)
        ids = self.model.encode(source, direction), self.model.encode_target(target, direction)
        longest, limit = max(map(len, ids)), self.model.config.max_length
        require(longest <= limit, f"Line {line} has {longest} tokens; the model takes {limit}.")
        return ids


def _paired(sources: Iterable[str], targets: Iterable[str]) -> list[Pair]:
    sources, targets = text_list(sources, "sources"), text_list(targets, "targets")
    require(len(sources) == len(targets), f"{len(sources)} sources, but {len(targets)} targets.")
    return list(zip(sources, targets, strict=True))


def as_runs(text: object, line: int) -> Runs:
    return [text_run(checked_text(text, line))]


def checked_text(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise UserError(f"Line {line} is {type(text).__name__}, not text.")
    if len(text) > MAX_LINE_CHARACTERS:
        raise UserError(f"Line {line} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
    if _SURROGATE.search(text):
        raise UserError(f"Line {line} holds bytes that are not valid Unicode.")
    return text
