"""A folder for `transformers.MarianMTModel`, which CTranslate2's converter also takes."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from zhuyi.errors import require
from zhuyi.files import atomic_folder
from zhuyi.models import bart_layout, marian
from zhuyi.models.card import write_card
from zhuyi.models.folder import CONFIG, WEIGHTS, write_json
from zhuyi.models.generation import GENERATION_CONFIG, generation_settings
from zhuyi.models.pretrained import TOKENIZER_CONFIG
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array
from zhuyi.tokenizing.pretrained import MarianTokenizer
from zhuyi.tokenizing.subwords import Subwords

_PAD = "<pad>"
_NEVER = -1e4  # a logit bias that rules a token out, and that float16 can still hold


def export_marian(model: StoredModel, out: Path) -> None:
    obstacles = _obstacles(model)
    advice = "`zhuyi train --norm post` trains a model that it can; or try --format ctranslate2."
    if model.family not in (None, "marian"):
        advice = "--format transformers writes it in its own family."
    require(
        not obstacles,
        f"Marian's format can't express {model.name}: {'; '.join(obstacles)}. {advice}",
    )
    config, tokenizer = model.config, model.tokenizer
    imported = isinstance(tokenizer, MarianTokenizer)
    # Our own models get one more row, for the padding token that Marian's decoder starts from.
    pad_id = config.masked_id if imported and config.masked_id is not None else config.vocab_size
    with atomic_folder(out) as folder:
        tensors = _tensors(model, pad_id)
        (folder / WEIGHTS).write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
        files = tokenizer.files()
        if isinstance(tokenizer, Subwords):
            files = {"source.spm": tokenizer.model, "target.spm": tokenizer.model}
            pieces = [*tokenizer.target_pieces, _PAD]
            write_json(folder / "vocab.json", {piece: id_ for id_, piece in enumerate(pieces)})
        for name, content in files.items():
            (folder / name).write_bytes(content)
        direction = model.directions[0]
        tokenizer_settings = {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": direction.source,
            "target_lang": direction.target,
            "separate_vocabs": "target_vocab.json" in files,
            "model_max_length": config.max_length,
            "clean_up_tokenization_spaces": False,
        }
        write_json(folder / TOKENIZER_CONFIG, tokenizer_settings)
        special_ids = {
            "pad_token_id": pad_id,
            "decoder_start_token_id": pad_id if config.start_id is None else config.start_id,
            "eos_token_id": tokenizer.eos_id,
            "forced_eos_token_id": tokenizer.eos_id,
        }
        write_json(folder / CONFIG, _settings(model, tensors) | special_ids)
        banned = [[id_] for id_ in (pad_id, *tokenizer.banned_ids)]
        search = {"bad_words_ids": banned, "max_length": config.max_length, "num_beams": 4}
        search |= generation_settings(model.generation, model.generation.first_id, is_tagged=False)
        write_json(folder / GENERATION_CONFIG, special_ids | search)
        write_card(folder, model.licence)


def _obstacles(model: StoredModel) -> list[str]:
    config = model.config
    needed = {
        "norm": "post",
        "norm_kind": "layer",
        "norm_epsilon": 1e-5,
        "positions": "sinusoidal",
        "embedding_norm": False,
        "gated": False,
        "biases": True,
        "scale_scores": True,
        "scale_output": False,
    }
    found = [
        f"{key} is {getattr(config, key)}, not {value}"
        for key, value in needed.items()
        if getattr(config, key) != value
    ]
    if not config.d_k == config.d_v == config.d_model / config.heads:
        found.append(f"d_k is {config.d_k} and d_v is {config.d_v}, not both d_model / heads")
    if not isinstance(model.tokenizer, Subwords | MarianTokenizer):
        found.append(f"the vocabulary is {model.tokenizer.kind}, not subwords")
    return found


def _tensors(model: StoredModel, pad_id: int) -> dict[str, Array]:
    config = model.config
    weights = {
        name: marian.permute(name, array, to_marian=True) for name, array in model.weights().items()
    }

    def with_pad_row(array: Array) -> Array:
        if pad_id == config.vocab_size:
            return np.concatenate([array, np.zeros_like(array[:1])])
        return array.copy()

    target = with_pad_row(weights.pop("embedding.weight"))
    if config.start_id is None:
        target[pad_id] = 0
    bias = with_pad_row(weights.pop("output_bias", np.zeros(config.vocab_size, np.float32)))
    bias[pad_id] = _NEVER
    outer = {bart_layout.OUTPUT_BIAS: bias[None]}
    if config.source_vocab_size:
        outer |= {
            bart_layout.SOURCE: weights.pop("source_embedding.weight"),
            bart_layout.TARGET: target,
        }
    else:
        outer[bart_layout.SHARED] = target
    if not config.tie_output:  # `transformers` then ties nothing, and wants every copy
        outer[bart_layout.OUTPUT] = with_pad_row(weights.pop("output.weight"))
        outer = {bart_layout.SOURCE: target, bart_layout.TARGET: target} | outer
    inner = {bart_layout.layout_name(name): array for name, array in weights.items()}
    return {name: np.ascontiguousarray(array) for name, array in (outer | inner).items()}


def _settings(model: StoredModel, tensors: dict[str, Array]) -> dict[str, Any]:
    config, rows = model.config, tensors[bart_layout.OUTPUT_BIAS].shape[1]
    return bart_layout.shape_settings(config) | {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "vocab_size": config.source_vocab_size or rows,
        "decoder_vocab_size": rows,
        "share_encoder_decoder_embeddings": not config.source_vocab_size,
    }
