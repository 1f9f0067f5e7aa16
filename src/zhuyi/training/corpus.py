"""The user's pairs as text: read, counted, sampled and fingerprinted in one pass."""

import hashlib
import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from zhuyi.documents.corpora import read_corpus
from zhuyi.errors import require
from zhuyi.reading.pairs import complete_pairs
from zhuyi.reading.tables import Pairs, Selection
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


def validation_files(settings: TrainSettings) -> Files:
    named = (settings.valid_source, settings.valid_target, settings.valid_corpus)
    return tuple(path for path in named if path)


def with_languages_of_headers(settings: TrainSettings) -> TrainSettings:
    """The first file that names its languages settles them for the others, and for the model."""
    for files in (*corpora(settings), validation_files(settings)):
        if len(files) == 1 and not (settings.source_lang and settings.target_lang):
            found = _open(files, settings, quiet=True)
            settings = replace(
                settings,
                source_lang=settings.source_lang or found.source_lang,
                target_lang=settings.target_lang or found.target_lang,
            )
    return settings


def _open(files: Files, settings: TrainSettings, quiet: bool) -> Pairs:
    for path in files:
        require(
            path.is_file() or path.is_dir() or not path.exists(),
            f"{path} is a pipe or a device. Training reads its data twice, so save it to a file.",
        )
    selection = Selection(settings.source_lang, settings.target_lang, settings.columns)
    return read_corpus(files, selection, settings.encoding, quiet=quiet)


def read_pairs(files: Files, settings: TrainSettings, *, quiet: bool) -> Iterator[Pair]:
    name = " and ".join(map(str, files))
    for pair in complete_pairs(_open(files, settings, quiet).rows, name, quiet=quiet):
        yield pair.source, pair.target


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
    files, pairs = validation_files(settings), []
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
