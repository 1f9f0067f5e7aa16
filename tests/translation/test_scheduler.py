"""These also run under ThreadSanitizer, so they import no PyTorch."""

import asyncio
import multiprocessing
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zhuyi.engines import native_engine
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.search.beam import beam_search
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.symbols import Symbols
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
    return TextTranslator(model, NativeEngine(model, 3), notices=False)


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
    model = translator.model
    requests = [Request(model.encode(text, Direction()), 9) for text in TEXTS]
    calls = [(requests[n :: 1 + n], SearchSettings(beam=1 + n % 3)) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda call: translator.runner.search(*call), calls))
    assert found == [beam_search(translator.engine, model.tokenizer, *call) for call in calls]
    until_idle()
    assert translator.runner.scheduler.unfinished == 0


def test_a_sentence_that_is_aborted_leaves_the_others_as_they_were(translator):
    engine, model, settings = translator.engine, translator.model, SearchSettings()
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


def test_a_short_call_overtakes_a_long_one_and_cancelling_stops_the_long_one(translator, steps):
    scheduler = translator.runner.scheduler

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


def test_cancelling_stops_a_search_that_runs_in_python(translator, monkeypatch):
    calls, step, cancelled = [], native_engine.NativeDecoding.step, threading.Event()

    def held(*arguments):
        calls.append(cancelled.is_set())
        cancelled.wait()
        return step(*arguments)

    monkeypatch.setattr(native_engine.NativeDecoding, "step", held)

    async def main():
        task = asyncio.create_task(translator.translate_async(MANY, top_k=5))
        await asyncio.to_thread(until, lambda: calls)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    run(main())
    until(lambda: not any(t.name.startswith("zhuyi-batch") for t in threading.enumerate()))
    assert len(calls) <= translator.engine.workers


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
    monkeypatch.setattr("zhuyi.translation.translator.LINES_PER_BLOCK", 10)
    translator.engine.batch_tokens = 10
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
        calls = [pool.submit(translator.runner.search, r, settings) for r in [good, bad] * 8]
    assert all(call.result() == calls[0].result() for call in calls[::2])
    assert all("vocabulary" in str(call.exception()) for call in calls[1::2])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(native_engine.NativeGeneration, "step", lambda self: 1 / 0)
        translator.translate(TEXTS)
    until_idle()
    assert translator.runner.scheduler.unfinished == 0
    assert translator.runner.search(good, settings) == calls[0].result()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_process_can_translate(translator):
    expected = run(translator.translate_async(TEXTS[:5]))

    def check():
        assert run(translator.translate_async(TEXTS[:5])) == expected

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
