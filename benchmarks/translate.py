"""Zhuyi's native engine beside CTranslate2 and `transformers`: raw text to raw text.

python benchmarks/translate.py MODEL SOURCE REFERENCE [--target-lang de] [--lines 200]

Each side runs in a process of its own, on the same weights and cores. CTranslate2 first tries
its settings, and keeps the fastest for each cell. Then the sides take turns, and medians count.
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
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zhuyi
from zhuyi.models.locate import open_model
from zhuyi.reading.lines import read_all_lines
from zhuyi.system import usable_cores

CORES = usable_cores()
CELLS = {"beam 1": (1, False), "beam 4": (4, False), "one sentence, beam 4": (4, True)}
Translate = Callable[..., list[str]]


def open_zhuyi(model: str, language: str | None, threads: int = CORES) -> Translate:
    translator = zhuyi.load(model, "native", threads, precision="int8", target_lang=language)
    logging.getLogger("zhuyi").setLevel(logging.ERROR)
    return lambda lines, beam: translator.translate(lines, beam=beam, split=False)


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
        started = time.perf_counter()
        batches = [[line] for line in lines] if singly else [lines]
        output = [line for batch in batches for line in translate(batch, beam, **options)]
        seconds = time.perf_counter() - started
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
        seconds, self.output, self.peak_mb = self._pipe.recv()
        return seconds

    def close(self) -> None:
        self._pipe.send(None)


def tune_ctranslate2(
    common: tuple[Any, ...], lines: list[str], beam: int, singly: bool
) -> tuple[int, int, int]:
    """MKL first, then the workers, then the batch size: the fastest of each."""

    def seconds(setting: tuple[int, int, int], lines: list[str] = lines) -> float:
        side = Side(open_ctranslate2, *common, *setting[:2], tokens=setting[2])
        spent = side.run(lines, beam, singly)
        spent = min(spent, side.run(lines, beam, singly)) if spent < 1 else spent
        side.close()
        return spent

    few = lines[: 2 if singly else 16]  # the wrong choice can be ten times as slow
    mkl = min((0, 1), key=lambda mkl: seconds((1, mkl, 512), few))
    times = {(workers, mkl, 512): seconds((workers, mkl, 512)) for workers in {1, CORES}}
    workers, *_ = min(times, key=times.__getitem__)
    for tokens in () if singly else (256, 1024, 2048):
        times[workers, mkl, tokens] = seconds((workers, mkl, tokens))
    return min(times, key=times.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--target-lang")
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--tuning-lines", type=int, help="lines for CTranslate2's trials (all)")
    parser.add_argument("--only", choices=CELLS, help="one search (all)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--transformers", help="the same shape in a folder that it can load")
    asked = parser.parse_args()
    sources, references = (
        read_all_lines(p)[: asked.lines] for p in (asked.source, asked.reference)
    )

    from zhuyi.models.export_ctranslate2 import export_ctranslate2

    stored = open_model(asked.model)
    # Loading once also converts the weights, as exporting does for the other side.
    translator = zhuyi.load(asked.model, "native")
    print(translator._texts.engine.description)
    direction = translator._texts.direction(None, asked.target_lang)
    prefix_pieces = [stored.tokenizer.source_pieces[i] for i in stored.encode("", direction)[:-1]]
    with tempfile.TemporaryDirectory() as folder:
        export_ctranslate2(stored, Path(folder), "int8")
        for cell, (beam, singly) in CELLS.items():
            if asked.only not in (None, cell):
                continue
            lines = sources[: len(sources) // 10] if singly else sources
            common = (prefix_pieces, folder)
            trial = lines[: len(lines) // 2] if singly else lines[: asked.tuning_lines]
            workers, mkl, tokens = tune_ctranslate2(common, trial, beam, singly)
            sides = {
                "zhuyi": Side(open_zhuyi, asked.model, asked.target_lang),
                "ctranslate2": Side(open_ctranslate2, *common, workers, mkl, tokens=tokens),
            }
            if CORES > 1:
                sides["zhuyi, 1 thread"] = Side(open_zhuyi, asked.model, asked.target_lang, 1)
            for side in sides.values():
                side.run(lines[:4], beam, singly)
            rounds = [
                [side.run(lines, beam, singly) for side in sides.values()]
                for _ in range(asked.rounds)
            ]
            medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
            if asked.transformers:
                sides["transformers"] = slow = Side(
                    open_transformers, asked.transformers, direction.prefix
                )
                medians.append(slow.run(lines[: max(len(lines) // 4, 1)], beam, singly))
            print(f"{cell}: {medians[1] / medians[0]:.2f}x CTranslate2", end=" ")
            print(f"({workers} worker(s), CT2_USE_MKL={mkl}, batches of {tokens} tokens)")
            for (name, side), seconds in zip(sides.items(), medians, strict=True):
                count = len(side.output)
                tokens = sum(len(stored.tokenizer.encode_target(line)) + 1 for line in side.output)
                bleu = zhuyi.evaluate(
                    side.output, references[:count], target_lang=direction.target
                )["bleu"]
                print(
                    f"  {name:<16}{tokens / seconds:8,.0f} tokens/s {1000 * seconds / count:8.2f} "
                    f"ms a line  BLEU {bleu:5.2f} on {count}  peak {side.peak_mb:4.0f} MB",
                    flush=True,
                )
                side.close()


if __name__ == "__main__":
    main()
