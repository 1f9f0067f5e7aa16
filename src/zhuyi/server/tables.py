"""The server's own glossary and memory, read at its start for each pair that they serve."""

import logging
from dataclasses import replace
from pathlib import Path

from zhuyi.documents.corpora import read_corpus
from zhuyi.errors import UserError, require
from zhuyi.languages import base_code
from zhuyi.reading.tables import Selection
from zhuyi.resolving import resolve
from zhuyi.server.catalogue import UNNAMED, Catalogue, Route
from zhuyi.server.settings import ServerSettings
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary

Pair = tuple[str, str]

_MAX_PAIRS = 200
_NARROW = "Narrow what is served with {source_lang} or {target_lang}."

log = logging.getLogger(__name__)


class Tables:
    def __init__(self, catalogue: Catalogue, settings: ServerSettings) -> None:
        self._plain, self._options = Options(beam=settings.beam), dict[Pair, Options]()
        for kind, path in (("glossary", settings.glossary), ("memory", settings.memory)):
            for pair in _served_pairs(path, catalogue) if path else ():
                route = catalogue.route(*pair, None)
                table = getattr(resolve(route.translator, route.languages | {kind: path}), kind)
                self._options[pair] = replace(self._options.get(pair, self._plain), **{kind: table})
                log.info("%s serves %s → %s.", path, *pair)

    def options(self, route: Route, glossary: Glossary | None) -> Options:
        """A request's terms are added to the server's, and overrule them."""
        pair = base_code(route.source), base_code(route.target)
        own = self._options.get(pair) or self._options.get((UNNAMED, UNNAMED), self._plain)
        if glossary and own.glossary:
            glossary = Glossary(own.glossary.targets | glossary.targets)
        return replace(own, glossary=glossary or own.glossary, **route.languages)


def _served_pairs(path: Path, catalogue: Catalogue) -> list[Pair]:
    """Those that the table has columns for. One that names no languages fits any."""
    offered = {
        (base_code(language["code"]), base_code(target)): (language["code"], target)
        for language in catalogue.languages
        for target in language["targets"]
    }
    require(len(offered) <= _MAX_PAIRS, f"A table serves at most {_MAX_PAIRS} pairs.", _NARROW)
    served, errors, names_its_target = [], [], True
    for pair in offered:
        source, target = (None if code == UNNAMED else code for code in pair)
        wanted = Selection(source, target)
        try:
            found = read_corpus([path], wanted, None, quiet=True)
        except UserError as error:
            errors.append(error)
        else:
            served.append(pair)
            names_its_target &= bool(found.target_lang)
    if not served:
        raise errors[0]
    require(
        names_its_target or len(dict(served)) == len(served),
        f"{path} doesn't name its languages, and this server has several targets for one source. "
        "Give it a header, such as en,de.",
        _NARROW,
    )
    return served
