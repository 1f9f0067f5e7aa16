"""How much fine-tuning gains on a narrow corpus, and how much general BLEU it costs.

python benchmarks/tuning.py DATA NARROW... --source-lang zh --target-lang en [--model starter]

NARROW is one file of pairs, or two aligned files. An eighth of it, up to 500 pairs, is set aside to
validate on, and as much to test on. The gain is measured against tuning for as many steps without
rehearsal. The scores are those of the validation sets, unless --test is given.
"""

import argparse
import logging
import random
import tempfile
import time
from pathlib import Path

import zhuyi
from zhuyi.evaluation import bleu_metric
from zhuyi.reading.parallel import read_parallel
from zhuyi.training.data.corpus import Corpus, Pair
from zhuyi.training.settings import CorpusSettings

GENERAL = {  # by the language beside English: the validation sets, and the test sets
    "zh": (
        {"Tatoeba": "zh-en/tatoeba-valid.{}", "news": "zh-en/news-valid.{}"},
        {"Tatoeba": "zh-en/tatoeba-test.{}", "NTREX": "ntrex/ntrex.{}"},
    ),
    "de": (
        {"Multi30k": "multi30k/val.{}.gz"},
        {"Multi30k": "multi30k/test_2016_flickr.{}.gz", "NTREX": "ntrex/ntrex.{}"},
    ),
}


def scores(model: str | Path, sets: dict[str, list[Pair]], **languages: str) -> dict[str, float]:
    translator, found = zhuyi.load(model, threads=1, **languages), {}
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    for name, pairs in sets.items():
        sources, targets = map(list, zip(*pairs, strict=True))
        metric = bleu_metric(targets, languages["target_lang"])
        found[name] = metric.corpus_score(translator.translate(sources, beam=1), [targets]).score
    return found


def show(label: str, found: dict[str, float]) -> None:
    print(f"{label}:", ", ".join(f"{name} {bleu:.2f}" for name, bleu in found.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("narrow", type=Path, nargs="+")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--source-lang", required=True)
    parser.add_argument("--target-lang", required=True)
    parser.add_argument("--pairs", type=int, help="train on at most this many")
    parser.add_argument("--recipe", type=Path, help="settings to try in place of the defaults")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--only-default", action="store_true", help="skip the other run")
    asked = parser.parse_args()
    languages = {"source_lang": asked.source_lang, "target_lang": asked.target_lang}
    keys = ("source", "target") if len(asked.narrow) == 2 else ("corpus",)
    corpus = Corpus(CorpusSettings(**dict(zip(keys, asked.narrow, strict=True)), **languages))
    pairs = list({source: target for _, source, target in corpus.read()}.items())
    random.Random(0).shuffle(pairs)
    size = min(len(pairs) // 8, 500)
    sets = {"domain": pairs[size : 2 * size] if asked.test else pairs[:size]}
    [other] = set(languages.values()) - {"en"}
    for name, pattern in GENERAL[other][asked.test].items():
        sides = (asked.data / pattern.format(code) for code in languages.values())
        sets[name] = list(read_parallel(*sides))

    show("Greedy BLEU before", before := scores(asked.model, sets, **languages))
    run = {"init": asked.model, "corpus": pairs[2 * size :][: asked.pairs], **languages}
    run |= {"recipe": asked.recipe, "threads": 1}
    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        result = zhuyi.train(out=Path(scratch, "default"), **run)
        label = f"After {result.steps} steps, in {time.process_time() - started:.0f} s of CPU"
        show(label, after := scores(result.out, sets, **languages))
        show("Change", {name: after[name] - before[name] for name in sets})
        if not asked.only_default:
            plain = zhuyi.train(
                out=Path(scratch, "plain"), rehearse=False, steps=result.steps, **run
            )
            show("Without rehearsal", without := scores(plain.out, sets, **languages))
            kept = (after["domain"] - before["domain"]) / (without["domain"] - before["domain"])
            print(f"Share of the gain on the domain that is kept: {kept:.0%}")
