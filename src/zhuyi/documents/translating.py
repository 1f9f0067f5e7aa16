"""Translate the passages of documents that have been read, and render them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from zhuyi import languages
from zhuyi.documents.base import Catalogue, Document, Passage, Source, Typeset
from zhuyi.documents.formats import BINARY, CATALOGUES, Format, parse, reader
from zhuyi.errors import UserError, require
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.remembering.memory import ReviewedMemory
from zhuyi.translation.remembering.shown import as_shown
from zhuyi.translation.report import Row
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.session import Session

FROM_MEMORY = "memory"

_SAMPLED_CHARACTERS = 20_000  # of a document that can be cut at any line
_CUT_ANYWHERE = ("text", "markdown", "html")

OnPassage = Callable[[Passage, Result], None]


class Translated(NamedTuple):
    document: Document
    runs: list[Runs]  # of each passage
    content: bytes
    language: str | None
    origins: list[str]  # of each passage: its confidence, FROM_MEMORY, or "-" after a warning
    rows: list[Row]  # for the report, if they were kept


def catalogue_of(format: Format) -> Catalogue:
    catalogue: Catalogue = reader(format).CATALOGUE
    return catalogue


def template_of(source: Source, format: Format) -> Source:
    """What is translated in the source's place."""
    text = catalogue_of(format).template(source) if format in CATALOGUES else None
    return source if text is None or text == source.text else source.with_text(text)


def translate_source(
    session: Session, source: Source, format: Format, on_passage: OnPassage | None = None
) -> bytes:
    """One whole document, with no file and no lock."""
    settle_languages(session, [(source, format)])
    source.target_lang = target_tag(session, session.options)
    document = parse(template_of(source, format), format)
    return translate_documents(session, [(source, document)], on_passage)[0].content


def settle_languages(session: Session, sources: Iterable[tuple[Source, Format]]) -> None:
    """Let the text choose the languages that the user has left open, before anything is planned.

    An update may translate only a few words, which are too few to tell by. A binary file is slow
    to parse, and is always translated whole, so it is left for `translate_documents`.
    """
    if session.is_settled or session.options.source_lang:
        return
    runs: list[Runs] = []
    for source, format in sources:
        with suppress(UserError):
            if format not in BINARY:
                sample = source.unheard()
                if format in _CUT_ANYWHERE and len(sample.text) > _SAMPLED_CHARACTERS:
                    sample = sample.with_text(sample.text[:_SAMPLED_CHARACTERS])
                sample.only = [(0, _SAMPLED_CHARACTERS)] if format in CATALOGUES else None
                runs += _undeclared(parse(sample, format))
    session.settle_languages(runs)


def _undeclared(document: Document) -> list[Runs]:
    is_declared = document.source_lang or document.target_lang
    return [] if is_declared else [passage.runs for passage in document.passages]


def translate_documents(
    session: Session,
    documents: Sequence[tuple[Source, Document]],
    on_passage: OnPassage | None = None,
    keeps_rows: bool = False,
) -> list[Translated]:
    """Documents of one direction share their batches. Rows that are kept go to no report."""
    if not session.is_settled:
        session.settle_languages([runs for _, each in documents for runs in _undeclared(each)])
    options = [_options_for(session, source.name, document) for source, document in documents]
    groups: dict[Options, list[tuple[int, int, Passage]]] = defaultdict(list)
    for index, (source, document) in enumerate(documents):
        if isinstance(document, Typeset) and (language := target_tag(session, options[index])):
            document.require_language(language)
        shared = groups[options[index]]
        for number, passage in enumerate(document.passages):
            own = _for_place(options[index], source, passage)
            (shared if own is options[index] else groups[own]).append((index, number, passage))
    session.expect(sum(len(as_text(p.runs)) for group in groups.values() for *_, p in group))
    found: list[dict[int, tuple[Runs, str, Row | None]]] = [{} for _ in documents]
    for own, passages in groups.items():
        places = [{"file": documents[i][0].name, "place": p.place} for i, _, p in passages]
        texts, done = zip(places, (passage.runs for *_, passage in passages), strict=True), 0
        for results in session.blocks(texts, own, is_reported=not keeps_rows):
            block = slice(done, done := done + len(results))
            rows = (
                session.rows(places[block], results, own) if keeps_rows and session.report else []
            )
            for n, (index, number, passage) in enumerate(passages[block]):
                origin = _origin(results[n], own, documents[index][0], passage)
                found[index][number] = results[n].runs(), origin, rows[n] if rows else None
                if on_passage:
                    on_passage(passage, results[n])
    check_cancelled()
    translated = []
    for (source, document), own, by_number in zip(documents, options, found, strict=True):
        ordered = [by_number[number] for number in range(len(by_number))]
        runs, origins = [each[0] for each in ordered], [each[1] for each in ordered]
        content = document.render(runs, language := target_tag(session, own))
        rows = [row for *_, row in ordered if row]
        translated.append(Translated(document, runs, content, language, origins, rows))
        session.add_notices(source.name, source.notices)
    return translated


def _for_place(options: Options, source: Source, passage: Passage) -> Options:
    if not isinstance(options.memory, ReviewedMemory):
        return options
    memory = options.memory.at(source.name, passage.place, as_shown(passage.runs))
    return options if memory is options.memory else replace(options, memory=memory)


def _origin(result: Result, options: Options, source: Source, passage: Passage) -> str:
    memory = options.memory
    if memory and not result.tasks and memory.has_settled(source.name, passage.place, passage.runs):
        return FROM_MEMORY
    return "-" if result.concerns else f"{result.confidence:.2f}"


def target_tag(session: Session, options: Options) -> str | None:
    """The standard tag of the target language. None if a document may still choose it."""
    language = session.translator.only_target(options)
    return language and (languages.recognise(language) or language)


def _options_for(session: Session, name: str, document: Document) -> Options:
    """A language that the file declares picks the direction."""
    source, target = session.options.source_lang, session.options.target_lang
    declared = document.target_lang
    require(
        not (target and declared) or languages.base_code(target) == languages.base_code(declared),
        f"{name} declares that its translations are in {declared}, but {target} is asked for.",
    )
    source, target = source or document.source_lang, target or declared
    try:
        session.translator.direction(source, target)
    except UserError as error:
        raise error.at(name) from None
    return replace(session.options, source_lang=source, target_lang=target, split=True)
