"""The directions that a run teaches, and the tag or prefix that asks for each."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from zhuyi import languages
from zhuyi.errors import require, require_settings
from zhuyi.models.directions import Direction, choose, matching
from zhuyi.models.stored import StoredModel
from zhuyi.training.settings import CorpusSettings

log = logging.getLogger(__name__)


def taught_by(corpus: CorpusSettings) -> list[Direction]:
    """Its own direction, and then the reverse if that is asked for."""
    forward = Direction(corpus.source_lang, corpus.target_lang)
    if not corpus.both_ways:
        return [forward]
    require_settings(
        forward.source and forward.target and not _same(forward.source, forward.target),
        "{both_ways} needs two languages. Name them with {source_lang} and {target_lang}.",
    )
    return [forward, Direction(forward.target, forward.source)]


def place_of(wanted: Direction, directions: Sequence[Direction]) -> int:
    found = matching([d for d in directions if not d.source_tags], wanted.source, wanted.target)
    require(found, f"{wanted} is validated, but no corpus teaches it.")
    return directions.index(max(found, key=lambda each: each.default))


def new_directions(corpora: Sequence[CorpusSettings]) -> tuple[Direction, ...]:
    """Several target languages get a tag each, written as Marian's are, so that they export."""
    found = _distinct(corpora)
    targets = {languages.canonical(each.target or "und") for each in found}
    if len(targets) > 1:
        found = [replace(d, prefix=f">>{languages.canonical(d.target or 'und')}<<") for d in found]
    return replace(found[0], default=len(found) > 1), *found[1:]


def tuned_directions(
    corpora: Sequence[CorpusSettings], initial: StoredModel
) -> tuple[Direction, ...]:
    """Those that are taught, and then the model's others, which can still be asked for."""
    taught = [_as_the_model_asks(each, initial) for each in _distinct(corpora)]
    if not _has_tags(initial):
        require(
            len({languages.canonical(each.target or "und") for each in taught}) == 1,
            f"{initial.name} has no direction tags, so it can learn only one target language.",
        )
        if not matching(initial.directions, taught[0].source, taught[0].target):
            log.warning(
                "The tuned model offers %s in place of %s.", taught[0], initial.directions[0]
            )
        return replace(taught[0], default=len(taught) > 1), *taught[1:]
    others = [
        replace(each, default=False)
        for each in initial.directions
        if not any(_replaces(d, each) for d in taught)
    ]
    if others:
        log.info("The model keeps its other directions, but tuning may make them worse.")
    return replace(taught[0], default=True), *taught[1:], *others


def _as_the_model_asks(wanted: Direction, initial: StoredModel) -> Direction:
    source, target, known = wanted.source, wanted.target, initial.directions
    if not _has_tags(initial):
        return Direction(source or known[0].source, target or known[0].target)
    if known[-1].source_tags:
        chosen = choose(known, source, target, initial.name)
        require(
            chosen.source, f"{initial.name} needs the corpus's language.", "Give {source_lang}."
        )
        return replace(chosen, default=False)
    if source and target and not matching(known, source, target):
        if known[0].prefix.endswith(": "):  # T5's prefixes are plain words
            names = map(languages.english_name, (source, target))
            return Direction(source, target, "translate {} to {}: ".format(*names))
        if tagged := matching(known, None, target):  # a tag names only the target
            return Direction(source, target, tagged[0].prefix)
    return replace(choose(known, source, target, initial.name), default=False)


def _has_tags(model: StoredModel) -> bool:
    return any(each.prefix or each.target_tag for each in model.directions)


def _replaces(taught: Direction, old: Direction) -> bool:
    """One that takes any source stays beside a taught one that names its own."""
    is_asked_alike = (taught.prefix, taught.target_tag) == (old.prefix, old.target_tag)
    is_as_narrow = bool(old.source) or not taught.source
    return is_asked_alike and is_as_narrow and bool(matching([old], taught.source, None))


def _distinct(corpora: Sequence[CorpusSettings]) -> list[Direction]:
    found: list[Direction] = []
    for new in (direction for corpus in corpora for direction in taught_by(corpus)):
        if not any(_same(new.source, d.source) and _same(new.target, d.target) for d in found):
            found.append(new)
    return found


def _same(first: str | None, second: str | None) -> bool:
    return languages.canonical(first or "und") == languages.canonical(second or "und")
