"""The user's pairs as text: read, counted, sampled and fingerprinted in one pass."""

import hashlib
import random
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from zhuyi import languages
from zhuyi.documents.corpora import read_corpus
from zhuyi.errors import require
from zhuyi.reading.pairs import complete_pairs
from zhuyi.reading.rows import one_line
from zhuyi.reading.tables import NumberedPair, Pairs, Selection
from zhuyi.training.settings import CorpusSettings, TrainSettings

SAMPLE_PAIRS = 100_000  # the vocabulary is learned from at most this many
MAX_PAIRS = 200_000_000
MAX_VALID_PAIRS = 100_000
MAX_HELD_OUT = 1000
_MAX_SAMPLED_CHARACTERS = 4000

Pair = tuple[str, str]
Origin = Literal["given", "distilled", "back-translated", "rehearsed"]


@dataclass
class Corpus:
    """A corpus with its languages settled, and what one pass over it has found."""

    settings: CorpusSettings
    encoding: str | None = None
    origin: Origin = "given"
    characters: int = 0
    sample: list[tuple[int, Pair]] = field(default_factory=list)  # each with its index
    # One entry a pair, so that a corpus of millions takes little memory.
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    hashes: "array[int]" = field(default_factory=lambda: array("Q"))
    sizes: "array[int]" = field(default_factory=lambda: array("I"))  # both sides', in bytes

    def __len__(self) -> int:
        return len(self.lines)

    def read(self, *, quiet: bool = True) -> Iterator[NumberedPair]:
        found = _open(self.settings, self.encoding, quiet)
        return complete_pairs(found.rows, self.settings.name, quiet=quiet)

    def survey(self, sample_size: int, digest: "hashlib._Hash | None" = None) -> "Corpus":
        chance = random.Random(0)
        for index, (line, source, target) in enumerate(self.read(quiet=self.origin != "given")):
            require(index < MAX_PAIRS, "The corpus is over the limit of 200 million pairs.")
            first, second = (f"{side}\n".encode() for side in (source, target))
            if digest:
                digest.update(first + second)
            self.lines.append(line)
            self.hashes.append(zlib.crc32(first) << 32 | zlib.crc32(second))
            self.sizes.extend((len(first), len(second)))
            if (size := len(source) + len(target)) > _MAX_SAMPLED_CHARACTERS:
                continue
            self.characters += size
            if len(self.sample) < sample_size:
                self.sample.append((index, (source, target)))
            elif (slot := chance.randrange(index + 1)) < sample_size:
                self.sample[slot] = (index, (source, target))
        require(
            self.sample,
            f"{self.settings.name}: every pair is over 4,000 characters long. "
            "Put one sentence on each line.",
        )
        return self

    def pairs(self, most: int) -> list[Pair]:
        """A random few."""
        few = random.Random(0).sample(self.sample, min(most, len(self.sample)))
        return [pair for _, pair in few]


def _open(corpus: CorpusSettings, encoding: str | None, quiet: bool) -> Pairs:
    if corpus.pairs:
        return Pairs(NumberedPair(n, *map(one_line, p)) for n, p in enumerate(corpus.pairs, 1))
    for path in corpus.files:
        require_a_file(path)
    selection = Selection(corpus.source_lang, corpus.target_lang, corpus.columns)
    return read_corpus(corpus.files, selection, encoding, quiet=quiet)


def require_a_file(path: Path) -> None:
    require(
        path.is_file() or path.is_dir() or not path.exists(),
        f"{path} is a pipe or a device. Training reads its data twice, so save it to a file.",
    )


def with_languages(settings: TrainSettings) -> TrainSettings:
    """The first corpus that names its languages settles them for the others, and for the model."""
    for corpus in (*settings.training_sets, *settings.validation_sets):
        if settings.source_lang and settings.target_lang:
            break
        corpus = inherit(corpus, settings)
        named = [corpus.source_lang, corpus.target_lang]
        if corpus.corpus:
            found = _open(corpus, settings.encoding, quiet=True)
            named = [named[0] or found.source_lang, named[1] or found.target_lang]
        elif corpus.both_ways and corpus.source and corpus.target:
            named = [named[0] or _in_name(corpus.source), named[1] or _in_name(corpus.target)]
        source, target = settings.source_lang or named[0], settings.target_lang or named[1]
        settings = replace(settings, source_lang=source, target_lang=target)
    return settings


def _in_name(path: Path) -> str | None:
    """The language of a file such as train.de.gz."""
    codes = [part for part in path.name.split(".")[1:] if len(part) == 2]
    return next(filter(languages.is_known, reversed(codes)), None)


def inherit(corpus: CorpusSettings, settings: TrainSettings) -> CorpusSettings:
    keys = ("source_lang", "target_lang", "both_ways", "clean", "columns")
    unset = [key for key in keys if getattr(corpus, key) in (None, ())]
    return replace(corpus, **{key: getattr(settings, key) for key in unset})


@dataclass
class Survey:
    corpora: list[Corpus]
    valid: list[tuple[CorpusSettings, list[Pair]]]  # empty if none is given
    digests: dict[str, str]  # of the text, so that the way a file was saved doesn't count


def survey(settings: TrainSettings) -> Survey:
    """Read all that has two sides."""
    valid = [_validation(inherit(each, settings), settings) for each in settings.validation_sets]
    two_sided = [each for each in settings.training_sets if each.target or not each.source]
    digest, corpora = hashlib.sha256(), []
    sample_size = min(SAMPLE_PAIRS, 8 * SAMPLE_PAIRS // max(len(two_sided), 1))
    for each in two_sided:
        corpus = Corpus(inherit(each, settings), settings.encoding)
        corpora.append(corpus.survey(sample_size, digest))
        digest.update(b"\n")
    valid_pairs = [pair for _, pairs in valid for pair in pairs]
    digests = {
        "training data": digest.hexdigest(),
        "validation data": hashlib.sha256(ascii(valid_pairs).encode()).hexdigest(),
    }
    return Survey(corpora, valid, digests)


def _validation(corpus: CorpusSettings, run: TrainSettings) -> tuple[CorpusSettings, list[Pair]]:
    pairs = []
    for _, source, target in Corpus(corpus, run.encoding).read(quiet=False):
        pairs.append((source, target))
        require(
            len(pairs) <= MAX_VALID_PAIRS,
            f"{corpus.name} is over the limit of {MAX_VALID_PAIRS:,} validation pairs.",
        )
    return corpus, pairs


def weighted_sample(corpora: Sequence[Corpus]) -> list[Pair]:
    """Pairs in the proportions in which training will meet them."""
    shares = [len(corpus) * _mean_weight(corpus.settings) for corpus in corpora]
    total, sample = min(SAMPLE_PAIRS, sum(map(len, corpora))), []
    for corpus, share in zip(corpora, shares, strict=True):
        count = round(total * share / sum(shares))
        rounds, rest = divmod(count, len(corpus.sample))
        sample += [pair for _, pair in corpus.sample] * rounds + corpus.pairs(rest)
    return sample


def _mean_weight(corpus: CorpusSettings) -> float:
    uses_reverse = corpus.both_ways and corpus.reverse_weight is not None
    return (corpus.weight + (corpus.reverse_weight or 0)) / 2 if uses_reverse else corpus.weight


def hold_out(corpora: Iterable[Corpus]) -> list[tuple[CorpusSettings, list[Pair]]]:
    """One source in twenty. Training later skips every pair that has one of these sources."""
    corpora = list(corpora)
    distinct = {
        source: (target, number)
        for number, corpus in enumerate(corpora)
        for _, (source, target) in corpus.sample
    }
    require(
        len(distinct) >= 2,
        "The corpus has only one distinct source, which leaves none to validate on.",
    )
    count = min(MAX_HELD_OUT, max(1, len(distinct) // 20))
    chosen = random.Random(0).sample(list(distinct.items()), count)
    return [
        (corpus.settings, [(source, target) for source, (target, n) in chosen if n == number])
        for number, corpus in enumerate(corpora)
    ]
