"""`zhuyi.load` and `zhuyi.Translator`: the edge where a Python caller's arguments are checked."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from io import TextIOBase
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack, overload

from zhuyi.documents.formats import Format, choose_format
from zhuyi.documents.in_memory import source_in_memory
from zhuyi.documents.projects.file_run import FileRun, for_language
from zhuyi.documents.projects.folders import Reading
from zhuyi.documents.projects.results import FileResults, require_no_failures
from zhuyi.documents.translating import translate_source
from zhuyi.errors import Message, as_keyword, require
from zhuyi.keywords import PathName, each_text, named_keywords, text_list
from zhuyi.loading import LoadSettings, open_translator
from zhuyi.resolving import AUTO, LanguageKeywords, TranslateKeywords, open_session, table_files
from zhuyi.settings import build, check_values, given, user_path
from zhuyi.translation.aligning.alignment import Links, Pair
from zhuyi.translation.jobs import Result, Translation
from zhuyi.translation.options import Options
from zhuyi.translation.report import Report
from zhuyi.translation.review import Review
from zhuyi.translation.scheduling.cancellation import run_cancellable
from zhuyi.translation.session import Progress, Session, reviews_of
from zhuyi.translation.translator import Score, TextTranslator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module


def load(
    model: PathName | Sequence[PathName] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    source_lang: str | None = None,
    target_lang: str | None = None,
    offline: bool = False,
    module: "Module | None" = None,
) -> "Translator":
    """Open a model folder or a hub name. Several models with one vocabulary make an ensemble.

    The languages narrow what the model offers. Without a model, they choose one. `module` is the
    class of a model that was trained as a subclass of `zhuyi.nn.Transformer`.
    """
    names = [model] if isinstance(model, str) or not isinstance(model, Iterable) else list(model)
    require(names, "The list of models is empty. Give None for the bundled model.")
    asked = dict(model=() if model is None else names, engine=engine, threads=threads)
    asked |= dict(device=str(device), precision=precision)
    asked |= dict(source_lang=source_lang, target_lang=target_lang, offline=offline)
    return Translator(open_translator(build(LoadSettings, asked), module))


class Translator:
    """Made by `zhuyi.load`. It can be shared between threads."""

    def __init__(self, texts: TextTranslator) -> None:
        self._texts = texts

    @overload
    def translate(self, text: str, **options: Unpack[TranslateKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **options: Unpack[TranslateKeywords]) -> list[str]: ...
    @named_keywords
    def translate(
        self, text: str | Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> str | list[str]:
        """The best translation of a text, or of each text in a list."""
        translations = list(self.stream(text, **options))
        return translations[0] if isinstance(text, str) else translations

    @overload
    async def translate_async(self, text: str, **options: Unpack[TranslateKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    async def translate_async(
        self, text: Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> list[str]: ...
    @named_keywords
    async def translate_async(
        self, text: str | Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> str | list[str]:
        """`translate` for asyncio. Concurrent calls share batches; cancelling stops the work."""
        return await run_cancellable(lambda: self.translate(text, **options))

    @named_keywords
    def stream(self, texts: Iterable[str], **options: Unpack[TranslateKeywords]) -> Iterator[str]:
        """Translate any number of texts in order, holding only a few thousand at a time."""
        results = _with_summary(self._session(options), each_text(texts, "texts"))
        return (result.translation().text for result in results)

    @named_keywords
    def n_best(
        self, texts: Iterable[str], **options: Unpack[TranslateKeywords]
    ) -> list[list[Translation]]:
        """For each text, its `n_best` translations with their scores, best first."""
        results = _with_summary(self._session(options), each_text(texts, "texts"))
        return [result.translations() for result in results]

    @named_keywords
    def review(self, texts: Iterable[str], **options: Unpack[TranslateKeywords]) -> list[Review]:
        """For each text, its translation with warnings, a confidence and the doubtful words."""
        blocks = self._session(options).lines(each_text(texts, "texts"))
        return [review for block in blocks for review in reviews_of(block)]

    @named_keywords
    def translate_file(
        self,
        input: PathName,
        output: PathName,
        *,
        format: Format | None = None,
        encoding: str | None = None,
        columns: str | int | Sequence[str | int] = (),
        font: PathName | Sequence[PathName] = (),
        report: PathName | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
        **options: Unpack[TranslateKeywords],
    ) -> FileResults:
        """Translate a file, or a folder's files. If some of those fail, the rest are done first.

        What a person wrote or edited in an output stays, unless `overwrite`.
        """
        require(overwrite in (True, False, None), "'overwrite' must be True or False.")
        source, target = user_path(input), user_path(output)
        format = choose_format(source, target, format)
        session = open_session(self._texts, options, encoding)
        session.progress, language = _checked(progress), self._texts.only_target(session.options)
        reviews = Report(for_language(user_path(report), language), as_keyword) if report else None
        tables, reading = table_files(options, language), _reading(encoding, columns, font)
        run = FileRun(session, tables, source, target, reviews, reading, overwrite)
        with reviews.opened() if reviews else nullcontext(), run.opened():
            run.translate_path(format)
        require_no_failures([*run.results.failed.values()], as_keyword)
        return run.results

    @named_keywords
    def translate_document(
        self,
        document: bytes | BinaryIO,
        output: BinaryIO | None = None,
        *,
        name: PathName | None = None,
        format: Format | None = None,
        encoding: str | None = None,
        columns: str | int | Sequence[str | int] = (),
        font: PathName | Sequence[PathName] = (),
        progress: Progress | None = None,
        **options: Unpack[TranslateKeywords],
    ) -> bytes:
        """Translate a document that is in memory or in a binary file object. No file is touched.

        Its format goes by `format`, or else by `name` or the file object's. The translation is
        returned, and also written to `output`.
        """
        require(
            not isinstance(output, TextIOBase) and (output is None or hasattr(output, "write")),
            "'output' must be a binary file object. `translate_file` takes paths.",
        )
        source, format = source_in_memory(
            document, os.fspath(name) if name else None, format, encoding
        )
        session = open_session(self._texts, options, encoding)
        session.progress, session.summary.noun = _checked(progress), "passage"
        content = translate_source(
            session, _reading(encoding, columns, font).applied(source), format
        )
        session.log(Message("`translate_file` can write a report."))
        if output is not None:
            output.write(content)
        return content

    @named_keywords
    def score(
        self, sources: Iterable[str], targets: Iterable[str], **options: Unpack[LanguageKeywords]
    ) -> list[Score]:
        """How likely the model finds each target, given its source. Lines are taken whole."""
        return self._texts.score(_paired(sources, targets), _languages(options))

    @named_keywords
    def align(
        self, sources: Iterable[str], targets: Iterable[str], **options: Unpack[LanguageKeywords]
    ) -> list[Links]:
        """For each pair, links from source word to target word, counted from 0."""
        return self._texts.align(_paired(sources, targets), _languages(options))

    def _session(self, keywords: TranslateKeywords) -> Session:
        return open_session(self._texts, keywords)


def _with_summary(session: Session, texts: Iterable[str]) -> Iterator[Result]:
    try:
        for block in session.lines(texts):
            yield from block
    finally:  # a stream may be left before its end
        session.log(Message("`review` gives the details."))


def _checked(progress: Progress | None) -> Progress | None:
    require(progress is None or callable(progress), "'progress' must be a function of two numbers.")
    return progress


def _reading(encoding: str | None, columns: object, fonts: object) -> Reading:
    return Reading(encoding, [*map(str, _listed(columns))], [*map(user_path, _listed(fonts))])


def _listed(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    return [] if value is None else [value] if is_one else list(value)


def _languages(keywords: LanguageKeywords) -> Options:
    named = {key: value for key, value in given(keywords).items() if value != AUTO}
    return Options(**check_values(LanguageKeywords, named))


def _paired(sources: Iterable[str], targets: Iterable[str]) -> list[Pair]:
    sources, targets = text_list(sources, "sources"), text_list(targets, "targets")
    require(len(sources) == len(targets), f"{len(sources)} sources, but {len(targets)} targets.")
    return list(zip(sources, targets, strict=True))
