"""The logit lens: what the model would predict if its decoder ended after each layer."""

from typing import Any

import torch

from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.explainer.parts import Part
from zhuyi.explainer.traced_run import TracedRun, label

_CANDIDATES = 5


@torch.inference_mode()
def predictions(run: TracedRun, row: int) -> list[list[list[dict[str, Any]]]]:
    """By layer and position: the likeliest tokens, then the one written if it isn't among them."""
    config, network, written = run.config, run.subject.network, run.sentences[row].target_ids
    pieces, engine = run.subject.stored.tokenizer.target_pieces, TorchEngine(network)
    x, layers = run["decoder.0.self_attention.residual"], []
    for layer in range(config.decoder_layers):
        if Part("decoder", layer + 1) not in run.without:
            x = run[f"decoder.{layer}.feed_forward.{'sum' if config.norm == 'pre' else 'normed'}"]
        states = network.decoder.final_norm(torch.tensor(x[row, : len(written)]))  # (T, d_model)
        scale = config.d_model**-0.5 if config.scale_output else 1
        chances = engine.log_probs([states * scale]).exp()  # (T, V)
        likeliest = chances.topk(min(_CANDIDATES, config.vocab_size)).indices.tolist()
        layers.append(
            [
                [
                    {"token": label(pieces, id_), "p": p[id_].item(), "chosen": id_ == chosen}
                    for id_ in dict.fromkeys([*ids, chosen])
                ]
                for p, ids, chosen in zip(chances, likeliest, written, strict=True)
            ]
        )
    return layers
