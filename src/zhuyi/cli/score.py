from itertools import islice
from pathlib import Path

from zhuyi.cli.options import DEFAULT_MODEL, Model, results
from zhuyi.reading.parallel import read_parallel


def score(
    *,
    source: Path,
    target: Path,
    output: Path | None = None,
    encoding: str | None = None,
    model: Model = DEFAULT_MODEL,
) -> None:
    """Print each pair's log-probability, token count and search score, with tabs between.

    Args:
        source: Source sentences, one a line.
        target: The translations to score, line for line.
        output: Write here instead of to standard output.
        encoding: The files' encoding, if it can't be told.
    """
    from zhuyi.translation.translator import LINES_PER_BLOCK

    counted_first = source.is_file() and target.is_file()  # a pipe can be read only once
    if counted_first:
        for _ in read_parallel(source, target, encoding):
            pass
    translator = model.load()
    pairs, done = read_parallel(source, target, encoding, quiet=counted_first), 0
    with results(output) as write:
        while block := list(islice(pairs, LINES_PER_BLOCK)):
            sources, targets = zip(*block, strict=True)
            scores = translator.score(sources, targets, first_line=done, **model.languages)
            write("".join(f"{s.log_prob:.4f}\t{s.tokens}\t{s.score:.4f}\n" for s in scores))
            done += len(block)
