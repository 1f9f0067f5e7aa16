"""Run many sentences through an engine, in length-sorted batches, and keep their order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_SHARED_TOKENS = 400  # less work than this isn't worth dealing out to several workers


def map_batches(
    run: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    costs: Sequence[int],
    budget: int,
    workers: int,
) -> list[Result]:
    """A batch's size times its largest cost is about `budget`. Long batches start first."""
    batches: list[list[int]] = []
    left, room = sum(costs), 0
    smallest = min(budget // 3, max(left // workers, _MIN_SHARED_TOKENS))
    for index in sorted(range(len(items)), key=lambda index: -costs[index]):
        if room == 0:  # batches shrink towards the end, so that the workers finish together
            limit = min(budget, max(left // workers, smallest)) if workers > 1 else budget
            room = max(1, -(-limit // costs[index]))
            batches.append([])
        batches[-1].append(index)
        left, room = left - costs[index], room - 1

    def run_batch(batch: list[int]) -> Sequence[Result]:
        return run([items[index] for index in batch])

    if workers > 1 and len(batches) > 1:
        pool = ThreadPoolExecutor(workers, "zhuyi-batch")
        try:
            outputs = list(pool.map(run_batch, batches))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    else:
        outputs = [run_batch(batch) for batch in batches]
    by_index: dict[int, Result] = {}
    for batch, results in zip(batches, outputs, strict=True):
        by_index.update(zip(batch, results, strict=True))
    return [by_index[index] for index in range(len(items))]
