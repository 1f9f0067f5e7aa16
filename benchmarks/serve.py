"""The server under concurrent single-sentence requests, beside the same model offline.

python benchmarks/serve.py MODEL SOURCE [--source-lang en --target-lang de] [--requests 20000]

It starts its own server on loopback. The clients run on the same cores as the server.
"""

import argparse
import asyncio
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import zhuyi
from zhuyi.reading.lines import read_all_lines


def resident_mb(process: int) -> float:
    return int(Path(f"/proc/{process}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


async def load(
    port: int, process: int, bodies: list[bytes], expected: list[str], total: int, clients: int
) -> float:
    numbers, latencies, memory, wrong = itertools.count(), [], [], []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (number := next(numbers)) < total:
            body, started = bodies[number % len(bodies)], time.perf_counter()
            writer.write(
                b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            reply = json.loads(await reader.readexactly(int(length[1])))
            latencies.append(time.perf_counter() - started)
            if reply.get("translatedText") != expected[number % len(bodies)]:
                wrong.append(number)
            if len(latencies) % max(total // 4, 1) == 0:
                memory.append(resident_mb(process))
        writer.close()

    started = time.perf_counter()
    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), timeout=3600)
    rate = total / (time.perf_counter() - started)
    cuts = statistics.quantiles(latencies, n=100)
    print(f"{len(latencies)} of {total} answered, {len(wrong)} differ from offline")
    print(f"p50 {1000 * cuts[49]:.0f} ms, p99 {1000 * cuts[98]:.0f} ms")
    print("memory after each quarter:", ", ".join(f"{mb:.0f} MB" for mb in memory))
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("--source-lang", default="en")
    parser.add_argument("--target-lang", default="de")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--clients", type=int, default=32)
    asked = parser.parse_args()
    lines = [line for line in read_all_lines(asked.source) if line][: min(asked.requests, 1000)]
    translator = zhuyi.load(
        asked.model, source_lang=asked.source_lang, target_lang=asked.target_lang
    )
    translator.translate(lines[:8])

    def offline() -> tuple[list[str], float]:
        started = time.perf_counter()
        return translator.translate(lines), len(lines) / (time.perf_counter() - started)

    expected, before = offline()
    pair = {"source": asked.source_lang, "target": asked.target_lang}
    bodies = [json.dumps({"q": line, **pair}).encode() for line in lines]
    command = [sys.executable, "-m", "zhuyi", "serve", "--model", asked.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(line for line in server.stderr if "Serving on" in line).split(":")[-1])
            served = asyncio.run(
                load(port, server.pid, bodies, expected, asked.requests, asked.clients)
            )
        finally:
            server.terminate()
    alone = (before + offline()[1]) / 2
    print(f"served {served:.1f} sentences/s, offline {alone:.1f}: {served / alone:.0%}")


if __name__ == "__main__":
    main()
