"""`zhuyi.explain`, and what it returns."""

import html
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from zhuyi.api import Translator
from zhuyi.errors import Message, require
from zhuyi.explainer.experiments import Experiment, affordable_parts, one_part_at_a_time
from zhuyi.explainer.history import History, replay, snapshot_folders
from zhuyi.explainer.html import page
from zhuyi.explainer.page_arrays import page_arrays
from zhuyi.explainer.page_facts import page_facts
from zhuyi.explainer.parts import read_parts
from zhuyi.explainer.subject import Subject, own_module
from zhuyi.explainer.traced_run import TracedRun
from zhuyi.explainer.tracing import examples_for, trace_sentences
from zhuyi.files import write_atomically
from zhuyi.keywords import text_list
from zhuyi.loading import default_model
from zhuyi.models.directions import choose
from zhuyi.models.locate import open_model
from zhuyi.nn.loading import Module
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import build, user_path
from zhuyi.translation.detection import direction_for, with_source
from zhuyi.translation.routing import translator_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BEAM = 8
MAX_OPERATIONS = 5e12  # for one page's experiments: a minute or two on a CPU

_FEWER = "fewer layers ({layers:1 2}) or heads ({heads:1 2})"

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Explanation(TracedRun):
    """A traced run that can be saved as a page, plotted, or shown in a notebook."""

    history: History | None = None

    def __repr__(self) -> str:
        return f"<Explanation of {self.sentences[0].source!r}: {len(self.arrays)} arrays>"

    @cached_property
    def experiments(self) -> list[list[Experiment]]:
        """For each text: the run as it is, and then without each part in turn."""
        parts = affordable_parts(self.subject, self.trials, self.shown_parts, MAX_OPERATIONS)
        if left_out := len(self.shown_parts) - len(parts):
            total = len(self.shown_parts)
            text = f"Leaving out {left_out} of {total} experiments, which would take too long."
            log.warning(Message(text, f"To run those that you want, show {_FEWER}."))
        log.info("Running the model without each of %d parts in turn.", len(parts))
        return one_part_at_a_time(self.subject, self.trials, parts)

    def html(self) -> str:
        advice = f"Show {_FEWER}, or use fewer or shorter sentences."
        arrays = page_arrays(self, self.history, advice)
        return page(page_facts(self, self.experiments, self.history), arrays)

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
    text: str | Sequence[str] | None = None,
    model: str | os.PathLike[str] | Translator | None = None,
    *,
    target: str | Sequence[str] | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    beam: int = 4,
    layers: Sequence[int] = (),
    heads: Sequence[int] = (),
    without: str | Sequence[str] = (),
    history: bool = False,
    module: Module | None = None,
) -> Explanation:
    """Trace the model's own translation of each text, or the given `target`s.

    With no text, it takes examples in the model's source language.

    `without` takes parts of the model away first: "positions", "source-positions", "scaling",
    "causal-mask", a layer such as "encoder-layer-2", or a head such as "cross-layer-1-head-3".
    `history` adds the snapshots of the model's training run to the page. `module` is as in
    `zhuyi.load`; a translator brings its own.
    """
    targets = () if target is None else text_list(target, "target")
    beam = build(SearchSettings, {"beam": beam}).beam
    layers, heads = _numbers(layers, "layers"), _numbers(heads, "heads")
    names = list(without) if isinstance(without, set | frozenset) else without or ()
    require(
        isinstance(history, bool),
        "'history' must be True or False. The training run is the folder given as 'model'.",
    )
    texts = [] if text is None else text_list(text, "text")
    if isinstance(model, Translator):
        translator = translator_for(model._texts, texts, source_lang, target_lang)
        require(
            len(translator.members) == 1,
            "Explain one model, not an ensemble or a pair that goes through English.",
        )
        stored, module = translator.model, module or own_module(translator)
    else:
        name = default_model(source_lang, target_lang, texts) if model is None else model
        stored = open_model(name, as_subclass=module is not None)
    folders = snapshot_folders(stored) if history else []

    config = stored.config
    require(1 <= beam <= MAX_BEAM, f"The explainer draws beams of 1 to {MAX_BEAM}.")
    depth = max(config.encoder_layers, config.decoder_layers)
    for name, chosen, most in (("layers", layers, depth), ("heads", heads, config.heads)):
        require(all(1 <= n <= most for n in chosen), f"This model has {name} 1 to {most}.")
    parts = read_parts(text_list(names, "without"), config)
    if text is None:
        texts = [*examples_for(choose(stored.directions, source_lang, target_lang, stored.name))]
    direction = direction_for(stored, texts, source_lang, target_lang)
    detected = with_source(stored, direction, texts) or [direction]
    require(
        len(set(detected)) == 1,
        "These texts seem to be in several languages.",
        "Explain them apart, or give {source_lang}.",
    )
    subject = Subject(stored, detected[0], beam, module)
    sentences, arrays = trace_sentences(subject, texts, targets, parts)
    _warn_of_another_language(subject, texts)
    explanation = Explanation(subject, sentences, arrays, parts, layers, heads)
    return replace(explanation, history=replay(explanation, folders)) if history else explanation


def _numbers(values: int | Iterable[int], name: str) -> tuple[int, ...]:
    numbers = list(values) if isinstance(values, Iterable) else [values]
    require(all(hasattr(n, "__index__") for n in numbers), f"'{name}' must be whole numbers.")
    return tuple(sorted({int(number) for number in numbers}))


def _warn_of_another_language(subject: Subject, texts: Sequence[str]) -> None:
    for number, text in enumerate(texts, 1):
        if subject.is_in_another_script(text):
            problem = (
                f"Text {number} is explained as {subject.direction}, but is in another script."
            )
            log.warning(Message(problem, "{source_lang} and {target_lang} choose the direction."))
