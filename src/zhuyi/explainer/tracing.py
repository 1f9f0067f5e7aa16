"""Run the production model with a trace, and keep what it computed."""

import logging
from collections.abc import Sequence
from typing import Any

import torch

from zhuyi.errors import require
from zhuyi.explainer.ablation import AblatedEngine
from zhuyi.explainer.parts import Parts
from zhuyi.explainer.search_tree import search_with_tree
from zhuyi.explainer.subject import MAX_TOKENS, Subject
from zhuyi.explainer.traced_run import Sentence, label
from zhuyi.languages import base_code
from zhuyi.models.directions import Direction
from zhuyi.models.tensors import Array
from zhuyi.nn import Trace
from zhuyi.nn.layers import Residual
from zhuyi.translation.translator import checked_text

MAX_SENTENCES = 8

# For each language, a longer and a shorter sentence.
_COMPANIONS = {
    "zh": ("我昨天在图书馆读了一本新书。", "我喜欢猫。"),
    "en": ("Two children are playing with a dog in the park.", "I like cats."),
    "de": ("Zwei Kinder spielen im Park mit einem Hund.", "Ich mag Katzen."),
    "fr": ("Deux enfants jouent avec un chien dans le parc.", "Il pleut."),
    "es": ("Dos niños juegan con un perro en el parque.", "Hace frío."),
}
# With the bundled model, each of the first screen's experiments shows its point on the first.
_CHINESE_EXAMPLES = ("老师给学生讲了一个故事，学生们都笑了。", "机器学习")
_COMPANION_EXTRA_TOKENS = 12  # it is only there for its length, so rambling is cut short

log = logging.getLogger(__name__)


def examples_for(direction: Direction) -> Sequence[str]:
    language = base_code(direction.source or "und")
    require(
        language in _COMPANIONS, "Give a sentence to explain: there are no examples for this model."
    )
    return _CHINESE_EXAMPLES if language == "zh" else _COMPANIONS[language]


def trace_sentences(
    subject: Subject, texts: Sequence[str], targets: Sequence[str], without: Parts
) -> tuple[list[Sentence], dict[str, Array]]:
    """Trace each text with its target, or else with its own translation, as one padded batch."""
    require(1 <= len(texts) <= MAX_SENTENCES, f"Give 1 to {MAX_SENTENCES} sentences to explain.")
    require(len(targets) in (0, len(texts)), "Give one target for each text, or none.")
    texts, targets = (
        [checked_text(text, line).strip() for line, text in enumerate(side, 1)]
        for side in (texts, targets)
    )
    tokenizer, asked = subject.stored.tokenizer, len(texts)
    requests = [subject.request(subject.source_ids(text)) for text in texts]
    given_ids = [subject.target_ids(target) for target in targets]
    if asked == 1 and (companion := _companion(subject, len(requests[0].source))):
        texts = [*texts, companion]
        requests.append(subject.request(subject.source_ids(companion), _COMPANION_EXTRA_TOKENS))

    engine, target_ids, trees = subject.engine([without]), [], []
    for index, request in enumerate(requests):
        ids, tree = search_with_tree(engine, tokenizer, request, subject.search)
        is_own = index >= len(targets) or targets[index] == tokenizer.decode_line(ids)
        if is_own and index < asked and len(ids) + 1 == MAX_TOKENS:
            log.warning(
                "Translation %d is cut off at the explainer's limit of %d tokens.",
                index + 1,
                MAX_TOKENS,
            )
        target_ids.append([*ids, tokenizer.eos_id] if is_own else given_ids[index])
        trees.append(tree if is_own else None)

    source_ids = [list(request.source) for request in requests]
    forced = engine.force(source_ids, target_ids)
    sentences = [
        Sentence(
            source=text,
            translation=tokenizer.decode_line(target_ids[index]),
            source_ids=source_ids[index],
            target_ids=target_ids[index],
            source_tokens=[label(tokenizer.source_pieces, id_) for id_ in source_ids[index]],
            target_tokens=[label(tokenizer.target_pieces, id_) for id_ in target_ids[index]],
            log_probs=subject.scores(forced[index]),
            added=index >= asked,
            given=trees[index] is None,
            tree=trees[index],
        )
        for index, text in enumerate(texts)
    ]
    return sentences, _traced_arrays(engine, source_ids, target_ids)


def _companion(subject: Subject, length: int) -> str | None:
    """A real sentence of another length, so that one of the two gets padded."""
    language = base_code(subject.direction.source or "und")
    if language not in _COMPANIONS or subject.stored.translates is False:
        return None
    longer, shorter = _COMPANIONS[language]
    fits = length < len(subject.stored.encode(longer, subject.direction)) <= subject.token_limit
    text = longer if fits else shorter
    ids = subject.stored.encode(text, subject.direction)
    is_readable = subject.stored.tokenizer.unk_id not in ids and len(ids) <= subject.token_limit
    return text if is_readable and len(ids) != length else None


@torch.inference_mode()
def _traced_arrays(
    engine: AblatedEngine, sources: list[list[int]], targets: list[list[int]]
) -> dict[str, Array]:
    for module in engine.network.modules():
        if isinstance(module, Residual):
            module.register_forward_pre_hook(_trace_residual)
    source, source_lengths = engine.plain.pad(sources)
    target, target_lengths = engine.plain.pad(targets)
    trace = Trace()
    engine.network(source, target, source_lengths, target_lengths, trace=trace)
    return {name: tensor.numpy() for name, tensor in trace.tensors.items()}


def _trace_residual(_: torch.nn.Module, inputs: Any) -> None:
    """The x of x + Sublayer(Norm(x)). The sub-layer's own `input` is Norm(x)."""
    _, x, trace = inputs
    trace("residual", x)
