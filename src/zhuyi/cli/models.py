import logging
from pathlib import Path

from cyclopts import App

from zhuyi.errors import UserError, require
from zhuyi.loading import Loader, LoadSettings, is_bundled, is_self_tested
from zhuyi.models.card import CARD, read_card
from zhuyi.models.downloading import opus, store
from zhuyi.models.downloading.registries import (
    REGISTRIES,
    Entry,
    closest,
    distance,
    published,
    split_name,
    split_pair,
)
from zhuyi.models.downloading.transfer import megabytes
from zhuyi.models.folder import CONFIG, WEIGHTS, read_json
from zhuyi.models.hub_errors import HubError, ServerFailure
from zhuyi.models.locate import STARTER, is_hub_name, open_model

Row = tuple[str, str, str, str, str]

_HEADER = "NAME", "SIZE", "LICENCE", "FLORES BLEU", "STATE"
_UNKNOWN = "-"

models = App(name="models", help="List, download and remove published models.")
log = logging.getLogger(__name__)


@models.command(name="list")
def _list(pair: str | None = None, /) -> None:
    """Show each model's size, licence and published score, and whether it is downloaded.

    Args:
        pair: Show only the models for this pair of languages, such as en-de.
    """
    wanted = split_pair(pair) if pair else None
    require(wanted or not pair, f"'{pair}' is no pair of languages. Write it like en-de.")
    rows, failures = [], []
    if not wanted or is_bundled(wanted):
        size, licence = (STARTER / WEIGHTS).stat().st_size, read_json(STARTER / CONFIG)["licence"]
        rows.append(("starter", megabytes(size), licence, _UNKNOWN, "bundled"))
    for registry in REGISTRIES:
        here = {entry.name: entry for entry in store.downloaded(registry)}
        try:
            entries = {entry.name: entry for entry in published(registry)} | here
        except HubError as error:
            entries = here
            failures.append(error)
        rows += [
            _row(entry, name in here)
            for name, entry in sorted(entries.items())
            if not wanted or distance(entry, *wanted) is not None
        ]
    for name, weights in sorted(opus.cached().items()):
        if not wanted or name in (*opus.own_names(*wanted), *opus.group_names(*wanted)):
            rows.append(_hub_row(name, weights))
    widths = [max(map(len, column)) for column in zip(_HEADER, *rows, strict=True)]
    for row in (_HEADER, *rows) if rows else ():
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for failure in failures:
        if isinstance(failure, ServerFailure):
            raise failure
        log.warning("%s The list is incomplete.", failure.message.text)
    if not rows:
        log.warning("`zhuyi models get %s` also tries OPUS-MT, and a way through English.", pair)


@models.command(name="get")
def _get(first: str, /, *more: str) -> None:
    """Download models, and print their names.

    Args:
        first: A pair such as en-de, for its best model, or a name such as firefox:en-de.
        more: Further pairs or names.
    """
    loader = Loader(LoadSettings())
    for name, pair in [(name, _pair_or_name(name)) for name in (first, *more)]:
        if pair:
            found = loader.search(pair).members
        elif is_self_tested(name):
            found = loader.named([name], None, None).members
        else:
            found = [open_model(name)]
        for model in found:
            print(model.name, flush=True)


@models.command(name="remove")
def _remove(first: str, /, *more: str) -> None:
    """Delete downloaded models, and print their names.

    Args:
        first: A model's name, or a pair such as en-de for its Firefox and Argos models.
        more: Further pairs or names.
    """
    for name, pair in [(name, _pair_or_name(name)) for name in (first, *more)]:
        if is_hub_name(name):
            from zhuyi.models.downloading.hub import remove_from_cache

            require(remove_from_cache(name), f"{name} isn't downloaded.")
            print(name)
            continue
        named = split_name(name)
        registries, languages = ([named[0]], named[1:]) if named else (REGISTRIES, pair)
        assert languages
        found = [e for each in registries if (e := closest(store.downloaded(each), *languages))]
        if not found:
            # Other programs share the hub's cache, so nothing leaves it unless it is named.
            others = [each for each in opus.own_names(*languages) if each in opus.cached()]
            advice = f" To remove {others[0]}, name it." if others and pair else ""
            makers = " or ".join(map(str.title, registries))
            raise UserError(f"No model of {makers} is downloaded for {name}.{advice}")
        for entry in found:
            store.remove(entry)
            print(entry.name)


def _pair_or_name(text: str) -> tuple[str, str] | None:
    """The languages of a pair. None for a name."""
    pair = split_pair(text)
    require(
        pair or split_name(text) or is_hub_name(text),
        f"'{text}' is neither a pair like en-de, nor a model's name like firefox:en-de.",
    )
    return pair


def _row(entry: Entry, is_here: bool) -> Row:
    size = megabytes(entry.size) if entry.size else _UNKNOWN
    bleu = f"{entry.bleu:.1f}" if entry.bleu else _UNKNOWN
    return entry.name, size, entry.licence or _UNKNOWN, bleu, "downloaded" if is_here else ""


def _hub_row(name: str, weights: Path) -> Row:
    card = weights.with_name(CARD)
    licence = read_card(card if card.is_file() else None).licence or _UNKNOWN
    return name, megabytes(weights.stat().st_size), licence, _UNKNOWN, "downloaded"
