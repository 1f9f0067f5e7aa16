"""The user's pairs as text: read, counted, sampled and fingerprinted in one pass."""

import hashlib
import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zhuyi.documents import corpora as memories
from zhuyi.documents.formats import extension
from zhuyi.errors import require
from zhuyi.reading.parallel import read_parallel
from zhuyi.reading.tables import Table
from zhuyi.training.settings import TrainSettings

SAMPLE_PAIRS = 100_000  # the vocabulary is learned from at most this many
MAX_PAIRS = 200_000_000
MAX_VALID_PAIRS = 100_000
MAX_HELD_OUT = 1000
_MAX_SAMPLED_CHARACTERS = 4000

Pair = tuple[str, str]
Files = tuple[Path, ...]  # two aligned files, or one file of pairs

log = logging.getLogger(__name__)


def corpora(settings: TrainSettings) -> list[Files]:
    aligned = zip(settings.source, settings.target, strict=True)
    return [*aligned, *((path,) for path in settings.corpus)]


def read_pairs(files: Files, settings: TrainSettings, *, quiet: bool) -> Iterator[Pair]:
    """Stripped pairs with text on both sides."""
    for path in files:
        require(
            path.is_file() or path.is_dir() or not path.exists(),
            f"{path} is a pipe or a device. Training reads its data twice, so save it to a file.",
        )
    languages = settings.source_lang, settings.target_lang
    if len(files) == 2:
        pairs = read_parallel(files[0], files[1], settings.encoding, quiet=quiet)
    elif extension(files[0]) in memories.EXTENSIONS:
        pairs = memories.read_memory(files[0], settings.encoding, *languages)
    else:
        pairs = Table(files[0], settings.encoding, settings.columns, *languages).pairs(quiet=quiet)
    kept = blank = 0
    for source, target in pairs:
        source, target = source.strip(), target.strip()
        if source and target:
            kept += 1
            yield source, target
        else:
            blank += 1
    name = " and ".join(map(str, files))
    require(kept, f"{name}: no pair has text on both sides.")
    if blank and not quiet:
        log.warning("%s: dropped %d pair(s) with a blank side.", name, blank)


@dataclass(frozen=True)
class Survey:
    pairs: int
    characters: int
    sample: list[Pair]
    valid: list[Pair]
    held_out: bool  # `valid` comes out of the training data
    digests: dict[str, str]  # of the text, so that the way a file was saved doesn't count


def survey(settings: TrainSettings) -> Survey:
    valid = _given_validation(settings)
    digest, chance = hashlib.sha256(), random.Random(0)
    sample: list[Pair] = []
    count = characters = 0
    for files in corpora(settings):
        for source, target in read_pairs(files, settings, quiet=False):
            digest.update(f"{source}\n{target}\n".encode())
            count += 1
            require(count <= MAX_PAIRS, "The corpus is over the limit of 200 million pairs.")
            if (size := len(source) + len(target)) > _MAX_SAMPLED_CHARACTERS:
                continue
            characters += size
            if len(sample) < SAMPLE_PAIRS:
                sample.append((source, target))
            elif (slot := chance.randrange(count)) < SAMPLE_PAIRS:
                sample[slot] = (source, target)
        digest.update(b"\n")
    require(sample, "Every pair is over 4,000 characters long. Put one sentence on each line.")
    digests = {
        "training data": digest.hexdigest(),
        "validation data": hashlib.sha256(ascii(valid).encode()).hexdigest(),
    }
    return Survey(count, characters, sample, valid or _hold_out(sample), not valid, digests)


def _given_validation(settings: TrainSettings) -> list[Pair]:
    named = (settings.valid_source, settings.valid_target, settings.valid_corpus)
    files = tuple(path for path in named if path)
    pairs = []
    for pair in read_pairs(files, settings, quiet=False) if files else ():
        pairs.append(pair)
        require(
            len(pairs) <= MAX_VALID_PAIRS,
            f"{files[0]} is over the limit of {MAX_VALID_PAIRS:,} validation pairs.",
        )
    return pairs


def _hold_out(sample: list[Pair]) -> list[Pair]:
    """One source in twenty. Training later skips every pair that has one of these sources."""
    distinct = list(dict(sample).items())
    require(
        len(distinct) >= 2,
        "The corpus has only one distinct source, which leaves none to validate on.",
    )
    return random.Random(0).sample(distinct, min(MAX_HELD_OUT, max(1, len(distinct) // 20)))
