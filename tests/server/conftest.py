import json
import re
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

import pytest
import requests
import uvicorn

import zhuyi
from helpers import FIXTURES, ZHUYI
from zhuyi.server.run import configure
from zhuyi.server.settings import ServerSettings
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.translator import TextTranslator

PATIENCE = 60  # seconds; only a failing test waits this long


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=PATIENCE, **options)

    def post(self, path, **options):
        return requests.post(self.url + path, timeout=PATIENCE, **options)

    def ask(self, q="三百四十二", path="/translate", headers=None, **fields):
        fields = {"q": q, "source": "zh", "target": "en"} | fields
        return self.post(path, json=fields, headers=headers)

    def upload(self, name, content, headers=None, stream=False, **fields):
        fields, files = {"source": "zh", "target": "en"} | fields, {"file": (name, content)}
        return self.post(
            "/translate_file", data=fields, files=files, headers=headers, stream=stream
        )

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(sent)
        return connection

    def begin(self, q="七", path="/translate", unsent=0, header="Host: test", **fields):
        """Sends a request, but for its last `unsent` bytes, and leaves its connection open."""
        body = json.dumps({"q": q, "source": "zh", "target": "en"} | fields).encode()
        head = f"POST {path} HTTP/1.1\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n"
        return self.connect(head.encode() + body[: len(body) - unsent])

    @staticmethod
    def finish(connection):
        """The status and the JSON of the reply."""
        with connection, HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.load(response)

    def metric(self, name):
        found = re.search(rf"^zhuyi_{re.escape(name)} (.*)", self.get("/metrics").text, re.M)
        return float(found[1]) if found else 0

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@contextmanager
def _in_a_thread(translators, port=0, **settings):
    server = uvicorn.Server(
        configure([each._texts for each in translators], ServerSettings(**settings))
    )
    with socket.create_server(("127.0.0.1", port)) as listener:
        client = Client(listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()

        def stop():
            server.should_exit = True
            thread.join()

        client.stop = stop
        try:
            yield client
        finally:
            stop()


@pytest.fixture(scope="session")
def numbers(trained):
    return zhuyi.load(trained, threads=1)


@pytest.fixture(scope="session")
def two_way():
    """Chinese and English in both directions. What it says is mostly wrong."""
    return zhuyi.load(FIXTURES / "format-2", threads=1)


@pytest.fixture(scope="module")
def server(numbers, two_way):
    with _in_a_thread([numbers, two_way]) as client:
        yield client


@pytest.fixture
def serve(numbers):
    """Starts a server with settings of its own."""
    with ExitStack() as running:
        yield lambda *translators, **settings: running.enter_context(
            _in_a_thread(translators or [numbers], **settings)
        )


@pytest.fixture
def command(trained):
    """Starts `zhuyi serve` as a process, for what only a process shows."""
    with ExitStack() as running:

        def start(*arguments):
            process = subprocess.Popen(
                [*ZHUYI, "serve", "--port", "0", *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            running.enter_context(process)
            running.callback(process.kill)
            process.greeting = ""
            for line in process.stdout:
                process.greeting += line
                if "Serving on" in line:
                    break
            return process, Client(int(line.split(":")[-1]))

        yield start


class Hold:
    """Work on a text with 等 (wait) in it stands still until it is released or cancelled."""

    def __init__(self):
        self.released, self.waiting = threading.Event(), []

    def wait(self):
        self.waiting.append(self)
        try:
            while not self.released.wait(0.005):
                check_cancelled()
        finally:
            self.waiting.pop()


@pytest.fixture
def hold(monkeypatch):
    held, run = Hold(), TextTranslator.run

    def run_when_released(self, texts, *options):
        if any("等" in each.text for runs in texts for each in runs):
            held.wait()
        return run(self, texts, *options)

    monkeypatch.setattr(TextTranslator, "run", run_when_released)
    yield held
    held.released.set()
