"""Zhuyi's speed beside fxtranslate and Marian's WebAssembly engine, on one Firefox model's files.

python benchmarks/firefox.py FOLDER SOURCE --wasm PACKAGE [--no-shortlist] [--lines 200]

Each side runs in a process of its own: text to text, greedy, on one thread and the same core. A
model with random weights never ends a sentence, and the peers stop it at twice the source's length:
give `--extra-tokens` the sources' mean length, so that Zhuyi writes as much. For PACKAGE:

npm install @browsermt/bergamot-translator@0.4.9
echo '{"type": "commonjs"}' > node_modules/@browsermt/bergamot-translator/worker/package.json
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Translate = Callable[[list[str]], list[str]]


def open_zhuyi(files: dict[str, Any]) -> Translate:
    import logging

    import zhuyi

    translator = zhuyi.load(files["model"], "native", threads=1)
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    return lambda lines: translator.translate(lines, beam=1, split=False, **files["options"])


def open_fxtranslate(files: dict[str, Any]) -> Translate:
    import fxtranslate

    paths = files["model"], *files["vocabularies"], files["shortlist"]
    translator = fxtranslate.Translator(*(path and Path(path).read_bytes() for path in paths))
    return lambda lines: [translator.translate(line) for line in lines]  # it offers no batches


def serve(name: str, files: dict[str, Any]) -> None:
    translate = {"zhuyi": open_zhuyi, "fxtranslate": open_fxtranslate}[name](files)
    for request in sys.stdin:
        wall, cpu = time.perf_counter(), time.process_time()
        output = [line for batch in json.loads(request) for line in translate(batch)]
        seconds = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        print(json.dumps([output, seconds]), flush=True)


class Side:
    def __init__(self, *command: Any) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)

    def run(self, lines: list[str], singly: bool) -> tuple[list[str], dict[str, float]]:
        batches = [[line] for line in lines] if singly else [lines]
        print(json.dumps(batches), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def sides_for(
    folder: Path, wasm: Path | None, shortlist: bool, **options: int | None
) -> Iterator[tuple[dict, Path]]:
    """The sides by name, and a folder of just the files that they use."""
    with tempfile.TemporaryDirectory() as scratch:
        used = Path(scratch)
        for path in folder.iterdir():
            if shortlist or not path.name.startswith("lex."):
                (used / path.name).symlink_to(path.resolve())
        vocabularies = sorted(map(str, used.glob("*vocab*.spm")))
        files = {
            "model": str(next(used.glob("model*.bin"))),
            "vocabularies": [vocabularies[0], vocabularies[-1]],
            "shortlist": str(next(used.glob("lex.*"))) if shortlist else None,
            "options": options,  # Zhuyi's
        }
        sides = {
            name: Side(sys.executable, __file__, "serve", name, json.dumps(files))
            for name in ("zhuyi", "fxtranslate")
        }
        if wasm:
            script = Path(__file__).with_name("firefox_wasm.mjs")
            sides["WebAssembly"] = Side("node", script, wasm.resolve(), json.dumps(files))
        try:
            yield sides, used
        finally:
            for side in sides.values():
                side.process.communicate()


def speed(arguments: argparse.Namespace, lines: list[str]) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the sides inherit it
    given = arguments.folder, arguments.wasm, not arguments.no_shortlist
    with sides_for(*given, max_extra_tokens=arguments.extra_tokens) as (sides, _):
        # This also waits until all have started.
        sizes = {n: len("".join(side.run(lines[:20], False)[0])) for n, side in sides.items()}
        print(f"Characters written for the first 20 lines: {sizes}")
        for cell, singly in (("In batches", False), ("One sentence at a time", True)):
            times = {name: [] for name in sides}
            for _, (name, side) in itertools.product(range(arguments.rounds), sides.items()):
                times[name].append(side.run(lines, singly)[1][arguments.clock])
            rates = {name: len(lines) / statistics.median(each) for name, each in times.items()}
            shown = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
            ratio = rates.pop("zhuyi") / max(rates.values())
            print(f"{cell}, sentences a second: {shown}. {ratio:.1f} times the faster peer.")
        peaks = ", ".join(f"{name} {side.peak_mb():.0f}" for name, side in sides.items())
        print(f"Peak memory in MB: {peaks}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("--wasm", type=Path, help="without it, that engine is left out")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--extra-tokens", type=int)
    parser.add_argument("--no-shortlist", action="store_true")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    arguments = parser.parse_args()
    lines = arguments.source.read_text("utf-8").splitlines()[: arguments.lines]
    speed(arguments, lines)


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve(sys.argv[2], json.loads(sys.argv[3]))
    else:
        main()
