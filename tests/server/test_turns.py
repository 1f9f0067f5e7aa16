"""A long request's repairs take turns with other requests. Steps are held, never timed."""

import threading
import time

from helpers import toy_pairs
from zhuyi.engines.native_engine import NativeGeneration

GLOSSARY = {"三百": "CCC"}
LONG = sorted({source for source, _ in toy_pairs() if source.startswith("三百")})[1:61]


class Repairs:
    """Repairs make progress only while a lone one is waiting or running, or once released."""

    def __init__(self, scheduler, monkeypatch):
        self.generations, self.threads, self.is_released = set(), set(), False
        self.lone, self.lone_places = None, []  # a sentence may be repaired more than once
        add, step, run = NativeGeneration.add, NativeGeneration.step, scheduler.run

        def watched_run(requests, settings):
            if [request.kind for request in requests] == ["phrases"]:
                [self.lone] = requests
            return run(requests, settings)

        def watched_add(generation, request):
            number = add(generation, request)
            if request.phrases:
                self.generations.add(generation)
            if request is self.lone:
                self.lone_places.append((generation, number))
            return number

        def held_step(generation):
            if generation not in self.generations:
                return step(generation)
            self.threads.add(threading.current_thread().name)
            is_queued = self.lone_places or scheduler.unfinished > len(LONG)
            if not ((self.lone and is_queued) or self.is_released):
                time.sleep(0.001)
                return {}
            ended = step(generation)
            if any((generation, number) in self.lone_places for number in ended):
                self.lone = None
            return ended

        monkeypatch.setattr(scheduler, "run", watched_run)
        monkeypatch.setattr(NativeGeneration, "add", watched_add)
        monkeypatch.setattr(NativeGeneration, "step", held_step)


def test_short_requests_are_answered_while_a_long_one_with_a_glossary_is_being_repaired(
    serve, numbers, monkeypatch
):
    monkeypatch.setattr(numbers._texts.engine, "workers", 1)
    server, scheduler = serve(), numbers._texts.runner.scheduler
    repairs = Repairs(scheduler, monkeypatch)
    try:
        long = server.begin(LONG, glossary=GLOSSARY)
        server.wait_until(lambda: repairs.generations)
        assert server.metric("unfinished_sentences") == len(LONG)
        assert server.ask("七").json()["translatedText"] == "seven"

        # One that needs a repair too doesn't wait for the long one's.
        assert "CCC" in server.ask("三百四十二", glossary=GLOSSARY).json()["translatedText"]
        _, admitted_before = repairs.lone_places[0]
        assert admitted_before < len(LONG) / 2
        assert repairs.threads == {"zhuyi-scheduler"}
    finally:
        repairs.is_released = True
    status, reply = server.finish(long)
    assert status == 200 and all("CCC" in text for text in reply["translatedText"])
