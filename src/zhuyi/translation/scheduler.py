"""The one scheduler: the sentences of every caller share an engine's generations."""

import os
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from zhuyi.search.generation import GeneratingEngine, Generation
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.translation.cancellation import cancellation, check_cancelled

_Kind = tuple[GeneratingEngine, SearchSettings]  # what the sentences of one generation share
_SIGNAL_CHECK_SECONDS = 0.2  # on Windows, Ctrl-C doesn't interrupt a wait


@dataclass(eq=False)
class _Call:
    kind: _Kind
    requests: Sequence[Request]
    waiting: list[int]  # the longest last: they start first, so that the workers end together
    results: dict[int, list[Hypothesis]] = field(default_factory=dict)
    done: Future[None] = field(default_factory=Future)  # also after an error, or if abandoned


@dataclass
class _Batch:
    """One worker's generation, and the call and the index that each of its sequences has."""

    opened: AbstractContextManager[Generation]
    generation: Generation
    owners: dict[int, tuple[_Call, int]] = field(default_factory=dict)


class Scheduler:
    """Each of an engine's workers is a thread with generations of its own. It ends when idle.

    Calls take turns, a sentence each, so that a long one doesn't hold up the short ones.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._reset()

    def _reset(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._turns: dict[_Kind, deque[_Call]] = {}  # calls with sentences that haven't started
        self._held: dict[object, int] = {}  # by worker: the sentences in its generations
        self._waiting = 0
        self._alone = threading.Lock()  # held while a caller runs its own sentence

    @property
    def unfinished(self) -> int:
        """Sentences that are waiting or running."""
        with self._lock:
            return self._waiting + sum(self._held.values()) + self._alone.locked()

    def search(
        self, engine: GeneratingEngine, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        """Blocks. Ctrl-C, or the cancelling of `run_cancellable`, aborts the sentences."""
        check_cancelled()
        if self._process != os.getpid():  # a forked process has none of the workers
            self._reset()
        if len(requests) == 1 and not self._held and self._alone.acquire(blocking=False):
            try:
                return [self._search_here(engine, requests[0], settings)]
            finally:
                self._alone.release()
        order = sorted(range(len(requests)), key=lambda index: len(requests[index].source))
        call = _Call((engine, settings), requests, order)
        events = [call.done, *filter(None, [cancellation.get()])]
        try:
            self._submit(call)
            while not wait(events, _SIGNAL_CHECK_SECONDS, FIRST_COMPLETED).done:
                pass
        finally:
            with self._lock:
                self._end(call, CancelledError())
        call.done.result()
        return [call.results[index] for index in range(len(requests))]

    def _search_here(
        self, engine: GeneratingEngine, request: Request, settings: SearchSettings
    ) -> list[Hypothesis]:
        """One sentence, with no others about, needn't wait for a thread to start."""
        with engine.generation(self._tokenizer, settings) as generation:
            number = generation.add(request)
            while not (ended := generation.step()):
                check_cancelled()
            return ended[number]

    def _submit(self, call: _Call) -> None:
        with self._lock:
            if not call.requests:
                return self._end(call)
            self._turns.setdefault(call.kind, deque()).appendleft(call)
            self._waiting += len(call.requests)
            for _ in range(min(call.kind[0].workers - len(self._held), len(call.requests))):
                worker = object()
                threading.Thread(target=self._work, args=[worker], name="zhuyi-scheduler").start()
                self._held[worker] = 0

    def _end(self, call: _Call, error: BaseException | None = None) -> None:
        if call.done.done():
            return
        if call in (turns := self._turns.get(call.kind, deque())):
            turns.remove(call)
            self._waiting -= len(call.waiting)
            if not turns:
                del self._turns[call.kind]
        if error:
            call.done.set_exception(error)
        else:
            call.done.set_result(None)

    def _work(self, worker: object) -> None:
        batches: dict[_Kind, _Batch] = {}
        while True:
            with self._lock:
                place = list(self._held).index(worker)  # a GPU's engine has room for fewer
                offered = [kind for kind in self._turns if place < kind[0].workers]
                kinds = dict.fromkeys([*batches, *offered])
                if not kinds:
                    del self._held[worker]
                    return
            for kind in kinds:
                try:
                    self._step(worker, kind, batches)
                except BaseException as error:
                    self._fail(worker, kind, batches.pop(kind, None), error)

    def _step(self, worker: object, kind: _Kind, batches: dict[_Kind, _Batch]) -> None:
        if kind not in batches:
            opened = kind[0].generation(self._tokenizer, kind[1])
            batches[kind] = _Batch(opened, opened.__enter__())
        batch = batches[kind]
        with self._lock:
            for number in [n for n, (call, _) in batch.owners.items() if call.done.done()]:
                batch.generation.abort(number)
                del batch.owners[number]
                self._held[worker] -= 1
            self._admit(worker, kind, batch)
        if not batch.owners:
            batches.pop(kind).opened.__exit__(None, None, None)
            return
        ended = batch.generation.step()
        with self._lock:
            for number, hypotheses in ended.items():
                call, index = batch.owners.pop(number)
                call.results[index] = hypotheses
                self._held[worker] -= 1
                if len(call.results) == len(call.requests):
                    self._end(call)

    def _admit(self, worker: object, kind: _Kind, batch: _Batch) -> None:
        """Some more than the generation runs at once, so that it can refill within a step."""
        share = -(
            -(self._waiting + sum(self._held.values())) // min(len(self._held), kind[0].workers)
        )
        while (turns := self._turns.get(kind)) and (
            not batch.owners or len(batch.owners) < min(batch.generation.capacity * 3 // 2, share)
        ):
            call = turns[0]
            try:
                number = batch.generation.add(call.requests[call.waiting[-1]])
            except Exception as error:  # the fault of this call alone
                self._end(call, error)
                continue
            batch.owners[number] = call, call.waiting.pop()
            self._waiting, self._held[worker] = self._waiting - 1, self._held[worker] + 1
            if call.waiting:
                turns.rotate(-1)
            elif turns.popleft() and not turns:
                del self._turns[kind]

    def _fail(
        self, worker: object, kind: _Kind, batch: _Batch | None, error: BaseException
    ) -> None:
        """The calls in a generation share its error. If it couldn't start, those that wait do."""
        with self._lock:
            started = [call for call, _ in batch.owners.values()] if batch else []
            self._held[worker] -= len(started)
            for call in started if batch else list(self._turns.get(kind, ())):
                self._end(call, error)
