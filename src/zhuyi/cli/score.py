from itertools import islice
from pathlib import Path

from zhuyi.cli.options import DEFAULT_MODEL, Model, Numbers, results
from zhuyi.documents.corpora import read_corpus
from zhuyi.documents.formats import require_fitting_name
from zhuyi.errors import require
from zhuyi.files import check_output
from zhuyi.translation.options import Options


def score(
    *,
    source: Path | None = None,
    target: Path | None = None,
    corpus: Path | None = None,
    columns: Numbers = (),
    output: Path | None = None,
    encoding: str | None = None,
    model: Model = DEFAULT_MODEL,
) -> None:
    """Print each pair's log-probability, token count and search score, with tabs between.

    Args:
        source: Source sentences, one a line.
        target: The translations to score, line for line.
        corpus: Both sides in one file, of any kind that `zhuyi train` reads.
        columns: The corpus's source and target columns, counted from 1.
        output: Write here instead of to standard output.
        encoding: The files' encoding, if it can't be told.
    """
    files = [path for path in (source, target, corpus) if path]
    require(len(files) == (1 if corpus else 2), "Give either --source and --target, or --corpus.")
    require(corpus or not columns, "--columns is for --corpus.")
    check_output(output, *files, *model.folders)
    require_fitting_name(output, "text")
    translator = model.load()
    selection = model.selection(translator, columns)
    checked_first = all(path.is_file() for path in files)  # a pipe can be read only once
    if checked_first:
        for _ in read_corpus(files, selection, encoding).rows:
            pass
    found = read_corpus(files, selection, encoding, quiet=checked_first)
    model, pairs, done = model.with_languages(found), found.rows, 0
    with results(output) as write:
        while block := [pair[1:] for pair in islice(pairs, translator.lines_per_block)]:
            model = model if done else model.following([side for _, side in block], translator)
            scores = translator.score(block, Options(**model.languages), done)
            write("".join(f"{s.log_prob:.4f}\t{s.tokens}\t{s.score:.4f}\n" for s in scores))
            done += len(block)
