"""A long request's repairs take turns with other requests. Batches are counted, never timed."""

import threading
import time

from helpers import toy_pairs
from zhuyi.search.stepping import SteppedGeneration

GLOSSARY = {"三百": "CCC"}
LONG = sorted({source for source, _ in toy_pairs() if source.startswith("三百")})[1:61]


class Repairs:
    """In the first generation of repairs, only `allowed` batches get past their first token."""

    def __init__(self, scheduler, monkeypatch):
        self.allowed, self.batches, self.calls, self.threads = 0, [], 0, set()
        search, step, run = SteppedGeneration._search, SteppedGeneration.step, scheduler.run

        def counted_run(requests, settings):
            self.calls += any(request.kind == "phrases" for request in requests)
            return run(requests, settings)

        def counted_search(generation, batch):
            if batch[0].kind == "phrases":
                self.batches.append(generation)
            return search(generation, batch)

        def held_step(generation):
            self.threads.add(threading.current_thread())
            if generation in self.batches[:1] and self.batches.count(generation) > self.allowed:
                time.sleep(0.001)
                return {}
            return step(generation)

        monkeypatch.setattr(scheduler, "run", counted_run)
        monkeypatch.setattr(SteppedGeneration, "_search", counted_search)
        monkeypatch.setattr(SteppedGeneration, "step", held_step)


def test_short_requests_are_answered_while_a_long_one_with_a_glossary_is_being_repaired(
    serve, numbers, monkeypatch
):
    monkeypatch.setattr(numbers._texts.engine, "batch_tokens", 100)  # a few sentences
    server, scheduler = serve(), numbers._texts.runner.scheduler
    repairs = Repairs(scheduler, monkeypatch)
    try:
        long = server.begin(LONG, glossary=GLOSSARY)
        server.wait_until(lambda: repairs.batches)
        assert server.metric("unfinished_sentences") == len(LONG)
        assert server.ask("七").json()["translatedText"] == "seven"

        # One that needs a repair too gets into the very next batch.
        short = server.begin("三百四十二", glossary=GLOSSARY)
        server.wait_until(lambda: repairs.calls == 2 and scheduler.unfinished > len(LONG))
        repairs.allowed = 2
        assert "CCC" in server.finish(short)[1]["translatedText"]
        assert scheduler.unfinished > len(LONG) / 2
        assert {thread.name for thread in repairs.threads} == {"zhuyi-scheduler"}
    finally:
        repairs.allowed = 1000
    status, reply = server.finish(long)
    assert status == 200 and all("CCC" in text for text in reply["translatedText"])
