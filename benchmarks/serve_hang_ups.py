"""How soon the server is idle after four clients have sent long texts and hung up.

python benchmarks/serve_hang_ups.py MODEL SOURCE [--source-lang en --target-lang de]

The clients leave at once, while their texts are laid out, or while they are being translated.
"""

import asyncio
import itertools
import time

from serving import Server, argument_parser, post_json, serving

from zhuyi.reading.lines import read_all_lines

CLIENTS, CHARACTERS = 4, 90_000
_SAMPLE_SECONDS = 0.05


async def hang_up(server: Server, requests: list[bytes], after: float) -> None:
    connections = [await server.connect() for _ in requests]
    for connection, request in zip(connections, requests, strict=True):
        connection.writer.write(request)
        await connection.writer.drain()
    await asyncio.sleep(after)
    before = await server.metrics()
    for connection in connections:
        connection.writer.close()
    left = time.perf_counter()
    while (now := await server.metrics())["queue_depth"] or now["unfinished_sentences"]:
        await asyncio.sleep(0.005)
    emptied = last_busy = time.perf_counter()
    while time.perf_counter() < last_busy + 1:  # idle means for a whole second
        used = server.cpu_seconds()
        await asyncio.sleep(_SAMPLE_SECONDS)
        if server.cpu_seconds() - used > 0.3 * _SAMPLE_SECONDS:  # more than one tick of the clock
            last_busy = time.perf_counter()
    print(
        f"left after {after:g} s, with {before['queue_depth']:.0f} requests and "
        f"{before['unfinished_sentences']:.0f} sentences in flight: "
        f"queue empty in {emptied - left:.2f} s, CPU idle in {last_busy - left:.2f} s"
    )


async def measure(server: Server, lines: list[str], pair: dict[str, str]) -> None:
    remaining, requests = itertools.cycle(lines), []
    for _ in range(CLIENTS):
        text = ""
        while len(text) < CHARACTERS:
            text += f"{next(remaining)}\n"
        requests.append(post_json("/translate", {"q": text[:CHARACTERS], **pair}))
    first = await server.connect()  # whatever loads on first use has loaded
    await first.exchange(post_json("/detect", {"q": lines[0]}))
    await first.exchange(post_json("/translate", {"q": lines[:8], **pair}))
    first.writer.close()
    for after in (0, 0.2, 3):
        await hang_up(server, requests, after)


def main() -> None:
    parser = argument_parser(__doc__)
    asked = parser.parse_args()
    lines = [line for line in read_all_lines(asked.source) if line]
    with serving(asked.model) as server:
        pair = {"source": asked.source_lang, "target": asked.target_lang}
        asyncio.run(measure(server, lines, pair))


if __name__ == "__main__":
    main()
