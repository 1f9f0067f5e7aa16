"""Write the bundled model's filtered corpora, and its validation set of interface strings.

python recipes/starter_corpora.py DATA FOLDER [--model MODEL]

With a model, the loosely aligned corpora lose the pairs that it finds least likely.
"""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np

import zhuyi
from zhuyi.files import write_atomically
from zhuyi.reading.lines import read_lines

Pairs = list[tuple[str, str]]  # Chinese, English

# `interface` has one program after another. These are its lines, counted from 0.
HELD_OUT_PROGRAMS = slice(80_888, 84_966)  # Uptime Kuma and Gitea
HOME_ASSISTANT = slice(88_240, 118_880)
VALIDATION_PAIRS = 1000

LOOSELY_ALIGNED = ["d2l", "hf-course", "taiwan-md", "horizon-general", "plurality", "bovary-llm"]
DROPPED_SHARE = 0.15
LISTS_OF_NAMES = ["wikidata-names", "geonames", "cedict-names", "wiki-titles", "voa-names"]


def read(data: Path, name: str) -> Pairs:
    files = (next(data.rglob(f"{name}.{language}.*")) for language in ("zh", "en"))
    sides = (read_lines(file, "utf-8", quiet=True) for file in files)
    return [(zh.strip(), en.strip()) for zh, en in zip(*sides, strict=True)]


def interface(data: Path) -> dict[str, Pairs]:
    pairs = read(data, "interface")
    held_out, home = pairs[HELD_OUT_PROGRAMS], pairs[HOME_ASSISTANT]
    apart = {*held_out, *home}
    others = [pair for pair in pairs if pair not in apart]
    # The corpus has each string once, though users meet its short labels far more often.
    labels = [(zh, en) for zh, en in others + home if re.fullmatch("[A-Z][a-z]+", en)]
    return {
        "interface-valid": random.Random(0).sample(held_out, VALIDATION_PAIRS),
        "interface": others,
        "home-assistant": home,
        "labels": labels,
    }


def names(data: Path) -> Pairs:
    """Those that aren't also ordinary words, which a model would learn to spell out by sound."""
    prose = (en for name in ("hanzigraph", "interface") for _, en in read(data, name))
    words = Counter(word for en in prose for word in re.findall(r"\b[a-z]+\b", en))
    pairs = (pair for name in LISTS_OF_NAMES for pair in read(data, name))
    return [(zh, en) for zh, en in pairs if words[en.lower()] < 2]


def adds_a_currency(chinese: str, english: str) -> bool:
    """Taiwan's texts translate a bare 元 as their own dollar."""
    return bool(re.search(r"NT\$|NTD|New Taiwan [Dd]ollar|TWD", english)) and "台币" not in chinese


def well_aligned(data: Path, name: str, model: zhuyi.Translator | None) -> Pairs:
    pairs = [pair for pair in read(data, name) if not adds_a_currency(*pair)]
    if not model:
        return pairs
    pairs = [(zh, en) for zh, en in pairs if 0 < len(zh.encode()) < 250 and 0 < len(en) < 350]
    chinese, english = zip(*pairs, strict=True)
    losses = [
        [-score.log_prob / score.tokens for score in model.score(*sides, target_lang=target)]
        for sides, target in (((chinese, english), "en"), ((english, chinese), "zh"))
    ]
    # A clause that one side lacks shows in one direction only, so the worse direction counts.
    worse = (losses / np.median(losses, axis=1, keepdims=True)).max(axis=0)
    return [
        pairs[index] for index in np.flatnonzero(worse <= np.quantile(worse, 1 - DROPPED_SHARE))
    ]


def write(path: Path, pairs: Pairs) -> None:
    rows = (f"{zh}\t{en}\n" for zh, en in [("zh", "en"), *pairs] if "\t" not in zh + en)
    write_atomically(path, "".join(rows).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    asked = parser.parse_args()
    data, model = asked.data / "zh-en", asked.model and zhuyi.load(asked.model)
    for name, pairs in (interface(data) | {"names": names(data)}).items():
        write(asked.folder / f"{name}.tsv", pairs)
    for name in LOOSELY_ALIGNED:
        write(asked.folder / f"{name}.tsv", well_aligned(data, name, model))
