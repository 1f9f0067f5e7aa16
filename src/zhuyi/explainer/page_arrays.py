"""The arrays that go into a page: one set for each sentence, with most of its padding cut off."""

from collections.abc import Iterator

from zhuyi.errors import require
from zhuyi.explainer.history import History
from zhuyi.explainer.traced_run import TracedRun
from zhuyi.models.tensors import Array

MAX_VALUES = 20_000_000  # about 60 MB of page
PADDING_SHOWN = 2  # positions; more would crowd out the numbers, and say nothing new

_BY_HEAD = ("q", "k", "v", "scores", "scaled", "bias", "weights", "heads")
_BY_KEY = ("scores", "scaled", "bias", "weights")


def page_arrays(run: TracedRun, history: History | None, advice: str) -> dict[str, Array]:
    """Named `sentence/array`. `advice` says what to do about a page that is too large."""
    arrays: dict[str, Array] = {}
    for row in range(len(run.sentences)):
        arrays |= {f"{row}/{name}": array for name, array in _sentence_arrays(run, row)}
    for index, snapshot in enumerate(history.snapshots if history else ()):
        for row, attention in enumerate(snapshot.attention):
            for layer in run.shown_layers("decoder"):
                arrays[f"{row}/snapshot.{index}.{layer}"] = attention[layer, run.shown_heads]
    count = sum(array.size for array in arrays.values())
    require(
        count <= MAX_VALUES,
        f"The page would hold {count:,} numbers; the limit is {MAX_VALUES:,}.",
        advice,
        code="too_long_to_explain",
    )
    return arrays


def _sentence_arrays(run: TracedRun, row: int) -> Iterator[tuple[str, Array]]:
    sentence = run.sentences[row]
    shown = {
        "encoder": len(sentence.source_ids) + PADDING_SHOWN,
        "decoder": len(sentence.target_ids) + PADDING_SHOWN,
    }
    for name, batch in run.arrays.items():
        stack, *path = name.split(".")
        if name in ("logits", "decoder.output"):
            continue
        if path[0].isdigit() and int(path[0]) not in run.shown_layers(stack):
            continue
        # The positions have no batch axis, and the position bias has one row for all sentences.
        array = batch if path == ["positions"] else batch[min(row, len(batch) - 1)]
        keys = "encoder" if "cross_attention" in path else stack
        if path[-1] in _BY_HEAD:
            array = array[run.shown_heads]
        if path[-1] in _BY_KEY:
            array = array[..., : shown[keys]]
        yield name, array[..., : shown[keys if path[-1] in ("k", "v") else stack], :]
