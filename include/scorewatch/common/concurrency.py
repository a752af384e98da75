"""Run NumPy and Arrow operations, which release the GIL, in a thread pool."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from operator import call

from scorewatch.common.resources import read_resource_limits

RESOURCE_LIMITS = read_resource_limits()
# Each thread needs up to 1 GB for its temporaries, and more than 6 are bound by memory bandwidth.
THREAD_COUNT = max(min(RESOURCE_LIMITS.cpu_count, RESOURCE_LIMITS.memory_bytes // 10**9, 6), 1)


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each of `items` in a thread pool, and return the results in order."""
    items = list(items)
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        return list(pool.map(function, items))


def run_concurrently[R](row_count: int, *tasks: Callable[[], R]) -> list[R]:
    """Call `tasks` and return their results in order, using threads if `row_count` > 100,000.

    For fewer rows, the threads' overhead exceeds the time saved.
    """
    return map_parallel(call, tasks) if row_count > 100_000 else [task() for task in tasks]


def split_into_slices(row_count: int, size: int) -> list[slice]:
    """Return consecutive slices of length `size` that cover `row_count` rows.

    There is always at least one, so that empty input still gives a result of the right type.
    """
    return [slice(start, start + size) for start in range(0, max(row_count, 1), size)]
