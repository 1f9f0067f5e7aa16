"""The translator: lays texts out, has their sentences solved, and hands the results back."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, islice, pairwise
from typing import NamedTuple

from zhuyi import languages
from zhuyi.errors import Message, UserError, require
from zhuyi.models.directions import Direction, choose
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.stored import StoredModel, shared_directions
from zhuyi.reading.lines import MAX_LINE_CHARACTERS
from zhuyi.search.generation import Engine
from zhuyi.search.rules import Request, length_penalty
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.translation.aligning.alignment import Attention, Links, Pair, join_links
from zhuyi.translation.aligning.remembered import remembered
from zhuyi.translation.checking.omissions import OmissionFinder
from zhuyi.translation.detection import direction_for, with_source
from zhuyi.translation.jobs import Result, Task
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.spelling import Spelling
from zhuyi.translation.runs import Runs, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.scheduling.runner import IdPair, Runner
from zhuyi.translation.segmenting.layout import Planner
from zhuyi.translation.segmenting.segments import Presenter
from zhuyi.translation.segmenting.sentences import split_sentences
from zhuyi.translation.solving import Solver

LINES_PER_BLOCK = 2000
_BATCHES_PER_BLOCK = 8
_SURROGATE = re.compile("[\ud800-\udfff]")

log = logging.getLogger(__name__)


class Score(NamedTuple):
    log_prob: float
    tokens: int  # the end token included
    score: float  # as the search would rank it


class TextTranslator:
    """One model, or an ensemble, on one engine. It can be shared between threads.

    `first_line` is how many texts came before, for messages and for sampling's seeds.
    """

    def __init__(
        self,
        model: StoredModel,
        engine: Engine,
        target_lang: str | None = None,
        members: Sequence[StoredModel] = (),
    ) -> None:
        self.model, self.engine, self.members = model, engine, members or [model]
        self.runner, self._spelling = Runner(model, engine), Spelling(model.tokenizer)
        self.lines_per_block = max(LINES_PER_BLOCK, engine.batch_tokens // 2)  # a GPU takes more
        self._target_lang = target_lang
        self._announced: set[str | None] = set()  # languages that have had their notice
        self._omissions = OmissionFinder(model)

    @cached_property
    def _learnt(self) -> Sequence[Direction]:
        """Lazy, because a pivot's members share no direction, and a pivot never asks."""
        return shared_directions(self.members)

    def run(self, texts: Sequence[Runs], options: Options, first_line: int = 0) -> list[Result]:
        prepare, results = self._preparer(texts, options, first_line), dict[int, Result]()

        def tasks_of(indices: Sequence[int]) -> list[Task]:
            results.update({index: prepare(index) for index in indices})
            return [task for index in indices for task in results[index].tasks]

        settings = options.search(self._generation(options))
        solver = Solver(self.runner, self._omissions, self._learnt, settings)
        if len(batches := _batches(texts, self.lines_per_block // _BATCHES_PER_BLOCK)) == 1:
            solver.solve(tasks_of(batches[0]))
        else:
            solver.solve_batches(map(tasks_of, batches))
        return [results[index] for index in range(len(texts))]

    def score(self, texts: Sequence[Pair], options: Options, first_line: int = 0) -> list[Score]:
        directions = self._directions([source for source, _ in texts], options)
        pairs = list(map(self._encode_pair, texts, directions, count(first_line + 1)))
        direction = self.direction(options.source_lang, options.target_lang)
        scores, unscored = [], len(self.model.forced_ids(direction))
        for forced in self.runner.force(pairs, attention=False):
            log_prob = float(forced.log_probs[unscored:].sum(dtype=float))
            tokens = len(forced.log_probs)
            penalty = length_penalty(tokens, SearchSettings.length_penalty)
            scores.append(Score(log_prob, tokens - unscored, log_prob / penalty))
        return scores

    def align(self, pairs: Sequence[Pair], options: Options) -> list[Links]:
        direction = self.direction(options.source_lang, options.target_lang)
        parts = []
        for source, target in pairs:  # sentence by sentence, where the two sides agree on them
            sides = split_sentences(source, direction.source), split_sentences(target, None)
            agree = len(sides[0]) == len(sides[1])
            parts.append(list(zip(*sides, strict=True)) if agree else [(source, target)])
        return self.align_parts(pairs, parts, options)

    def align_parts(
        self,
        pairs: Sequence[Pair],
        parts: Sequence[Sequence[Pair]],
        options: Options,
        first_line: int = 0,
    ) -> list[Links]:
        """Align each pair by its parts, which stand in it in order."""
        directions = self._directions([source for source, _ in pairs], options)
        texts, encoded, unsplit = [], [], replace(options, split=False)
        for line, (each, direction) in enumerate(zip(parts, directions, strict=True), 1):
            presenter = self._presenter(direction, unsplit)
            texts += [(presenter, source.strip(), target.strip()) for source, target in each]
            encoded += [self._encode_pair(p, direction, first_line + line) for p in each]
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

    def following(self, texts: Sequence[Runs], options: Options) -> Options:
        """With the languages named, if none was and the texts turn a two-way model round.

        Call it once for a whole input, so that all of it goes one way.
        """
        asked = options.source_lang, options.target_lang
        if any(asked) or not self.only_target(options):
            return options
        found = direction_for(self.model, [*map(outline, texts)], *asked)
        tables = (table.targets for table in (options.glossary, options.memory) if table)
        if found == self.direction(*asked) or any(
            direction_for(self.model, [*sources], *asked) != found for sources in tables
        ):
            return options
        if found.source not in self._announced:
            self._announced.add(found.source)
            names = [languages.english_name(code or "und") for code in (found.source, found.target)]
            notice = "The text seems to be in {}, so it is translated into {}.".format(*names)
            log.warning(Message(notice, "{target_lang} overrules."))
        return replace(options, source_lang=found.source, target_lang=found.target)

    def target_language(self, options: Options) -> str | None:
        """As it was asked for, which may name a script or a region that the model doesn't."""
        asked = options.target_lang or self._target_lang
        return asked or self.direction(options.source_lang, None).target

    def only_target(self, options: Options) -> str | None:
        """None if the languages given leave the direction open, as a document may choose it."""
        try:
            return self.target_language(options)
        except UserError:
            return None

    def prepare(self, texts: Sequence[Runs], options: Options, first_line: int = 0) -> list[Result]:
        """The texts laid out, each with the tasks that are still to be solved."""
        return [*map(self._preparer(texts, options, first_line), range(len(texts)))]

    def _preparer(
        self, texts: Sequence[Runs], options: Options, first_line: int
    ) -> Callable[[int], Result]:
        """A function of a text's index."""
        directions = self._directions([*map(outline, texts)], options)
        presenters = {d: self._presenter(d, options) for d in dict.fromkeys(directions)}
        from_memory = partial(remembered, runner=self.runner)
        planners = {d: Planner(each, options, from_memory) for d, each in presenters.items()}
        request = self._request_maker(options, any(p.translates for p in presenters.values()))

        def prepare(index: int) -> Result:
            check_cancelled()
            planner, line = planners[directions[index]], first_line + index + 1
            layout = planner.lay_out(texts[index])
            tasks = [
                Task(segment, request(segment.source, line, place), planner.presenter, layout)
                for place, segment in enumerate(layout.segments)
            ]
            return Result(layout, tasks, self.runner)

        return prepare

    def _request_maker(
        self, options: Options, coverage: bool
    ) -> Callable[[list[int], int, int], Request]:
        """A function of a segment's source, its line, and its place in the line."""
        model, own = self.model, self._generation(options)
        extra_tokens = options.search(own).max_extra_tokens
        is_cap_given = options.max_extra_tokens is not None
        direction = self.direction(options.source_lang, options.target_lang)
        is_forced = direction.target_tag or own.first_id is not None
        forced, longest = model.forced_ids(direction) if is_forced else (), model.config.max_length
        first = (*forced, *model.tokenizer.encode_target(options.prefix))
        require(len(first) < longest, "The prefix is longer than the model's longest output.")
        min_length = options.least_tokens(own)
        shortest = min_length and min_length + len(forced)
        require(shortest < longest, "'min_length' is above the model's longest output.")

        def request(source: list[int], line: int, index: int) -> Request:
            prefix = forced if index else first
            cap = len(source) + len(prefix) + extra_tokens
            if own.summary_length and not is_cap_given:
                cap = len(prefix) + own.summary_length + 1
            if cap <= shortest and not is_cap_given:
                cap = shortest + extra_tokens
            cap, seed = min(cap, longest), (options.seed, line, index)
            rules = own.banned, shortest, len(forced)
            return Request(source, cap, prefix, seed, (), *rules, coverage)

        return request

    def _generation(self, options: Options) -> GenerationDefaults:
        return GenerationDefaults() if options.ignore_model_settings else self.model.generation

    def _directions(self, texts: Sequence[str], options: Options) -> list[Direction]:
        direction = self.direction(options.source_lang, options.target_lang)
        return with_source(self.model, direction, texts, self._announced)

    def _presenter(self, direction: Direction, options: Options) -> Presenter:
        split = self.model.split is not False if options.split is None else options.split
        splits = split and not isinstance(self.model.tokenizer, Symbols)
        asked = options.target_lang or self._target_lang or direction.target
        presenter = Presenter(self.model, direction, self._spelling, splits, asked)
        distance = asked and direction.target and languages.distance(direction.target, asked)
        is_unmet = distance == languages.OTHER_SCRIPT and not presenter.writes_traditional
        if is_unmet and asked not in self._announced:
            self._announced.add(asked)
            log.warning("The nearest to %s is %s, in another script.", asked, direction.target)
        return presenter

    def _encode_pair(self, pair: Pair, direction: Direction, line: int) -> IdPair:
        source, target = (checked_text(side, line).strip() for side in pair)
        ids = self.model.encode(source, direction), self.model.encode_target(target, direction)
        longest, limit = max(map(len, ids)), self.model.config.max_length
        if longest > limit:
            problem = f"Line {line} has {longest} tokens; the model takes {limit}."
            raise UserError(problem, code="line_too_long")
        return ids


def _batches(texts: Sequence[Runs], size: int) -> list[Sequence[int]]:
    """The texts' indices. The longest go first, and equal ones together, to be searched once."""
    if len(texts) <= size:
        return [range(len(texts))]
    keys = [(-len(text), text) for text in map(outline, texts)]
    order = sorted(range(len(texts)), key=keys.__getitem__)
    starts = [0, *range(size // 8, len(texts), size)]  # a small one gets the engine started
    return [order[start:end] for start, end in pairwise([*starts, len(texts)])]


def as_runs(text: object, line: int) -> Runs:
    return [text_run(checked_text(text, line))]


def checked_text(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise UserError(f"Line {line} is {type(text).__name__}, not text.")
    if len(text) > MAX_LINE_CHARACTERS:
        problem = f"Line {line} is over the limit of {MAX_LINE_CHARACTERS:,} characters."
        raise UserError(problem, code="line_too_long")
    if _SURROGATE.search(text):
        raise UserError(f"Line {line} holds bytes that are not valid Unicode.")
    return text
