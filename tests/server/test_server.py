import contextlib
import json
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI
from zhuyi.server.batcher import Batcher

import zhuyi
from helpers import ZHUYI, toy_pairs
from zhuyi.server import batcher as batching
from zhuyi.translation.runs import text_run

ASK = {"q": "三百四十二", "source": "zh", "target": "en"}
ANSWER = "three hundred forty two"
LONG = "".join(f"{source}\n" for source, _ in toy_pairs()) * 3


@contextlib.contextmanager
def serving(*arguments):
    command = [*ZHUYI, "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.url = next(line for line in process.stdout if "Serving on" in line).split()[-1]
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def url(trained):
    with serving("--model", trained) as server:
        yield server.url


def in_hand(url):
    return float(
        re.search(r"^zhuyi_queue_depth (.*)", requests.get(f"{url}/metrics").text, re.M)[1]
    )


@pytest.mark.parametrize("way", ["json", "data", "params", "files"])
def test_fields_arrive_in_any_way(url, way):
    fields = {key: (None, value) for key, value in ASK.items()} if way == "files" else ASK
    assert requests.post(f"{url}/translate", **{way: fields}).json() == {"translatedText": ANSWER}


def test_the_reply_is_shaped_like_the_question(url, trained):
    texts = ["三百四十二 👍\n{0}", "", "This one is in English already."]
    fields = {"q": texts, "source": "auto", "target": "EN", "alternatives": 2, "api_key": None}
    reply = requests.post(f"{url}/translate", json=fields).json()
    assert reply["translatedText"] == [zhuyi.load(trained).translate(texts[0]), *texts[1:]]
    assert [each["language"] for each in reply["detectedLanguage"][::2]] == ["zh", "en"]
    assert (
        len(reply["alternatives"][0]) == 2
        and reply["translatedText"][0] not in reply["alternatives"][0]
    )
    fields = ASK | {"q": "<p title=七>三百四十二</p>", "format": "html", "source": "zh-Hans"}
    assert (
        requests.post(f"{url}/translate", json=fields).json()["translatedText"]
        == f'<p title="seven">{ANSWER}</p>'
    )
    fields = ASK | {"glossary": json.dumps({"三百": "CCC"})}
    assert "CCC" in requests.post(f"{url}/translate", data=fields).json()["translatedText"]


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"q": ""}, 400, "'q'"),
        ({"target": None}, 400, "'target'"),
        ({"target": "de"}, 400, "offers: zh → en"),
        ({"source": "auto", "target": "de"}, 400, "offers: zh → en"),
        ({"format": "pdf"}, 400, "'format'"),
        ({"alternatives": 99}, 400, "'alternatives'"),
        ({"q": "a\ud800"}, 400, ""),
        ({"q": "a" * 100_001}, 400, "100,000 characters"),
        ({"q": "a" * 1_000_001}, 413, "1,000,000 bytes"),
    ],
    ids=range(9),
)
def test_bad_requests_are_refused(url, change, status, message):
    reply = requests.post(f"{url}/translate", json=ASK | change)
    assert reply.status_code == status and message in reply.json()["error"]


def test_real_clients_work(url):
    client = LibreTranslateAPI(url)
    assert client.translate(ASK["q"], "zh", "en") == ANSWER
    assert client.detect("Das ist ein ganz normaler deutscher Satz.")[0]["language"] == "de"
    assert {"code": "zh", "name": "Chinese", "targets": ["en"]} in client.languages()
    assert LibreTranslator("zh", "en", "any", custom_url=f"{url}/").translate(ASK["q"]) == ANSWER


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(url, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
    options = (
        "--checks not_a_server_error --max-examples 25 --seed 1 --phases examples,coverage,fuzzing"
    )
    done = subprocess.run(
        [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_concurrent_requests_get_their_own_answers(url, trained):
    sources = [source for source, _ in toy_pairs(200)]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(
            lambda q: requests.post(f"{url}/translate", json=ASK | {"q": q}).json(), sources
        )
        assert [reply["translatedText"] for reply in replies] == zhuyi.load(trained).translate(
            sources
        )
    assert (
        'zhuyi_requests_total{route="/translate",status="200"}'
        in requests.get(f"{url}/metrics").text
    )


def test_short_jobs_share_a_batch_and_overtake_a_long_one(trained, monkeypatch):
    translator, rounds, go = zhuyi.load(trained, threads=1), [], threading.Event()
    run = batching.solve
    monkeypatch.setattr(
        batching, "solve", lambda r, t, s: (go.wait(), rounds.append(t), run(r, t, s))
    )
    batcher, jobs = (
        Batcher(translator),
        [translator.prepare([[text_run(text)]]) for text in (LONG[:20_000], "七", "八")],
    )
    futures = [batcher.submit(job) for job in jobs]
    go.set()
    batcher.close()
    assert all(future.result() is None for future in futures) and len(rounds) > 4
    assert any(jobs[1].tasks[0] in tasks and jobs[2].tasks[0] in tasks for tasks in rounds[:2])


def test_key_queue_limit_clean_shutdown_and_quiet_logs(trained):
    with serving(
        "--model", trained, "--api-key", "sesame", "--max-queue", "1", "--beam", "32"
    ) as server:
        route, keyed = f"{server.url}/translate", ASK | {"api_key": "sesame"}
        assert requests.post(route, params=ASK | {"q": "secret"}).status_code == 403
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(requests.post, route, json=keyed | {"q": LONG[:30_000] + "\nsecret"})
            while not in_hand(server.url):
                assert not slow.done()
                time.sleep(0.005)
            assert requests.post(route, json=keyed).status_code == 429
            server.send_signal(signal.SIGTERM)
            assert slow.result().json()["translatedText"].count("hundred") > 1000
        assert (server.stdout.read(), server.wait()) == ("", 0)


def test_the_page_translates_and_opens_the_explainer(url, page):
    page.goto(url)
    page.fill("#text", "<img src=x>三百四十二")
    page.wait_for_selector("#alternatives button")
    assert page.inner_text("#result") == f"<img src=x>{ANSWER}" and not page.locator("img").count()
    page.locator("#alternatives button").first.click()
    chosen = page.inner_text("#result")
    with page.expect_popup(timeout=60_000) as popup:
        page.click("#explain", timeout=60_000)
    assert chosen in popup.value.inner_text("#sentence-0") and chosen != ANSWER
    assert all(request.startswith((url, "data:")) for request in page.requested)
