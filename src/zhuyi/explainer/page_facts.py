"""Everything that a page knows apart from the arrays, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from zhuyi.explainer.experiments import Experiment
from zhuyi.explainer.history import History
from zhuyi.explainer.page_arrays import PADDING_SHOWN
from zhuyi.explainer.parts import Part, names_of
from zhuyi.explainer.subject import Subject, shown_name
from zhuyi.explainer.traced_run import TracedRun, label
from zhuyi.explainer.words import spellings, words_of
from zhuyi.translation.aligning.alignment import aligning_weights

_CANDIDATES = 5


def page_facts(
    run: TracedRun, experiments: list[list[Experiment]], history: History | None = None
) -> dict[str, Any]:
    sentences = [_sentence_facts(run, row) for row in range(len(run.sentences))]
    for facts, found in zip(sentences, experiments, strict=False):  # an added example has none
        facts["experiments"] = [asdict(experiment) for experiment in found]
    return {
        "model": shown_name(run.subject.stored),
        "config": asdict(run.config),
        "sentences": sentences,
        "layers": {stack: run.shown_layers(stack) for stack in ("encoder", "decoder")},
        "heads": run.shown_heads,
        "padding_shown": PADDING_SHOWN,
        "forced": len(run.subject.forced_ids),
        "is_byte_level": run.subject.stored.tokenizer.is_byte_level,
        "without": names_of(run.without),
        "parts": [str(part) for part in run.shown_parts],
        "history": history and _history_facts(history),
    }


def _sentence_facts(run: TracedRun, row: int) -> dict[str, Any]:
    sentence, stored = run.sentences[row], run.subject.stored
    facts = asdict(sentence)
    for node in (node for nodes in facts["tree"] or () for node in nodes):
        node["token"] = label(stored.tokenizer.target_pieces, node["id"])
    before = _prefix_length(run.subject, sentence.source_ids)
    source = spellings(stored.tokenizer, sentence.source_ids, sentence.source_tokens)
    target = spellings(stored.tokenizer, sentence.target_ids, sentence.target_tokens)
    return facts | {
        "source_words": words_of(source, before),
        "target_words": words_of(target, len(run.subject.forced_ids)),
        "is_in_another_script": run.subject.is_in_another_script(sentence.source),
        "clearest_layer": _clearest_layer(run, row, slice(before, len(sentence.source_ids) - 1)),
        "predictions": None if sentence.added else predictions(run, row),
    }


def _prefix_length(subject: Subject, source: Sequence[int]) -> int:
    prefix = subject.stored.encode("", subject.direction)[:-1]  # its last space may join the text
    return next((n for n, id_ in enumerate(prefix) if source[n] != id_), len(prefix))


def _clearest_layer(run: TracedRun, row: int, text: slice) -> int:
    """The decoder layer whose cross-attention is most like an alignment of the words."""
    shown, length = run.shown_layers("decoder"), len(run.sentences[row].target_ids)
    layers = [layer for layer in shown if Part("decoder", layer + 1) not in run.without] or shown
    weights = np.stack(
        [run[f"decoder.{layer}.cross_attention.weights"][row, :, :length, text] for layer in layers]
    )  # (layers, H, T, S)
    if length == 1 or not weights.size:
        return layers[-1]
    agreement = (weights[:, :, :-1].mean(1) * aligning_weights(weights)).sum((1, 2))
    return layers[int(agreement.argmax())]


@torch.inference_mode()
def predictions(run: TracedRun, row: int) -> list[list[list[dict[str, Any]]]]:
    """The logit lens: what the model would predict if its decoder ended after each layer.

    By layer and position: the likeliest tokens, then the one written if it isn't among them.
    """
    config, network, written = run.config, run.subject.network, run.sentences[row].target_ids
    pieces, engine = (
        run.subject.stored.tokenizer.target_pieces,
        run.subject.engine([frozenset()]).plain,
    )
    listed = engine.listed([run.sentences[row].source_ids])  # the shortlist, if there is one
    x, layers = run[f"decoder.0.{'ssru' if config.ssru else 'self_attention'}.residual"], []
    for layer in range(config.decoder_layers):
        if Part("decoder", layer + 1) not in run.without:
            x = run[f"decoder.{layer}.feed_forward.{'sum' if config.norm == 'pre' else 'normed'}"]
        states = network.decoder.final_norm(torch.tensor(x[row, : len(written)]))  # (T, d_model)
        scale = config.d_model**-0.5 if config.scale_output else 1
        chances = engine.log_probs([states * scale], listed).exp()  # (T, V)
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


def _history_facts(history: History) -> dict[str, Any]:
    snapshots = [
        {"step": each.step, "translations": each.translations, "log_probs": each.log_probs}
        for each in history.snapshots
    ]
    return {"snapshots": snapshots, "curves": history.curves}
