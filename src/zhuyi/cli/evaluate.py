import json as jsonlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from zhuyi.cli.options import DEFAULT_MODEL, DEFAULT_SEARCH, Flag, Model, Search, results
from zhuyi.errors import require
from zhuyi.reading.lines import read_all_lines
from zhuyi.translation.glossary import Glossary

_LABELS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "exact_match": "Exact match"}


def evaluate(
    *,
    reference: Path,
    source: Path | None = None,
    translations: Path | None = None,
    baseline: Path | None = None,
    baseline_model: str | None = None,
    output: Path | None = None,
    tokenize: str | None = None,
    encoding: str | None = None,
    glossary: Path | None = None,
    split: bool = True,
    json: Flag = False,
    model: Model = DEFAULT_MODEL,
    search: Search = DEFAULT_SEARCH,
) -> None:
    """Score a model, or ready translations, by BLEU, chrF, TER and exact match.

    Args:
        reference: The right translations, one a line.
        source: The sentences for the model to translate.
        translations: Score this file instead of running a model.
        baseline: Another system's translations, to compare with by paired bootstrap.
        baseline_model: Another model, to compare with in the same way.
        output: Also save the model's translations here.
        tokenize: sacreBLEU's tokeniser, such as 13a, zh or none. Unset, it fits the language.
        encoding: The files' encoding, if it can't be told.
        glossary: A TSV or CSV of source terms and the target terms that must appear.
        split: With --no-split, each line goes to the model as it is.
        json: Print one JSON object.
    """
    from zhuyi import evaluation

    require(source or translations, "Give --source for a model to translate, or --translations.")
    require(not (translations and model.model), "Give either --translations or --model, not both.")
    require(not (baseline and baseline_model), "Give either --baseline or --baseline-model.")
    require(source or not baseline_model, "--baseline-model needs --source.")
    references = read_all_lines(reference, encoding)
    require(references, f"{reference} is empty.")
    evaluation.bleu_metric(references, model.target_lang, tokenize)  # refused before the slow part

    def read(path: Path | None) -> list[str]:
        lines = read_all_lines(path, encoding) if path else []
        require(
            not path or len(lines) == len(references),
            f"{path} has {len(lines)} lines, but {reference} has {len(references)}. "
            "They must match line for line.",
        )
        return lines

    sources, ours, theirs = read(source), read(translations), read(baseline)
    terms = glossary and Glossary.read(glossary, encoding, **model.languages)
    options = asdict(search) | model.languages | {"split": split, "glossary": terms}
    ours = ours or model.load().translate(sources, **options)
    if baseline_model:
        theirs = replace(model, model=(baseline_model,)).load().translate(sources, **options)
    if output:
        with results(output) as write:
            write("".join(f"{line}\n" for line in ours))
    report = evaluation.evaluate(
        ours, references, baseline=theirs or None, target_lang=model.target_lang, tokenize=tokenize
    )
    print(jsonlib.dumps(report, indent=2) if json else _table(report))


def _table(report: dict[str, Any]) -> str:
    rows = []
    for key, label in _LABELS.items():
        row = f"{label:<12}{report[key]:6.2f}"
        if "baseline" in report:
            row += f"  baseline {report['baseline'][key]:6.2f}"
            row += f"  p = {report['p_values'][key]:.3f}" if key in report["p_values"] else ""
        rows.append(f"{row}  {report['signatures'].get(key, '')}".rstrip())
    return "\n".join(rows)
