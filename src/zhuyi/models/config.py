"""The model's settings, and the weights that they call for."""

from dataclasses import dataclass
from typing import Any, Literal

from zhuyi.errors import UserError, require
from zhuyi.settings import build, require_range

_FIREFOX = dict(ssru=True, positions="marian", norm_epsilon=1e-6, output_bias=True)
PRESETS: dict[str, dict[str, Any]] = {
    "tiny": dict(encoder_layers=4, decoder_layers=4, d_model=128, d_ff=256, heads=4, norm="pre"),
    "small": dict(encoder_layers=3, decoder_layers=3, d_model=256, d_ff=1024, heads=4, norm="pre"),
    "base": dict(),
    "big": dict(d_model=1024, d_ff=4096, heads=16, dropout=0.3),
    "firefox-tiny": dict(decoder_layers=2, d_model=256, d_ff=1536, **_FIREFOX),
    "firefox-base-memory": dict(decoder_layers=4, d_model=384, d_ff=1536, **_FIREFOX),
    "firefox-base": dict(decoder_layers=2, **_FIREFOX),
}
MAX_LENGTH = 4096


@dataclass(frozen=True)
class ModelConfig:
    """The shape of a Transformer. The defaults are the paper's base model."""

    vocab_size: int
    encoder_layers: int = 6
    decoder_layers: int = 6
    d_model: int = 512
    d_ff: int = 2048
    heads: int = 8
    d_k: int = 0  # 0 stands for d_model / heads
    d_v: int = 0
    dropout: float = 0.1
    positions: Literal["sinusoidal", "learned", "relative", "fairseq", "marian"] = "sinusoidal"
    max_length: int = 512  # tokens a side, the end token included
    max_source_length: int | None = None  # translating cuts longer sources; None: max_length
    tie_output: bool = True  # the output map is the embedding matrix
    source_vocab_size: int | None = None  # set only if the source has a matrix of its own

    # Variants from after the paper.
    norm: Literal["post", "pre"] = "post"
    norm_kind: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    embedding_norm: bool = False  # normalise each stack's input, once positions are added
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    gated: bool = False
    ssru: bool = False  # the decoder has a recurrent unit in place of self-attention
    biases: bool = True
    output_bias: bool = False
    scale_embeddings: bool = True  # by sqrt(d_model)
    scale_scores: bool = True  # by 1 / sqrt(d_k)
    scale_output: bool = False  # the decoder's output, by 1 / sqrt(d_model)
    relative_buckets: int = 32
    relative_max_distance: int = 128
    start_id: int | None = None  # the decoder starts from this token; None: from a zero vector
    masked_id: int | None = None  # a logit that is left out of the softmax when decoding

    def __post_init__(self) -> None:
        require_range(self, "vocab_size source_vocab_size d_model d_ff", 1, 2**24)
        require_range(self, "encoder_layers decoder_layers heads", 1, 1000)
        require_range(self, "max_length", 4, MAX_LENGTH + 1)
        require_range(self, "max_source_length", 4, self.max_length + 1)
        require_range(self, "d_k d_v", 0, 2**14)
        require_range(self, "dropout", 0, 1)
        require_range(self, "norm_epsilon", 0, 1, strict=True)
        require_range(self, "start_id masked_id", 0, self.vocab_size)
        require_range(self, "relative_buckets", 4, 2**14)
        require_range(self, "relative_max_distance", self.relative_buckets // 2 + 1)
        require(
            self.d_model % 2 == 0 or self.positions in ("learned", "relative"),
            f"Sinusoidal positions need an even d_model, not {self.d_model}.",
        )
        require(
            not self.ssru or self.positions != "relative",
            "Relative positions need self-attention, which an SSRU decoder lacks.",
        )
        for name in ("d_k", "d_v"):
            if not getattr(self, name):
                require(
                    self.d_model % self.heads == 0,
                    f"{self.heads} heads don't divide d_model = {self.d_model}. "
                    "Change one of them, or set d_k and d_v.",
                )
                object.__setattr__(self, name, self.d_model // self.heads)

    @classmethod
    def preset(cls, name: str, vocab_size: int, **changes: Any) -> "ModelConfig":
        """One of `PRESETS`, such as `tiny` or `base`, with any setting changed."""
        if name not in PRESETS:
            raise UserError(f"Unknown preset '{name}'. Choose one of {', '.join(PRESETS)}.")
        return build(cls, {"vocab_size": vocab_size, **PRESETS[name], **changes})


def weight_shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    """The name and shape of every weight, as in `Transformer.state_dict()`."""
    d_model, heads = config.d_model, config.heads
    shapes: dict[str, tuple[int, ...]] = {"embedding.weight": (config.vocab_size, d_model)}

    def linear(name: str, outputs: int, inputs: int) -> None:
        shapes[f"{name}.weight"] = (outputs, inputs)
        if config.biases:
            shapes[f"{name}.bias"] = (outputs,)

    def norm(name: str) -> None:
        shapes[f"{name}.weight"] = (d_model,)
        if config.norm_kind == "layer":
            shapes[f"{name}.bias"] = (d_model,)

    def attention(name: str) -> None:
        linear(f"{name}.w_q", heads * config.d_k, d_model)
        linear(f"{name}.w_k", heads * config.d_k, d_model)
        linear(f"{name}.w_v", heads * config.d_v, d_model)
        linear(f"{name}.w_o", d_model, heads * config.d_v)
        norm(f"{name}_residual.norm")

    if config.source_vocab_size:
        shapes["source_embedding.weight"] = (config.source_vocab_size, d_model)
    if not config.tie_output:
        shapes["output.weight"] = (config.vocab_size, d_model)
    if config.output_bias:
        shapes["output_bias"] = (config.vocab_size,)
    for stack, depth in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        if config.positions == "learned":
            shapes[f"{stack}.positions.table"] = (config.max_length, d_model)
        if config.embedding_norm:
            norm(f"{stack}.embedding_norm")
        if config.positions == "relative":
            shapes[f"{stack}.relative_bias.table"] = (config.relative_buckets, heads)
        for layer in (f"{stack}.layers.{index}" for index in range(depth)):
            if stack == "decoder" and config.ssru:
                shapes[f"{layer}.ssru.w.weight"] = (d_model, d_model)
                linear(f"{layer}.ssru.w_f", d_model, d_model)
                norm(f"{layer}.ssru_residual.norm")
            else:
                attention(f"{layer}.self_attention")
            if stack == "decoder":
                attention(f"{layer}.cross_attention")
            linear(f"{layer}.feed_forward.w_1", config.d_ff, d_model)
            if config.gated:
                linear(f"{layer}.feed_forward.w_gate", config.d_ff, d_model)
            linear(f"{layer}.feed_forward.w_2", d_model, config.d_ff)
            norm(f"{layer}.feed_forward_residual.norm")
        if config.norm == "pre":
            norm(f"{stack}.final_norm")
    return shapes
