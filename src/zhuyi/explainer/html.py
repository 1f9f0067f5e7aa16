"""One self-contained page: the files in page/, the arrays, and the facts about them."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from zhuyi.models.tensors import Array

_FOLDER = files("zhuyi.explainer") / "page"
_IMPORT = re.compile(r'^import [^;]* from "\./([\w.-]+)";\n', re.M)


def page(facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    index, numbers = pack(arrays)
    script = _joined_script("app.js", set())
    parts = {
        "style": (_FOLDER / "style.css").read_text("utf-8"),
        "script": script,
        "script-hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "connections": "'self'" if "live" in facts else "'none'",
        # With no "<" left in it, no text can end the element that holds it.
        "facts": json.dumps({**facts, "arrays": index}).replace("<", "\\u003c"),
        "numbers": base64.b64encode(numbers).decode(),
    }
    template = (_FOLDER / "index.html").read_text("utf-8")
    return re.sub(r"/\*@([\w-]+)\*/", lambda match: parts[match[1]], template)


def empty_page(source: str, target: str) -> str:
    """A live page that asks its server for the sentence in its address. It needs no PyTorch."""
    return page({"sentences": [], "without": [], "live": {"directions": [(source, target)]}}, {})


def pack(arrays: Mapping[str, Array]) -> tuple[dict[str, Any], bytes]:
    """Each float32 is rounded to its top three bytes, or five digits. Twins are kept once."""
    index, starts, chunks, total = {}, {}, [], 0
    for name, array in arrays.items():
        bits = np.ascontiguousarray(array, "<f4").view("<u4")
        content = (bits + 0x80).astype("<u4").tobytes()
        if content not in starts:
            starts[content] = total
            chunks.append(content)
            total += array.size
        index[name] = {"shape": array.shape, "start": starts[content]}
    # All low bytes, then all middle ones, then all high ones, which compress well on their own.
    planes = np.frombuffer(b"".join(chunks), np.uint8).reshape(-1, 4).T[1:]
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return index, packer.compress(planes.tobytes()) + packer.flush()


def _joined_script(name: str, done: set[str]) -> str:
    """A module, after all that it imports and that isn't `done` yet."""
    if name in done:
        return ""
    done.add(name)
    source = (_FOLDER / name).read_text("utf-8")
    imported = "".join(_joined_script(other, done) for other in _IMPORT.findall(source))
    return imported + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.M)
