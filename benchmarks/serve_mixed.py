"""Texts, files, hang-ups and bad input at once: is anything lost, crossed or left behind?

python benchmarks/serve_mixed.py MODEL SOURCE [--source-lang en --target-lang de] [--requests 20000]

Each answer is compared with the offline one, and must hold its own request's number.
"""

import asyncio
import itertools
import json
import logging
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from serving import Connection, Server, argument_parser, get, post, post_json, serving

import zhuyi
from zhuyi.reading.lines import read_all_lines

_FILE_LIFETIME_SECONDS = 3
_SHARES = {"text": 60, "texts": 5, "file": 10, "hang_up": 10, "bad_input": 15}


class Traffic:
    """Each kind of request is a method, which returns whether all went as it should."""

    def __init__(self, server: Server, expected: dict[str, str], pair: dict[str, str]) -> None:
        self._server, self._expected, self._pair = server, expected, pair
        self._lines = list(expected)

    async def text(self, connection: Connection, number: int) -> bool:
        source, target = self._numbered(number, 1)
        return await self._translated(connection, source) == target

    async def texts(self, connection: Connection, number: int) -> bool:
        source, target = self._numbered(number, 3)
        return await self._translated(connection, source.split("\n")) == target.split("\n")

    async def file(self, connection: Connection, number: int) -> bool:
        source, target = self._numbered(number, 2)
        status, reply = await connection.exchange(self._upload("a.txt", source))
        if status != 200:
            return False
        path = urlsplit(json.loads(reply)["translatedFileUrl"]).path
        return await connection.exchange(get(path)) == (200, target.encode())

    async def hang_up(self, _: Connection, number: int) -> bool:
        """In the middle of a text or an upload, or just after its end."""
        source = self._numbered(number, 20)[0]
        request = self._upload("a.txt", source) if number % 2 else self._ask(source)
        leaving = await self._server.connect()
        leaving.writer.write(request[: len(request) // 2] if number % 3 == 0 else request)
        await asyncio.sleep(number % 5 / 1000)
        leaving.writer.close()
        return True

    async def bad_input(self, connection: Connection, number: int) -> bool:
        requests = (
            post("/translate", b'{"q": '),
            post("/translate", b"q=%FF", "application/x-www-form-urlencoded"),
            self._ask(""),
            self._ask("a", target="tlh"),
            self._ask("a", glossary={"a": " "}),
            self._upload("a.pdf", "%PDF-"),
            self._upload("a.docx", "not an archive"),
        )
        status, reply = await connection.exchange(requests[number % len(requests)])
        return status == 400 and "error" in json.loads(reply)

    def _numbered(self, number: int, count: int) -> tuple[str, str]:
        """Some lines, and a placeholder that is copied as it stands."""
        lines = random.Random(number).sample(self._lines, count)
        sides = lines, [self._expected[line] for line in lines]
        source, target = ("\n".join([*side, f"{{{{request{number}}}}}"]) for side in sides)
        return source, target

    def _ask(self, q: object, **fields: object) -> bytes:
        return post_json("/translate", {"q": q, **self._pair, **fields})

    async def _translated(self, connection: Connection, q: object) -> object:
        return json.loads((await connection.exchange(self._ask(q)))[1]).get("translatedText")

    def _upload(self, name: str, content: str) -> bytes:
        part = f'Content-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n{content}'
        path = "/translate_file?source={source}&target={target}".format(**self._pair)
        body = f"--edge\r\n{part}\r\n--edge--\r\n".encode()
        return post(path, body, "multipart/form-data; boundary=edge")


async def load(server: Server, traffic: Traffic, total: int, clients: int) -> None:
    kinds = random.Random(0).choices([*_SHARES], [*_SHARES.values()], k=total)
    numbers, done, wrong, memory = itertools.count(), Counter(), Counter(), []

    async def client() -> None:
        connection = await server.connect()
        while (number := next(numbers)) < total:
            kind = kinds[number]
            if not await getattr(traffic, kind)(connection, number):
                wrong[kind] += 1
            done[kind] += 1
            if done.total() % max(total // 10, 1) == 0:
                memory.append(server.resident_mb())
        connection.writer.close()

    await server.metrics()
    files_before, started = server.open_files(), time.perf_counter()
    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), timeout=3600)
    print(f"{done.total()} of {total} done in {time.perf_counter() - started:.0f} s: {dict(done)}")
    print(f"the server's CPU time: {server.cpu_seconds():.0f} s")
    print(f"lost, crossed or wrong: {wrong.total()}", dict(wrong) or "")
    print("memory after each tenth:", ", ".join(f"{mb:.0f}" for mb in memory), "MB")
    await asyncio.sleep(_FILE_LIFETIME_SECONDS + 0.5)
    print(f"open files: {files_before} before, {server.open_files()} after")
    metrics = await server.metrics()
    failures = sum(count for name, count in metrics.items() if 'status="5' in name)
    left = ("queue_depth", "queue_characters", "unfinished_sentences", "stored_bytes")
    print(f"status 5xx: {failures:.0f};", ", ".join(f"{n}: {metrics[n]:.0f}" for n in left))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--clients", type=int, default=32)
    asked = parser.parse_args()
    lines = sorted(set(read_all_lines(asked.source)) - {""}, key=lambda line: (len(line), line))
    lines = lines[:500]  # the shortest, since it is the server that is tried here
    translator = zhuyi.load(
        asked.model, source_lang=asked.source_lang, target_lang=asked.target_lang
    )
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    expected = dict(zip(lines, translator.translate(lines), strict=True))
    pair = {"source": asked.source_lang, "target": asked.target_lang}
    with tempfile.TemporaryDirectory() as scratch:
        lifetime = f"--file-lifetime={_FILE_LIFETIME_SECONDS}"
        with serving(asked.model, lifetime, TMPDIR=scratch) as server:
            traffic = Traffic(server, expected, pair)
            asyncio.run(load(server, traffic, asked.requests, asked.clients))
            print("files left behind:", len(list(Path(scratch).rglob("*"))))


if __name__ == "__main__":
    main()
