import json as jsonlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zhuyi.cli.options import DEFAULT_MODEL, DEFAULT_SEARCH, Flag, Model, Numbers, Search, results
from zhuyi.documents.corpora import are_documents, read_corpus
from zhuyi.errors import Message, require
from zhuyi.files import check_output
from zhuyi.reading.lines import read_all_lines
from zhuyi.reading.pairs import complete_pairs
from zhuyi.resolving import resolve
from zhuyi.translation.options import Options
from zhuyi.translation.session import Session
from zhuyi.translation.translator import TextTranslator

_LABELS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "exact_match": "Exact match"}
_MAX_LISTED = 20  # of the lines that got better, and of those that got worse


def evaluate(
    *,
    reference: Path | None = None,
    source: Path | None = None,
    corpus: Path | None = None,
    columns: Numbers = (),
    translations: Path | None = None,
    baseline: Path | None = None,
    baseline_model: str | None = None,
    output: Path | None = None,
    tokenize: str | None = None,
    encoding: str | None = None,
    glossary: Path | None = None,
    glossary_columns: Numbers = (),
    split: bool | None = None,
    json: Flag = False,
    model: Model = DEFAULT_MODEL,
    search: Search = DEFAULT_SEARCH,
) -> None:
    """Score a model, or ready translations, by BLEU, chrF, TER and exact match.

    Args:
        reference: The right translations, one a line; or the translation of a document or a folder.
        source: The sentences for the model to translate.
        corpus: Sources and references in one file, of any kind that `zhuyi train` reads.
        columns: The corpus's source and reference columns, counted from 1.
        translations: Score this file instead of running a model.
        baseline: Another system's translations, to compare with overall and line by line.
        baseline_model: Another model, to compare with in the same way.
        output: Also save the model's translations here.
        tokenize: sacreBLEU's tokeniser, such as 13a, zh or none. Unset, it fits the language.
        encoding: The files' encoding, if it can't be told.
        glossary: A table of source terms and the target terms that must appear.
        glossary_columns: The glossary's source and target columns, counted from 1.
        split: With --no-split, each line goes to the model as it is. Unset, the model says.
        json: Print one JSON object.
    """
    from zhuyi import evaluation

    require(bool(corpus) != bool(reference), "Give either --reference or --corpus.")
    require(not (corpus and source), "Give either --source or --corpus, not both.")
    require(corpus or not columns, "--columns is for --corpus.")
    has_sources = source or corpus
    require(has_sources or translations, "Give --source for a model, or --translations.")
    require(not (translations and model.model), "Give either --translations or --model, not both.")
    require(not (baseline and baseline_model), "Give either --baseline or --baseline-model.")
    require(has_sources or not baseline_model, "--baseline-model needs --source.")
    inputs = reference, source, corpus, translations, baseline, glossary
    check_output(output, *inputs, *model.folders)
    translator = None if translations else model.load()
    files = [corpus] if corpus else [*filter(None, (source, reference))]
    if corpus or are_documents(files):
        found = read_corpus(files, model.selection(translator, columns), encoding)
        pairs = list(complete_pairs(found.rows, str(corpus or reference)))
        sources, references = [p.source for p in pairs], [p.target for p in pairs]
        model = model.with_languages(found)
    else:
        assert reference
        sources, references = [], read_all_lines(reference, encoding)
        require(references, f"{reference} is empty.")
    evaluation.bleu_metric(references, model.target_lang, tokenize)  # refused before the slow part

    def read(path: Path | None) -> list[str]:
        lines = read_all_lines(path, encoding) if path else []
        require(
            not path or len(lines) == len(references),
            f"{path} has {len(lines)} lines, but {reference or corpus} has {len(references)}. "
            "They must match line for line.",
        )
        return lines

    sources, ours, theirs = sources or read(source), read(translations), read(baseline)
    other = replace(model, model=(baseline_model,)).load() if baseline_model else None
    model = model.following(references, *filter(None, (translator, other)))
    keywords = {**vars(search), **model.languages, "split": split}
    keywords |= {"glossary": glossary, "glossary_columns": glossary_columns}
    if first := translator or other:
        options = resolve(first, keywords, encoding)
        ours = _translate(translator, options, sources) if translator else ours
        theirs = _translate(other, options, sources) if other else theirs
    if output:
        with results(output) as write:
            write("".join(f"{line}\n" for line in ours))
    report = evaluation.evaluate(
        ours, references, baseline=theirs or None, target_lang=model.target_lang, tokenize=tokenize
    )
    for changed in (*report.get("better", ()), *report.get("worse", ())) if sources else ():
        changed["source"] = sources[changed["line"] - 1]
    print(
        jsonlib.dumps(report, indent=2) if json else "\n".join([_table(report), *_changes(report)])
    )


def _translate(translator: TextTranslator, options: Options, sources: Sequence[str]) -> list[str]:
    session = Session(translator, options)
    translations = session.translate(sources)
    session.log(Message("`zhuyi translate --report FILE.html` shows them all."))
    return translations


def _table(report: dict[str, Any]) -> str:
    rows = []
    for key, label in _LABELS.items():
        row = f"{label:<12}{report[key]:6.2f}"
        if "baseline" in report:
            row += f"  baseline {report['baseline'][key]:6.2f}"
            row += f"  p = {report['p_values'][key]:.3f}"
        rows.append(f"{row}  {report['signatures'].get(key, '')}".rstrip())
    return "\n".join(rows)


def _changes(report: dict[str, Any]) -> Iterator[str]:
    for kind in ("better", "worse") if "baseline" in report else ():
        lines = report[kind]
        shown = f" The first {_MAX_LISTED}; --json has all:" if len(lines) > _MAX_LISTED else ""
        yield f"\n{len(lines):,} of {report['lines']:,} lines got {kind}.{shown}"
        for each in lines[:_MAX_LISTED]:
            yield f"  line {each['line']}, chrF {each['change']:+.1f}"
            for key in ("source", "reference", "baseline", "translation"):
                if key in each:
                    yield f"    {key:<12}{each[key]}"
