"""Rehearsal: a model that is fine-tuned also trains on its own translations of general text.

Without it, a few hundred narrow pairs make a model forget how to translate anything else.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zhuyi.models.directions import Direction, matching
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import SPACE_MARK
from zhuyi.training.data.corpus import Corpus
from zhuyi.training.data.directions import place_of, taught_by
from zhuyi.training.data.task import main_language
from zhuyi.training.preparing.synthetic import Synthesiser, offers
from zhuyi.training.settings import CorpusSettings
from zhuyi.translation.checking.detector import detect, language_group, letters_of

MAX_PAIRS = 100_000  # training on more is a further stage, and not tuning
MIN_VOCABULARY = 2000  # a model with fewer tokens has never learned general text
_SENTENCES = Path(__file__).with_name("general_sentences.txt")  # English, and model-written
_RANDOM_LINES = 1000
_SHARE, _MAX_WEIGHT = 0.5, 4.0  # of the user's text in a pass; and how often a pass may repeat it
_LEAST_SHARE, _MAX_REPEATS = 0.1, 30  # the same for the user's text, against the rehearsed


def rehearse(
    initial: StoredModel, tuned: StoredModel, corpora: Sequence[Corpus], synthesiser: Synthesiser
) -> list[Corpus]:
    settings, english = synthesiser.settings, _SENTENCES.read_text("utf-8").splitlines()
    # Each direction with its source language, which a model needn't name.
    directions = {d: d.source for corpus in corpora for d in _directions(corpus, initial, tuned)}
    if not directions and (source := _unnamed_source(initial, corpora[0], synthesiser)):
        directions = {taught_by(corpora[0].settings)[0]: source}
    own = sum(corpus.characters * corpus.settings.weight for corpus in corpora)
    weight = min(max(_SHARE * own / (2 * sum(map(len, english))), 1), _MAX_WEIGHT)
    made = []
    for direction, language in directions.items():
        lines, from_english = english, Direction("en", language)
        if language and language_group(language) != "en":
            if not offers(initial, from_english):
                lines = _random_lines(initial, language)
            elif not settings.dry_run:
                lines = synthesiser.translate(english, settings.init, from_english)
        like = CorpusSettings(
            source=_SENTENCES,
            source_lang=direction.source,
            target_lang=direction.target,
            weight=weight,
        )
        made.append(synthesiser.corpus(lines, like, settings.init, "rehearsed") if lines else None)
    return [corpus for corpus in made if corpus]


def repeat_a_few(own: Sequence[Corpus], rehearsed: Sequence[Corpus]) -> None:
    """A reviewer's few corrections would otherwise be lost among the rehearsed lines."""
    if own and all(corpus.settings.weight == 1 for corpus in own):
        ours, general = (sum(corpus.characters for corpus in each) for each in (own, rehearsed))
        weight = min(max(round(_LEAST_SHARE * general / ours), 1), _MAX_REPEATS)
        for corpus in own:
            corpus.settings = replace(corpus.settings, weight=float(weight))


def _directions(corpus: Corpus, initial: StoredModel, tuned: StoredModel) -> list[Direction]:
    """The one that the corpus teaches and its reverse, if the starting model has them."""
    named = taught_by(corpus.settings)[0]
    own = tuned.directions[place_of(named, tuned.directions)]
    source, target = named.source or own.source, named.target or own.target
    if target and not named.target:  # the corpus may be for another pair, and not say so
        targets = " ".join(pair[1] for pair in corpus.pairs(100))
        if detect(targets, target) != language_group(target):
            return []
    trainable = [each for each in tuned.directions if not each.source_tags]
    both = Direction(source, target), Direction(target, source)
    return [d for d in both if offers(initial, d) and matching(trainable, d.source, d.target)]


def _unnamed_source(initial: StoredModel, corpus: Corpus, synthesiser: Synthesiser) -> str | None:
    """The sources' language, if a model that doesn't name its own puts them into the targets'."""
    first, (sources, targets) = initial.directions[0], zip(*corpus.pairs(100), strict=True)
    is_named = len(initial.directions) > 1 or (first.source and first.target)
    if is_named or synthesiser.settings.dry_run:
        return None
    found = synthesiser.translate(list(sources), synthesiser.settings.init, Direction())
    target = main_language(targets)
    return main_language(sources) if target and main_language(found) == target else None


def _random_lines(initial: StoredModel, language: str) -> list[str]:
    """Random words of the vocabulary stand in where there is no text in the language."""
    tokenizer, letters, words = initial.tokenizer, letters_of(language), []
    for id_, piece in enumerate(tokenizer.source_pieces):
        word = piece.removeprefix(SPACE_MARK)
        if not letters.fullmatch(word):
            continue
        # Marian cuts up the words of the target language, which share its vocabulary.
        if not needs_space(word, word) or tokenizer.encode_source(word) == [id_]:
            words.append(word)
    chance, lines = random.Random(0), []
    frequencies = [1 / (rank + 100) for rank in range(len(words))]  # Zipf's law
    for _ in range(_RANDOM_LINES if words else 0):
        chosen = chance.choices(words, frequencies, k=chance.randint(4, 12))
        space, marks = (" ", "...?") if needs_space(chosen[0], chosen[1]) else ("", "。。。？")
        line = space.join(chosen) + chance.choice(marks)
        lines.append(line[0].upper() + line[1:])
    return lines
