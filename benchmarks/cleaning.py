"""Plant faults in a clean corpus, and count how many cleaning finds.

python benchmarks/cleaning.py SOURCE TARGET FOREIGN [--each 200]

FOREIGN holds sentences in a third language.
"""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np

from zhuyi.reading.lines import read_all_lines
from zhuyi.reading.parallel import read_parallel
from zhuyi.training.data.cleaning import Cleaner, find_slips
from zhuyi.training.data.corpus import SAMPLE_PAIRS, Corpus
from zhuyi.training.settings import CorpusSettings

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "target", "foreign"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--each", type=int, default=200)
    asked, chance = parser.parse_args(), random.Random(1)
    pairs = [(s.strip(), t.strip()) for s, t in read_parallel(asked.source, asked.target)]
    foreign = [re.sub("<[^>]*>", "", line) for line in read_all_lines(asked.foreign)]
    faults = {
        "copy": lambda s, t, i: (s, s),
        "duplicate": lambda s, t, i: pairs[i - 1],
        "target in the source's language": lambda s, t, i: (s, chance.choice(pairs)[0]),
        "sides swapped": lambda s, t, i: (t, s),
        "third language": lambda s, t, i: (
            s,
            min(chance.sample(foreign, 30), key=lambda f: abs(len(f) - len(t))),
        ),
        "target cut to two words": lambda s, t, i: (s, " ".join(t.split()[:2])),
        "four targets in one": lambda s, t, i: (
            s,
            " ".join([t, *(p[1] for p in chance.sample(pairs, 3))]),
        ),
    }
    places = chance.sample(range(1, len(pairs), 2), asked.each * len(faults))
    kinds = dict(zip(places, [*faults] * asked.each, strict=True))
    spoilt = [faults[kinds[i]](*pair, i) if i in kinds else pair for i, pair in enumerate(pairs)]
    cleaner = Cleaner(Corpus(CorpusSettings(pairs=tuple(spoilt))).survey(SAMPLE_PAIRS))
    dropped = Counter(kinds.get(i) for i, pair in enumerate(spoilt) if cleaner.fault(i, pair))
    for kind in faults:
        print(f"{kind}: {dropped[kind] / asked.each:.1%} found")
    print(f"clean pairs: {dropped[None] / (len(pairs) - len(kinds)):.2%} dropped")

    lengths = np.log(np.array([[len(side.encode()) + 5 for side in pair] for pair in pairs], "f"))
    for span in (100, 300, 3000):
        found = 0
        for start in chance.sample(range(len(pairs) - span), 40):
            slipped = lengths.copy()
            slipped[start : start + span, 1] = np.roll(slipped[start : start + span, 1], 1)
            found += any(abs(first - start) <= 25 for first, *_ in find_slips(slipped))
        print(f"a slip of {span} lines: {found} of 40 found, within 25 lines of its start")
    print(f"slips reported in the clean corpus: {len(find_slips(lengths))}")
