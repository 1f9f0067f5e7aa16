"""How long `zhuyi translate` takes for one sentence, from the command's start to its end.

python benchmarks/startup.py "A man rides a bicycle." [options of zhuyi translate]

The first run has an empty cache, so it converts the weights. The model must be on the machine.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

RUNS = 9


def seconds(cache: str) -> float:
    command = [sys.executable, "-m", "zhuyi", "translate", "--offline", *sys.argv[1:]]
    started = time.perf_counter()
    subprocess.run(
        command, env=os.environ | {"ZHUYI_CACHE": cache}, capture_output=True, check=True
    )
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (seconds(cache) for _ in range(1 + RUNS))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"First run {first:.2f} s; then {statistics.median(later):.2f} s. Peak {peak:.0f} MB.")


if __name__ == "__main__":
    main()
