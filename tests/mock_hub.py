"""The Hugging Face hub's file routes, on loopback."""

import hashlib
import http.server
import re
import threading
from urllib.parse import unquote

import huggingface_hub.constants
import pytest

from zhuyi.models.downloading import transfer


class MockHub(http.server.ThreadingHTTPServer):
    """`models` maps `name` or `name@revision` to a folder, or to a status and an error code."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.asked, self.downloaded = {}, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_mirror = False  # which says only 404 of whatever it lacks
        self.damages = None  # the name of a file that arrives with other content


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        if not (route := re.fullmatch("/(.+)/resolve/([^/]+)/(.+)", self.path)):
            return self._refuse(404, None)
        name, revision, file = map(unquote, route.groups())
        models = self.server.models
        self.server.asked.append(name)
        found = models.get(name if revision == "main" else f"{name}@{revision}")
        if found is None:
            return self._refuse(
                *(404, "RevisionNotFound") if name in models else (401, "RepoNotFound")
            )
        if isinstance(found, tuple):
            return self._refuse(*found)
        if not (found / file).is_file():
            return self._refuse(404, "EntryNotFound", commit_of(found))
        content = (found / file).read_bytes()
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        self._send(200, {"X-Repo-Commit": commit_of(found), "ETag": etag}, len(content))
        if self.command == "GET":
            self.server.downloaded.append(file)
            self.wfile.write(content[::-1] if file == self.server.damages else content)

    do_GET = do_HEAD

    def _refuse(self, status, code, commit=None):
        if self.server.is_mirror:
            return self._send(404, {})
        self._send(status, {"X-Error-Code": code, "X-Repo-Commit": commit})

    def _send(self, status, headers, size=0):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": str(size)}).items():
            if value:
                self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """With empty caches, and no pause between tries."""
    monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    with MockHub() as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        for key, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": template,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, key, value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def commit_of(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()
