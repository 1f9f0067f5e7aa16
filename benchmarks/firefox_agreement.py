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
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.translation.scheduling.scheduler import Scheduler

Difference = tuple[str, str, str]  # a source, Zhuyi's translation, and a peer's
STEPS_BACK = 3  # a peer may have cut the last letters that both wrote into other tokens


def alternatives(tokenizer: Tokenizer, ours: list[int], theirs: str) -> list[list[int]]:
    """Our tokens up to where the texts part, and then another token that fits the peer's text."""
    rest, steps = f" {theirs}".encode(), []
    spellings = [*map(tokenizer.spell, range(len(tokenizer.target_pieces)))]
    for place, own in enumerate(ours):
        fitting = [id_ for id_, text in enumerate(spellings) if text and rest.startswith(text)]
        steps.append([[*ours[:place], id_] for id_ in fitting or [tokenizer.eos_id] if id_ != own])
        if own not in fitting:
            break
        rest = rest.removeprefix(spellings[own])
    return [ids for step in steps[-STEPS_BACK:] for ids in step]


def parting_gaps(folder: Path, differences: list[Difference]) -> list[tuple[float, Difference]]:
    """How far the peer's token is from ours in float32, where they part. The smallest is first.

    Those are left out that part only at twice the source's length, where the peers stop.
    """
    model, gaps = open_model(folder), []
    tokenizer, exact = model.tokenizer, NativeEngine(model, 1, int8=False)
    sources = [model.encode(source, model.directions[0]) for source, *_ in differences]
    scheduler = Scheduler(NativeEngine(model, 1, int8=True), tokenizer)
    found = scheduler.run([Request(ids, 3 * len(ids)) for ids in sources], SearchSettings(beam=1))
    for source, [best], difference in zip(sources, found, differences, strict=True):
        ours = [*best.ids, tokenizer.eos_id]
        others = alternatives(tokenizer, ours, difference[2])
        if others and len(others[-1]) < 2 * len(source):
            own, *scored = exact.force([source] * (1 + len(others)), [ours, *others])
            gap = min(abs(s.log_probs[-1] - own.log_probs[len(s.log_probs) - 1]) for s in scored)
            gaps.append((float(gap), difference))
    return sorted(gaps)


def compare(folder: Path, lines: list[str], found: dict[str, list[str]], shown: int) -> None:
    for names in itertools.combinations(found, 2):
        triples = zip(lines, *map(found.get, names), strict=True)
        different = [triple for triple in triples if triple[1] != triple[2]]
        print(f"  {' and '.join(names)}: {1 - len(different) / len(lines):.1%} are equal")
        if names[0] == "zhuyi" and (gaps := parting_gaps(folder, different)):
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
