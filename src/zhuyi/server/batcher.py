"""Lets concurrent requests share batches, without a long one holding up the short ones."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, replace

from zhuyi.translation.jobs import Job, Task
from zhuyi.translation.solving import solve
from zhuyi.translation.translator import TextTranslator


@dataclass
class _Waiting:
    job: Job
    tasks: deque[Task]
    done: Future[None]


class Batcher:
    """One thread a core. A round takes a slice of each job; what is left goes to the back."""

    def __init__(self, translator: TextTranslator) -> None:
        self.translator = translator
        self._runner = replace(translator.runner, alone=True)
        self._queue: deque[_Waiting] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._threads = [
            threading.Thread(target=self._serve, name="batcher", daemon=True)
            for _ in range(translator.engine.workers)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Job) -> Future[None]:
        """The future ends when every task of the job has its results."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        if not job.tasks:
            done.set_result(None)
            return done
        by_length = sorted(job.tasks, key=lambda task: len(task.request.source))
        with self._changed:
            self._queue.append(_Waiting(job, deque(by_length), done))
            self._changed.notify()
        return done

    def close(self) -> None:
        """Finish what was accepted, then stop."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while slices := self._next_round():
            try:
                self._run(slices)
            except Exception:  # find out whose fault it was, so that the others don't share it
                for each in slices:
                    try:
                        self._run([each])
                    except Exception as error:
                        each[0].done.set_exception(error)
            for waiting, _ in slices:
                if waiting.done.done():
                    continue
                if waiting.tasks:
                    with self._changed:
                        self._queue.append(waiting)
                else:
                    waiting.done.set_result(None)

    def _run(self, slices: list[tuple[_Waiting, list[Task]]]) -> None:
        solve(
            self._runner, [task for _, tasks in slices for task in tasks], slices[0][0].job.settings
        )

    def _next_round(self) -> list[tuple[_Waiting, list[Task]]]:
        engine = self.translator.engine
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            if not self._queue:
                return []
            settings = self._queue[0].job.settings
            room = engine.batch_tokens // settings.width  # in source tokens
            share = room // 2 if len(self._queue) == 1 else room // 8
            slices: list[tuple[_Waiting, list[Task]]] = []
            for _ in range(len(self._queue)):
                waiting = self._queue.popleft()
                if room <= 0 < len(slices) or waiting.job.settings != settings:
                    self._queue.append(waiting)
                    continue
                tasks: list[Task] = []
                used = 0
                while waiting.tasks and (used < share or not tasks):
                    tasks.append(waiting.tasks.popleft())
                    used += len(tasks[-1].request.source)
                room -= used
                slices.append((waiting, tasks))
            return slices
