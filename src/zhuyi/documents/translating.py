"""Translate the passages of documents that have been read, and render them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from zhuyi import languages
from zhuyi.documents.base import Document, Passage, Source, Typeset
from zhuyi.errors import UserError, require
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.runs import Runs
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.session import Session


class Translated(NamedTuple):
    document: Document
    runs: list[Runs]  # of each passage
    content: bytes


def translate_documents(
    session: Session,
    documents: Sequence[tuple[Source, Document]],
    on_passage: Callable[[Passage, Result], None] | None = None,
) -> list[Translated]:
    """Documents of one direction share their batches."""
    options = [_options_for(session, source.name, document) for source, document in documents]
    groups: dict[Options, list[tuple[int, Passage]]] = defaultdict(list)
    for index, (_, document) in enumerate(documents):
        if isinstance(document, Typeset) and (language := target_tag(session, options[index])):
            document.require_language(language)
        groups[options[index]] += [(index, passage) for passage in document.passages]
    translations: list[list[Runs]] = [[] for _ in documents]
    for shared, passages in groups.items():
        texts = (({"file": documents[i][0].name, "place": p.place}, p.runs) for i, p in passages)
        results = chain.from_iterable(session.blocks(texts, shared))
        for (index, passage), result in zip(passages, results, strict=True):
            translations[index].append(result.runs())
            if on_passage:
                on_passage(passage, result)
    check_cancelled()
    translated = []
    for (source, document), runs, own in zip(documents, translations, options, strict=True):
        content = document.render(runs, target_tag(session, own))
        translated.append(Translated(document, runs, content))
        session.add_notices(source.name, source.notices)
    return translated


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
