"""What the front matter of a model's README.md says about it."""

import re
from pathlib import Path
from typing import NamedTuple

from zhuyi.models.folder import read_small_file

CARD = "README.md"


class Card(NamedTuple):
    licence: str | None = None
    task: str | None = None
    languages: tuple[str, ...] = ()


def read_card(path: Path | None) -> Card:
    """A card is only advice, so one that can't be understood says nothing."""
    text = read_small_file(path).decode("utf-8-sig", "replace") if path else ""
    if not (front := re.match(r"\s*---\s*\n(.*?)\n---", text, re.S)):
        return Card()
    import yaml  # type: ignore[import-untyped]

    try:
        facts = yaml.load(front[1], yaml.BaseLoader)  # all is text: Norwegian's `no` isn't False
    except (yaml.YAMLError, RecursionError):
        return Card()

    def values(key: str) -> list[str]:
        found = facts.get(key) if isinstance(facts, dict) else None
        return [v for v in (found if isinstance(found, list) else [found]) if isinstance(v, str)]

    licence, task = (", ".join(values(key)) or None for key in ("license", "pipeline_tag"))
    return Card(licence, task, tuple(values("language")))


def write_card(folder: Path, licence: str | None) -> None:
    """A model's licence goes with it."""
    if licence:
        import yaml

        (folder / CARD).write_text(f"---\n{yaml.safe_dump({'license': licence})}---\n", "utf-8")


def is_non_commercial(licence: str) -> bool:
    return bool(re.search(r"\bnc\b|non-?commercial", licence, re.I))
