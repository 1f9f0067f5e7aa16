"""A passage as plain text, which is how a memory, a corpus and a reviewer have it."""

from zhuyi.translation.runs import Runs


def shown_parts(runs: Runs) -> list[str]:
    """For each run. A document's word that has nothing to show is `{1}`, `{2}` and so on."""
    blank = sorted(
        run.key
        for run in runs
        if isinstance(run.key, int)
        and run.kind in ("word", "count")
        and not (run.text or run.shown)
    )
    numbers: dict[object, str] = {key: f"{{{number}}}" for number, key in enumerate(blank, 1)}
    parts = []
    for run in runs:
        if isinstance(run.key, int):
            parts.append(run.text or run.shown or numbers.get(run.key, ""))
        else:
            parts.append(run.name if run.kind == "term" else run.text)
    return parts


def as_shown(runs: Runs) -> str:
    return "".join(shown_parts(runs))
