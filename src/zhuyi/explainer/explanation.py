"""Run the production model with a trace, and keep what it computed."""

import html
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.errors import require
from zhuyi.explainer.html import page
from zhuyi.explainer.search_tree import search_with_tree
from zhuyi.explainer.traced_run import Sentence, TracedRun, label
from zhuyi.files import write_atomically
from zhuyi.keywords import text_list
from zhuyi.languages import base_code
from zhuyi.models.directions import Direction, choose
from zhuyi.models.locate import default_model, open_model
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Trace
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import build, user_path
from zhuyi.translation.translator import TextTranslator, checked_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SENTENCES = 8
MAX_TOKENS = 128
MAX_BEAM = 8

_LONGER_EXAMPLES = {
    "zh": "我昨天在图书馆读了一本新书。",
    "en": "Two children are playing with a dog in the park.",
    "de": "Zwei Kinder spielen im Park mit einem Hund.",
    "fr": "Deux enfants jouent avec un chien dans le parc.",
}


@dataclass(frozen=True, repr=False)
class Explanation(TracedRun):
    """A traced run that can be saved as a page, plotted, or shown in a notebook."""

    def __repr__(self) -> str:
        return f"<Explanation of {self.sentences[0].source!r}: {len(self.arrays)} arrays>"

    def html(self) -> str:
        return page(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(user_path(path), self.html().encode())

    def plot(self, kind: str = "cross", layer: int | None = None, sentence: int = 1) -> "Figure":
        """A heat map a head. `kind` is encoder, decoder or cross; the last layer is the default."""
        from zhuyi.explainer.figures import plot_attention

        return plot_attention(self, kind, layer, sentence)

    def _repr_html_(self) -> str:
        style = "width:100%;height:800px;border:0"
        page = html.escape(self.html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def explain(
    text: str | Sequence[str],
    model: str | os.PathLike[str] | TextTranslator | None = None,
    *,
    target: str | Sequence[str] | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    beam: int = 4,
    layers: Sequence[int] = (),
    heads: Sequence[int] = (),
) -> Explanation:
    """Trace the model's own translation of each text, or the given `target`s."""
    texts = text_list(text, "text")
    targets = None if target is None else text_list(target, "target")
    beam = build(SearchSettings, {"beam": beam}).beam
    layers, heads = _numbers(layers, "layers"), _numbers(heads, "heads")
    if isinstance(model, TextTranslator):
        require(
            not model.engine.description.startswith("an ensemble"),
            "Explain one model, not an ensemble.",
        )
        stored = model.model
    else:
        stored = open_model(default_model(source_lang, target_lang) if model is None else model)
    return explain_stored(stored, texts, targets, source_lang, target_lang, beam, layers, heads)


def _numbers(values: int | Iterable[int], name: str) -> list[int]:
    numbers = list(values) if isinstance(values, Iterable) else [values]
    require(all(hasattr(n, "__index__") for n in numbers), f"'{name}' must be whole numbers.")
    return [int(number) for number in numbers]


def explain_stored(
    model: StoredModel,
    texts: Sequence[str],
    targets: Sequence[str] | None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    beam: int = 4,
    layers: Sequence[int] = (),
    heads: Sequence[int] = (),
) -> Explanation:
    config, tokenizer = model.config, model.tokenizer
    require(1 <= len(texts) <= MAX_SENTENCES, f"Give 1 to {MAX_SENTENCES} sentences to explain.")
    require(not targets or len(targets) == len(texts), "Give one --target for each text, or none.")
    require(1 <= beam <= MAX_BEAM, f"The explainer draws beams of 1 to {MAX_BEAM}.")
    depth = max(config.encoder_layers, config.decoder_layers)
    for name, chosen, most in (("layers", layers, depth), ("heads", heads, config.heads)):
        require(all(1 <= n <= most for n in chosen), f"This model has {name} 1 to {most}.")
    direction = choose(model.directions, source_lang, target_lang, model.name)
    limit = min(MAX_TOKENS, config.max_length)
    texts, given = (
        [checked_text(t, n).strip() for n, t in enumerate(side, 1)]
        for side in (texts, targets or ())
    )
    require(all(texts), "There is no text to explain.")
    sources = [model.encode(text, direction) for text in texts]
    wanted = [[*tokenizer.encode_target(text), tokenizer.eos_id] for text in given]
    longest = max(map(len, sources + wanted))
    require(
        longest <= limit,
        f"That is {longest} tokens, and the explainer takes {limit}. Try a shorter sentence.",
    )
    asked = len(texts)
    if asked == 1 and (longer := _longer_example(model, texts[0], direction, limit)):
        texts.append(longer)
        sources.append(model.encode(longer, direction))

    engine, sentences = TorchEngine(load_transformer(model)), []
    for index, (text, source) in enumerate(zip(texts, sources, strict=True)):
        # The added example is only there for its length, so a model that rambles is cut short.
        extra = SearchSettings.max_extra_tokens if index < asked else max(len(source) // 2, 8)
        request = Request(source, min(len(source) + extra, limit))
        ids, tree = search_with_tree(engine, tokenizer, request, beam)
        is_own = index >= len(given) or given[index] == tokenizer.decode_line(ids)
        ids = [*ids, tokenizer.eos_id] if is_own else wanted[index]
        sentences.append(
            Sentence(
                text,
                tokenizer.decode_line(ids),
                source,
                ids,
                [label(tokenizer.source_pieces, id_) for id_ in source],
                [label(tokenizer.target_pieces, id_) for id_ in ids],
                index >= asked,
                tree if is_own else None,
            )
        )

    trace = Trace()
    source_ids, source_lengths = engine.pad(sources)
    target_ids, target_lengths = engine.pad([sentence.target_ids for sentence in sentences])
    with torch.inference_mode():
        engine.model(source_ids, target_ids, source_lengths, target_lengths, trace=trace)
    arrays = {name: tensor.numpy() for name, tensor in trace.tensors.items()}
    name = re.sub(r"^.*[/\\](?=.)", "", model.name.rstrip("/\\"))  # a page is shared; a path isn't
    chosen_layers, chosen_heads = (tuple(sorted(set(each))) for each in (layers, heads))
    return Explanation(
        name, config, sentences, arrays, tokenizer.target_pieces, chosen_layers, chosen_heads
    )


def _longer_example(model: StoredModel, text: str, direction: Direction, limit: int) -> str | None:
    """A sentence a little longer than `text`, so that `text` gets padded."""
    units, gap = (text.split(), " ") if " " in text else (list(text), "")
    repeated = (gap.join([text, *(units * 3)[:count]]) for count in range(1, 3 * len(units) + 1))
    stock = _LONGER_EXAMPLES.get(base_code(direction.source or "und"), text)
    needed = len(model.encode(text, direction)) + 2
    for candidate in (stock, *repeated):
        if needed <= (length := len(model.encode(candidate, direction))):
            return candidate if length <= limit else None
    return None
