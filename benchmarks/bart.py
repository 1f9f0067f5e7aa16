"""The published facebook/bart-large-cnn: parity with `transformers`, and speed beside CTranslate2.

python benchmarks/bart.py parity TEXT   (TEXT has news sentences, one a line: NTREX's English)
python benchmarks/bart.py speed TEXT

For speed, each side runs int8 in a process of its own, from raw text to raw text, with the
checkpoint's minimum length, cap and block on repeats. CTranslate2 runs with one
worker on all cores, and with a worker on each.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import zhuyi
from zhuyi.models.locate import open_model
from zhuyi.system import usable_cores

NAME = "facebook/bart-large-cnn"
LINES_PER_ARTICLE = 10
Summarise = Callable[[list[str], int], list[str]]


def parity(lines: list[str], articles: list[str]) -> None:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    theirs = transformers.BartForConditionalGeneration.from_pretrained(NAME).eval()
    ours = zhuyi.load(NAME, "torch", precision="float32", device="cpu")
    direction = ours._texts.direction(None, None)
    same = sum(
        ours._texts.model.encode(line, direction) == tokenizer(line).input_ids for line in lines
    )
    print(f"the same ids on {same:,} of {len(lines):,} lines", flush=True)
    expected, worst = [], 0.0
    for article in articles:
        source = tokenizer(article, return_tensors="pt").input_ids
        target = theirs.generate(source, num_beams=1)[:, 1:].contiguous()
        expected.append(tokenizer.decode(target[0], skip_special_tokens=True).strip())
        gaps = ours._texts.engine.model(source, target) - theirs(source, labels=target).logits
        worst = max(worst, gaps.abs().max().item())
    print(f"the largest gap between logits: {worst:.1e}", flush=True)
    for engine, precision in (("torch", "float32"), ("native", "float32"), ("native", "int8")):
        translator = ours if engine == "torch" else zhuyi.load(NAME, engine, precision=precision)
        same = sum(map(str.__eq__, translator.translate(articles, beam=1), expected))
        print(
            f"{engine}, {precision}: the same greedy text on {same} of {len(articles)}", flush=True
        )


def open_zhuyi() -> Summarise:
    translator = zhuyi.load(NAME, "native", precision="int8")
    return lambda articles, beam: translator.translate(articles, beam=beam)


def open_ctranslate2(folder: str, workers: int) -> Summarise:
    sys.modules["torch"] = sys.modules["transformers"] = None  # its converters would import these
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    translator = ctranslate2.Translator(
        folder, compute_type="int8", inter_threads=workers, intra_threads=usable_cores() // workers
    )

    def summarise(articles: list[str], beam: int) -> list[str]:
        results = translator.translate_batch(
            [tokenizer.encode(article).tokens for article in articles],
            [["<s>"]] * len(articles),
            max_batch_size=-(-len(articles) // workers),
            beam_size=beam,
            min_decoding_length=55,
            max_decoding_length=140,
            no_repeat_ngram_size=3,
        )
        return [tokenizer.decode([*map(tokenizer.token_to_id, r.hypotheses[0])]) for r in results]

    return summarise


def export(folder: Path) -> None:
    from zhuyi.models.exporting.ctranslate2 import export_ctranslate2

    export_ctranslate2(open_model(NAME), folder, "int8")
    open_zhuyi()  # packs once, as CTranslate2 is converted once


def timed(opener: Callable[..., Summarise], how: tuple, articles: list[str]) -> list[str]:
    summarise, cells = opener(*how), []
    for beam in (1, 4):
        started = time.perf_counter()
        words = sum(len(summary.split()) for summary in summarise(articles, beam))
        seconds = time.perf_counter() - started
        cells.append(f"beam {beam}: {seconds:.1f} s, {words / seconds:.1f} words/s")
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return [*cells, f"peak {peak * 1024 / 1e6:,.0f} MB"]


def speed(articles: list[str], folder: Path) -> None:
    sides = {"Zhuyi": (open_zhuyi, ())}
    for workers in sorted({1, usable_cores()}):
        sides[f"CTranslate2, {workers} worker(s)"] = open_ctranslate2, (str(folder), workers)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        if not folder.exists():
            pool.submit(export, folder).result()
        for name, side in sides.items():
            print(f"{name}: {'; '.join(pool.submit(timed, *side, articles).result())}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["parity", "speed"])
    parser.add_argument("text", type=Path)
    parser.add_argument("--articles", type=int, default=4)
    parser.add_argument("--converted", type=Path, help="where to keep CTranslate2's model")
    arguments = parser.parse_args()
    lines = arguments.text.read_text("utf-8").splitlines()
    starts = range(0, len(lines), len(lines) // arguments.articles)[: arguments.articles]
    articles = [" ".join(lines[start : start + LINES_PER_ARTICLE]) for start in starts]
    if arguments.what == "parity":
        parity(lines, articles)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(articles, arguments.converted or Path(scratch, "model"))
