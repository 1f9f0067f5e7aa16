"""Write a small Chinese-to-English corpus by rule: numbers, dates and times in words.

python examples/numbers_corpus.py numbers.tsv
zhuyi train --corpus numbers.tsv --out numbers --minutes 1
zhuyi translate --model numbers 三百四十二 五月十七日 九点二十分
"""

import argparse
import random
from pathlib import Path

DIGITS = "零一二三四五六七八九"
SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
MONTHS = """January February March April May June July August September October November
December""".split()  # noqa: SIM905
IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth"}
IRREGULAR |= {"eight": "eighth", "nine": "ninth", "twelve": "twelfth"}


def chinese(number: int, leading: bool = True) -> str:
    """Below 10,000. A skipped place is one 零, and a leading 一十 is just 十."""
    for size, unit in ((1000, "千"), (100, "百"), (10, "十")):
        if number >= size:
            count, rest = divmod(number, size)
            head = unit if leading and (count, size) == (1, 10) else DIGITS[count] + unit
            gap = "零" if rest < size // 10 else ""
            return head + (gap + chinese(rest, leading=False) if rest else "")
    return DIGITS[number]


def english(number: int) -> str:
    if number < 20:
        return SMALL[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f" {SMALL[number % 10]}" if number % 10 else "")
    size, unit = (1000, "thousand") if number >= 1000 else (100, "hundred")
    count, rest = divmod(number, size)
    return f"{english(count)} {unit}" + (f" {english(rest)}" if rest else "")


def ordinal(number: int) -> str:
    *first, last = english(number).split()
    return " ".join([*first, IRREGULAR.get(last) or last.replace("ty", "tie") + "th"])


def pairs(count: int = 4000, seed: int = 0) -> list[tuple[str, str]]:
    chance = random.Random(seed)
    numbers = [*range(1000), *chance.sample(range(1000, 10000), 2000)]
    found = [(chinese(number), english(number)) for number in numbers]
    for month, name in enumerate(MONTHS, 1):
        for day in range(1, 29):
            found.append((f"{chinese(month)}月{chinese(day)}日", f"the {ordinal(day)} of {name}"))
    for hour in range(1, 13):
        for minute in range(1, 60):
            source = f"{chinese(hour)}点{chinese(minute)}分"
            found.append((source, f"{english(minute)} past {english(hour)}"))
    return chance.sample(found, min(count, len(found)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a toy Chinese-to-English corpus.")
    parser.add_argument("output", type=Path)
    rows = [f"{source}\t{target}\n" for source, target in pairs()]
    parser.parse_args().output.write_text("".join(rows), encoding="utf-8")
