"""How far Zhuyi, fxtranslate and Marian's WebAssembly engine agree on one Firefox model's files.

python benchmarks/firefox_agreement.py FOLDER SOURCE REFERENCE --wasm PACKAGE

Each decodes greedily, with the shortlist and without. firefox.py says how to get PACKAGE.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import sacrebleu
from firefox import sides_for

from zhuyi.engines.native_engine import NativeEngine
from zhuyi.models.locate import open_model

Difference = tuple[str, str, str]  # a source and two translations


def parting_gaps(folder: Path, differences: list[Difference]) -> list[tuple[float, Difference]]:
    """Where two translations part: how far apart the two tokens are in float32, smallest first.

    Those are left out that part only at twice the source's length, where the peers stop.
    """
    model = open_model(folder)
    engine, direction, gaps = NativeEngine(model, 1, int8=False), model.directions[0], []
    for source, *texts in differences:
        targets = [model.encode_target(text, direction) for text in texts]
        ids, pairs = model.encode(source, direction), enumerate(zip(*targets, strict=False))
        place = next((place for place, (one, other) in pairs if one != other), np.inf)
        if place < 2 * len(ids) - 1:
            one, other = engine.force([ids, ids], targets)
            gap = abs(float(one.log_probs[place] - other.log_probs[place]))
            gaps.append((gap, (source, *texts)))
    return sorted(gaps)


def compare(folder: Path, lines: list[str], found: dict[str, list[str]], shown: int) -> None:
    for names in itertools.combinations(found, 2):
        triples = zip(lines, *map(found.get, names), strict=True)
        different = [triple for triple in triples if triple[1] != triple[2]]
        print(f"  {' and '.join(names)}: {1 - len(different) / len(lines):.1%} are equal")
        if gaps := parting_gaps(folder, different):
            median, usual, most = np.quantile([gap for gap, _ in gaps], [0.5, 0.95, 1])
            print(
                f"    {len(gaps)} of the {len(different)} others part before the length cap, at a "
                f"gap in log-probability of {median:.3f} (median), {usual:.3f} (95%), "
                f"{most:.3f} (most)"
            )
        for gap, texts in gaps[::-1][:shown]:
            print(f"    {gap:.3f}", *texts, sep="\n      ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--wasm", type=Path, help="without it, that engine is left out")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--show", type=int, default=0, help="so many of the widest gaps")
    arguments = parser.parse_args()
    lines, references = (
        path.read_text("utf-8").splitlines()[: arguments.lines]
        for path in (arguments.source, arguments.reference)
    )
    for shortlist in (True, False):
        print("With the shortlist" if shortlist else "Without it")
        with sides_for(arguments.folder, arguments.wasm, shortlist) as (sides, used):
            # Marian makes one shortlist for a whole batch, so it then gets a sentence at a time.
            found = {
                name: side.run(lines, singly=shortlist and name != "zhuyi")[0]
                for name, side in sides.items()
            }
            for name, output in found.items():
                print(f"  {name}: BLEU {sacrebleu.corpus_bleu(output, [references]).score:.2f}")
            compare(used, lines, found, arguments.show)


if __name__ == "__main__":
    main()
