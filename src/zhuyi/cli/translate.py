import json as jsonlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from io import BufferedIOBase
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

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
from zhuyi.documents.formats import ARCHIVES, Format, choose_format, source_from
from zhuyi.documents.projects.file_run import FileRun
from zhuyi.errors import as_flag, require
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, line_blocks, open_binary
from zhuyi.resolving import resolve, table_files
from zhuyi.translation.jobs import Result
from zhuyi.translation.runs import as_text
from zhuyi.translation.segmenting.sentences import paragraphs
from zhuyi.translation.session import Session
from zhuyi.translation.translator import checked_text

_USE_INPUT = "Use --input {} to translate it. To translate the name, give it on standard input."


def translate(
    *text: Text,
    input: Stream = None,
    output: Stream = None,
    overwrite: Flag = False,
    format: Format | None = None,
    encoding: str | None = None,
    columns: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    font: tuple[Path, ...] = (),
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
        overwrite: Replace what people wrote or edited in an output folder or a catalogue.
        format: The input's format, if its extension doesn't say.
        encoding: The files' encoding, if it can't be told.
        columns: The columns of a table to translate: their headers, numbers or letters.
        font: A TrueType or OpenType font for a PDF's translation. Unset, the system has one.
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
    input, output = (None if str(path) == "-" else path for path in (input, output))
    texts = given_texts(text, translate, _USE_INPUT, has_output=bool(output))
    require(not (text and input), "Give either text or --input, not both.")
    is_json_file = json and output and output.suffix.lower() == ".json"
    format = choose_format(input, None if is_json_file else output, format)
    is_text = format == "text" and not (input and output and os.path.isdir(output))  # noqa: PTH112
    numbered = scores or search.n_best > 1
    require(
        is_text or (split is not False and not (numbered or align or json or join_lines)),
        "--no-split, --n-best, --scores, --align, --json and --join-lines are for plain text, "
        f"not {format if format not in (None, 'text') else 'a folder'}.",
    )
    require(
        output or format not in (*ARCHIVES, "pdf") or not sys.stdout.isatty(),
        f"Name the {format} file to write with --output.",
    )
    translator = model.load()
    keywords = vars(search) | model.languages | {"prefix": as_typed(search.prefix), "split": split}
    keywords |= {"glossary": glossary, "glossary_columns": glossary_columns}
    keywords |= {"memory": memory, "memory_columns": memory_columns}
    session = Session(translator, resolve(translator, keywords, encoding))
    tables = table_files(keywords)
    run = FileRun(
        session, tables, input, output, report, encoding, overwrite, as_flag, columns, font
    )
    name = str(input or "standard input")
    with run.opened("line" if is_text and not join_lines else "passage"):
        if not format or (input and not is_text):
            run.translate_path(format)
        elif texts and not is_text:
            typed = "".join(f"{checked_text(each, 1)}\n" for each in texts)
            run.translate_source(Source("the text", typed.encode(), "utf-8"), format)
        elif not is_text:
            run.translate_source(source_from(_standard_input(), name, encoding, format), format)
        else:
            translator.direction(**model.languages)  # refused before any waiting
            opened = open_binary(input) if input else nullcontext(_standard_input())
            with opened as stream, results(output) as write:
                blocks = [texts] if texts else line_blocks(stream, name, encoding)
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
        found = {"line": number, "translations": entries, "confidence": result.confidence}
        found["warnings"] = [concern.as_json(as_flag) for concern in result.concerns]
        return jsonlib.dumps(found, ensure_ascii=False) + "\n"
    return "".join(
        (f"{number}\t{each.score:.4f}\t" if numbered else "")
        + each.text
        + ("\n" if link is None else f"\t{link}\n")
        for each, link in pairs
    )
