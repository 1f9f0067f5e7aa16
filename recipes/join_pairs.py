"""Make a corpus whose every line is two pairs of another, drawn at random and joined.

python recipes/join_pairs.py SOURCE TARGET OUT.tsv

A model that has only seen short sentences drops parts of longer ones. These lines give it
longer ones to learn from.
"""

import argparse
import random
from pathlib import Path

from zhuyi.reading.parallel import read_parallel

LINES = 200_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="in a language written without spaces")
    parser.add_argument("target", type=Path)
    parser.add_argument("out", type=Path)
    asked = parser.parse_args()
    pairs = list(read_parallel(asked.source, asked.target, None, quiet=True))
    chance = random.Random(0)
    with asked.out.open("w", encoding="utf-8") as out:
        for _ in range(LINES):
            first, second = chance.sample(pairs, 2)
            out.write(f"{first[0]}{second[0]}\t{first[1]} {second[1]}\n")
