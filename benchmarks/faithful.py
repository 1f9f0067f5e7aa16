"""Numbers kept, warnings and confidence, on a test set.

python benchmarks/faithful.py SOURCE REFERENCE --source-lang en --target-lang de [--model M]

A number counts if its digits, two or more, stand in both the source and the reference. That is
counted here by plain digits, apart from the checks that Zhuyi itself makes.
"""

import argparse
import logging
import random
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sacrebleu.metrics import CHRF

import zhuyi
from zhuyi.evaluation import bleu_metric
from zhuyi.reading.lines import read_all_lines
from zhuyi.translation.checking.checks import check


def numbers(text: str) -> set[str]:
    found = re.findall(r"\d{1,3}(?:[.,\s]\d{3})+(?!\d)|\d+", text)
    return {digits for each in found if len(digits := re.sub(r"\D", "", each)) > 1}


def lost(source: str, reference: str, output: str) -> set[str]:
    return (
        (numbers(source) & numbers(reference)) - numbers(output) - set(re.findall(r"\d+", output))
    )


def planted(source: str, reference: str, chance: random.Random) -> dict[str, str]:
    """Faulty versions of a reference, by the kind of warning that each should get."""
    faults = {}
    if shared := sorted(n for n in numbers(source) & numbers(reference) if n in reference):
        faults["number"] = reference.replace(
            shared[0], str(int(shared[0]) + chance.randint(13, 40))
        )
    if len(reference.encode()) > 80:
        words = reference.split() if reference.count(" ") > 5 else list(reference)
        gap = " " * (len(words) < len(reference))
        faults["loop"] = gap.join(words[:-3] + words[-3:-1] * 4)
        faults["short"], faults["long"] = reference[: len(reference) // 4], reference * 3
        faults["language"] = source
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    for flag in ("--model", "--source-lang", "--target-lang"):
        parser.add_argument(flag)
    asked = parser.parse_args()
    sources, references = read_all_lines(asked.source), read_all_lines(asked.reference)
    translator = zhuyi.load(asked.model or "starter", target_lang=asked.target_lang)
    direction = translator._texts.direction(asked.source_lang, asked.target_lang)
    pairs = list(zip(sources, references, strict=True))
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    metric = bleu_metric(references, asked.target_lang)
    wanted = sum(len(numbers(source) & numbers(reference)) for source, reference in pairs)
    for split in (False, True):
        started = time.perf_counter()
        outputs = translator.translate(sources, split=split)
        seconds, bleu = time.perf_counter() - started, metric.corpus_score(outputs, [references])
        missing = [lost(*pair, output) for pair, output in zip(pairs, outputs, strict=True)]
        print(
            f"split={split}: BLEU {bleu.score:.2f}, length ratio {bleu.ratio:.2f}, "
            f"{seconds:.1f} s, {1 - sum(map(len, missing)) / wanted:.1%} of {wanted} numbers kept"
        )
    reviews = translator.review(sources)
    print("Warnings:", dict(Counter(k for r in reviews for k in {w.kind for w in r.warnings})))
    for review, numbers_lost in zip(reviews, missing, strict=True):
        if numbers_lost and not any(warning.kind == "number" for warning in review.warnings):
            print(f"No warning of {numbers_lost}: {review.source} -> {review.text}")
    chrf = [
        CHRF().sentence_score(r.text, [p[1]]).score for r, p in zip(reviews, pairs, strict=True)
    ]
    ranks = [np.argsort(np.argsort(each)) for each in ([r.confidence for r in reviews], chrf)]
    print(f"Confidence against chrF: Spearman {np.corrcoef(*ranks)[0, 1]:.2f}")

    flagged = sum(bool(check(*pair, direction)) for pair in pairs)
    print(f"References with a warning: {flagged / len(pairs):.1%}")
    tried, caught, chance = Counter(), Counter(), random.Random(0)
    for source, reference in pairs:
        for kind, faulty in planted(source, reference, chance).items():
            tried[kind] += 1
            caught[kind] += any(each.kind == kind for each in check(source, faulty, direction))
    print("Planted faults caught:", ", ".join(f"{k} {caught[k] / n:.1%}" for k, n in tried.items()))
