"""Attention heat maps for papers."""

import io
import logging
import math
from collections.abc import Iterable
from itertools import pairwise

from matplotlib import font_manager
from matplotlib.figure import Figure

from zhuyi.errors import require
from zhuyi.explainer.parts import ATTENTION_KINDS, attention_kinds, depth_of
from zhuyi.explainer.traced_run import TracedRun

log = logging.getLogger(__name__)


class _NotebookFigure(Figure):
    """A plain figure shows itself in a notebook only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def plot_attention(run: TracedRun, kind: str, layer: int | None, sentence: int) -> Figure:
    kinds = attention_kinds(run.config)
    require(kind in kinds, f"Unknown kind '{kind}'. This model has: {', '.join(kinds)}.")
    stack, block = ATTENTION_KINDS[kind]
    depth, count = depth_of(run.config, stack), len(run.sentences)
    layer = depth if layer is None else layer
    require(1 <= layer <= depth, f"The {stack} has layers 1 to {depth}.")
    require(1 <= sentence <= count, f"There are sentences 1 to {count}.")
    shown = run.sentences[sentence - 1]
    source, target = (
        [token.lstrip("▁") or token for token in side]
        for side in (shown.source_tokens, shown.target_tokens)
    )
    # As on the page, a decoder position is named after the token it reads and the one it writes.
    positions = [f"{read} → {written}" for read, written in pairwise(["<start>", *target])]
    rows = source if kind == "encoder" else positions
    columns = positions if kind == "decoder" else source
    weights = run[f"{stack}.{layer - 1}.{block}.weights"][
        sentence - 1, :, : len(rows), : len(columns)
    ]

    across = min(len(weights), 4)
    down = math.ceil(len(weights) / across)
    left, below = (0.09 * max(map(len, labels)) for labels in (rows, columns))  # inches
    size = (
        across * (0.25 * len(columns) + 0.6) + left + 1.2,
        down * (0.25 * len(rows) + below + 0.6) + 0.3,
    )
    figure = _NotebookFigure(figsize=size, layout="compressed")
    grid = figure.subplots(down, across, sharey=True, squeeze=False)
    text = {"fontfamily": _fonts_for([*rows, *columns]), "parse_math": False}
    for head, axes in enumerate(grid.flat):
        if head >= len(weights):
            axes.set_visible(False)
            continue
        image = axes.imshow(weights[head], cmap="viridis", vmin=0, vmax=1)
        axes.set_title(f"layer {layer}, head {head + 1}", fontsize=10)
        axes.set_xticks(range(len(columns)), columns, rotation=90, **text)
        axes.set_yticks(range(len(rows)), rows, **text)
    figure.colorbar(image, ax=grid, shrink=0.8, label="attention weight")
    return figure


def _fonts_for(labels: Iterable[str]) -> list[str]:
    """matplotlib's own font, then whichever installed ones have the characters that it lacks."""
    missing, families = {ord(c) for c in "".join(labels) if c.isprintable()}, []
    installed = [path for path in font_manager.findSystemFonts() if "LastResort" not in path]
    # Plain sans-serif faces first.
    installed.sort(key=lambda path: ("Sans" not in path, "Regular" not in path, path))
    for path in (font_manager.findfont("DejaVu Sans"), *installed):
        try:
            font = font_manager.get_font(path)
            if covered := missing & font.get_charmap().keys():
                font_manager.fontManager.addfont(path)  # its list may predate the font
                families.append(font.family_name)
                missing -= covered
        except (RuntimeError, OSError):  # a bitmap font, or a damaged one
            continue
        if not missing:
            return families
    log.warning(
        "No installed font has %s. For Chinese, install Noto Sans CJK (Debian: fonts-noto-cjk).",
        "".join(map(chr, sorted(missing))),
    )
    return families
