import json as jsonlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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
from zhuyi.reading.lines import line_blocks, open_binary
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.options import LanguageOptions

if TYPE_CHECKING:
    from zhuyi.translation.jobs import Translation


def translate(
    *text: Text,
    input: Stream = None,
    output: Stream = None,
    format: Format | None = None,
    encoding: str | None = None,
    glossary: Path | None = None,
    glossary_columns: Numbers = (),
    split: bool | None = None,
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
        scores: Print line number, score and translation, with tabs between. --n-best implies it.
        align: After each translation, print a tab and its word alignment, as 0-0 1-2.
        json: Print one JSON object a line, with the translations and their scores.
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

    with results(output) as write, _opened(input) as stream:
        if format != "text":
            source, line_end = (
                (Source("the text", "\n".join(texts) + "\n", language), "\n")
                if texts
                else source_from(stream, name, encoding, language)
            )
            document, options["split"] = parse(source, format), True
            write(
                document.render(translator.translate(document.texts, **options)).replace(
                    "\n", line_end
                )
            )
            return
        done = 0
        for block in _slices(iter([texts]) if texts else line_blocks(stream, name, encoding)):
            job = translator.prepare(block, first_line=done, **options)
            translator.runner.run(job.tasks, job.settings)
            found = job.translations()
            links: Iterator[str | None] = (None for best in found for _ in best)
            if align:
                pairs = [(s, t.text) for s, best in zip(block, found, strict=True) for t in best]
                where = LanguageOptions(model.source_lang, model.target_lang, done)
                aligned = translator.align_parts(pairs, job.parts(), where)
                links = (" ".join(f"{s}-{t}" for s, t in pairs) for pairs in aligned)
            write(
                "".join(
                    _shown(n, best, links, numbered, json) for n, best in enumerate(found, done + 1)
                )
            )
            done += len(block)


def _opened(path: Path | None) -> AbstractContextManager[BufferedIOBase]:
    return (
        open_binary(path)
        if path
        else nullcontext(cast(BufferedIOBase, getattr(sys.stdin, "buffer", None)))
    )


def _slices(blocks: Iterator[list[str]]) -> Iterator[list[str]]:
    from zhuyi.translation.translator import LINES_PER_BLOCK

    for block in blocks:
        for start in range(0, len(block), LINES_PER_BLOCK):
            yield block[start : start + LINES_PER_BLOCK]


def _shown(
    number: int, best: "list[Translation]", links: Iterator[str | None], numbered: bool, json: bool
) -> str:
    pairs = list(zip(best, links, strict=False))
    if json:
        entries = [e._asdict() | ({} if link is None else {"alignment": link}) for e, link in pairs]
        return jsonlib.dumps({"line": number, "translations": entries}, ensure_ascii=False) + "\n"
    return "".join(
        (f"{number}\t{each.score:.4f}\t" if numbered else "")
        + each.text
        + ("\n" if link is None else f"\t{link}\n")
        for each, link in pairs
    )
