"""What a sample of pairs says about the task: its languages, and how its inputs are to be read."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.training.data.corpus import Pair
from zhuyi.translation.checking.detector import detect, language_group
from zhuyi.translation.checking.numbers import missing_numbers
from zhuyi.translation.protecting.copying import is_only_data
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.segmenting.sentences import split_sentences

WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")


def guess_unit(lines: Sequence[str]) -> str:
    """Single words are spelt out; runs of a few short symbols are split; the rest is language."""
    words = [word for line in lines[:5000] for word in line.split()]
    count = min(len(lines), 5000)
    text = "".join(words)
    if len(words) < 1.5 * count:
        return "characters" if len(set(text)) < 200 and text[:1] < "\u2e80" else "subwords"
    return "symbols" if len(set(words)) < 300 and len(text) < 2.2 * len(words) else "subwords"


def main_language(lines: Sequence[str]) -> str | None:
    """The language of most of the sentences, if there is one. Words alone can't be told."""
    sentences = [line for line in lines[:400] if len(WORD.findall(line)) >= 5]
    if len(sentences) < 20:
        return None
    [(language, count)] = Counter(map(detect, sentences)).most_common(1)
    return language if count >= 0.7 * len(sentences) else None


def stays_in_one_language(pairs: Sequence[Pair], source: str | None, target: str | None) -> bool:
    """Whether the task is one such as correcting or shortening text."""
    if source and target and language_group(source) == language_group(target):
        return True

    def shared(pair: Pair) -> float:
        first, second = (set(WORD.findall(side.lower())) for side in pair)
        return len(first & second) / max(min(len(first), len(second)), 1)

    changed = [pair for pair in pairs if pair[0] != pair[1]]
    return not changed or median(map(shared, changed)) >= 0.5


def is_translation(pairs: Sequence[Pair], source: str | None, target: str | None) -> bool:
    """Only then may a bare number be copied, or a lost one be forced into the output."""
    if stays_in_one_language(pairs, source, target):
        return False
    if sum(is_only_data(s) and s != t for s, t in pairs) > 0.05 * len(pairs):
        return False
    if 5 * len({t for _, t in pairs}) < len({s for s, _ in pairs}):  # labels
        return False
    numbered = [pair for pair in pairs if re.search(r"\d\d", pair[0])][:200]
    return sum(bool(missing_numbers(*pair, target)) for pair in numbered) <= 0.5 * len(numbered) + 2


def reason_not_to_split(pairs: Sequence[Pair], language: str | None) -> str | None:
    """Splitting translates each sentence alone and copies tags. Say why that wouldn't fit."""
    several = fewer = 0
    spans: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for source, target in pairs:
        if (count := len(split_sentences(source, language))) > 1:
            several += 1
            fewer += len(split_sentences(target, None)) < count
        for kind, text in {(span.kind, span.text) for *_, span in find_spans(source)}:
            if kind == "word" and text[0] not in "<{%$&":  # a path or a file name may be translated
                continue
            spans.update((kind, text))
            if text in target:
                copied.update((kind, text))
    if fewer > 0.1 * len(pairs) and fewer > 0.8 * several:
        return "its sources have several sentences that its targets don't follow"
    if any(n >= max(3, 0.01 * len(pairs)) and copied[key] < 0.1 * n for key, n in spans.items()):
        return "its sources have tags or placeholders that its targets don't repeat"
    return None
