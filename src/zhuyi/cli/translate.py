import json as jsonlib
import sys
from collections.abc import Iterator
from dataclasses import asdict
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from zhuyi.cli.options import DEFAULT_MODEL, DEFAULT_SEARCH, Flag, Model, Search, as_typed, results
from zhuyi.errors import require
from zhuyi.text.reading import line_blocks, open_binary


def translate(
    *text: str,
    input: Path | None = None,
    output: Path | None = None,
    encoding: str | None = None,
    split: bool = True,
    scores: Flag = False,
    json: Flag = False,
    model: Model = DEFAULT_MODEL,
    search: Search = DEFAULT_SEARCH,
) -> None:
    """Translate text, a file, or standard input as it arrives.

    Args:
        text: Texts to translate, one an argument.
        input: A file to translate.
        output: Write here instead of to standard output.
        encoding: The input's encoding, if it can't be told.
        split: With --no-split, each line goes to the model as it is.
        scores: Print line number, score and translation, with tabs between. --n-best implies it.
        json: Print one JSON object a line, with the translations and their scores.
    """
    require(not (text and input), "Give either text or --input, not both.")
    options = asdict(search) | model.languages | {"split": split, "prefix": as_typed(search.prefix)}
    translator = model.load()
    translator.direction(**model.languages)  # a missing choice is refused before any waiting
    done = 0
    with results(output) as write:
        for block in _blocks(text, input, encoding):
            lines = []
            found = translator.n_best(block, first_line=done, **options)
            for number, best in enumerate(found, done + 1):
                if json:
                    entry = {"line": number, "translations": [each._asdict() for each in best]}
                    lines.append(jsonlib.dumps(entry, ensure_ascii=False))
                elif scores or search.n_best > 1:
                    lines += [f"{number}\t{each.score:.4f}\t{each.text}" for each in best]
                else:
                    lines.append(best[0].text)
            write("\n".join(lines) + "\n")
            done += len(block)


def _blocks(text: tuple[str, ...], path: Path | None, encoding: str | None) -> Iterator[list[str]]:
    if text:
        yield [as_typed(argument) for argument in text]
    elif path is None or str(path) == "-":
        yield from line_blocks(cast(BufferedIOBase, sys.stdin.buffer), "standard input", encoding)
    else:
        with open_binary(path) as stream:
            yield from line_blocks(stream, str(path), encoding)
