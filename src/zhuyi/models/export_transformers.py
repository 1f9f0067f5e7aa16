"""A folder for `transformers`, in the family that the model came from."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from zhuyi.files import atomic_folder
from zhuyi.models import bart_layout, t5
from zhuyi.models.card import write_card
from zhuyi.models.export_marian import export_marian
from zhuyi.models.folder import CONFIG, WEIGHTS, write_json
from zhuyi.models.generation import GENERATION_CONFIG, generation_settings
from zhuyi.models.language_tags import WMT_21
from zhuyi.models.pretrained import TOKENIZER_CONFIG
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array

# By family: the model type, and the classes of the model and of its tokenizer.
_NAMES = {
    "bart": ("bart", "BartForConditionalGeneration", "BartTokenizer"),
    "mbart": ("mbart", "MBartForConditionalGeneration", "MBart50Tokenizer"),
    "m2m_100": ("m2m_100", "M2M100ForConditionalGeneration", "M2M100Tokenizer"),
    "nllb": ("m2m_100", "M2M100ForConditionalGeneration", "NllbTokenizer"),
    "t5": ("t5", "T5ForConditionalGeneration", "T5Tokenizer"),
    "mt5": ("mt5", "MT5ForConditionalGeneration", "T5Tokenizer"),
}


def export_transformers(model: StoredModel, out: Path) -> None:
    """A model of our own becomes a Marian, which is the paper's architecture."""
    family = model.family or model.tokenizer.kind  # a T5 in a folder of format 2 names no family
    if family not in _NAMES:
        return export_marian(model, out)
    model_type, model_class, tokenizer_class = _NAMES[family]
    tensors, settings = (_as_t5 if model_type in ("t5", "mt5") else _as_bart)(model)
    tokenizer, config = model.tokenizer, model.config
    special_ids = {"decoder_start_token_id": config.start_id, "eos_token_id": tokenizer.eos_id}
    for key, piece in (("pad_token_id", "<pad>"), ("bos_token_id", "<s>")):
        if piece in tokenizer.target_pieces:
            special_ids[key] = tokenizer.target_pieces.index(piece)
    special_ids.setdefault("pad_token_id", special_ids.get("bos_token_id"))  # as in MADLAD
    names = {"model_type": model_type, "architectures": [model_class]}
    names["tokenizer_class"] = tokenizer_class
    default = next((each for each in model.directions if each.default), None)
    forced = model.forced_ids(default) if default else (model.generation.first_id,)
    is_tagged = bool(model.directions[0].target_tag)
    search = {"max_length": config.max_length, "num_beams": 4}
    search |= generation_settings(model.generation, forced[0] if forced else None, is_tagged)
    if model.generation.summary_length:
        settings["task_specific_params"] = {"summarization": {}}
    with atomic_folder(out) as folder:
        safetensors.numpy.save_file(tensors, folder / WEIGHTS, {"format": "pt"})
        for name, content in tokenizer.files().items():
            (folder / name).write_bytes(content)
        write_json(folder / CONFIG, names | settings | special_ids)
        write_json(folder / GENERATION_CONFIG, special_ids | search)
        tokenizer_settings = _tokenizer_settings(model, family, special_ids["pad_token_id"])
        write_json(
            folder / TOKENIZER_CONFIG, {"tokenizer_class": tokenizer_class} | tokenizer_settings
        )
        write_card(folder, model.licence)
        shutil.copymode(folder / CONFIG, folder / WEIGHTS)  # the library leaves it private


def _as_bart(model: StoredModel) -> tuple[dict[str, Array], dict[str, Any]]:
    config, weights = model.config, model.weights()
    target = weights.pop("embedding.weight")
    source, output = (weights.pop(f"{n}.weight", target) for n in ("source_embedding", "output"))
    tensors: dict[str, Array] = {bart_layout.SHARED: target}
    is_tied = source is target and output is target
    if not is_tied:  # `transformers` then ties nothing, and wants every copy
        tensors |= {bart_layout.SOURCE: source, bart_layout.TARGET: target}
        tensors[bart_layout.OUTPUT] = output
    if config.output_bias:
        tensors[bart_layout.OUTPUT_BIAS] = weights.pop("output_bias")[None]
    for name, array in weights.items():
        if name.endswith("positions.table"):
            array = np.pad(array, [(bart_layout.UNUSED_POSITIONS, 0), (0, 0)])
        tensors[bart_layout.layout_name(name)] = array
    # CTranslate2's converter asks for `normalize_before`.
    settings = {"tie_word_embeddings": is_tied, "normalize_before": config.norm == "pre"}
    return tensors, bart_layout.shape_settings(config) | settings


def _as_t5(model: StoredModel) -> tuple[dict[str, Array], dict[str, Any]]:
    config, weights = model.config, model.weights()
    tensors: dict[str, Array] = {t5.SHARED: weights.pop("embedding.weight")}
    if not (config.tie_output and config.scale_output):  # T5's one setting stands for both
        tensors[t5.OUTPUT] = weights.pop("output.weight", tensors[t5.SHARED])
    tensors |= {t5.t5_name(name, config.gated): array for name, array in weights.items()}
    activation = config.activation.replace("gelu_tanh", "gelu_new")
    feed_forward = "gated-" * config.gated + activation
    return tensors, {
        "is_encoder_decoder": True,
        "vocab_size": config.vocab_size,
        "num_layers": config.encoder_layers,
        "num_decoder_layers": config.decoder_layers,
        "d_model": config.d_model,
        "d_ff": config.d_ff,
        "num_heads": config.heads,
        "d_kv": config.d_k,
        "dropout_rate": config.dropout,
        "n_positions": config.max_length,
        "relative_attention_num_buckets": config.relative_buckets,
        "relative_attention_max_distance": config.relative_max_distance,
        "layer_norm_epsilon": config.norm_epsilon,
        "feed_forward_proj": feed_forward.replace("gated-gelu_new", "gated-gelu"),
        "dense_act_fn": activation,
        "tie_word_embeddings": config.scale_output,
        "scale_decoder_outputs": config.scale_output,
        "task_specific_params": {
            f"translation_{d.source}_to_{d.target}".replace("-", "_"): {"prefix": d.prefix}
            for d in model.directions
            if d.source and d.target and not t5.MADLAD_TAG.match(d.prefix)
        },
    }


def _tokenizer_settings(model: StoredModel, family: str, pad_id: int | None) -> dict[str, Any]:
    tokenizer, first = model.tokenizer, model.directions[0]
    settings: dict[str, Any] = {
        "model_max_length": model.config.max_length,
        "pad_token": tokenizer.target_pieces[pad_id or 0],
    }
    if family in ("t5", "mt5"):
        sentinels = sum(piece.startswith("<extra_id_") for piece in tokenizer.target_pieces)
        return settings | {"extra_ids": sentinels}
    if family == "bart":
        return settings | {
            "add_prefix_space": tokenizer.spell(tokenizer.encode_target("a")[0])[:1] == b" "
        }
    tags = sorted(model.directions[-1].source_tags, key=tokenizer.tags.__getitem__)
    if family == "m2m_100" and len(tags) == len(WMT_21.split()):
        settings["language_codes"] = "wmt21"
    if first.prefix:  # the direction that it was fine-tuned on
        settings |= {"src_lang": first.prefix.strip("_"), "tgt_lang": first.target_tag.strip("_")}
    return settings | {"bos_token": "<s>", "additional_special_tokens": tags}
