"""A mirror of Firefox's and Argos's registries on loopback, with their ways of failing."""

import gzip
import hashlib
import http.server
import json
import re
import threading
from pathlib import Path
from urllib.parse import urlsplit

import zhuyi
from helpers import SMALL
from zhuyi.translation import self_test

FIREFOX_INDEX, ARGOS_INDEX = "/firefox/db/models.json", "/argos/index.json"
_ROLES = {"model": "model", "lex": "lexicalShortlist", "vocab": "vocab"}
_ROLES |= {"srcvocab": "srcVocab", "trgvocab": "trgVocab"}
SENTENCES = {
    language: sentences
    for line in Path(self_test.__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    for language, *sentences in [line.split("\t")]
}


def learn_sentences(out, source, target, **settings):
    """A model that knows the self-test's sentences by heart."""
    pairs = list(zip(SENTENCES[source], SENTENCES[target], strict=True))
    return zhuyi.train(
        corpus=pairs * 4, valid_corpus=pairs, out=out, steps=80, valid_every=80, dropout=0.0,
        learning_rate=0.02, source_lang=source, target_lang=target, vocabulary="subwords",
        clean=False, augment=False, **SMALL | settings,
    ).out  # fmt: skip


class MockRegistry(http.server.ThreadingHTTPServer):
    """`faults` maps a part of a path to what its next requests meet, in turn.

    A fault is a status, `stall`, `cut`, `corrupt`, or `whole` for a range that is ignored.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.firefox, self.argos, self.files = {}, [], {}
        self.faults, self.requests, self.closing = {}, [], threading.Event()

    def add_firefox(self, folder, source, target, bleu=38.8, status="Release", run="run"):
        files = {}
        for path in folder.iterdir():
            if role := _ROLES.get(path.name.partition(".")[0]):
                content = path.read_bytes()
                files[role] = {"path": f"models/{source}-{target}/{run}/exported/{path.name}.gz"}
                self.files[f"/firefox/{files[role]['path']}"] = gzip.compress(content, 1)
                if role == "model":
                    files[role]["uncompressedSize"] = len(content)
                    files[role]["uncompressedHash"] = hashlib.sha256(content).hexdigest()
        entry = {"sourceLanguage": source, "targetLanguage": target, "releaseStatus": status}
        entry |= {"files": files, "metrics": {"flores200-plus": {"bleu": bleu}}}
        self.firefox.setdefault(f"{source}-{target}", []).append(entry)
        return entry

    def add_argos(self, package, source, target):
        name = f"translate-{source}_{target}-1_9.argosmodel"
        self.files[f"/argos/{name}"] = package.read_bytes()
        links = ["ipfs://none", f"https://argos.invalid/v1/{name}"]
        self.argos.append({"from_code": source, "to_code": target, "links": links})

    def content(self, path):
        firefox = {"baseUrl": "https://firefox.invalid", "models": self.firefox}
        index = {FIREFOX_INDEX: firefox, ARGOS_INDEX: self.argos}.get(path)
        return self.files.get(path, None if index is None else json.dumps(index).encode())

    def asked(self, part=""):
        """The `Range` of each request whose path holds `part`."""
        return [headers["Range"] for path, headers in self.requests if part in path]

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path  # a proxy is given the whole address
        server.requests.append((self.path, self.headers))
        fault = next((f.pop(0) for part, f in server.faults.items() if part in path and f), None)
        if fault == "stall":
            return server.closing.wait(5)
        if isinstance(fault, int) or (content := server.content(path)) is None:
            return self.send_error(fault if isinstance(fault, int) else 404)
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(wanted[1]) if wanted and fault != "whole" else 0
        if start >= len(content):
            return self.send_error(416)
        body = bytearray(content[start:])
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if fault == "corrupt":
            body[len(body) // 2] ^= 1
        self.wfile.write(body[:1000] if fault == "cut" else body)

    def do_CONNECT(self):  # as a proxy that can't reach the host
        self.server.requests.append((self.path, self.headers))
        self.send_error(503)

    def log_message(self, *_):
        pass
