"""How often a tag comes out round exactly the reference's words.

python benchmarks/tags.py MODEL SOURCE REFERENCE --target-lang de

Both files have tags such as <g id="1">. A tag counts if the output holds its reference words.
For phrases, each pair of tags is widened by the next word wherever both files agree on that word,
as they do on a name or a number, or by the word before where that is an article.
"""

import argparse
import re
from pathlib import Path

import zhuyi
from zhuyi.reading.lines import read_all_lines

TAG = re.compile(r'<g id="(\d+)">(.*?)</g>')
ARTICLE = r"(?i:the|an?|der|die|das|den|dem|des|eine?[mnrs]?|les?|la|une?)"


def plain(text: str) -> str:
    return re.sub("</?g[^>]*>", "", text)


def widened(line: str) -> str:
    line = re.sub(rf'\b({ARTICLE} )(<g id="\d+">)', r"\2\1", line)
    return re.sub(r"</g>( [A-Z]{2,}\b| \d+\b)", r"\1</g>", line)


def measure(
    translator: zhuyi.Translator, sources: list[str], references: list[str], wide: bool
) -> str:
    right = counted = empty = 0
    outputs = translator.translate(sources)
    for source, reference, output in zip(sources, references, outputs, strict=True):
        given, found = dict(TAG.findall(source)), dict(TAG.findall(output))
        empty += sum(not plain(found.get(number, "")).strip() for number in given)
        for number, words in TAG.findall(reference):
            is_phrase = " " in words and " " in given.get(number, "")
            if (is_phrase or not wide) and re.search(
                rf"(?<!\w){re.escape(words)}(?!\w)", plain(output)
            ):
                counted += 1
                right += found.get(number) == words
    return f"{right} of {counted} ({right / counted:.1%}); {empty} empty"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--target-lang")
    asked = parser.parse_args()
    translator = zhuyi.load(asked.model, target_lang=asked.target_lang)
    sides = [read_all_lines(path) for path in (asked.source, asked.reference)]
    print("As given:", measure(translator, *sides, wide=False))
    print("Phrases:", measure(translator, *([*map(widened, side)] for side in sides), wide=True))
