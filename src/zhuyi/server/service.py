"""What the routes do, apart from HTTP: pick a model, detect languages, translate, explain."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from zhuyi import languages
from zhuyi.documents.base import Document, Source
from zhuyi.documents.formats import parse
from zhuyi.errors import UserError
from zhuyi.models.directions import Direction, matching
from zhuyi.server.batcher import Batcher
from zhuyi.server.requests import ExplainFields, TranslateFields
from zhuyi.system import require_extra
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.jobs import Job
from zhuyi.translation.runs import outline
from zhuyi.translation.translator import TextTranslator, as_runs, checked_text

Result = TypeVar("Result")

UNNAMED = "und"  # the standard code for a language that isn't stated
_QUICK_CHARACTERS = 2000  # less than this is laid out in less time than a thread takes to start


class Service:
    def __init__(self, translators: Sequence[TextTranslator], beam: int) -> None:
        self._batchers, self._beam = [Batcher(each) for each in translators], beam
        self._directions = [d for each in translators for d in each.model.directions]
        self._explaining = asyncio.Lock()

    def close(self) -> None:
        for batcher in self._batchers:
            batcher.close()

    def languages(self) -> list[dict[str, Any]]:
        targets: dict[str, set[str]] = {}
        for direction in self._directions:
            source, target = (
                languages.canonical(c or UNNAMED) for c in (direction.source, direction.target)
            )
            targets.setdefault(source, set()).add(target)
            targets.setdefault(target, set())
        return [
            {"code": code, "name": languages.english_name(code), "targets": sorted(offered)}
            for code, offered in targets.items()
        ]

    def detect(self, text: str, among: Sequence[str | None] = ()) -> dict[str, Any]:
        """The likeliest language; the likeliest of `among`, if the detector knows any of those."""
        ranked = self._detector.rank(text[:2000].encode("utf-8", "ignore").decode())
        wanted = {languages.base_code(code) for code in among if code}
        narrowed = [entry for entry in ranked if entry[0] in wanted] or ranked
        return {"confidence": round(100 * float(narrowed[0][1]), 1), "language": narrowed[0][0]}

    @cached_property
    def _detector(self) -> Any:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    async def translate(self, fields: TranslateFields) -> dict[str, Any]:
        size = sum(map(len, fields.texts)) + 20 * len(fields.glossary) + 20 * len(fields.texts)

        async def compute(work: Callable[[], Result]) -> Result:
            quick = size < _QUICK_CHARACTERS and fields.source.lower() != "auto"
            return work() if quick else await asyncio.to_thread(work)

        detected, documents, groups = await compute(lambda: self._plan(fields))
        for done in [batcher.submit(job) for batcher, job, _ in groups]:
            await asyncio.wrap_future(done)
        results = await compute(lambda: _collect(fields, documents, groups))
        reply: dict[str, list[Any]] = {"translatedText": [best for best, *_ in results]}
        if detected:
            reply["detectedLanguage"] = detected
        if fields.alternatives:
            reply["alternatives"] = [others for _, *others in results]
        return (
            {key: value[0] for key, value in reply.items()} if isinstance(fields.q, str) else reply
        )

    async def explain(self, fields: ExplainFields) -> str:
        require_extra("torch", "torch", "The explainer")

        def page() -> str:
            from zhuyi.explainer.explanation import explain_stored

            text = fields.texts[0]
            source = (
                self._detect_source(text, fields.target)["language"]
                if fields.source.lower() == "auto"
                else fields.source
            )
            batcher, options = self._route(source, fields.target)
            targets = [fields.translation] if fields.translation else None
            return explain_stored(batcher.translator.model, [text], targets, **options).html()

        async with self._explaining:  # one at a time: each holds a float32 model
            return await asyncio.to_thread(page)

    def _detect_source(self, text: str, target: str) -> dict[str, Any]:
        sources = [direction.source for direction in matching(self._directions, None, target)]
        return self.detect(text, [*sources, target] if all(sources) else ())

    def _plan(
        self, fields: TranslateFields
    ) -> tuple[list[dict[str, Any]], list[Document | None], list[tuple[Batcher, Job, list[int]]]]:
        """The detected languages, the parsed pages, and a job for each source language."""
        texts, detected = fields.texts, []
        documents = [
            parse(Source("q", checked_text(text, 1).encode(), "utf-8"), "html")
            if fields.format == "html"
            else None
            for text in texts
        ]
        parts = [
            [p.runs for p in document.passages] if document else [as_runs(text, 1)]
            for document, text in zip(documents, texts, strict=True)
        ]
        if fields.source.lower() == "auto":
            detected = [
                self._detect_source(" ".join(map(outline, each)), fields.target) for each in parts
            ]
        by_source: dict[str, list[int]] = {}
        for index in range(len(texts)):
            by_source.setdefault(
                detected[index]["language"] if detected else fields.source, []
            ).append(index)
        glossary, groups = Glossary(fields.glossary) if fields.glossary else None, []
        n_best = fields.alternatives + 1
        for source, indices in by_source.items():
            if self._needs_no_translation(source, fields.target):
                continue
            batcher, options = self._route(source, fields.target)
            job = batcher.translator.prepare(
                [part for index in indices for part in parts[index]],
                glossary=glossary,
                split=True if fields.format == "html" else None,
                beam=max(self._beam, n_best),
                n_best=n_best,
                **options,
            )
            groups.append((batcher, job, indices))
        return detected, documents, groups

    def _needs_no_translation(self, source: str, target: str) -> bool:
        code = languages.canonical(target)
        is_same = languages.canonical(source) == code != UNNAMED
        return is_same and any(entry["code"] == code for entry in self.languages())

    def _route(self, source: str, target: str) -> tuple[Batcher, dict[str, Any]]:
        """A model that names the pair comes before one that names no languages."""
        best = matching([d for d in self._directions if d.source and d.target], source, target)
        best = best or matching(self._directions, source, target)
        for batcher in self._batchers:
            if best and best[0] in batcher.translator.model.directions:
                return batcher, {"source_lang": source, "target_lang": target}
        offered = ", ".join(dict.fromkeys(map(str, self._directions)))
        raise UserError(
            f"{Direction(source, target)} is not supported. This server offers: {offered}."
        )


def _collect(
    fields: TranslateFields,
    documents: Sequence[Document | None],
    groups: Sequence[tuple[Batcher, Job, list[int]]],
) -> list[list[str]]:
    """For each text, its distinct translations, best first."""
    results = [[text] for text in fields.texts]
    for _, job, indices in groups:
        found = iter(job.results)
        for index in indices:
            if (document := documents[index]) is None:
                versions = [each.text for each in next(found).translations()]
            else:
                parts = [next(found) for _ in document.passages]
                versions = [
                    document.render(
                        [result.runs(rank) for result in parts], languages.canonical(fields.target)
                    ).decode()
                    for rank in range(fields.alternatives + 1)
                ]
            results[index] = list(dict.fromkeys(versions))
    return results
