"""Remake the pictures in docs/images, and the tables in docs/attention.md and its Chinese twin.

python benchmarks/attention_docs.py SOURCE REFERENCE   (Tatoeba's Chinese and English test files)
"""

import argparse
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from browsing import opened

import zhuyi
from zhuyi.explainer.experiments import Trial, score, translate
from zhuyi.explainer.parts import CAUSAL_MASK, POSITIONS, SCALING, Parts, all_parts
from zhuyi.explainer.subject import Subject
from zhuyi.explainer.tracing import trace_sentences
from zhuyi.models.directions import choose
from zhuyi.models.locate import open_model
from zhuyi.reading.lines import read_all_lines

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLE = "我昨天在图书馆读了一本新书。"
WHOLE: Parts = frozenset()
LONGEST_CELL = 70  # characters
PICTURE_STYLE = """main > section, #app { padding: 1rem }
main > section:not(#answer) { width: fit-content } main > .controls { position: static }"""

Cell = str | tuple[str, str]  # the same in both languages, or English and Chinese


class Study:
    """The model on a test set, with parts taken away."""

    def __init__(self, model: str, sources: Sequence[str], references: Sequence[str]) -> None:
        stored = open_model(model)
        self.subject = subject = Subject(stored, choose(stored.directions, "zh", "en", model))
        self.sources, self.references = sources, references
        self.pairs = [
            (subject.source_ids(source), subject.target_ids(reference))
            for source, reference in zip(sources, references, strict=True)
        ]
        self.tokens = sum(len(target) for _, target in self.pairs)
        self.row = cache(self._row)

    def sentence_losses(self, without: Parts, reverse: bool = False) -> np.ndarray:
        tag = len(self.subject.stored.encode("", self.subject.direction)) - 1
        trials = [
            Trial([*ids[:tag], *ids[tag:-1][::-1], ids[-1]] if reverse else ids, target, without)
            for ids, target in self.pairs
        ]
        return -np.array([sum(log_probs) for log_probs in score(self.subject, trials)])

    def loss(self, without: Parts, reverse: bool = False) -> str:
        return f"{self.sentence_losses(without, reverse).sum() / self.tokens:.2f}"

    def _row(self, without: Parts) -> tuple[str, str, str]:
        """BLEU, the loss, and the example's translation."""
        sources = [self.subject.source_ids(EXAMPLE), *(source for source, _ in self.pairs)]
        example, *texts = translate(self.subject, [Trial(ids, [], without) for ids in sources])
        bleu = zhuyi.evaluate(texts, self.references, target_lang="en")["bleu"]
        example = example if len(example) <= LONGEST_CELL else f"{example[:LONGEST_CELL]}…"
        return f"{bleu:.1f}", self.loss(without), re.sub(r"([|*_`<\\])", r"\\\1", example)

    def largest_weight(self, without: Parts) -> str:
        """The mean of each attention row's largest weight, over all heads and 8 sentences."""
        _, arrays = trace_sentences(self.subject, self.sources[:8], self.references[:8], without)
        weights = (array for name, array in arrays.items() if name.endswith(".weights"))
        largest = np.concatenate([array.max(-1).ravel() for array in weights])
        return f"{largest[largest > 0].mean():.2f}"  # a padded row is all zeros


def table(study: Study, rows: Iterable[tuple[Cell, Parts]], extra: tuple = ()) -> list[list[Cell]]:
    """`extra` is one more column: its heading, and the function that fills it."""
    lines: list[list[Cell]] = [["", "BLEU", ("Loss", "损失"), *extra[:1], EXAMPLE]]
    for name, without in [(("The whole model", "完整的模型"), WHOLE), *rows]:
        bleu, loss, example = study.row(without)
        lines.append([name, bleu, loss, *(fill(without) for fill in extra[1:]), example])
    return [lines[0], ["---"] * len(lines[0]), *lines[1:]]


def figures(study: Study) -> dict[str, list[list[Cell] | Cell]]:
    """For each marked place in the manual, its lines: a table's rows, or text."""
    heads = [part for part in all_parts(study.subject.stored.config) if part.head]
    losses = np.stack([study.sentence_losses(frozenset({head})) for head in heads])
    loss_of = dict(zip(heads, losses.sum(1), strict=True))
    cheapest, *_, costliest = sorted(heads, key=loss_of.get)
    blocks = groupby(heads, key=lambda head: (head.kind, head.layer))
    best = {max(block, key=loss_of.get) for _, block in blocks}
    head_rows = [
        (
            (f"Without its cheapest head, `{cheapest}`", f"去掉代价最小的头 `{cheapest}`"),
            frozenset({cheapest}),
        ),
        (
            (f"Without its costliest head, `{costliest}`", f"去掉代价最大的头 `{costliest}`"),
            frozenset({costliest}),
        ),
        (
            ("With only the costliest head of each block", "每个模块只保留代价最大的头"),
            frozenset(heads) - best,
        ),
    ]
    count, needed = len(study.pairs), len(set(losses.argmax(0)))
    return {
        "setup": [
            (
                f"The figures are for {count} evenly spaced sentences of Tatoeba's Chinese to "
                f"English test set, with a beam of {study.subject.beam}.",
                f"以下数字来自 Tatoeba 中译英测试集中等距抽取的 {count} 句，"
                f"束宽为 {study.subject.beam}。",
            )
        ],
        "heads": [
            *table(study, head_rows),
            "",
            (
                f"Of the {len(heads)} heads, {needed} are the costliest for at least one sentence.",
                f"在 {len(heads)} 个头中，有 {needed} 个至少在一句话里是代价最大的。",
            ),
        ],
        "scaling": table(
            study,
            [(("Without scaling", "去掉缩放"), frozenset({SCALING}))],
            (
                ("A row's largest weight (mean, 8 sentences)", "每行的最大权重（8 句的平均）"),
                study.largest_weight,
            ),
        ),
        "positions": table(
            study,
            [(("Without positions", "去掉位置信息"), frozenset({POSITIONS}))],
            (("Reversed", "倒序时的损失"), lambda without: study.loss(without, reverse=True)),
        ),
        "causal-mask": table(
            study, [(("Without the causal mask", "去掉因果掩码"), frozenset({CAUSAL_MASK}))]
        ),
    }


def write_figures(places: dict[str, list[list[Cell] | Cell]]) -> None:
    def written(line: list[Cell] | Cell, language: int) -> str:
        if isinstance(line, list):
            return f"| {' | '.join(written(cell, language) for cell in line)} |"
        return line if isinstance(line, str) else line[language]

    for language, name in enumerate(("attention.md", "attention.zh-CN.md")):
        manual = (DOCS / name).read_text("utf-8")
        for place, lines in places.items():
            before, mark, rest = manual.partition(f"<!-- figures: {place} -->\n")
            content = "\n".join(written(line, language) for line in lines)
            manual = f"{before}{mark}\n{content}\n\n{rest[rest.index('<!-- end -->') :]}"
        (DOCS / name).write_text(manual, "utf-8")


def take_pictures(model: str) -> None:
    # By name: the text, the page's choices, and the part of the page.
    steps = "view=attention&kind=decoder"
    pictures = {
        "1": ("机器学习", "view=positions", "#embeddings"),
        **{str(n): ("机器学习", steps, f"#step-{n}") for n in range(2, 6)},
        "answer": (EXAMPLE, "view=answer", "#answer .panel"),
        "experiments": (EXAMPLE, "view=experiments&without=scaling", "#app"),
    }
    for text, names in groupby(pictures, key=lambda name: pictures[name][0]):
        target = None if text == EXAMPLE else "machine learning"
        explanation = zhuyi.explain(text, model, target=target, source_lang="zh", target_lang="en")
        with opened(explanation.html()) as page:
            for name in names:
                _, choices, part = pictures[name]
                for language in ("en", "zh"):
                    page.goto(f"{page.url.partition('#')[0]}#{choices}&language={language}")
                    page.wait_for_selector(f"html[lang^={language}] {part}")
                    page.locator(part).screenshot(
                        path=DOCS / "images" / f"{language}-{name}.png",
                        style=PICTURE_STYLE,
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--sentences", type=int, default=100)
    asked = parser.parse_args()
    take_pictures(asked.model)
    sides = [read_all_lines(path) for path in (asked.source, asked.reference)]
    stride = max(1, len(sides[0]) // asked.sentences)  # the files are sorted
    samples = (side[::stride][: asked.sentences] for side in sides)
    write_figures(figures(Study(asked.model, *samples)))
