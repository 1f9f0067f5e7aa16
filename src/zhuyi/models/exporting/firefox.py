"""The files that Firefox's engine runs: an 8-bit model, its vocabulary, and its shortlist."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.files import atomic_folder
from zhuyi.models.config import ModelConfig
from zhuyi.models.folder import write_json
from zhuyi.models.marian.files import Intgemm8, binary_bytes
from zhuyi.models.marian.layout import (
    ACTIVATIONS,
    FIXED,
    INPUT_SCALE,
    differences,
    is_layer_matrix,
    marian_names,
    marian_settings,
)
from zhuyi.models.marian.reader import METADATA
from zhuyi.models.shortlist_file import shortlist_bytes
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array
from zhuyi.tokenizing.pretrained import FirefoxTokenizer
from zhuyi.tokenizing.subwords import SOURCE_MODEL, SUBWORDS_MODEL, Subwords
from zhuyi.tokenizing.tokenizer import Tokenizer

# The size of input that each matrix is to take without clipping, by the matrix's name.
InputRanges = Mapping[str, float]

_INPUT_MULTIPLE, _OUTPUT_MULTIPLE = 64, 8  # of the sides of a matrix that intgemm multiplies
_NEVER = -100  # a logit bias that rules a token out; a lower one would swell a smoothed loss


def export_firefox(
    model: StoredModel, out: Path, calibrate: Callable[[StoredModel], InputRanges]
) -> None:
    obstacles = _obstacles(model)
    require(
        not obstacles,
        f"Firefox's engine can't run {model.name}: {'; '.join(obstacles)}. "
        "`zhuyi train --preset firefox-tiny` trains a model that it can, and --teacher lets that "
        "learn from this one.",
    )
    import yaml  # type: ignore[import-untyped]

    config = _padded_config(model.config)
    settings = marian_settings(config)
    binary = binary_bytes(_tensors(model, config, calibrate(model)), yaml.safe_dump(settings))
    source, target = model.directions[0].source, model.directions[0].target
    pair = (
        f"{languages.base_code(source)}{languages.base_code(target)}." if source and target else ""
    )
    files = {f"model.{pair}intgemm.alphas.bin": binary}
    for side, content in _vocabularies(model.tokenizer, config.vocab_size).items():
        files[f"{side}.{pair}spm"] = content
    if shortlist := model.shortlist:
        size = config.source_vocab_size or config.vocab_size
        offsets = np.pad(shortlist.offsets, (0, size + 1 - len(shortlist.offsets)), "edge")
        files[f"lex.50.50.{pair}s2t.bin"] = shortlist_bytes(replace(shortlist, offsets=offsets))
    metadata = {
        "sourceLanguage": source,
        "targetLanguage": target,
        "licence": model.licence,
        "byteSize": len(binary),
        "hash": hashlib.sha256(binary).hexdigest(),
        "modelConfig": settings,
    }
    with atomic_folder(out) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        write_json(folder / METADATA, metadata)


def _obstacles(model: StoredModel) -> list[str]:
    config = model.config
    found = differences(config, FIXED | {"tie_output": True})
    if config.activation not in ACTIVATIONS:
        found.append(f"activation is {config.activation}, not {' or '.join(ACTIVATIONS)}")
    if config.d_model % _INPUT_MULTIPLE or config.d_ff % _INPUT_MULTIPLE:
        found.append(f"d_model and d_ff are not both multiples of {_INPUT_MULTIPLE}")
    if not isinstance(model.tokenizer, Subwords | FirefoxTokenizer):
        found.append(f"the vocabulary is {model.tokenizer.kind}, not SentencePiece's own")
    if any(direction.prefix for direction in model.directions):
        found.append("it needs a language's tag before each source")
    return found


def _padded_config(config: ModelConfig) -> ModelConfig:
    """The target vocabulary gets spare rows, which are never chosen."""
    spare = -config.vocab_size % _OUTPUT_MULTIPLE
    return replace(config, vocab_size=config.vocab_size + spare, output_bias=True)


def _tensors(
    model: StoredModel, config: ModelConfig, ranges: InputRanges
) -> dict[str, Array | Intgemm8]:
    weights, names = model.weights(), marian_names(config)
    size, spare = model.config.vocab_size, config.vocab_size - model.config.vocab_size
    weights["embedding.weight"] = np.pad(weights["embedding.weight"], [(0, spare), (0, 0)])
    bias = np.pad(weights.get("output_bias", np.zeros(size, np.float32)), (0, spare))
    bias[len(model.tokenizer.target_pieces) :] = _NEVER
    bias[list(model.tokenizer.banned_ids)] = _NEVER  # other engines don't know our tags
    weights["output_bias"] = bias

    tensors: dict[str, Array | Intgemm8] = {}
    for name, array in weights.items():
        if array.ndim == 1:
            tensors[names[name]] = array[None]
        else:
            tensors[names[name]] = Intgemm8(array.T if is_layer_matrix(name) else array)
    for name, largest in ranges.items():
        scale = np.full((1, 1), 127 / largest, np.float32)
        if is_layer_matrix(name):
            tensors[names[name] + INPUT_SCALE] = scale
        else:  # the output's has one name with a shortlist and another without
            tensors["none" + INPUT_SCALE] = scale
            tensors[names[name] + INPUT_SCALE] = Intgemm8(scale)
    return tensors


def _vocabularies(tokenizer: Tokenizer, vocab_size: int) -> dict[str, bytes]:
    files = tokenizer.files()
    source = files.get(SOURCE_MODEL) or files.get("srcvocab.spm")
    target = files.get(SUBWORDS_MODEL) or files.get("trgvocab.spm") or files["vocab.spm"]
    target += b"".join(map(_spare_piece, range(len(tokenizer.target_pieces), vocab_size)))
    return {"srcvocab": source, "trgvocab": target} if source else {"vocab": target}


def _spare_piece(id_: int) -> bytes:
    """A SentencePiece model is a protocol buffer, so these bytes at its end add a control piece."""
    name = f"<spare {id_}>".encode()
    piece = bytes([0x0A, len(name)]) + name + bytes([0x18, 3])  # fields 1, text, and 3, kind
    return bytes([0x0A, len(piece)]) + piece
