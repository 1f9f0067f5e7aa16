"""One self-contained page: the files in page/, the arrays, and a little JSON about them."""

import base64
import hashlib
import json
import math
import re
import zlib
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import numpy as np

from zhuyi.errors import require
from zhuyi.explainer.traced_run import TracedRun, label
from zhuyi.models.tensors import Array

MAX_VALUES = 20_000_000  # about 40 MB of page

_CANDIDATES = 6
_BY_HEAD = ("q", "k", "v", "scores", "scaled", "bias", "weights", "heads")
# In the order of their imports, because they are joined into one module.
_SCRIPTS = (
    *("dom", "english", "chinese", "data", "state", "colours", "matrix", "blocks"),
    *("model-view", "positions-view", "attention-view", "heads-view", "decoding-view", "app"),
)


def page(run: TracedRun) -> str:
    arrays = _shown_arrays(run)
    count = sum(array.size for array in arrays.values())
    require(
        count <= MAX_VALUES,
        f"The page would hold {count:,} numbers; the limit is {MAX_VALUES:,}. Show fewer layers "
        "(--layers 1 2) or heads (--heads 1 2), or use fewer or shorter sentences.",
    )
    index, numbers = _pack(arrays)
    folder = files("zhuyi.explainer") / "page"
    script = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = re.sub(r"^import [^;]*;\n|^export ", "", script, flags=re.M)
    parts = {
        "style": (folder / "style.css").read_text("utf-8"),
        "script": script,
        "script-hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" left in it, no text can end the element that holds it.
        "facts": json.dumps(_facts(run) | {"arrays": index}).replace("<", "\\u003c"),
        "numbers": base64.b64encode(numbers).decode(),
    }
    template = (folder / "index.html").read_text("utf-8")
    return re.sub(r"/\*@([\w-]+)\*/", lambda match: parts[match[1]], template)


def _layers(run: TracedRun, stack: str) -> list[int]:
    depth = getattr(run.config, f"{stack}_layers")
    return sorted({min(layer, depth) - 1 for layer in run.layers}) or list(range(depth))


def _shown_arrays(run: TracedRun) -> dict[str, Array]:
    shown = {}
    for name, array in run.arrays.items():
        stack, *path = name.split(".")
        if (
            not path
            or name == "decoder.output"
            or (path[0].isdigit() and int(path[0]) not in _layers(run, stack))
        ):
            continue
        if run.heads and path[-1] in _BY_HEAD:
            array = array[:, [head - 1 for head in run.heads]]
        shown[name] = array
    return shown


def _pack(arrays: dict[str, Array]) -> tuple[dict[str, Any], bytes]:
    """16-bit floats, each array with a power of two that keeps it in range. Twins are kept once."""
    index, starts, chunks, total = {}, {}, [], 0
    for name, array in arrays.items():
        scale = 2.0 ** max(0, math.ceil(math.log2(max(float(np.abs(array).max()), 1) / 60000)))
        content = (array / scale).astype("<f2").tobytes()
        if content not in starts:
            starts[content] = total
            chunks.append(content)
            total += array.size
        index[name] = {"shape": array.shape, "start": starts[content], "scale": scale}
    # All low bytes, then all high bytes: signs and exponents compress well on their own.
    planes = np.frombuffer(b"".join(chunks), np.uint8).reshape(-1, 2).T
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return index, packer.compress(planes.tobytes()) + packer.flush()


def _facts(run: TracedRun) -> dict[str, Any]:
    config, pieces, sentences = run.config, run.target_pieces, []
    for row, sentence in enumerate(run.sentences):
        facts = asdict(sentence)
        for node in (node for nodes in facts["tree"] or () for node in nodes):
            node["token"] = label(pieces, node["id"])
        facts["candidates"] = []
        for logits, chosen in zip(run["logits"][row], sentence.target_ids, strict=False):
            chances = np.exp(logits - logits.max(), dtype=np.float64)
            if config.masked_id is not None:
                chances[config.masked_id] = 0
            chances /= chances.sum()
            ids = dict.fromkeys([*np.argsort(-chances)[:_CANDIDATES].tolist(), chosen])
            facts["candidates"].append(
                [{"token": label(pieces, i), "p": chances[i], "chosen": i == chosen} for i in ids]
            )
        sentences.append(facts)
    return {
        "model": run.model,
        "config": asdict(config),
        "sentences": sentences,
        "layers": {stack: _layers(run, stack) for stack in ("encoder", "decoder")},
        "heads": [head - 1 for head in run.heads] or list(range(config.heads)),
    }
