import json as jsonlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict
from io import BufferedIOBase
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, TypeVar, cast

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
from zhuyi.documents.formats import Format, format_of, parse, source_from
from zhuyi.errors import require
from zhuyi.files import require_not_an_input
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, line_blocks, open_binary
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import LanguageOptions
from zhuyi.translation.report import Report
from zhuyi.translation.review import Summary, reviews
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.sentences import paragraphs
from zhuyi.translation.translator import LINES_PER_BLOCK, Translator, as_runs

Item = TypeVar("Item")


def translate(
    *text: Text,
    input: Stream = None,
    output: Stream = None,
    format: Format | None = None,
    encoding: str | None = None,
    glossary: Path | None = None,
    glossary_columns: Numbers = (),
    split: bool | None = None,
    join_lines: Flag = False,
    report: Path | None = None,
    scores: Flag = False,
    align: Flag = False,
    json: Flag = False,
    model: Model = DEFAULT_MODEL,
    search: Search = DEFAULT_SEARCH,
) -> None:
    """Translate text, a file, or standard input as it arrives.

    Args:
        text: Texts to translate, one an argument.
        input: A file to translate.
        output: Write here instead of to standard output.
        format: The input's format, if its extension doesn't say.
        encoding: The files' encoding, if it can't be told.
        glossary: A table of source terms and the target terms that must appear.
        glossary_columns: The glossary's source and target columns, counted from 1.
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
    format = format or (format_of(input) if input else "text")
    numbered = scores or search.n_best > 1
    require(
        format == "text" or (split is not False and not (numbered or align or json)),
        f"--no-split, --n-best, --scores, --align and --json are for plain text, not {format}.",
    )
    require_not_an_input(output, glossary, *model.folders)
    require_not_an_input(report, input, glossary, *model.folders, flag="--report")
    require(
        not (report and output) or report.resolve() != output.resolve(),
        "--report and --output name one file.",
    )
    reporting = report and Report(report)
    translator = model.load()
    direction = translator.direction(**model.languages)  # refused before any waiting
    selection = model.selection(translator, glossary_columns, "--glossary-columns")
    terms = glossary and Glossary.read(glossary, selection, encoding)
    options: dict[str, Any] = {
        **asdict(search),
        **model.languages,
        "split": split,
        "glossary": terms,
    }
    options["prefix"] = as_typed(search.prefix)
    language, name = model.target_lang or direction.target, str(input or "standard input")

    summary = Summary("line" if format == "text" and not join_lines else "passage")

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
        write, stream = stack.enter_context(results(output)), stack.enter_context(_opened(input))
        if format != "text":
            source, line_end = (
                (Source("the text", "\n".join(texts) + "\n", language), "\n")
                if texts
                else source_from(stream, name, encoding, language)
            )
            document, options["split"] = parse(source, format), True
            translated = [r.runs() for block in _slices([document.texts]) for r in run(block)]
            write(document.render(translated).replace("\n", line_end))
        else:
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
    summary.log(
        direction.target, f"See {report}." if report else "--report FILE.html shows them all."
    )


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
    translator: Translator, found: list[Result], where: LanguageOptions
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


def _slices(blocks: Iterable[list[Item]]) -> Iterator[list[Item]]:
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
