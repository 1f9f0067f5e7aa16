"""Numbers kept, omissions caught, warnings and confidence, on a test set.

python benchmarks/faithful.py SOURCE REFERENCE --source-lang en --target-lang de [--model M]

A number counts if its digits, two or more, stand in both the source and the reference. That is
counted here by plain digits, apart from the checks that Zhuyi itself makes. An omission is planted
by cutting a fifth to a third of a reference's words, in a row, from a random place.
"""

import argparse
import logging
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
from sacrebleu.metrics import CHRF

import zhuyi
from zhuyi.evaluation import bleu_metric
from zhuyi.reading.lines import read_all_lines
from zhuyi.translation.checking.checks import Comparison
from zhuyi.translation.checking.omissions import LIKELY, OmissionFinder, coverage_of
from zhuyi.translation.options import Options
from zhuyi.translation.runs import text_run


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


def cut(reference: str, chance: random.Random) -> str:
    gap = "" if re.search("[\u4e00-\u9fff]", reference) else " "
    words = reference.split() if gap else list(reference)
    count = max(round(len(words) * chance.uniform(1 / 5, 1 / 3)), 1)
    start = chance.randint(0, len(words) - count)
    return gap.join(words[:start] + words[start + count :])


def compared(texts, direction, pairs: list[tuple[str, str]]) -> list[Comparison]:
    """Each pair as if the model had written it, with the coverage of a forced pass."""
    model, finder = texts.model, OmissionFinder(texts.model)
    found = [Comparison(*pair, direction) for pair in pairs]
    short = [each for each in found if each.shortfall > 0]  # no other can be an omission
    for start in range(0, len(short), 100):
        some = short[start : start + 100]
        ids = [
            (model.encode(each.source, direction), model.encode_target(each.text, direction))
            for each in some
        ]
        for each, (source, _), forced in zip(some, ids, texts.runner.force(ids, True), strict=True):
            coverage = coverage_of(forced.attention)
            each.omission = finder.find(source, coverage, each.shortfall, direction)
    return found


def measure_translations(translator, pairs: list[tuple[str, str]], language: str) -> None:
    sources, references = (list(side) for side in zip(*pairs, strict=True))
    metric = bleu_metric(references, language)
    wanted = sum(len(numbers(source) & numbers(reference)) for source, reference in pairs)
    for split in (False, True):
        results = translator._texts.run([[text_run(s)] for s in sources], Options(split=split))
        outputs = [result.translation().text for result in results]
        bleu = metric.corpus_score(outputs, [references])
        missing = [lost(*pair, output) for pair, output in zip(pairs, outputs, strict=True)]
        print(
            f"split={split}: BLEU {bleu.score:.2f}, length ratio {bleu.ratio:.2f}, "
            f"{1 - sum(map(len, missing)) / wanted:.1%} of {wanted} numbers kept"
        )
    kinds = [{concern.kind for concern in result.concerns} for result in results]
    print("Warnings:", dict(Counter(kind for each in kinds for kind in each)))
    for source, output, numbers_lost, warned in zip(sources, outputs, missing, kinds, strict=True):
        if numbers_lost and "number" not in warned:
            print(f"No warning of {numbers_lost}: {source} -> {output}")
    scores = zip(outputs, references, strict=True)
    chrf = [CHRF().sentence_score(output, [reference]).score for output, reference in scores]
    ranks = [np.argsort(np.argsort(each)) for each in ([r.confidence for r in results], chrf)]
    print(f"Confidence against chrF: Spearman {np.corrcoef(*ranks)[0, 1]:.2f}")


def measure_checks(texts, direction, pairs: list[tuple[str, str]]) -> None:
    chance, whole = random.Random(0), compared(texts, direction, pairs)
    kinds = [{concern.kind for concern in each.concerns()} for each in whole]
    counts = dict(Counter(kind for each in kinds for kind in each))
    print(f"References with a warning: {sum(map(bool, kinds)) / len(pairs):.1%} {counts}")
    shortened = compared(texts, direction, [(s, cut(reference, chance)) for s, reference in pairs])
    false, true = (
        np.array([each.omission.evidence if each.omission else 0 for each in side])
        for side in (whole, shortened)
    )
    print(
        f"Omissions caught: {np.mean(true > np.quantile(false, 0.95)):.1%} at 5% false alarms; "
        f"{np.mean(true > LIKELY):.1%} are warned of, at {np.mean(false > LIKELY):.1%}"
    )
    tried, caught = Counter(), Counter()
    for source, reference in pairs:
        for kind, faulty in planted(source, reference, chance).items():
            tried[kind] += 1
            caught[kind] += any(
                c.kind == kind for c in Comparison(source, faulty, direction).concerns()
            )
    print("Planted faults caught:", ", ".join(f"{k} {caught[k] / n:.1%}" for k, n in tried.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    for flag in ("--model", "--source-lang", "--target-lang"):
        parser.add_argument(flag)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", choices=("translations", "checks"))
    asked = parser.parse_args()
    pairs = list(zip(read_all_lines(asked.source), read_all_lines(asked.reference), strict=True))
    languages = {"source_lang": asked.source_lang, "target_lang": asked.target_lang}
    translator = zhuyi.load(asked.model or "starter", threads=asked.threads, **languages)
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    if asked.only != "checks":
        measure_translations(translator, pairs, asked.target_lang)
    if asked.only != "translations":
        measure_checks(translator._texts, translator._texts.direction(**languages), pairs)
