"""The one scheduler: all that an engine does, for every caller, is added and stepped here."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from zhuyi.search.generation import Engine, Generation
from zhuyi.search.rules import Forcing, Kind, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.translation.scheduling.cancellation import cancellation, check_cancelled

_Key = tuple[SearchSettings, Kind]  # what the requests of one generation share
_TURN_SECONDS = 0.02  # so that a generation with short steps isn't starved by one with long ones
_SIGNAL_CHECK_SECONDS = 0.2  # on Windows, Ctrl-C doesn't interrupt a wait


@dataclass(eq=False)
class _Call:
    key: _Key
    requests: Sequence[Request | Forcing]
    size: int  # how many of them are of this kind
    waiting: list[int]  # the longest last: they start first, so that the workers end together
    answers: dict[int, Any] = field(default_factory=dict)
    done: Future[None] = field(default_factory=Future)  # also after an error, or if abandoned


@dataclass
class _Batch:
    """One worker's generation, and the call and the index that each of its requests has."""

    opened: AbstractContextManager[Generation]
    generation: Generation
    owners: dict[int, tuple[_Call, int]] = field(default_factory=dict)


class Scheduler:
    """Each of an engine's workers is a thread with generations of its own. It ends when idle.

    A worker's generations take turns. Within one, calls take turns, a request each, so that a long
    call doesn't hold up the short ones.
    """

    def __init__(self, engine: Engine, tokenizer: Tokenizer) -> None:
        self._engine, self._tokenizer = engine, tokenizer
        self._reset()

    def _reset(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._turns: dict[_Key, deque[_Call]] = {}  # calls with requests that haven't started
        self._workers: set[threading.Thread] = set()
        self._unfinished = 0
        self._alone = threading.Lock()  # held while a caller runs its own request

    @property
    def unfinished(self) -> int:
        """Requests that are waiting or running."""
        return self._unfinished + self._alone.locked()

    def run(self, requests: Sequence[Request | Forcing], settings: SearchSettings) -> list[Any]:
        """Blocks. Ctrl-C, or the cancelling of `run_cancellable`, aborts the requests."""
        if self._process != os.getpid():  # a forked process has none of the workers
            self._reset()
        by_kind: dict[Kind, list[int]] = {}
        for index in sorted(range(len(requests)), key=lambda index: len(requests[index].source)):
            by_kind.setdefault(requests[index].kind, []).append(index)
        answers: dict[int, Any] = {}
        for kind, indices in by_kind.items():
            check_cancelled()
            call = _Call((settings, kind), requests, len(indices), indices)
            if call.size == 1 and not self._workers and self._alone.acquire(blocking=False):
                self._run_here(call)
            else:
                self._run_on_workers(call)
            answers |= call.answers
        return [answers[index] for index in range(len(requests))]

    def _run_here(self, call: _Call) -> None:
        """One request, with no others about, needn't wait for a thread to start."""
        try:
            with self._engine.generation(self._tokenizer, *call.key) as generation:
                [index] = call.waiting
                number = generation.add(call.requests[index])
                while not (ended := generation.step()):
                    check_cancelled()
                call.answers[index] = ended[number]
        finally:
            self._alone.release()

    def _run_on_workers(self, call: _Call) -> None:
        events = [call.done, *filter(None, [cancellation.get()])]
        try:
            with self._lock:
                self._turns.setdefault(call.key, deque()).appendleft(call)
                self._unfinished += call.size
                for _ in range(min(self._engine.workers - len(self._workers), call.size)):
                    worker = threading.Thread(target=self._work, name="zhuyi-scheduler")
                    worker.start()
                    self._workers.add(worker)
            while not wait(events, _SIGNAL_CHECK_SECONDS, FIRST_COMPLETED).done:
                pass
        finally:
            with self._lock:
                self._end(call, CancelledError())
        call.done.result()

    def _end(self, call: _Call, error: BaseException | None = None) -> None:
        if call.done.done():
            return
        self._unfinished -= len(call.waiting)
        if call in self._turns.get(call.key, ()):
            self._leave_turns(call)
        if error:
            call.done.set_exception(error)
        else:
            call.done.set_result(None)

    def _leave_turns(self, call: _Call) -> None:
        self._turns[call.key].remove(call)
        if not self._turns[call.key]:
            del self._turns[call.key]

    def _work(self) -> None:
        batches: dict[_Key, _Batch] = {}
        while True:
            with self._lock:
                if not (keys := dict.fromkeys([*batches, *self._turns])):
                    return self._workers.discard(threading.current_thread())
            for key in keys:
                turn_ends = time.monotonic() + _TURN_SECONDS
                try:
                    while self._step(key, batches) and time.monotonic() < turn_ends:
                        pass
                except BaseException as error:
                    self._fail(key, batches.pop(key, None), error)

    def _step(self, key: _Key, batches: dict[_Key, _Batch]) -> bool:
        """Returns False, and closes the generation, if it has nothing to do."""
        if key not in batches:
            opened = self._engine.generation(self._tokenizer, *key)
            batches[key] = _Batch(opened, opened.__enter__())
        batch = batches[key]
        with self._lock:
            for number in [n for n, (call, _) in batch.owners.items() if call.done.done()]:
                batch.generation.abort(number)
                del batch.owners[number]
                self._unfinished -= 1
            self._admit(key, batch)
        if not batch.owners:
            batches.pop(key).opened.__exit__(None, None, None)
            return False
        ended = batch.generation.step()
        with self._lock:
            for number, answer in ended.items():
                call, index = batch.owners.pop(number)
                call.answers[index] = answer
                self._unfinished -= 1
                if len(call.answers) == call.size:
                    self._end(call)
        return True

    def _admit(self, key: _Key, batch: _Batch) -> None:
        """Some more than the generation runs at once, so that it can refill within a step."""
        share = math.ceil(self._unfinished / max(len(self._workers), 1))
        while (turns := self._turns.get(key)) and (
            not batch.owners or len(batch.owners) < min(batch.generation.capacity * 3 // 2, share)
        ):
            call = turns[0]
            try:
                number = batch.generation.add(call.requests[call.waiting[-1]])
            except Exception as error:  # the fault of this call alone
                self._end(call, error)
                continue
            batch.owners[number] = call, call.waiting.pop()
            if call.waiting:
                turns.rotate(-1)
            else:
                self._leave_turns(call)

    def _fail(self, key: _Key, batch: _Batch | None, error: BaseException) -> None:
        """The calls in a generation share its error. If it couldn't start, those that wait do."""
        with self._lock:
            started = [call for call, _ in batch.owners.values()] if batch else []
            self._unfinished -= len(started)
            for call in started if batch else list(self._turns.get(key, ())):
                self._end(call, error)
