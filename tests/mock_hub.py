"""The Hugging Face hub's file routes, on loopback."""

import hashlib
import http.server
import re
from urllib.parse import unquote


class MockHub(http.server.ThreadingHTTPServer):
    """`models` maps `name` or `name@revision` to a folder, or to a status and an error code."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.asked, self.downloaded = {}, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_mirror = False  # which says only 404 of whatever it lacks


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
            self.wfile.write(content)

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


def commit_of(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()
