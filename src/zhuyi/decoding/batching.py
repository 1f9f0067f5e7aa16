"""Run many sentences through an engine, in length-sorted batches, and keep their order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from zhuyi.decoding.engine import Engine

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_SHARED_TOKENS = 400  # less work than this isn't worth dealing out to several workers


def map_batches(
    engine: Engine,
    run: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    costs: Sequence[int],
) -> list[Result]:
    """`costs` are in the unit of `engine.batch_tokens`. Long batches start first."""
    limit = min(engine.batch_tokens, max(sum(costs) // engine.workers + 1, _MIN_SHARED_TOKENS))
    batches: list[list[int]] = []
    for index in sorted(range(len(items)), key=lambda index: -costs[index]):
        if not batches or (len(batches[-1]) + 1) * costs[batches[-1][0]] > limit:
            batches.append([])
        batches[-1].append(index)

    def run_batch(batch: list[int]) -> Sequence[Result]:
        return run([items[index] for index in batch])

    if engine.workers > 1 and len(batches) > 1:
        pool = ThreadPoolExecutor(engine.workers)
        try:
            outputs = list(pool.map(run_batch, batches))
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        outputs = [run_batch(batch) for batch in batches]
    by_index = {}
    for batch, results in zip(batches, outputs, strict=True):
        by_index.update(zip(batch, results, strict=True))
    return [by_index[index] for index in range(len(items))]
