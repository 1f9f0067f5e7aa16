"""Zhuyi's native engine beside CTranslate2 and others: raw text to raw text.

python benchmarks/translate.py MODEL SOURCE REFERENCE [--target-lang de] [--against ctranslate2]

The bare engine (`--no-split`) is compared with CTranslate2, with Zhuyi's default path, with itself
on other numbers of threads, or with `transformers`. Each side runs in a process of its own, on the
same weights and cores. The sides take turns, and medians count. CTranslate2 first tries its
settings, and keeps the fastest for each cell; `--settings` gives those of an earlier run instead.

To hold both sides to an older instruction set, set one of these groups:

ZHUYI_KERNEL=avx512 MKL_ENABLE_INSTRUCTIONS=AVX512 ONEDNN_MAX_CPU_ISA=AVX512_CORE
ZHUYI_KERNEL=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2 CT2_FORCE_CPU_ISA=AVX2
"""

import argparse
import logging
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import zhuyi
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.directions import choose
from zhuyi.models.locate import open_model
from zhuyi.reading.lines import read_all_lines
from zhuyi.system import usable_cores

CORES = usable_cores()
CELLS = {  # the beam, and whether sentences go one at a time
    "batch-1": (1, False),
    "batch-4": (4, False),
    "single-1": (1, True),
    "single-4": (4, True),
}
RIVALS = ("ctranslate2", "default", "threads", "transformers")
Translate = Callable[..., list[str]]
Times = dict[tuple[int, int, int], float]  # by workers, MKL, and tokens in a batch


def open_zhuyi(
    model: str, language: str | None, threads: int = CORES, split: bool | None = False
) -> Translate:
    if threads == 1:  # or Python's share of the work would go to another core
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    translator = zhuyi.load(model, "native", threads, precision="int8", target_lang=language)
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    return lambda lines, beam: translator.translate(lines, beam=beam, split=split)


def open_ctranslate2(prefix: list[str], folder: str, workers: int, mkl: int) -> Translate:
    os.environ["CT2_USE_MKL"] = str(mkl)
    sys.modules["torch"] = sys.modules["transformers"] = None  # its converters would import these
    import ctranslate2
    import sentencepiece

    pieces = next(Path(folder).glob("s*.model"))
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(pieces))
    translator = ctranslate2.Translator(
        folder, compute_type="int8", inter_threads=workers, intra_threads=CORES // workers
    )

    def translate(lines: list[str], beam: int, tokens: int = 0) -> list[str]:
        sources = [[*prefix, *tokenizer.encode(line, out_type=str), "</s>"] for line in lines]
        results = translator.translate_batch(
            sources,
            beam_size=beam,
            batch_type="tokens",
            max_batch_size=tokens,
            max_decoding_length=max(map(len, sources)) + 50,
        )
        return [tokenizer.decode(result.hypotheses[0]) for result in results]

    return translate


def open_transformers(model: str, prefix: str) -> Translate:
    import transformers

    transformers.logging.set_verbosity_error()
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def translate(lines: list[str], beam: int) -> list[str]:
        found, by_length = {}, sorted(lines, key=len)
        for start in range(0, len(lines), 32):
            part = by_length[start : start + 32]
            batch = tokenizer([prefix + line for line in part], return_tensors="pt", padding=True)
            cap = batch.input_ids.size(1) + 50
            ids = network.generate(**batch, num_beams=beam, max_new_tokens=cap)
            found.update(
                zip(part, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
            )
        return [found[line] for line in lines]

    return translate


def serve(pipe: Any, opener: Callable[..., Translate], arguments: tuple[Any, ...]) -> None:
    translate = opener(*arguments)
    translate(["A man rides a bicycle."], 1)
    while request := pipe.recv():
        lines, beam, singly, options = request
        started = time.perf_counter(), time.process_time()
        batches = [[line] for line in lines] if singly else [lines]
        output = [line for batch in batches for line in translate(batch, beam, **options)]
        seconds = time.perf_counter() - started[0], time.process_time() - started[1]
        status = Path("/proc/self/status").read_text()
        pipe.send((seconds, output, int(status.split("VmHWM:")[1].split()[0]) / 1024))


class Side:
    """A translator in a process of its own."""

    def __init__(self, opener: Callable[..., Translate], *arguments: Any, **options: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, opener, arguments), daemon=True).start()
        theirs.close()
        self.options = options

    def run(self, lines: list[str], beam: int, singly: bool) -> float:
        time.sleep(0.1)  # lets the other side's threads stop spinning
        self._pipe.send((lines, beam, singly, self.options))
        (seconds, self.cpu_seconds), self.output, self.peak_mb = self._pipe.recv()
        return seconds

    def close(self) -> None:
        self._pipe.send(None)


def tune_ctranslate2(
    common: tuple[Any, ...], lines: list[str], beam: int, singly: bool
) -> tuple[int, int, int]:
    """MKL first, and then one worker against one a core, with batches of several sizes."""

    def seconds(workers: int, mkl: int, sizes: tuple[int, ...], lines: list[str]) -> Times:
        side, times = Side(open_ctranslate2, *common, workers, mkl), {}
        for tokens in sizes:
            side.options = {"tokens": tokens}
            spent = side.run(lines, beam, singly)
            spent = min(spent, side.run(lines, beam, singly)) if spent < 1 else spent
            times[workers, mkl, tokens] = spent
        side.close()
        return times

    few = lines[: 2 if singly else 8]  # the wrong choice can be ten times as slow
    times = seconds(1, 0, (512,), few) | seconds(1, 1, (512,), few)
    _, mkl, _ = min(times, key=times.__getitem__)
    times = seconds(1, mkl, (512,), lines)
    times |= seconds(CORES, mkl, (512,) if singly else (256, 512, 1024, 2048), lines)
    return min(times, key=times.__getitem__)


def compare(
    sides: dict[str, Side], lines: list[str], beam: int, singly: bool, rounds: int
) -> Iterator[tuple[str, Side, float, list[float]]]:
    """Each side, with its median time, and its ratio to the first side's time in each round."""
    for side in sides.values():
        side.run(lines[:4], beam, singly)
    times = [[side.run(lines, beam, singly) for side in sides.values()] for _ in range(rounds)]
    for index, (name, side) in enumerate(sides.items()):
        side.close()
        ratios = [each[index] / each[0] for each in times]
        yield name, side, statistics.median(each[index] for each in times), ratios


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--target-lang")
    parser.add_argument("--against", nargs="+", choices=RIVALS, default=RIVALS[:2])
    parser.add_argument("--only", nargs="+", choices=CELLS, default=CELLS, help="searches (all)")
    parser.add_argument("--lines", type=int, default=200, help="a tenth of them go singly")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tuning-lines", type=int, help="lines for CTranslate2's trials (all)")
    parser.add_argument("--settings", nargs=3, type=int, metavar=("WORKERS", "MKL", "TOKENS"))
    return parser.parse_args()


def main() -> None:
    from zhuyi.evaluation import bleu_metric  # here, so that the sides' memory is their own

    asked = parse_arguments()
    sources, references = (
        read_all_lines(p)[: asked.lines] for p in (asked.source, asked.reference)
    )
    stored, ours = open_model(asked.model), (open_zhuyi, asked.model, asked.target_lang)
    direction = choose(stored.directions, None, asked.target_lang, stored.name)
    prefix = [stored.tokenizer.source_pieces[i] for i in stored.encode("", direction)[:-1]]
    # Loading once also converts the weights, as exporting does for the other side.
    print(NativeEngine(stored, CORES).description)
    with tempfile.TemporaryDirectory() as folder:
        if "ctranslate2" in asked.against:
            from zhuyi.models.exporting.ctranslate2 import export_ctranslate2

            export_ctranslate2(stored, Path(folder), "int8")
        for cell in asked.only:
            beam, singly = CELLS[cell]
            lines = sources[: len(sources) // 10] if singly else sources
            print(f"{cell}, on {len(lines)} lines")
            sides = {}
            if "ctranslate2" in asked.against:
                trial = lines[: len(lines) // 2] if singly else lines[: asked.tuning_lines]
                settings = asked.settings or tune_ctranslate2((prefix, folder), trial, beam, singly)
                print("  CTranslate2: {} worker(s), MKL {}, batches of {} tokens".format(*settings))
                arguments = prefix, folder, *settings[:2]
                sides["ctranslate2"] = Side(open_ctranslate2, *arguments, tokens=settings[2])
            if "default" in asked.against:
                sides["default path"] = Side(*ours, CORES, None)
            for threads in (1, 8 * CORES) if "threads" in asked.against else ():
                sides[f"{threads} thread(s)"] = Side(*ours, threads)
            if "transformers" in asked.against:
                sides["transformers"] = Side(open_transformers, asked.model, direction.prefix)
            sides = {"bare": Side(*ours), **sides}
            for name, side, seconds, ratios in compare(sides, lines, beam, singly, asked.rounds):
                tokens = sum(len(stored.tokenizer.encode_target(line)) + 1 for line in side.output)
                wanted = references[: len(lines)]
                bleu = bleu_metric(wanted, direction.target, None).corpus_score(
                    side.output, [wanted]
                )
                print(
                    f"  {name:<13}{statistics.median(ratios):5.2f}x the time "
                    f"({min(ratios):.2f} to {max(ratios):.2f}) "
                    f"{tokens / seconds:7,.0f} tokens/s {1000 * seconds / len(lines):7.2f} ms a "
                    f"line  CPU {side.cpu_seconds:6.2f} s  BLEU {bleu.score:5.2f}  "
                    f"peak {side.peak_mb:4.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
