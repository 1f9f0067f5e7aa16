"""The explainer behind a server: pages for visitors' sentences, and any mix of changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.explainer.experiments import Trial, affordable_parts, one_part_at_a_time, run_experiments
from zhuyi.explainer.html import page
from zhuyi.explainer.page_arrays import page_arrays
from zhuyi.explainer.page_facts import page_facts
from zhuyi.explainer.parts import read_parts
from zhuyi.explainer.search_tree import search_with_tree
from zhuyi.explainer.subject import Subject, load_network, shown_name
from zhuyi.explainer.traced_run import TracedRun, label
from zhuyi.explainer.tracing import trace_sentences
from zhuyi.keywords import text_list
from zhuyi.models.directions import Direction, choose, matching
from zhuyi.models.stored import StoredModel
from zhuyi.nn.loading import Module
from zhuyi.translation.translator import checked_text

MAX_OPERATIONS = 5e11  # for the experiments that come with a page; the rest run when asked for


class LiveExplainer:
    """It holds the model in float32, and threads may share it."""

    def __init__(self, stored_model: StoredModel, module: Module | None = None) -> None:
        self._stored, self._network = stored_model, load_network(stored_model, module)

    def page(
        self,
        text: str | Sequence[str],
        translation: str | Sequence[str] | None = None,
        *,
        source_lang: str | None,
        target_lang: str | None,
        own_translation: bool = False,
    ) -> str:
        """`own_translation`: the translation is this model's, by way of the full pipeline."""
        subject = self._subject(source_lang, target_lang)
        texts, targets = text_list(text, "q"), text_list(translation or (), "translation")
        sentences, traced = trace_sentences(subject, texts, targets, frozenset())
        if own_translation:
            sentences = [replace(sentence, given=False) for sentence in sentences]
        run = TracedRun(subject, sentences, traced, frozenset(), layers=(), heads=())
        arrays = page_arrays(run, None, "Try a shorter sentence.")
        parts = affordable_parts(subject, run.trials, run.shown_parts, MAX_OPERATIONS)
        facts = page_facts(run, one_part_at_a_time(subject, run.trials, parts))
        return page(facts | {"live": {"directions": self._offered(subject.direction)}}, arrays)

    def run(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Translate `q` `without` some parts, and score `target_ids` or the usual translation."""
        require(isinstance(request.get("q"), str), "'q' must be the text to translate.")
        for key in ("source", "target"):
            require(isinstance(request.get(key), str | None), f"'{key}' must be a language code.")
        subject = self._subject(request.get("source"), request.get("target"))
        source = subject.source_ids(checked_text(request["q"], 1).strip())
        names = request.get("without", [])
        require(_is_list_of(names, str), "'without' must be a list of the names of parts.")
        without, tokenizer = read_parts(names, self._stored.config), self._stored.tokenizer

        if (target := request.get("target_ids")) is None:
            whole = subject.engine([frozenset()])
            ids, _ = search_with_tree(whole, tokenizer, subject.request(source), subject.search)
            target = [*ids, tokenizer.eos_id]
        size = self._stored.config.vocab_size
        require(
            _is_list_of(target, int) and target and all(0 <= id_ < size for id_ in target),
            f"'target_ids' must be a list of token numbers, from 0 to {size - 1}.",
        )
        masked = self._stored.config.masked_id
        require(
            masked not in target, f"'target_ids' holds {masked}, which this model never writes."
        )
        trial = Trial(source, subject.within_limit(target), without)
        [experiment] = run_experiments(subject, [trial])
        return asdict(experiment) | {"tokens": [label(tokenizer.target_pieces, i) for i in target]}

    def _subject(self, source_lang: str | None, target_lang: str | None) -> Subject:
        name = shown_name(self._stored)
        try:
            direction = choose(self._stored.directions, source_lang, target_lang, name)
        except UserError:  # its advice is for the command line
            asked = Direction(source_lang, target_lang)
            raise UserError(
                f"{name} has no single language pair for {asked}. Choose one that it offers."
            ) from None
        require(not direction.source_tags, f"{name} must be told the source language.")
        return Subject(self._stored, direction, loaded=self._network)

    def _offered(self, current: Direction) -> list[tuple[str | None, str | None]]:
        """This language pair first; then the way back, and the other ways from this source."""
        directions, source, target = self._stored.directions, current.source, current.target
        back = (
            [(target, source)] if source and target and matching(directions, target, source) else []
        )
        onward = [(source, each.target or target) for each in matching(directions, source, None)]
        return list(dict.fromkeys([(source, target), *back, *onward]))


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)
