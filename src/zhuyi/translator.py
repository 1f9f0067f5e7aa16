"""Text in, text out: split, tokenise, batch, search, and put back together."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, overload

from zhuyi.decoding.batching import map_batches
from zhuyi.decoding.beam import beam_search
from zhuyi.decoding.engine import Engine, Forced
from zhuyi.decoding.rules import Hypothesis, Request, length_penalty
from zhuyi.decoding.sampling import sample
from zhuyi.decoding.settings import SearchSettings
from zhuyi.errors import UserError, require
from zhuyi.settings import build
from zhuyi.store.directions import Direction, choose
from zhuyi.store.model import StoredModel
from zhuyi.text.cutting import cut_to_fit, edges, needs_space
from zhuyi.text.reading import MAX_LINE_CHARACTERS
from zhuyi.text.symbols import Symbols

LINES_AT_ONCE = 2000
_SURROGATE = re.compile("[\ud800-\udfff]")

log = logging.getLogger(__name__)


class Translation(NamedTuple):
    text: str
    score: float  # log_prob with the length penalty; the mean, if the text went in parts
    log_prob: float


class Score(NamedTuple):
    log_prob: float
    tokens: int  # the end token included
    score: float  # as the search would rank it


class Translator:
    """Made by `zhuyi.load`. It can be shared between threads."""

    def __init__(self, model: StoredModel, engine: Engine, *, notices: bool = True) -> None:
        self.model, self.engine, self._notices = model, engine, notices

    @overload
    def translate(self, text: str, **options: Any) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **options: Any) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Any) -> str | list[str]:
        """The best translation of a text, or of each text in a list."""
        if isinstance(text, str):
            return self.n_best([text], **options)[0][0].text
        return list(self.stream(text, **options))

    def stream(self, texts: Iterable[str], **options: Any) -> Iterator[str]:
        """Translate any number of texts in order, holding only a few thousand at a time."""
        remaining, done = iter(texts), 0
        while block := list(islice(remaining, LINES_AT_ONCE)):
            yield from (best[0].text for best in self.n_best(block, first_line=done, **options))
            done += len(block)

    def n_best(
        self,
        texts: Sequence[str],
        *,
        split: bool = True,
        source_lang: str | None = None,
        target_lang: str | None = None,
        first_line: int = 0,
        **search: Any,
    ) -> list[list[Translation]]:
        """For each text, its `n_best` translations with their scores, best first.

        `first_line` is the number of texts that came before these, for messages and for seeds.
        """
        require(not isinstance(texts, str), "n_best takes a list of texts, not one text.")
        settings = build(SearchSettings, search)
        direction = self.direction(source_lang, target_lang)
        prefix = self.model.tokenizer.encode_target(settings.prefix)
        layouts, requests = [], []
        for line, text in enumerate(texts, first_line + 1):
            layout = self._lay_out(_checked(text, line), line, direction)
            segments = [piece for piece in layout if isinstance(piece, _Segment)]
            for index, segment in enumerate(segments):
                forced = () if index else prefix
                limit = len(segment.source) + len(forced) + settings.max_extra_tokens
                limit = min(limit, self.model.config.max_length)
                require(
                    len(forced) < limit, "The prefix is longer than the model's longest output."
                )
                requests.append(
                    Request(segment.source, limit, forced, (settings.seed, line, index))
                )
            layouts.append(layout)
        found = iter(self.search(requests, settings))
        return [self._assemble(layout, found) for layout in layouts]

    def score(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        first_line: int = 0,
    ) -> list[Score]:
        """How likely the model finds each target, given its source. Lines are taken whole."""
        direction = self.direction(source_lang, target_lang)
        scores = []
        for forced in self._force(sources, targets, direction, first_line, attention=False):
            log_prob, tokens = float(forced.log_probs.sum(dtype=float)), len(forced.log_probs)
            penalty = float(length_penalty(tokens, SearchSettings.length_penalty))
            scores.append(Score(log_prob, tokens, log_prob / penalty))
        return scores

    def direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        return choose(self.model.directions, source_lang, target_lang, self.model.name)

    def encode(self, text: str, direction: Direction) -> list[int]:
        tokenizer = self.model.tokenizer
        return [*tokenizer.encode_source(direction.prefix + text), tokenizer.source_eos_id]

    def search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        method = sample if settings.sampling else beam_search
        found = map_batches(
            self.engine,
            lambda batch: method(self.engine, self.model.tokenizer, batch, settings),
            requests,
            [len(request.source) * settings.width for request in requests],
        )
        require(all(found), f"{self.model.name} gives no finite score to any translation.")
        capped = sum(
            len(best[0].ids) + 1 >= r.max_length for r, best in zip(requests, found, strict=True)
        )
        if capped and self._notices:
            log.warning(
                "%d translation(s) reached the length cap and may be cut short or repeat "
                "themselves. --max-extra-tokens raises the cap.",
                capped,
            )
        return found

    def _force(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        direction: Direction,
        first_line: int,
        attention: bool,
    ) -> list[Forced]:
        require(
            not isinstance(sources, str) and not isinstance(targets, str),
            "Give a list of sources and a list of targets.",
        )
        require(
            len(sources) == len(targets), f"{len(sources)} sources, but {len(targets)} targets."
        )
        tokenizer, limit = self.model.tokenizer, self.model.config.max_length
        pairs = []
        for line, (source, target) in enumerate(zip(sources, targets, strict=True), first_line + 1):
            source_ids = self.encode(_checked(source, line).strip(), direction)
            target_ids = [
                *tokenizer.encode_target(_checked(target, line).strip()),
                tokenizer.eos_id,
            ]
            longest = max(len(source_ids), len(target_ids))
            require(longest <= limit, f"Line {line} has {longest} tokens; the model takes {limit}.")
            pairs.append((source_ids, target_ids))
        return map_batches(
            self.engine,
            lambda batch: self.engine.force(
                [s for s, _ in batch], [t for _, t in batch], attention
            ),
            pairs,
            [len(source) + len(target) for source, target in pairs],
        )

    def _lay_out(self, text: str, line: int, direction: Direction) -> "list[str | _Segment]":
        """`text` as segments for the model, and what stands between them."""
        config = self.model.config
        limit = config.max_source_length or config.max_length
        layout: list[str | _Segment] = []
        for sentence in re.split(r"(\r?\n)", text):
            before, core, after = edges(sentence)
            if not self._has_content(core):
                layout.append(sentence)
            elif len(source := self.encode(core, direction)) <= limit:
                layout += [before, _Segment(source), after]
            else:
                parts = cut_to_fit(
                    sentence, lambda p: len(self.encode(p.strip(), direction)) <= limit
                )
                if self._notices:
                    log.warning(
                        "Line %d has a sentence of %d tokens, and the model takes %d. "
                        "It is translated in %d parts.",
                        *(line, len(source), limit, len(parts)),
                    )
                for before, core, after in map(edges, parts):
                    keep = not self._has_content(core)
                    layout += [
                        before,
                        core if keep else _Segment(self.encode(core, direction)),
                        after,
                    ]
        return layout

    def _has_content(self, text: str) -> bool:
        """Whether there is anything to translate: not just spaces, punctuation or emoji."""
        if any(character.isalnum() and character != "ℹ" for character in text):
            return True
        tokenizer = self.model.tokenizer
        # In a task that isn't language, any run of known symbols is input.
        return (
            isinstance(tokenizer, Symbols)
            and len(text) > 1
            and tokenizer.unk_id not in tokenizer.encode_source(text)
        )

    def _assemble(
        self, layout: "list[str | _Segment]", found: Iterator[list[Hypothesis]]
    ) -> list[Translation]:
        """The n-th translation of a text joins the n-th hypothesis of each of its segments."""
        choices = [next(found) for piece in layout if isinstance(piece, _Segment)]
        translations = []
        for rank in range(max(map(len, choices), default=1)):
            chosen = [hypotheses[min(rank, len(hypotheses) - 1)] for hypotheses in choices]
            outputs = (self.model.tokenizer.decode_line(hypothesis.ids) for hypothesis in chosen)
            parts: list[str] = []
            for piece in filter(None, layout):
                part = piece if isinstance(piece, str) else next(outputs)
                parts.append(" " + part if parts and needs_space(parts[-1], part) else part)
            score = sum(hypothesis.score for hypothesis in chosen) / max(len(chosen), 1)
            translations.append(Translation("".join(parts), score, sum(h.log_prob for h in chosen)))
        return translations


@dataclass(frozen=True)
class _Segment:
    source: list[int]


def _checked(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise UserError(f"Line {line} is {type(text).__name__}, not text.")
    require(
        len(text) <= MAX_LINE_CHARACTERS,
        f"Line {line} is over the limit of {MAX_LINE_CHARACTERS:,} characters.",
    )
    require(not _SURROGATE.search(text), f"Line {line} holds bytes that are not valid Unicode.")
    return text
