"""How long an update takes beside a first run, and a large memory's look-ups beside translating.

python benchmarks/updates.py SENTENCES... --source-lang zh --target-lang en

The files hold sentences in the source language, one a line. Each command is timed from start to
exit, in the seconds of processor time that it takes on one thread.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import zhuyi
from zhuyi.reading.lines import read_lines
from zhuyi.translation.remembering.memory import Memory


def timed_command(*arguments: object) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    command = [sys.executable, "-m", "zhuyi", "translate", "--threads=1", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return used() - start


def updates(sentences: list[str], count: int, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in"), Path(folder, "out")
        source.mkdir()
        passages = sentences[:count]

        def run() -> float:
            (source / "a.md").write_text("\n\n".join(passages), "utf-8")
            return timed_command("--input", source, "--output", output, *flags)

        print(f"The first run, with {len(passages):,} passages: {(first := run()):.1f} s")
        for number, label in enumerate(["One change", "One change, and 100 edits"]):
            if number:
                written = (output / "a.md").read_text("utf-8").split("\n\n")
                written[:: count // 100] = [f"{text} Edited." for text in written[:: count // 100]]
                (output / "a.md").write_text("\n\n".join(written), "utf-8")
            passages[count // 2 + 1] = sentences[count + number]
            print(f"{label}: {(seconds := run()):.2f} s, or 1/{first / seconds:.0f}")


def look_ups(sentences: list[str], entries: int, translator: zhuyi.Translator) -> None:
    """No query is in the memory, so each takes every kind of look-up."""
    queries, rest, chance = sentences[:2000], sentences[2000:], random.Random(0)
    sources = set(rest[:entries])
    while len(sources) < entries:
        sources.add(" ".join(chance.sample(rest, 2)))
    times = [time.process_time()]
    memory = Memory([(source, source) for source in sorted(sources)], "The memory")
    for look_up in (memory.match, memory.similar):
        look_up(queries[0])  # builds its index
    times.append(time.process_time())
    found = sum(bool(memory.match(query) or memory.similar(query)) for query in queries)
    times.append(time.process_time())
    translator.translate(queries)
    indexing, looking, translating = (b - a for a, b in pairwise([*times, time.process_time()]))
    print(f"Reading and indexing {entries:,} entries: {indexing:.1f} s")
    print(f"Looking up {len(queries):,} sentences, with {found} near matches: {looking:.2f} s")
    print(f"Translating them: {translating:.1f} s, or {translating / looking:.0f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="+", type=Path)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--source-lang", required=True)
    parser.add_argument("--target-lang", required=True)
    parser.add_argument("--passages", type=int, default=10_000)
    parser.add_argument("--entries", type=int, default=500_000)
    asked = parser.parse_args()
    lines = {line.strip() for path in asked.sentences for line in read_lines(path)}
    texts = sorted(line for line in lines if line[:1].isalpha())
    random.Random(0).shuffle(texts)
    languages = {"source_lang": asked.source_lang, "target_lang": asked.target_lang}
    if asked.passages:
        named = [f"--{key.replace('_', '-')}={value}" for key, value in languages.items()]
        updates(texts, asked.passages, [f"--model={asked.model}", *named])
    if asked.entries:
        look_ups(texts, asked.entries, zhuyi.load(asked.model, threads=1, **languages))
