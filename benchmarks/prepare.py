"""How preparation time and peak memory grow with the corpus, which is repeated to each size.

python benchmarks/prepare.py SOURCE TARGET [--pairs 450000 4500000]
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

from zhuyi.reading.lines import read_all_lines

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    asked = parser.parse_args()
    for count in asked.pairs:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "zhuyi", "train", "--steps=1", "--valid-size=10"]
            for side in ("source", "target"):
                lines = itertools.islice(itertools.cycle(read_all_lines(vars(asked)[side])), count)
                with Path(folder, side).open("w", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in lines)
                command.append(f"--{side}={folder}/{side}")
            started = time.perf_counter()
            process = os.posix_spawn(sys.executable, [*command, f"--out={folder}/out"], os.environ)
            _, status, usage = os.wait4(process, 0)
            seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / 1024
            if status:
                raise SystemExit("Training failed.")
            print(f"{count:,} pairs: {seconds:.0f} s to the end of step 1, peak {megabytes:.0f} MB")
