"""What int8 costs in BLEU, against float32.

python benchmarks/precision.py MODEL SOURCE REFERENCE --target-lang de [--lines 500] [--beams 1]
"""

import argparse
import logging
from pathlib import Path

import zhuyi
from zhuyi.evaluation import bleu_metric
from zhuyi.reading.lines import read_all_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--target-lang", required=True)
    parser.add_argument("--lines", type=int)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--precisions", nargs="+", default=["int8", "float32"])
    asked = parser.parse_args()
    sources = read_all_lines(asked.source)[: asked.lines]
    references = read_all_lines(asked.reference)[: asked.lines]
    metric = bleu_metric(references, asked.target_lang, None)

    for precision in asked.precisions:
        translator = zhuyi.load(
            asked.model, "native", precision=precision, target_lang=asked.target_lang
        )
        logging.getLogger("zhuyi").setLevel(logging.ERROR)
        print(translator._texts.engine.description)
        for beam in asked.beams:
            output = translator.translate(sources, beam=beam, split=False)
            bleu = metric.corpus_score(output, [references]).score
            print(f"  beam {beam}: BLEU {bleu:.2f}", flush=True)


if __name__ == "__main__":
    main()
