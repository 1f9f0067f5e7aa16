"""Scores for translations against references, and a significance test between two systems."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER
from sacrebleu.significance import PairedTest

from zhuyi.errors import UserError, require
from zhuyi.keywords import text_list
from zhuyi.languages import base_code
from zhuyi.system import installed

BOOTSTRAP_SAMPLES = 1000

_KANA = re.compile(r"[\u3040-\u30ff]")
_HAN = re.compile(r"[\u3400-\u9fff]")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese, Khmer


def bleu_tokenizer(references: Sequence[str], language: str | None) -> str:
    """The tokeniser that fits the language, which the references' script tells if none is named."""
    sample = "".join(references[:1000])
    letters = max(1, sum(map(str.isalpha, sample)))
    code = base_code(language) if language else None
    if code == "ja" or len(_KANA.findall(sample)) > 0.1 * letters:
        return "ja-mecab" if installed("MeCab") and installed("ipadic") else "char"
    if code == "zh" or len(_HAN.findall(sample)) > 0.2 * letters:
        return "zh"
    return "char" if len(_UNSPACED.findall(sample)) > 0.3 * letters else "13a"


def bleu_metric(
    references: Sequence[str], language: str | None = None, tokenize: str | None = None
) -> BLEU:
    tokenize = tokenize or bleu_tokenizer(references, language)
    require(
        tokenize in BLEU.TOKENIZERS,
        f"Unknown BLEU tokeniser '{tokenize}'. Choose one of {', '.join(BLEU.TOKENIZERS)}.",
    )
    try:
        return BLEU(tokenize=tokenize, force=True)
    except (RuntimeError, ImportError, OSError) as error:
        raise UserError(f"The BLEU tokeniser '{tokenize}' can't start: {error}") from None


def exact_match(translations: Sequence[str], references: Sequence[str]) -> float:
    """The percentage of lines that equal their reference, edge spaces aside."""
    pairs = zip(translations, references, strict=True)
    return 100 * sum(ours.strip() == theirs.strip() for ours, theirs in pairs) / len(references)


def _exact_match_p_value(
    translations: Sequence[str], baseline: Sequence[str], references: Sequence[str]
) -> float:
    """McNemar's exact test, on the lines that only one of the two systems gets right."""
    outcomes = Counter(
        (ours.strip() == right.strip(), theirs.strip() == right.strip())
        for ours, theirs, right in zip(translations, baseline, references, strict=True)
    )
    fewer, more = sorted((outcomes[True, False], outcomes[False, True]))
    lines = fewer + more
    ways = accumulate(range(fewer), lambda count, k: count * (lines - k) // (k + 1), initial=1)
    return min(1.0, 2 * sum(ways) / (1 << lines))


def _changed_lines(
    translations: Sequence[str], baseline: Sequence[str], references: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    metric, lines = CHRF(), list[dict[str, Any]]()
    for line, texts in enumerate(zip(translations, baseline, references, strict=True), 1):
        if texts[0] != texts[1]:
            ours, theirs = (metric.sentence_score(text, [texts[2]]).score for text in texts[:2])
            named = dict(zip(("translation", "baseline", "reference"), texts, strict=True))
            lines.append({"line": line, "change": ours - theirs, **named})
    lines.sort(key=lambda each: -abs(each["change"]))
    return {
        "better": [each for each in lines if each["change"] > 0],
        "worse": [each for each in lines if each["change"] < 0],
    }


def evaluate(
    translations: Iterable[str],
    references: Iterable[str],
    *,
    baseline: Iterable[str] | None = None,
    target_lang: str | None = None,
    tokenize: str | None = None,
) -> dict[str, Any]:
    """`bleu`, `chrf`, `ter`, `exact_match` and `signatures`.

    With another system's translations as `baseline`, also its scores and, for each metric,
    `p_values`: how likely such a difference is by chance. `better` and `worse` then list the lines
    whose chrF differs from the baseline's, the greatest change first.
    """
    translations = text_list(translations, "translations")
    references = text_list(references, "references")
    systems: dict[str, Sequence[str]] = {"system": translations}
    if baseline is not None:
        systems = {"baseline": text_list(baseline, "baseline"), **systems}
    require(references, "There are no references to score against.")
    for lines in reversed(systems.values()):
        require(
            len(lines) == len(references),
            f"There are {len(lines)} translations for {len(references)} references.",
        )
    unspaced = bleu_tokenizer(references, target_lang) != "13a"
    metrics = {
        "bleu": bleu_metric(references, target_lang, tokenize),
        "chrf": CHRF(),
        "ter": TER(normalized=unspaced, asian_support=unspaced),
    }

    def scores(lines: Sequence[str]) -> dict[str, Any]:
        result = {name: m.corpus_score(lines, [references]).score for name, m in metrics.items()}
        return result | {"exact_match": exact_match(lines, references)}

    report = scores(translations) | {"lines": len(references)}
    report["signatures"] = {name: str(metric.get_signature()) for name, metric in metrics.items()}
    if baseline := systems.get("baseline"):
        test = PairedTest(list(systems.items()), metrics, [references], "bs", BOOTSTRAP_SAMPLES)
        columns: list[Any] = list(test()[1].values())[1:]
        theirs = report["baseline"] = scores(baseline)
        report["p_values"] = {
            # sacreBLEU calls a difference of exactly zero significant.
            name: 1.0 if report[name] == theirs[name] else column[1].p_value
            for name, column in zip(metrics, columns, strict=True)
        } | {"exact_match": _exact_match_p_value(translations, baseline, references)}
        report |= _changed_lines(translations, baseline, references)
    return report
