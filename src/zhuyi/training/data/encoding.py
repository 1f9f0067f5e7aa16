"""From the corpora's text to the dataset: cleaned, tagged, tokenised, and counted."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zhuyi.errors import Message, require
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.pretrained import LANGUAGE_TAG, MarianTokenizer
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import BACK_TRANSLATED, Tokenizer
from zhuyi.training.data.cleaning import Cleaner
from zhuyi.training.data.corpus import Corpus, Pair
from zhuyi.training.data.dataset import Example, Section, ValidationPair, encode_pair, write_dataset
from zhuyi.training.data.directions import place_of, taught_by
from zhuyi.training.settings import CorpusSettings

_MOST_UNSPELLABLE = 0.05  # of the targets

log = logging.getLogger(__name__)


class DatasetEncoder:
    def __init__(
        self,
        model: StoredModel,
        valid: Sequence[tuple[CorpusSettings, Sequence[Pair]]],
        held_out: bool,
        max_length: int,
        keeps_validation_pairs: bool,
        tags_back_translations: bool,
    ) -> None:
        self._model, self._max_length, self._held_out = model, max_length, held_out
        self._valid, self._keeps_validation_pairs = valid, keeps_validation_pairs
        self._tags_back_translations = tags_back_translations
        self._valid_pairs = {pair for _, pairs in valid for pair in pairs}
        self._valid_sources = {source for source, _ in self._valid_pairs}
        self._valid_targets = {target for _, target in self._valid_pairs}
        self._counts: Counter[str] = Counter()
        self._unspellable: list[str] = []  # the first few

    def write(self, folder: Path, corpora: Sequence[tuple[Corpus, Cleaner | None]]) -> None:
        valid = [each for corpus, pairs in self._valid for each in self._validation(corpus, pairs)]
        require(valid, self._all_too_long("validation"))
        write_dataset(folder, self._sections(corpora), valid, self._model.tokenizer)
        self._report()

    def _validation(
        self, corpus: CorpusSettings, pairs: Sequence[Pair]
    ) -> Iterator[ValidationPair]:
        for turned, direction in enumerate(taught_by(corpus)):
            usual = place_of(direction, self._model.directions)
            for pair in pairs:
                pair, place = self._untagged(pair[::-1] if turned else pair, usual)
                if self._fits(self._encode(pair, place)):
                    yield ValidationPair(*pair, place)
                else:
                    self._counts["validation"] += 1

    def _sections(
        self, corpora: Sequence[tuple[Corpus, Cleaner | None]]
    ) -> Iterator[tuple[Section, Iterator[Example]]]:
        for corpus, cleaner in corpora:
            settings, kept = corpus.settings, np.ones(len(corpus), bool)
            for turned, direction in enumerate(taught_by(settings)):
                place = place_of(direction, self._model.directions)
                weight = settings.reverse_weight if turned else None
                weight = settings.weight if weight is None else weight
                may_augment = corpus.origin != "back-translated" and not self._may_have_tags
                examples = self._examples(corpus, None if turned else cleaner, kept, turned, place)
                yield Section(place, weight, may_augment, corpus.origin == "rehearsed"), examples
        require(
            self._counts["kept"] or not self._counts["training"], self._all_too_long("training")
        )
        require(
            self._counts["kept"] or not self._counts["leaked"],
            "Every training pair is also a validation pair. Give other validation pairs, or none.",
        )
        require(self._counts["kept"], "Cleaning leaves no pair to train on.", "Try {clean:False}.")

    def _examples(
        self, corpus: Corpus, cleaner: Cleaner | None, kept: np.ndarray, turned: int, place: int
    ) -> Iterator[Example]:
        """The first direction's pass notes in `kept` what the second is to skip."""
        tokenizer = self._model.tokenizer
        counts = Counter[str]() if corpus.origin == "rehearsed" else self._counts  # not the user's
        for index, (_, source, target) in enumerate(corpus.read()):
            pair = source, target
            if (
                not kept[index]
                or (cleaner and cleaner.drops(index, pair))
                or self._is_valid(corpus, pair)
            ):
                kept[index] = False
                continue
            if not turned and (pair in self._valid_pairs or pair[::-1] in self._valid_pairs):
                counts["leaked"] += 1
                if not self._keeps_validation_pairs:
                    kept[index] = False
                    continue
            pair, own_place = self._untagged(pair[::-1] if turned else pair, place)
            example = self._encode(pair, own_place, corpus.origin == "back-translated")
            if not self._fits(example):
                counts["training"] += 1
                continue
            if tokenizer.unk_id in example[1]:
                counts["unspellable"] += 1
                if counts["unspellable"] <= 200:
                    self._unspellable.append(pair[1])
                continue
            counts["kept"] += 1
            yield example

    def _is_valid(self, corpus: Corpus, pair: Pair) -> bool:
        if corpus.origin != "given" or (self._held_out and corpus.settings.both_ways):
            return pair[0] in self._valid_sources or pair[1] in self._valid_targets
        return self._held_out and pair[0] in self._valid_sources

    @property
    def _may_have_tags(self) -> bool:
        tokenizer = self._model.tokenizer
        return isinstance(tokenizer, MarianTokenizer) and bool(self._model.directions[0].prefix)

    def _untagged(self, pair: Pair, place: int) -> tuple[Pair, int]:
        """In a corpus for Marian, a source that starts with a tag names its own direction."""
        if not pair[0].startswith(">>") or not self._may_have_tags:
            return pair, place
        if not (tag := LANGUAGE_TAG.match(pair[0])):
            return pair, place
        prefixes = [direction.prefix for direction in self._model.directions]
        require(tag[0] in prefixes, f"A source starts with {tag[0]}, a tag that the model lacks.")
        return (pair[0][tag.end() :].strip(), pair[1]), prefixes.index(tag[0])

    def _encode(self, pair: Pair, place: int, back_translated: bool = False) -> Example:
        model, direction = self._model, self._model.directions[place]
        tokenizer = model.tokenizer
        if not (back_translated and self._tags_back_translations):
            return encode_pair(pair, model, direction)
        if BACK_TRANSLATED not in tokenizer.tags:  # a pretrained vocabulary has no token for it
            return encode_pair((f"BT: {pair[0]}", pair[1]), model, direction)
        source, target = encode_pair(pair, model, direction)
        return [tokenizer.tags[BACK_TRANSLATED], *source], target

    def _fits(self, example: Example) -> bool:
        return max(map(len, example)) <= self._max_length

    def _all_too_long(self, kind: str) -> str:
        return Message(
            f"Every {kind} pair has over {self._max_length} tokens.", "Raise {max_length}."
        )

    def _report(self) -> None:
        for kind in ("training", "validation"):
            if count := self._counts[kind]:
                log.warning(
                    "Dropped %d %s pair(s) of over %d tokens.", count, kind, self._max_length
                )
        if (count := self._counts["leaked"]) and self._keeps_validation_pairs:
            log.warning("%d training pair(s) are also validated, so scores will read high.", count)
        elif count:
            log.warning("Dropped %d training pair(s) that stand in the validation set.", count)
        if count := self._counts["unspellable"]:
            lacking = _lacking(self._model.tokenizer, self._unspellable)
            log.warning("Dropped %d pair(s), since the tokenizer can't spell: %s", count, lacking)


def require_spelling(tokenizer: Tokenizer, targets: Sequence[str]) -> None:
    """A few such pairs can be dropped, but a model that lacks a language's letters is no use."""
    unspellable = [text for text in targets if tokenizer.unk_id in tokenizer.encode_target(text)]
    is_symbols = isinstance(tokenizer, Symbols)
    require(
        len(unspellable) <= _MOST_UNSPELLABLE * len(targets),
        f"The tokenizer can't spell {len(unspellable) / len(targets):.0%} of the targets, so the "
        f"model could never write them. It lacks: {_lacking(tokenizer, unspellable)}.",
        ("Train a new model" if is_symbols else "Start from another model, or train a new one")
        + ", with a {vocab_size} that has room for them.",
    )


def _lacking(tokenizer: Tokenizer, targets: Sequence[str]) -> str:
    is_spaced = getattr(tokenizer, "target_unit", "") == "symbols"
    units = Counter(unit for text in targets for unit in (text.split() if is_spaced else text))
    lacking = [u for u, _ in units.most_common() if tokenizer.unk_id in tokenizer.encode_target(u)]
    return " ".join(lacking[:12])
