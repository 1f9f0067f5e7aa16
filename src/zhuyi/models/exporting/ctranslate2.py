"""A model folder for CTranslate2, written through that library's own model description."""

from pathlib import Path
from typing import Any

import numpy as np

from zhuyi.errors import require
from zhuyi.files import atomic_folder
from zhuyi.models.card import write_card
from zhuyi.models.ctranslate2.reader import DESCRIPTION
from zhuyi.models.folder import write_description
from zhuyi.models.position_tables import fixed_positions
from zhuyi.models.stored import StoredModel, require_fit
from zhuyi.system import require_extra
from zhuyi.tokenizing.ctranslate2 import ListedPieces

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "swish": "SWISH"}
_NEVER = -1e4


def export_ctranslate2(model: StoredModel, out: Path, precision: str = "float32") -> None:
    config, tokenizer = model.config, model.tokenizer
    require(
        config.d_k == config.d_v,
        f"CTranslate2 can't express {model.name}: d_k is {config.d_k}, but d_v is {config.d_v}.",
    )
    require(not config.ssru, f"CTranslate2 can't express {model.name}, whose decoder is an SSRU.")
    require_fit(model, precision)
    require_extra("ctranslate2", "ctranslate2", "--format ctranslate2")
    from ctranslate2 import specs

    shape = {
        "num_heads": config.heads,
        "pre_norm": config.norm == "pre",
        "activation": specs.Activation[_ACTIVATIONS[config.activation]],
        "relative_attention_bias": config.positions == "relative",
        "layernorm_embedding": config.embedding_norm,
        "ffn_glu": config.gated,
        "rms_norm": config.norm_kind == "rms",
        "head_dim": config.d_k,
    }
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(config.encoder_layers, **shape),
        specs.TransformerDecoderSpec(config.decoder_layers, **shape),
    )
    target = model.weight("embedding.weight")
    source = model.weight("source_embedding.weight") if config.source_vocab_size else target
    spec.encoder.embeddings[0].weight, spec.decoder.embeddings.weight = source, target
    for stack in ("encoder", "decoder"):
        _fill_stack(getattr(spec, stack), model, stack)
    _fill_output(spec.decoder, model)

    pieces = _vocabulary(tokenizer.target_pieces, len(target))
    spec.register_source_vocabulary(_vocabulary(tokenizer.source_pieces, len(source)))
    spec.register_target_vocabulary(pieces)
    spec.config.layer_norm_epsilon = config.norm_epsilon
    spec.config.unk_token = pieces[tokenizer.unk_id]
    spec.config.bos_token = spec.config.eos_token = pieces[tokenizer.eos_id]
    if isinstance(tokenizer, ListedPieces):  # its callers leave these tokens to CTranslate2
        for key, value in tokenizer.source_ends.items():
            setattr(spec.config, key, value)
    start_id = tokenizer.eos_id if config.start_id is None else config.start_id
    spec.config.decoder_start_token = pieces[start_id]
    spec.validate()
    spec.optimize(quantization=precision)
    with atomic_folder(out) as folder:
        spec.save(str(folder))
        for name, content in tokenizer.files().items():
            (folder / name).write_bytes(content)
        write_card(folder, model.licence)
        (folder / DESCRIPTION).mkdir()
        write_description(folder / DESCRIPTION, model)


def _vocabulary(pieces: Any, rows: int) -> list[str]:
    return [(pieces[id_] if id_ < len(pieces) else "") or f"<row {id_}>" for id_ in range(rows)]


def _fill_output(decoder: Any, model: StoredModel) -> None:
    config = model.config
    decoder.start_from_zero_embedding = config.start_id is None
    decoder.projection.weight = model.weight(
        "embedding.weight" if config.tie_output else "output.weight"
    )
    bias = np.zeros(config.vocab_size, np.float32)
    if config.output_bias:
        bias += model.weight("output_bias")
    if config.masked_id is not None:
        bias[config.masked_id] = _NEVER
    if bias.any():
        decoder.projection.bias = bias
    if config.scale_output:
        decoder.scale_outputs = config.d_model**-0.5


def _fill_stack(spec: Any, model: StoredModel, stack: str) -> None:
    config = model.config

    def norm(slot: Any, name: str) -> None:
        slot.gamma = model.weight(f"{name}.weight")
        if config.norm_kind == "layer":
            slot.beta = model.weight(f"{name}.bias")

    def linear(slot: Any, *names: str) -> None:
        slot.weight = np.concatenate([model.weight(f"{name}.weight") for name in names])
        if config.biases:
            slot.bias = np.concatenate([model.weight(f"{name}.bias") for name in names])

    def attention(slot: Any, name: str, *fused: str) -> None:
        for projection, letters in zip(slot.linear, (*fused, "o"), strict=True):
            linear(projection, *(f"{name}.w_{letter}" for letter in letters))
        norm(slot.layer_norm, f"{name}_residual.norm")
        if not config.scale_scores:
            slot.queries_scale = 1.0

    spec.scale_embeddings = config.scale_embeddings
    if config.positions == "learned":
        spec.position_encodings.encodings = model.weight(f"{stack}.positions.table")
    elif config.positions != "relative":
        spec.position_encodings.encodings = fixed_positions(config)
    if config.embedding_norm:
        norm(spec.layernorm_embedding, f"{stack}.embedding_norm")
    if config.norm == "pre":
        norm(spec.layer_norm, f"{stack}.final_norm")
    for index, layer in enumerate(spec.layer):
        name = f"{stack}.layers.{index}"
        attention(layer.self_attention, f"{name}.self_attention", "qkv")
        if config.positions == "relative":
            slot = layer.self_attention
            slot.relative_attention_bias = model.weight(f"{stack}.relative_bias.table")
            slot.relative_attention_max_distance = np.int32(config.relative_max_distance)
        if stack == "decoder":
            attention(layer.attention, f"{name}.cross_attention", "q", "kv")
        linear(layer.ffn.linear_0, f"{name}.feed_forward.w_1")
        if config.gated:
            linear(layer.ffn.linear_0_noact, f"{name}.feed_forward.w_gate")
        linear(layer.ffn.linear_1, f"{name}.feed_forward.w_2")
        norm(layer.ffn.layer_norm, f"{name}.feed_forward_residual.norm")
