import json as jsonlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict
from io import BufferedIOBase
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, cast

from zhuyi.cli.options import (
    DEFAULT_MODEL,
    DEFAULT_SEARCH,
    Flag,
    Model,
    Numbers,
    Search,
    Stream,
    Text,
    as_typed,
    given_texts,
    results,
)
from zhuyi.documents.base import Source
from zhuyi.documents.formats import ARCHIVES, Format, format_of, source_from
from zhuyi.documents.translating import DocumentTranslator
from zhuyi.errors import require
from zhuyi.files import require_not_an_input, write_atomically
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, line_blocks, open_binary
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import LanguageOptions
from zhuyi.translation.report import Report, advice
from zhuyi.translation.review import Summary, reviews
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.sentences import paragraphs
from zhuyi.translation.translator import LINES_PER_BLOCK, TextTranslator, as_runs, checked_text


def translate(
    *text: Text,
    input: Stream = None,
    output: Stream = None,
    format: Format | None = None,
    encoding: str | None = None,
    glossary: Path | None = None,
    glossary_columns: Numbers = (),
    memory: Path | None = None,
    memory_columns: Numbers = (),
    split: bool | None = None,
    join_lines: Flag = False,
    report: Path | None = None,
    scores: Flag = False,
    align: Flag = False,
    json: Flag = False,
    model: Model = DEFAULT_MODEL,
    search: Search = DEFAULT_SEARCH,
) -> None:
    """Translate text, a file, a folder, or standard input as it arrives.

    Args:
        text: Texts to translate, one an argument.
        input: A file or a folder to translate.
        output: Write here instead of to standard output.
        format: The input's format, if its extension doesn't say.
        encoding: The files' encoding, if it can't be told.
        glossary: A table of source terms and the target terms that must appear.
        glossary_columns: The glossary's source and target columns, counted from 1.
        memory: A translation memory: TMX, or any file of pairs. An exact match is used as it is.
        memory_columns: The memory's source and target columns, counted from 1.
        split: With --no-split, each line goes to the model as it is. Unset, the model says.
        join_lines: Unwrap hard-wrapped paragraphs. Each then becomes one line.
        report: Write each translation's warnings and confidence to this .html or .jsonl file.
        scores: Print line number, score and translation, with tabs between. --n-best implies it.
        align: After each translation, print a tab and its word alignment, as 0-0 1-2.
        json: Print one JSON object a line, with the translations, scores and warnings.
    """
    texts = given_texts(text)
    require(not (text and input), "Give either text or --input, not both.")
    input = None if str(input) == "-" else input
    is_folder, numbered = bool(input and input.is_dir()), scores or search.n_best > 1
    format = format or (None if is_folder else format_of(input) if input else "text")
    is_text = format == "text" and not is_folder
    require(
        is_text or (split is not False and not (numbered or align or json or join_lines)),
        "--no-split, --n-best, --scores, --align, --json and --join-lines are for plain text, "
        f"not {format or 'a folder'}.",
    )
    to_a_file = output and str(output) != "-"
    require(to_a_file or not is_folder, "Name the folder to write with --output.")
    require(
        to_a_file or format not in ARCHIVES or not sys.stdout.isatty(),
        f"Name the {format} file to write with --output.",
    )
    require_not_an_input(output, glossary, memory, *model.folders)
    require_not_an_input(report, input, glossary, memory, *model.folders, flag="--report")
    require(
        not (report and output) or report.resolve() != output.resolve(),
        "--report and --output name one file.",
    )
    reporting = Report(report) if report else None
    translator = model.load()
    options: dict[str, Any] = {
        **asdict(search),
        **model.languages,
        "prefix": as_typed(search.prefix),
    }
    options |= {"glossary": glossary, "glossary_columns": glossary_columns, "split": split}
    options |= {"memory": memory, "memory_columns": memory_columns}
    if input and output and to_a_file and not is_text:
        translator.translate_file(
            input, output, format=format, encoding=encoding, report=report, **options
        )
        return
    translator.read_tables(options, encoding)  # type: ignore[arg-type]
    if is_text:
        translator.direction(**model.languages)  # refused before any waiting
    name = str(input or "standard input")
    summary = Summary("line" if is_text and not join_lines else "passage")

    def run(texts: Iterable[Runs]) -> list[Result]:
        found = translator.run(texts, first_line=summary.total, **options)
        if reporting:
            places = ({summary.noun: number} for number in count(summary.total + 1))
            reporting.add(zip(places, reviews(translator.runner, found), strict=False))
        summary.add(found)
        return found

    with ExitStack() as stack:
        if reporting:
            stack.enter_context(reporting.opened())
        stream = stack.enter_context(_opened(input))
        if format and not is_text:
            typed = Source(
                "the text", "".join(f"{checked_text(t, 1)}\n" for t in texts).encode(), "utf-8"
            )
            source = typed if texts else source_from(stream, name, encoding, format)
            documents = DocumentTranslator(translator, options, encoding, reporting, summary)
            content = documents.translate_source(source, format)
            if output and to_a_file:
                write_atomically(output, content)
            else:
                sys.stdout.buffer.write(content)
        else:
            write = stack.enter_context(results(output))
            blocks: Iterable[list[str]] = [texts] if texts else line_blocks(stream, name, encoding)
            if join_lines:
                blocks = _unwrapped(blocks, are_arguments=bool(texts))
            for block in _slices(blocks):
                done = summary.total
                found = run(map(as_runs, block, count(done + 1)))
                where = LanguageOptions(model.source_lang, model.target_lang, done)
                links = _links(translator, found, where) if align else repeat(None)
                write(
                    "".join(
                        _shown(n, r, links, numbered, json) for n, r in enumerate(found, done + 1)
                    )
                )
    summary.log(translator.only_target(model.source_lang, model.target_lang), advice(report))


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


def _links(
    translator: TextTranslator, found: list[Result], where: LanguageOptions
) -> Iterator[str | None]:
    each = [(result, rank) for result in found for rank in range(result.count)]
    pairs = [
        (as_text(result.layout.source), result.translation(rank).text) for result, rank in each
    ]
    aligned = translator.align_parts(
        pairs, [result.sentences(rank) for result, rank in each], where
    )
    return (" ".join(f"{s}-{t}" for s, t in links) for links in aligned)


def _opened(path: Path | None) -> AbstractContextManager[BufferedIOBase]:
    return (
        open_binary(path)
        if path
        else nullcontext(cast(BufferedIOBase, getattr(sys.stdin, "buffer", None)))
    )


def _slices(blocks: Iterable[list[str]]) -> Iterator[list[str]]:
    for block in blocks:
        for start in range(0, len(block), LINES_PER_BLOCK):
            yield block[start : start + LINES_PER_BLOCK]


def _shown(
    number: int, result: Result, links: Iterator[str | None], numbered: bool, json: bool
) -> str:
    pairs = list(zip(result.translations(), links, strict=False))
    if json:
        entries = [e._asdict() | ({} if link is None else {"alignment": link}) for e, link in pairs]
        found = {"line": number, "translations": entries, "confidence": result.confidence}
        found["warnings"] = [concern._asdict() for concern in result.concerns]
        return jsonlib.dumps(found, ensure_ascii=False) + "\n"
    return "".join(
        (f"{number}\t{each.score:.4f}\t" if numbered else "")
        + each.text
        + ("\n" if link is None else f"\t{link}\n")
        for each, link in pairs
    )
