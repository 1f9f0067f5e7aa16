"""What a glossary costs in BLEU and in time, when its terms come from the references.

python benchmarks/glossary.py MODEL SOURCE REFERENCE

Terms are word pairs that nearly always occur together in the two files (Dice's coefficient).
"""

import argparse
import itertools
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import zhuyi
from zhuyi.reading.lines import read_all_lines
from zhuyi.translation.protecting.glossary import Glossary


def reference_terms(sources: list[str], references: list[str]) -> dict[str, str]:
    left, right = (
        [set(re.findall(r"\w{4,}", line)) for line in side] for side in (sources, references)
    )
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
    asked = parser.parse_args()
    sources, references = read_all_lines(asked.source), read_all_lines(asked.reference)
    terms, translator = reference_terms(sources, references), zhuyi.load(asked.model)
    glossaries = {"without": None, "with": Glossary(terms)}
    needed = [[span.text for *_, span in glossaries["with"].find(line)] for line in sources]
    print(f"{len(terms)} terms: {sum(map(len, needed))} matches in {sum(map(bool, needed))} lines")
    times, outputs = {name: [] for name in glossaries}, {}
    for _, (name, glossary) in itertools.product(range(3), glossaries.items()):
        started = time.perf_counter()
        outputs[name] = translator.translate(sources, glossary=glossary)
        times[name].append(time.perf_counter() - started)
    for name, lines in outputs.items():
        present = sum(
            term in line for line, each in zip(lines, needed, strict=True) for term in each
        )
        ratio = statistics.median(times[name]) / statistics.median(times["without"])
        bleu = zhuyi.evaluate(lines, references)["bleu"]
        print(f"{name:<8} BLEU {bleu:.2f}, {present} terms present, {ratio:.2f}x the time")
