import gc
import json as jsonlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from io import BufferedIOBase
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

from zhuyi import languages
from zhuyi.cli.options import (
    DEFAULT_SEARCH,
    Flag,
    ModelOptions,
    Numbers,
    Search,
    Stream,
    Text,
    as_typed,
    given_texts,
    results,
)
from zhuyi.documents.base import Source
from zhuyi.documents.formats import BINARY, Format, choose_format, source_from
from zhuyi.documents.projects.file_run import LANGUAGE, FileRun, for_language, outputs_like
from zhuyi.documents.projects.folders import Reading
from zhuyi.documents.projects.lock import is_recorded
from zhuyi.documents.projects.results import FileResults, require_no_failures
from zhuyi.errors import Message, as_flag, require
from zhuyi.loading import suggest_better_model
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, line_blocks, open_binary
from zhuyi.resolving import open_session, table_files
from zhuyi.translation.jobs import Result
from zhuyi.translation.report import Report
from zhuyi.translation.runs import as_text
from zhuyi.translation.segmenting.sentences import paragraphs
from zhuyi.translation.session import Session
from zhuyi.translation.translator import checked_text

_USE_INPUT = "Use --input {} to translate it. To translate the name, give it on standard input."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Models(ModelOptions):
    target_lang: tuple[str, ...] = ()  # type: ignore[assignment]
    """The language to translate into. Repeat it for several, with {lang} in --output."""

    def each(self) -> list[ModelOptions]:
        targets = dict.fromkeys(self.target_lang) or [None]
        shared = {key: value for key, value in vars(self).items() if key != "target_lang"}
        return [ModelOptions(**shared, target_lang=target) for target in targets]


def translate(
    *text: Text,
    input: Stream = None,
    output: Stream = None,
    check: Flag = False,
    overwrite: Flag = False,
    format: Format | None = None,
    encoding: str | None = None,
    columns: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    font: tuple[Path, ...] = (),
    glossary: Path | None = None,
    glossary_columns: Numbers = (),
    memory: tuple[Path, ...] = (),
    memory_columns: Numbers = (),
    split: bool | None = None,
    join_lines: Flag = False,
    report: Path | None = None,
    scores: Flag = False,
    align: Flag = False,
    json: Flag = False,
    model: Annotated[_Models, Parameter(name="*", group="Model", negative=())] = _Models(),
    search: Search = DEFAULT_SEARCH,
) -> int:
    """Translate text, a file, a folder, or standard input as it arrives.

    Args:
        text: Texts to translate, one an argument.
        input: A file or a folder to translate.
        output: Write here instead of to standard output. {lang} stands for the target language.
        check: Only list what is missing, stale or broken in the output, and exit with 1 if any is.
        overwrite: Replace what people wrote or edited in the output.
        format: The input's format, if its extension doesn't say.
        encoding: The files' encoding, if it can't be told.
        columns: The columns of a table to translate: their headers, numbers or letters.
        font: A TrueType or OpenType font for a PDF's translation. Unset, the system has one.
        glossary: A table of source terms and the target terms that must appear.
        glossary_columns: The glossary's source and target columns, counted from 1.
        memory: A translation memory: a reviewed report, TMX or any file of pairs. Give it twice
            for a source and its translation, as files or as folders.
        memory_columns: The memory's source and target columns, counted from 1.
        split: With --no-split, each line goes to the model as it is. Unset, the model says.
        join_lines: Unwrap hard-wrapped paragraphs. Each then becomes one line.
        report: Write each translation's warnings and confidence to a .html, .xlsx or .jsonl file.
        scores: Print line number, score and translation, with tabs between. --n-best implies it.
        align: After each translation, print a tab and its word alignment, as 0-0 1-2.
        json: Print one JSON object a line, with the translations, scores and warnings.
    """
    input, output = (None if str(path) == "-" else path for path in (input, output))
    texts = given_texts(text, translate, _USE_INPUT, has_output=bool(output))
    require(not (text and input), "Give either text or --input, not both.")
    is_json_file = json and output and output.suffix.lower() == ".json"
    format = choose_format(input, None if is_json_file else output, format)
    models, has_language = model.each(), LANGUAGE in str(output)
    require(
        len(models) == 1 or (input and output and (has_language or format == "xcstrings")),
        f"Several target languages need --input, and an --output with {LANGUAGE} in it.",
    )
    targets = [each.target_lang for each in models]
    reading = Reading(encoding, columns, font, left_out=outputs_like(output, filter(None, targets)))
    if check:
        require(input and output, "--check compares an --input with its --output.")
        require(not (report or overwrite), "--check writes nothing: drop --report and --overwrite.")
        assert input and output
        return _check(input, output, format, reading, targets)
    numbered = scores or search.n_best > 1
    is_for_lines = split is False or numbered or align or json or join_lines
    is_text = format == "text" and not columns and not (input and output and os.path.isdir(output))  # noqa: PTH112
    if is_text and input and output and not is_for_lines:
        is_text = not (has_language or is_recorded(output))
    require(
        is_text or not is_for_lines,
        "--no-split, --n-best, --scores, --align, --json and --join-lines are for plain text, "
        f"not {format if format not in (None, 'text') else 'a folder'}.",
    )
    require(
        output or format not in BINARY or format == "eml" or not sys.stdout.isatty(),
        f"Name the {format} file to write with --output.",
    )
    keywords = vars(search) | {"prefix": as_typed(search.prefix), "split": split}
    keywords |= {"glossary": glossary, "glossary_columns": glossary_columns}
    keywords |= {"memory": memory or None, "memory_columns": memory_columns}
    reports: dict[Path, Report] = {}
    failures: list[Message] = []
    with ExitStack() as stack:
        for each in models:
            if len(models) > 1:
                log.info("Into %s:", languages.with_name(each.target_lang or ""))
            session = open_session(each.load(), keywords | each.languages, encoding)
            language = session.translator.only_target(session.options)
            if (path := report and for_language(report, language)) and path not in reports:
                stack.enter_context(reports.setdefault(path, Report(path, as_flag)).opened())
            tables, own_report = table_files(keywords, language), reports[path] if path else None
            run = FileRun(session, tables, input, output, own_report, reading, overwrite)
            with run.opened("line" if is_text and not join_lines else "passage"):
                if is_text:
                    _translate_lines(run, texts, join_lines, align, numbered, json)
                else:
                    _translate_document(run, texts, format)
            if not each.model and (input or not is_text):
                suggest_better_model(session.translator)
            failures += run.results.failed.values()
    require_no_failures(failures, as_flag)
    return 0


def _check(
    input: Path, output: Path, format: Format | None, reading: Reading, targets: list[str | None]
) -> int:
    from zhuyi.documents.projects.checking import outstanding

    require(input.exists(), f"Can't read {input}: No such file or directory.")
    count, files = 0, FileResults()
    for target in targets:
        own = replace(reading, target_lang=target and (languages.recognise(target) or target))
        for line in outstanding(input, for_language(output, target), format, own, files):
            print(line)
            count += 1
    files.log(is_folder=False)
    require_no_failures([*files.failed.values()], as_flag, "checked")
    log.info(f"{count:,} problem(s)." if count else "Everything is up to date.")
    return 1 if count else 0


def _translate_document(run: FileRun, texts: list[str], format: Format | None) -> None:
    gc.set_threshold(100_000)  # a document is many small objects, and hardly any cycles
    if run.input or not format:
        run.translate_path(format)
    elif texts:
        typed = "".join(f"{checked_text(each, 1)}\n" for each in texts)
        run.translate_source(Source("the text", typed.encode(), "utf-8"), format)
    else:
        source = source_from(_standard_input(), "standard input", run.reading.encoding, format)
        run.translate_source(source, format)


def _translate_lines(
    run: FileRun, texts: list[str], join_lines: bool, align: bool, numbered: bool, json: bool
) -> None:
    session, name = run.session, str(run.input or "standard input")
    # A pair that the model lacks is refused before any waiting.
    session.translator.direction(session.options.source_lang, session.options.target_lang)
    opened = open_binary(run.input) if run.input else nullcontext(_standard_input())
    with opened as stream, results(run.output) as write:
        blocks = [texts] if texts else line_blocks(stream, name, run.reading.encoding)
        for arrived in _unwrapped(blocks, bool(texts)) if join_lines else blocks:
            for found in session.lines(arrived):
                done = session.summary.total - len(found)
                links = _links(session, found, done) if align else repeat(None)
                numbers = enumerate(found, done + 1)
                write("".join(_shown(*each, links, numbered, json) for each in numbers))


def _unwrapped(blocks: Iterable[list[str]], are_arguments: bool) -> Iterator[list[str]]:
    """A paragraph may go on in the next block, so each block's last one waits for it."""
    if are_arguments:
        texts = chain.from_iterable(blocks)
        yield ["\n".join(paragraphs(text.splitlines(), MAX_LINE_CHARACTERS)) for text in texts]
        return
    waiting: list[str] = []
    for block in blocks:
        whole = list(paragraphs([*waiting, *block], MAX_LINE_CHARACTERS))
        waiting = [whole.pop()] if whole[-1].strip() else []
        yield whole
    yield waiting


def _links(session: Session, found: list[Result], first_line: int) -> Iterator[str | None]:
    each = [(result, rank) for result in found for rank in range(result.count)]
    pairs = [
        (as_text(result.layout.source), result.translation(rank).text) for result, rank in each
    ]
    parts = [result.sentences(rank) for result, rank in each]
    aligned = session.translator.align_parts(pairs, parts, session.options, first_line)
    return (" ".join(f"{s}-{t}" for s, t in links) for links in aligned)


def _standard_input() -> BufferedIOBase:
    return cast(BufferedIOBase, getattr(sys.stdin, "buffer", None))


def _shown(
    number: int, result: Result, links: Iterator[str | None], numbered: bool, json: bool
) -> str:
    pairs = list(zip(result.translations(), links, strict=False))
    if json:
        entries = [e._asdict() | ({} if link is None else {"alignment": link}) for e, link in pairs]
        for rank, entry in enumerate(entries):
            entry["warnings"] = [concern.as_json(as_flag) for concern in result.concerns_of(rank)]
        found = {"line": number, "translations": entries, "confidence": result.confidence}
        found["warnings"] = [concern.as_json(as_flag) for concern in result.concerns]
        return jsonlib.dumps(found, ensure_ascii=False) + "\n"
    return "".join(
        (f"{number}\t{each.score:.4f}\t" if numbered else "")
        + each.text
        + ("\n" if link is None else f"\t{link}\n")
        for each, link in pairs
    )
