"""What int8 and the screened output layer cost, against float32.

python benchmarks/precision.py MODEL SOURCE [REFERENCE] --target-lang de [--lines 500]

Without a reference, it only counts the translations that screening changes.
"""

import argparse
from pathlib import Path

import zhuyi
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.locate import open_model
from zhuyi.reading.lines import read_all_lines
from zhuyi.system import usable_cores
from zhuyi.translation.translator import TextTranslator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--target-lang", required=True)
    parser.add_argument("--lines", type=int)
    asked = parser.parse_args()
    model, language = open_model(asked.model), asked.target_lang
    sources = read_all_lines(asked.source)[: asked.lines]
    references = asked.reference and read_all_lines(asked.reference)[: asked.lines]

    engines = {"int8": NativeEngine(model, usable_cores())}
    print(engines["int8"].description)
    if engines["int8"].screen_rank:
        engines["int8, unscreened"] = NativeEngine(model, usable_cores(), screened=False)
    if references:
        engines["float32"] = NativeEngine(model, usable_cores(), int8=False)
    for beam in (1, 4):
        outputs = {}
        for name, engine in engines.items():
            translator = TextTranslator(model, engine, notices=False)
            outputs[name] = translator.translate(
                sources, beam=beam, split=False, target_lang=language
            )
            if references:
                bleu = zhuyi.evaluate(outputs[name], references, target_lang=language)["bleu"]
                print(f"beam {beam}, {name}: BLEU {bleu:.2f}", flush=True)
        if exact := outputs.get("int8, unscreened"):
            changed = sum(a != b for a, b in zip(outputs["int8"], exact, strict=True))
            bleu = zhuyi.evaluate(outputs["int8"], exact, target_lang=language)["bleu"]
            print(
                f"beam {beam}: screening changes {changed} of {len(sources)} translations; "
                f"BLEU against the unscreened ones is {bleu:.1f}"
            )


if __name__ == "__main__":
    main()
