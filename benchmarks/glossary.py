"""What a glossary costs in BLEU and in time, when its terms come from the references.

python benchmarks/glossary.py MODEL SOURCE REFERENCE --source-lang en --target-lang de

Terms are word pairs that nearly always occur together in the two files (Dice's coefficient).
In Chinese, any two characters in a row count as a word.
"""

import argparse
import itertools
import logging
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import zhuyi
from zhuyi.reading.lines import read_all_lines
from zhuyi.translation.protecting.glossary import Glossary


def words(line: str) -> set[str]:
    return set(re.findall("(?=([\u4e00-\u9fff]{2}))", line) or re.findall(r"\w{4,}", line))


def reference_terms(sources: list[str], references: list[str]) -> dict[str, str]:
    left, right = ([words(line) for line in side] for side in (sources, references))
    lefts, rights = (Counter(itertools.chain(*side)) for side in (left, right))
    together = Counter(
        pair for both in zip(left, right, strict=True) for pair in itertools.product(*both)
    )
    scored = sorted(
        (2 * n / (lefts[s] + rights[t]), s, t) for (s, t), n in together.items() if n > 1
    )
    return {source: target for dice, source, target in scored if dice >= 0.8}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    for flag in ("--source-lang", "--target-lang"):
        parser.add_argument(flag)
    for flag, default in (("--beam", 4), ("--rounds", 3), ("--threads", None)):
        parser.add_argument(flag, type=int, default=default)
    asked = parser.parse_args()
    sources, references = read_all_lines(asked.source), read_all_lines(asked.reference)
    languages = {"source_lang": asked.source_lang, "target_lang": asked.target_lang}
    translator = zhuyi.load(asked.model, threads=asked.threads, **languages)
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    terms = reference_terms(sources, references)
    glossaries = {"without": None, "with": terms}
    find = Glossary(terms).find
    needed = [[span.text for *_, span in find(line)] for line in sources]
    print(f"{len(terms)} terms: {sum(map(len, needed))} matches in {sum(map(bool, needed))} lines")
    translator.translate(sources[:20], glossary=terms)
    times, outputs = {name: [] for name in glossaries}, {}
    for _, (name, glossary) in itertools.product(range(asked.rounds), glossaries.items()):
        started = time.perf_counter()
        outputs[name] = translator.translate(sources, glossary=glossary, beam=asked.beam)
        times[name].append(time.perf_counter() - started)
    for name, lines in outputs.items():
        present = sum(
            term in line for line, each in zip(lines, needed, strict=True) for term in each
        )
        ratio = statistics.median(times[name]) / statistics.median(times["without"])
        bleu = zhuyi.evaluate(lines, references)["bleu"]
        print(f"{name:<8} BLEU {bleu:.2f}, {present} terms present, {ratio:.2f}x the time")
