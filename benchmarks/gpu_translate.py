"""Translating on a GPU, beside `transformers`' `generate` in float16 at its best batch size.

python benchmarks/gpu_translate.py MODEL SOURCE REFERENCE

MODEL must export to Marian. Both sides go from raw text to raw text, on the distinct lines,
sorted by length and with the same length cap. Give many thousands. Each side is warmed up first.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers

import zhuyi
from zhuyi.evaluation import bleu_metric
from zhuyi.models.exporting.transformers import export_marian
from zhuyi.reading.lines import read_all_lines
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.options import Options
from zhuyi.translation.runs import text_run

BATCH_SIZES = (512, 1024, 2048, 4096, 8192)


def generate(model, tokenizer, lines: list[str], beam: int, batch_size: int) -> list[str]:
    ids = tokenizer(lines).input_ids
    order, found = sorted(range(len(lines)), key=lambda index: len(ids[index])), {}
    for start in range(0, len(lines), batch_size):
        chosen = order[start : start + batch_size]
        batch = tokenizer.pad({"input_ids": [ids[i] for i in chosen]}, return_tensors="pt")
        out = model.generate(
            **batch.to("cuda"),
            num_beams=beam,
            max_length=batch.input_ids.size(1) + 50,
            bad_words_ids=None,  # slow, and the export's bias already rules padding out
        )
        found.update(zip(chosen, tokenizer.batch_decode(out.tolist(), True), strict=True))
    return [found[index] for index in range(len(lines))]


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    try:
        work()
    except torch.OutOfMemoryError:
        return float("inf")
    return time.perf_counter() - started


def ids_to_ids(
    model, tokenizer, lines: list[str], beam: int, batch_size: int
) -> Callable[[], object]:
    """`generate` alone, since Marian's tokenizer in `transformers` is slow."""
    ids = sorted(tokenizer(lines).input_ids, key=len)
    batches = [
        tokenizer.pad({"input_ids": ids[start : start + batch_size]}, return_tensors="pt").to(
            "cuda"
        )
        for start in range(0, len(ids), batch_size)
    ]
    return lambda: [
        model.generate(
            **b, num_beams=beam, max_length=b.input_ids.size(1) + 50, bad_words_ids=None
        ).tolist()
        for b in batches
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    asked = parser.parse_args()
    sources, references = read_all_lines(asked.source), read_all_lines(asked.reference)
    # Zhuyi searches a repeated sentence only once, so repeats would flatter it.
    lines, metric = list(dict.fromkeys(sources)), bleu_metric(references)
    ours = {
        p: zhuyi.load(asked.model, device="cuda", precision=p)
        for p in ("float32", "bfloat16", "float16")
    }
    translator = ours["float16"]
    with tempfile.TemporaryDirectory() as scratch:
        export_marian(translator._texts.model, Path(scratch))
        tokenizer = transformers.AutoTokenizer.from_pretrained(scratch)
        peer = (
            transformers.MarianMTModel.from_pretrained(scratch, dtype=torch.float16).cuda().eval()
        )
    print(
        f"{torch.cuda.get_device_name()}; {translator._texts.model.summary}; {len(lines):,} lines"
    )
    for beam in (1, 4):
        outputs = {p: each.translate(sources, beam=beam, split=False) for p, each in ours.items()}
        outputs["transformers"] = generate(peer, tokenizer, sources, beam, 1024)
        scores = (
            f"{n} {metric.corpus_score(o, [references]).score:.2f}" for n, o in outputs.items()
        )
        print(f"Beam {beam}, BLEU: {', '.join(scores)}")
        trials = {size: ids_to_ids(peer, tokenizer, lines, beam, size) for size in BATCH_SIZES}
        times = {size: min(timed(work), timed(work)) for size, work in trials.items()}
        best = min(times, key=times.__getitem__)
        print(f"  generate, by batch size: { {size: round(t, 2) for size, t in times.items()} }")
        results = translator._texts.prepare(
            [[text_run(line)] for line in lines], Options(split=False)
        )
        requests = [task.request for result in results for task in result.tasks]
        search = partial(translator._texts.runner.search, requests, SearchSettings(beam))
        tokens = sum(len(found[0].ids) + 1 for found in search())
        for name, sides in {
            "ids to ids": (search, trials[best]),
            "text to text": (
                partial(translator.translate, lines, beam=beam, split=False),
                partial(generate, peer, tokenizer, lines, beam, best),
            ),
        }.items():
            rounds = [[timed(side) for side in sides] for _ in range(3)]
            mine, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"  {name}: {tokens / mine:,.0f} tokens/s against {tokens / theirs:,.0f}, "
                f"{theirs / mine:.1f} times"
            )
        single = statistics.median(
            timed(partial(translator.translate, s, beam=beam)) for s in sources[:50]
        )
        print(f"  one sentence: {1000 * single:.1f} ms")
