"""The server under concurrent single-sentence requests, beside the same model offline.

python benchmarks/serve.py MODEL SOURCE [--source-lang en --target-lang de] [--requests 20000]

It starts its own server on loopback. The clients run on the same cores as the server.
"""

import asyncio
import itertools
import json
import logging
import statistics
import time

from serving import Server, argument_parser, post_json, serving

import zhuyi
from zhuyi.reading.lines import read_all_lines


async def load(
    server: Server, requests: list[bytes], expected: list[str], total: int, clients: int
) -> float:
    numbers, latencies, memory, wrong = itertools.count(), [], [], []

    async def client() -> None:
        connection = await server.connect()
        while (number := next(numbers)) < total:
            started = time.perf_counter()
            _, reply = await connection.exchange(requests[number % len(requests)])
            latencies.append(time.perf_counter() - started)
            if json.loads(reply).get("translatedText") != expected[number % len(requests)]:
                wrong.append(number)
            if len(latencies) % max(total // 4, 1) == 0:
                memory.append(server.resident_mb())
        connection.writer.close()

    await (first := await server.connect()).exchange(requests[0])  # as offline, it is warmed up
    first.writer.close()
    started = time.perf_counter()
    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), timeout=3600)
    rate = total / (time.perf_counter() - started)
    cuts = statistics.quantiles(latencies, n=100)
    print(f"{len(latencies)} of {total} answered, {len(wrong)} differ from offline")
    print(f"p50 {1000 * cuts[49]:.0f} ms, p99 {1000 * cuts[98]:.0f} ms")
    print("memory after each quarter:", ", ".join(f"{mb:.0f} MB" for mb in memory))
    return rate


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--clients", type=int, default=32)
    asked = parser.parse_args()
    lines = [line for line in read_all_lines(asked.source) if line][: min(asked.requests, 1000)]
    translator = zhuyi.load(
        asked.model, source_lang=asked.source_lang, target_lang=asked.target_lang
    )
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    translator.translate(lines[:8])

    def offline() -> tuple[list[str], float]:
        started = time.perf_counter()
        return translator.translate(lines), len(lines) / (time.perf_counter() - started)

    expected, before = offline()
    pair = {"source": asked.source_lang, "target": asked.target_lang}
    requests = [post_json("/translate", {"q": line, **pair}) for line in lines]
    with serving(asked.model) as server:
        served = asyncio.run(load(server, requests, expected, asked.requests, asked.clients))
    alone = (before + offline()[1]) / 2
    print(f"served {served:.1f} sentences/s, offline {alone:.1f}: {served / alone:.0%}")


if __name__ == "__main__":
    main()
