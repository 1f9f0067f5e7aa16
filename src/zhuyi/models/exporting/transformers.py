"""A folder for `transformers`, in the family that the model came from."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from zhuyi.errors import require
from zhuyi.files import atomic_folder
from zhuyi.models.card import write_card
from zhuyi.models.directions import Direction
from zhuyi.models.folder import CONFIG, WEIGHTS, write_json
from zhuyi.models.generation import GENERATION_CONFIG, generation_settings
from zhuyi.models.marian.layout import differences
from zhuyi.models.pretrained import bart_layout, marian, t5
from zhuyi.models.pretrained.checkpoint import TOKENIZER_CONFIG
from zhuyi.models.pretrained.language_tags import WMT_21
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array
from zhuyi.tokenizing.pretrained import MarianTokenizer
from zhuyi.tokenizing.subwords import SOURCE_MODEL, SUBWORDS_MODEL, Subwords

# By family: the model type, and the classes of the model and of its tokenizer.
_NAMES = {
    "bart": ("bart", "BartForConditionalGeneration", "BartTokenizer"),
    "mbart": ("mbart", "MBartForConditionalGeneration", "MBart50Tokenizer"),
    "m2m_100": ("m2m_100", "M2M100ForConditionalGeneration", "M2M100Tokenizer"),
    "nllb": ("m2m_100", "M2M100ForConditionalGeneration", "NllbTokenizer"),
    "t5": ("t5", "T5ForConditionalGeneration", "T5Tokenizer"),
    "mt5": ("mt5", "MT5ForConditionalGeneration", "T5Tokenizer"),
}
_NEVER = -1e4  # a logit bias that rules a token out, and that float16 can still hold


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
    named_tokenizer = {"tokenizer_class": tokenizer_class}
    if model.generation.summary_length:
        settings["task_specific_params"] = {"summarization": {}}
    tokenizer_settings = _tokenizer_settings(model, family, special_ids["pad_token_id"])
    files = {
        CONFIG: names | named_tokenizer | settings | special_ids,
        GENERATION_CONFIG: special_ids | _search_settings(model),
        TOKENIZER_CONFIG: named_tokenizer | tokenizer_settings,
    }
    _write_folder(out, tensors, tokenizer.files() | files, model.licence)


def export_marian(model: StoredModel, out: Path) -> None:
    """For `transformers.MarianMTModel`, which CTranslate2's converter also takes."""
    obstacles = _marian_obstacles(model)
    advice = "`zhuyi train --norm post` trains a model that it can; or try --format ctranslate2."
    if model.config.ssru:
        advice = "Use --format firefox."
    elif model.config.positions == "marian":
        advice = "Try --format ctranslate2."
    elif model.family not in (None, "marian"):
        advice = "--format transformers writes it in its own family."
    require(
        not obstacles,
        f"Marian's format can't express {model.name}: {'; '.join(obstacles)}. {advice}",
    )
    config, tokenizer = model.config, model.tokenizer
    imported = isinstance(tokenizer, MarianTokenizer)
    # Our own models get one more row, for the padding token that Marian's decoder starts from.
    pad_id = config.masked_id if imported and config.masked_id is not None else config.vocab_size
    tensors, settings = _as_marian(model, pad_id)
    files: dict[str, Any] = dict(tokenizer.files())
    if subwords := files.pop(SUBWORDS_MODEL, None):
        vocabulary = {piece: id_ for id_, piece in enumerate([*tokenizer.target_pieces, "<pad>"])}
        files = {"source.spm": subwords, "target.spm": subwords, "vocab.json": vocabulary}
    special_ids = {
        "pad_token_id": pad_id,
        "decoder_start_token_id": pad_id if config.start_id is None else config.start_id,
        "eos_token_id": tokenizer.eos_id,
        "forced_eos_token_id": tokenizer.eos_id,
    }
    banned = {"bad_words_ids": [[id_] for id_ in (pad_id, *tokenizer.banned_ids)]}
    files[CONFIG] = settings | special_ids
    files[GENERATION_CONFIG] = special_ids | banned | _search_settings(model)
    files[TOKENIZER_CONFIG] = {
        "tokenizer_class": "MarianTokenizer",
        "source_lang": model.directions[0].source,
        "target_lang": model.directions[0].target,
        "separate_vocabs": "target_vocab.json" in files,
        "model_max_length": config.max_length,
        "clean_up_tokenization_spaces": False,
    }
    _write_folder(out, tensors, files, model.licence)


def _write_folder(
    out: Path, tensors: dict[str, Array], files: dict[str, Any], licence: str | None
) -> None:
    """Each of `files` is bytes, or a JSON object."""
    with atomic_folder(out) as folder:
        for name, content in files.items():
            if isinstance(content, bytes):
                (folder / name).write_bytes(content)
            else:
                write_json(folder / name, content)
        tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
        safetensors.numpy.save_file(tensors, folder / WEIGHTS, {"format": "pt"})
        shutil.copymode(folder / CONFIG, folder / WEIGHTS)  # the library leaves it private
        write_card(folder, licence)


def _search_settings(model: StoredModel) -> dict[str, Any]:
    default = next((each for each in model.directions if each.default), Direction())
    [first_id] = model.forced_ids(default) or [None]
    own = generation_settings(model.generation, first_id, bool(model.directions[0].target_tag))
    return {"max_length": model.config.max_length, "num_beams": 4} | own


def _marian_obstacles(model: StoredModel) -> list[str]:
    needed = {
        "ssru": False,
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
    found = differences(model.config, needed)
    if not isinstance(model.tokenizer, Subwords | MarianTokenizer):
        found.append(f"the vocabulary is {model.tokenizer.kind}, not subwords")
    if SOURCE_MODEL in model.tokenizer.files():
        found.append("its two vocabularies have no padding token in common")
    return found


def _as_marian(model: StoredModel, pad_id: int) -> tuple[dict[str, Array], dict[str, Any]]:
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
    return outer | inner, bart_layout.shape_settings(config) | {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "vocab_size": config.source_vocab_size or len(bias),
        "decoder_vocab_size": len(bias),
        "share_encoder_decoder_embeddings": not config.source_vocab_size,
    }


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
    feed_forward = f"gated-{activation}" if config.gated else activation
    shape = {theirs: getattr(config, ours) for ours, (theirs, _, _) in t5.SETTINGS.items()}
    return tensors, shape | {
        "is_encoder_decoder": True,
        "num_decoder_layers": config.decoder_layers,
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
