"""Read line-aligned files side by side."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from zhuyi.errors import UserError
from zhuyi.reading.lines import read_lines


def read_parallel(
    first: Path, second: Path, encoding: str | None = None, *, quiet: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield the lines in pairs. Files of different lengths end in an error that counts both."""
    rows = zip_longest(*(read_lines(path, encoding, quiet=quiet) for path in (first, second)))
    for count, (left, right) in enumerate(rows):
        if left is None or right is None:
            extra = [left or right or "", *(bool((a or b or "").strip()) for a, b in rows)]
            counts = [count if side is None else count + len(extra) for side in (left, right)]
            hint = "" if any(extra) else " The longer file ends in blank lines."
            raise UserError(
                f"{first} has {counts[0]} lines, but {second} has {counts[1]}. "
                f"They must match line for line.{hint}"
            )
        yield left, right
