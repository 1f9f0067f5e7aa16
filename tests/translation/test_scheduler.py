"""These also run under ThreadSanitizer, so they import no PyTorch."""

import asyncio
import multiprocessing
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import zhuyi
from zhuyi.engines import native_engine
from zhuyi.engines.ensemble import Ensemble
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.search.beam import beam_search
from zhuyi.search.rules import Forcing, Phrase, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.search.stepping import SteppedGeneration
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.translation.scheduling.cancellation import run_cancellable
from zhuyi.translation.scheduling.scheduler import Scheduler
from zhuyi.translation.translator import TextTranslator

CONFIG = ModelConfig(600, 1, 1, d_model=128, d_ff=256, heads=2, max_length=64, norm="pre")
TEXTS = [" ".join(f"s{2 + (7 * n + i * i) % 590}" for i in range(1 + n % 9)) for n in range(60)]
MANY = [f"s{2 + n // 500} s{2 + n % 500}" for n in range(1900)]


@pytest.fixture
def translator():
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape) for name, shape in weight_shapes(CONFIG).items()}
    tokenizer = Symbols([f"s{id_}" for id_ in range(2, 600)], "symbols", "symbols")
    model = StoredModel("random", CONFIG, tokenizer, (Direction(),), weights.__getitem__)
    return zhuyi.Translator(TextTranslator(model, NativeEngine(model, 3)))


@pytest.fixture
def steps(monkeypatch):
    """For each step of any generation, the number of sentences that it ended."""
    ended, step = [], native_engine.NativeGeneration.step

    def counted(self):
        found = step(self)
        ended.append(len(found))
        return found

    monkeypatch.setattr(native_engine.NativeGeneration, "step", counted)
    return ended


def run(coroutine):
    """In a thread of its own, since a browser test may have left a loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def until_idle():
    until(lambda: not any(thread.name == "zhuyi-scheduler" for thread in threading.enumerate()))


def test_concurrent_calls_with_different_settings_each_get_their_own_answers(translator):
    model = translator._texts.model
    requests = [Request(model.encode(text, Direction()), 9) for text in TEXTS]
    calls = [(requests[n :: 1 + n], SearchSettings(beam=1 + n % 3)) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda call: translator._texts.runner.search(*call), calls))
    assert found == [
        beam_search(translator._texts.engine, model.tokenizer, *call) for call in calls
    ]
    until_idle()
    assert translator._texts.runner.scheduler.unfinished == 0


def test_requests_share_a_search_only_if_they_are_the_same(translator):
    plain, settings = Request([5, 6, 0], 9), SearchSettings()
    [[best]] = translator._texts.runner.search([plain], settings)
    changes = {
        "source": [6, 5, 0],
        "max_length": 2,
        "prefix": (7,),
        "phrases": (Phrase((11, 12), 1),),
        "banned": tuple(best.ids),
    }
    requests = [plain, *(replace(plain, **{key: value}) for key, value in changes.items()), plain]
    found = translator._texts.runner.search(requests, settings)
    assert found == [
        translator._texts.runner.search([request], settings)[0] for request in requests
    ]
    assert found[0] is found[-1] and found[0] not in found[1:-1]


def test_a_sentence_that_is_aborted_leaves_the_others_as_they_were(translator):
    engine, model, settings = translator._texts.engine, translator._texts.model, SearchSettings()
    requests = [Request(model.encode(text, Direction()), 60, min_length=50) for text in TEXTS[:20]]
    with engine.generation(model.tokenizer, settings) as generation:
        numbers = [generation.add(request) for request in requests[:19]]
        found = generation.step()
        aborted = {numbers[0], numbers[18]} - set(found)  # one runs, and one waits
        for number in aborted:
            generation.abort(number)
        numbers.append(generation.add(requests[19]))
        while len(found) < 20 - len(aborted):
            found |= generation.step()
        assert generation.step() == {}
    expected = beam_search(engine, model.tokenizer, requests, settings)
    assert aborted and found == {
        n: e for n, e in zip(numbers, expected, strict=True) if n not in aborted
    }


class OneAtATime:
    """An engine with room for one request. It notes their order, and works only once released."""

    workers, capacity = 1, 1

    def __init__(self):
        self.released, self.order = threading.Event(), []

    def generation(self, tokenizer, settings, kind):
        return nullcontext(self)

    def add(self, request):
        self.order.append(request.source)
        return len(self.order)

    def step(self):
        self.released.wait(60)
        return {len(self.order): self.order[-1]}


def test_calls_take_turns_a_request_each_and_start_with_their_longest():
    engine, calls = OneAtATime(), [["a", "aaa", "aa", "aaaa"], ["bbb", "bb", "b"], ["c", "cc"]]
    scheduler = Scheduler(engine, None)
    with ThreadPoolExecutor(3) as pool:
        answers = []
        for sources in calls:
            expected = scheduler.unfinished + len(sources)
            requests = [Request(source, 9) for source in sources]
            answers.append(pool.submit(scheduler.run, requests, SearchSettings()))
            until(lambda expected=expected: scheduler.unfinished == expected and engine.order)
        engine.released.set()
    assert engine.order == ["aaaa", "cc", "bbb", "aaa", "c", "bb", "aa", "b", "a"]
    assert [answer.result() for answer in answers] == calls


@pytest.mark.parametrize("is_ensemble", [False, True])
def test_every_kind_of_request_is_run_by_the_workers_and_answered_in_its_place(
    translator, is_ensemble, monkeypatch
):
    engine = Ensemble([translator._texts.engine] * 2) if is_ensemble else translator._texts.engine
    engine.batch_tokens = 40
    scheduler, settings = Scheduler(engine, translator._texts.model.tokenizer), SearchSettings()
    requests = []
    for source in (translator._texts.model.encode(text, Direction()) for text in TEXTS[:5]):
        requests += [Request(source, 9), Request(source, 9, banned=(7,))]
        requests += [Request(source, 9, phrases=(Phrase((11, 12), 1),))]
        requests += [Forcing(source, [9, 0]), Forcing(source, [8, 9, 0], attention=True)]
    expected = [scheduler.run([request], settings)[0] for request in requests]
    assert all((11, 12) in pairwise(best.ids) for [best] in expected[2::5])
    assert all(each.attention is None for each in expected[3::5])
    assert all(each.attention.shape[:3] == (1, 2, 3) for each in expected[4::5])

    threads, step = set(), SteppedGeneration.step
    monkeypatch.setattr(
        SteppedGeneration, "step", lambda s: threads.add(threading.current_thread().name) or step(s)
    )
    np.testing.assert_equal(scheduler.run(requests, settings), expected)
    assert threads == {"zhuyi-scheduler"} and scheduler.unfinished == 0


def test_a_numpy_search_runs_a_batch_of_bounded_size_and_drops_what_is_aborted(translator):
    engine, tokenizer, settings = (
        translator._texts.engine,
        translator._texts.model.tokenizer,
        SearchSettings(2),
    )
    requests = [Request([5 + n] * size, 4 + n) for n, size in enumerate([2, 2, 2, 2, 2, 20, 2])]
    batches, start = [], engine.start
    engine.start = lambda sources, steps: batches.append(len(sources)) or start(sources, steps)
    generation = SteppedGeneration(engine, tokenizer, settings, batch_tokens=16)
    room = [(generation.add(request), generation.capacity > 0)[1] for request in requests]
    assert room == [True] * 3 + [False] * 4
    found = generation.step()
    generation.abort(1)  # it runs
    generation.abort(6)  # it waits
    while len(found) < 5:
        assert generation.capacity == 0
        found |= generation.step()
    assert batches == [4, 1, 1] and generation.capacity > 0
    expected = beam_search(engine, tokenizer, requests, settings)
    assert found == {number: expected[number] for number in (0, 2, 3, 4, 5)}


def test_a_short_call_overtakes_a_long_one_and_cancelling_stops_the_long_one(translator, steps):
    scheduler = translator._texts.runner.scheduler

    async def main():
        long = asyncio.create_task(translator.translate_async(MANY, beam=16))
        await asyncio.to_thread(until, lambda: scheduler.unfinished)
        short = await translator.translate_async(TEXTS[3], beam=16)
        assert not long.done()
        long.cancel()
        with pytest.raises(asyncio.CancelledError):
            await long
        return short

    short = run(main())
    until_idle()
    assert scheduler.unfinished == 0 and sum(steps) < len(MANY) / 2
    assert short == translator.translate(TEXTS[3], beam=16)


@pytest.mark.parametrize(
    "work",
    [
        lambda translator: translator.translate(MANY, top_k=5),
        lambda translator: translator.translate(MANY[0], top_k=5, min_length=9),
        lambda translator: translator.score(MANY, MANY),
    ],
    ids=["samples", "one sample", "scores"],
)
def test_cancelling_stops_what_runs_in_python_after_one_step(translator, work, monkeypatch):
    calls, step, cancelled = [], SteppedGeneration.step, threading.Event()
    scheduler = translator._texts.runner.scheduler

    def held(generation):
        calls.append(threading.current_thread())
        cancelled.wait()
        return step(generation)

    monkeypatch.setattr(SteppedGeneration, "step", held)
    returned = threading.Event()

    def work_and_tell():
        try:
            work(translator)
        finally:
            returned.set()

    async def main():
        task = asyncio.create_task(run_cancellable(work_and_tell))
        await asyncio.to_thread(until, lambda: calls)
        task.cancel()
        await asyncio.wait([task])
        if calls[0].name == "zhuyi-scheduler":
            returned.wait(60)  # the caller doesn't wait for the step
        cancelled.set()

    run(main())
    until(lambda: scheduler.unfinished == 0)
    assert len(calls) == len(set(calls))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_stops_the_work_and_the_translator_still_serves(translator, steps):
    def interrupt():
        until(lambda: steps)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    expected = translator.translate(TEXTS[:5])
    steps.clear()
    handler = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a shell may have ignored it
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        translator.translate(MANY, beam=16)
    signal.signal(signal.SIGINT, handler)
    until_idle()
    assert sum(steps) < len(MANY) / 2
    assert translator.translate(TEXTS[:5]) == expected


def test_a_closed_stream_leaves_no_work(translator, steps, monkeypatch):
    monkeypatch.setattr(translator._texts, "lines_per_block", 10)
    stream = translator.stream(MANY, beam=1)
    next(stream)
    stream.close()
    until_idle()
    assert sum(steps) == 10


def test_a_bad_request_fails_its_own_call_and_a_failed_step_leaves_no_one_waiting(
    translator, monkeypatch
):
    good, bad, settings = [Request([5, 0], 9)], [Request([600, 0], 9)], SearchSettings()
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(translator._texts.runner.search, r, settings) for r in [good, bad] * 8]
    assert all(call.result() == calls[0].result() for call in calls[::2])
    assert all("vocabulary" in str(call.exception()) for call in calls[1::2])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(native_engine.NativeGeneration, "step", lambda self: 1 / 0)
        translator.translate(TEXTS)
    until_idle()
    assert translator._texts.runner.scheduler.unfinished == 0
    assert translator._texts.runner.search(good, settings) == calls[0].result()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_process_can_translate(translator):
    expected = run(translator.translate_async(TEXTS[:5]))

    def check():
        assert run(translator.translate_async(TEXTS[:5])) == expected

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
