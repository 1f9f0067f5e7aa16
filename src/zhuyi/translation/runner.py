"""Run tasks through the engine until each has its spans and terms."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from zhuyi.engines.batching import Item, Result, map_batches
from zhuyi.engines.selection import GpuWhenItPays
from zhuyi.errors import require
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.search.dispatch import search
from zhuyi.search.engine import Engine, Forced
from zhuyi.search.generation import generate, is_plain
from zhuyi.search.rules import Hypothesis, Phrase, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.alignment import WORD, Attention
from zhuyi.translation.jobs import Task, Translation
from zhuyi.translation.restoring import has_stand_ins, restore

IdPair = tuple[Sequence[int], Sequence[int]]

log = logging.getLogger(__name__)


@dataclass
class Runner:
    model: StoredModel
    engine: Engine
    notices: bool = True
    alone: bool = False  # the caller keeps the other cores busy itself

    def run(self, tasks: Sequence[Task], settings: SearchSettings) -> None:
        """Fill in each task's results. Only one whose plain translation falls short pays more."""
        decode, requests = self.model.tokenizer.decode_line, [task.request for task in tasks]
        found = self.search(requests, settings)

        def redo(changed: dict[int, Request]) -> None:
            for index, best in zip(
                changed, self.search([*changed.values()], settings), strict=True
            ):
                requests[index], found[index] = changed[index], best

        def drop_lost_stand_ins() -> None:
            changed = {}
            for index, (task, best) in enumerate(zip(tasks, found, strict=True)):
                plainer = task.segment.without_stand_ins
                if plainer and not all(has_stand_ins(task.segment, decode(h.ids)) for h in best):
                    task.segment, task.request = (
                        plainer,
                        replace(task.request, source=plainer.source),
                    )
                    changed[index] = replace(requests[index], source=plainer.source)
            redo(changed)

        drop_lost_stand_ins()
        lacking = [
            index
            for index, (task, best) in enumerate(zip(tasks, found, strict=True))
            if any(term.target not in decode(h.ids) for term in task.segment.terms for h in best)
        ]
        if lacking:
            drafts = [(tasks[index], found[index][0]) for index in lacking]
            guided = map(self._with_phrases, drafts, self._attentions(drafts))
            redo(dict(zip(lacking, guided, strict=True)))
            drop_lost_stand_ins()
        self._report_capped(requests, found)

        pairs = [(task, each) for task, best in zip(tasks, found, strict=True) for each in best]
        attentions = iter(self._attentions([pair for pair in pairs if pair[0].segment.markup]))
        for task in tasks:
            task.results = []
        for task, each in pairs:
            segment, text = task.segment, decode(each.ids)
            if task.layout.spans or segment.terms or segment.stand_ins or segment.markup:
                attention = next(attentions) if segment.markup else None
                text = restore(segment, text, attention, task.layout.spans)
            task.results.append(Translation(text, each.score, each.log_prob))

    def search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        costs = [len(request.source) * settings.width for request in requests]
        engine, tokenizer, found = self._engine_for(costs), self.model.tokenizer, None
        generating = getattr(engine, "generation", None)
        if generating and requests and all(is_plain(request, settings) for request in requests):
            with generating(tokenizer, settings) as generation:
                found = generation and generate(generation, requests)
        found = found or self._in_batches(
            engine, lambda batch: search(engine, tokenizer, batch, settings), requests, costs
        )
        require(all(found), f"{self.model.name} gives no finite score to any translation.")
        return found

    def force(self, pairs: Sequence[IdPair], attention: bool) -> list[Forced]:
        costs = [len(source) + len(target) for source, target in pairs]
        engine = self._engine_for(costs)
        return self._in_batches(
            engine,
            lambda batch: engine.force([s for s, _ in batch], [t for _, t in batch], attention),
            pairs,
            costs,
        )

    def attention(
        self, forced: Forced, source: str, target: Sequence[int], direction: Direction
    ) -> Attention:
        assert forced.attention is not None
        decode = self.model.tokenizer.decode_line
        return Attention.from_layers(
            forced.attention,
            lambda place: len(self.model.encode(source[:place].rstrip(), direction)) - 1,
            [len(decode(target[:count])) for count in range(1, len(target) + 1)],
        )

    def notice(self, message: str) -> None:
        if self.notices:
            log.warning("%s", message)

    def _engine_for(self, costs: Sequence[int]) -> Engine:
        engine = self.engine
        return engine.for_tokens(sum(costs)) if isinstance(engine, GpuWhenItPays) else engine

    def _in_batches(
        self,
        engine: Engine,
        run: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        costs: list[int],
    ) -> list[Result]:
        workers = 1 if self.alone else engine.workers
        return map_batches(run, items, costs, engine.batch_tokens, workers)

    def _attentions(self, pairs: Sequence[tuple[Task, Hypothesis]]) -> list[Attention]:
        eos = self.model.tokenizer.eos_id
        forced = self.force([(task.request.source, [*h.ids, eos]) for task, h in pairs], True)
        return [
            self.attention(each, task.segment.text, hypothesis.ids, task.direction)
            for each, (task, hypothesis) in zip(forced, pairs, strict=True)
        ]

    def _with_phrases(self, draft: tuple[Task, Hypothesis], attention: Attention) -> Request:
        """Each term is expected where the draft has it, or else has its own word for it."""
        (task, hypothesis), tokenizer = draft, self.model.tokenizer
        text = tokenizer.decode_line(hypothesis.ids)
        words = [word.span() for word in WORD.finditer(text)] or [(0, 0)]
        located: dict[tuple[int, ...], tuple[int, int]] = {}  # the draft's tokens to replace
        for term in task.segment.terms:
            stretch = (start := text.find(term.target)), start + len(term.target)
            if start < 0:
                shares = attention.share((term.start, term.end), words)
                stretch = words[shares.index(max(shares))]
            located.setdefault(
                tuple(tokenizer.encode_phrase(term.target)), attention.target_tokens(*stretch)
            )
        phrases, shift = [], 0
        for ids, (first, last) in sorted(located.items(), key=lambda item: item[1]):
            phrases.append(Phrase(ids, first + shift))
            shift += len(ids) - (last - first)
        cap = min(task.request.max_length + sum(map(len, located)), self.model.config.max_length)
        return replace(task.request, phrases=tuple(phrases), max_length=cap)

    def _report_capped(self, requests: Sequence[Request], found: list[list[Hypothesis]]) -> None:
        lengths = zip(requests, (len(best[0].ids) + 1 for best in found), strict=True)
        if capped := sum(length >= request.max_length for request, length in lengths):
            self.notice(
                f"{capped} translation(s) reached the length cap and may be cut short or repeat "
                "themselves. --max-extra-tokens raises the cap."
            )
