"""Every example of the CommonMark spec, through the Markdown reader and back.

python benchmarks/commonmark.py SPEC.txt

Unchanged, each must render to the same HTML. With every word changed, it must keep its tags.
"""

import argparse
import re
from pathlib import Path

from markdown_it import MarkdownIt

from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import text_run

render = MarkdownIt("commonmark").render


def through(text: str, change) -> str:
    document = parse(Source("example", text.encode()), "markdown")
    translations = [
        [text_run(change(run.text)) if run.kind == "text" else run for run in passage.runs]
        for passage in document.passages
    ]
    return document.render(translations, "de").decode()


def tags(text: str) -> list[str]:
    return re.findall(r'<(/?\w+)|((?:href|src)="[^"]*")', render(text))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    spec = parser.parse_args().spec.read_text("utf-8").replace("→", "\t")
    examples = re.findall(r"^`{32} example\n(.*?)^\.\n", spec, re.M | re.S)
    same = kept = 0
    for number, example in enumerate(examples, 1):
        same += render(through(example, str)) == render(example)
        changed = through(example, lambda text: re.sub(r"[^\W_]+", "Wort", text))
        kept += (is_kept := tags(changed) == tags(example))
        if not is_kept:
            print(f"{number}: {example!r} -> {changed!r}")
    print(f"Of {len(examples)} examples, {same} render the same, and {kept} keep their tags.")
