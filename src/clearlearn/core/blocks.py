"""Row blocks, and the threads that work on them.

Block boundaries depend on the data alone and summaries are added in block order, so a result never
depends on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from clearlearn.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def row_blocks(n_rows: int, rows_per_block: int) -> list[slice]:
    """Cut rows into the fewest blocks of near-equal size within the given size."""
    count = max(1, -(-n_rows // max(1, rows_per_block)))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def shared_blocks(n_rows: int, rows_per_block: int) -> list[slice]:
    """The same, but a handful of blocks becomes 2, 4 or 8, so that no thread is left idle."""
    count = len(row_blocks(n_rows, rows_per_block))
    count = 1 << (count - 1).bit_length() if count < 8 else count
    return row_blocks(n_rows, -(-n_rows // count))


def thread_count() -> int:
    """How many threads the calling thread may use."""
    return getattr(_local, "threads", 0) or _all_cores()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Limit the threads used inside. None keeps the limit; -1 is all cores, -2 all but one."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(
            f"The number of jobs cannot be {n_jobs!r}. Give 1 or more, or -1 for all cores."
        )
    before = getattr(_local, "threads", 0)
    if n_jobs is not None:
        _local.threads = n_jobs if n_jobs > 0 else max(1, _all_cores() + 1 + n_jobs)
    try:
        yield
    finally:
        _local.threads = before


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[work(item) for item in items]`` on the thread pool."""
    results: list[Any] = [None] * len(items)
    _share_out(lambda index: results.__setitem__(index, work(items[index])), len(items))
    return results


def summed(summarise: Callable[[Item], tuple[Any, ...]], blocks: Sequence[Item]) -> tuple[Any, ...]:
    """Add up each block's summary, part by part, in block order, holding only a few at a time.

    Blocks that are not in memory bring their own way of doing that.
    """
    if hasattr(blocks, "summed"):
        return blocks.summed(summarise)
    if len(blocks) == 1:
        return summarise(blocks[0])
    waiting: dict[int, tuple[Any, ...]] = {}
    total: tuple[Any, ...] = ()
    merged = 0
    lock = threading.Lock()

    def work(index: int) -> None:
        nonlocal total, merged
        summary = summarise(blocks[index])
        with lock:
            waiting[index] = summary
            while merged in waiting:
                parts = waiting.pop(merged)
                total = added(total, parts)
                merged += 1

    _share_out(work, len(blocks))
    return total


def added(total: tuple[Any, ...], more: tuple[Any, ...]) -> tuple[Any, ...]:
    """The sum of two summaries, part by part. An empty one stands for no rows."""
    if not (total and more):
        return total or more
    return tuple(a + b for a, b in zip(total, more, strict=True))


def _share_out(work: Callable[[int], None], count: int) -> None:
    """Run ``work(0) ... work(count - 1)``. The caller takes its share, so it sees Ctrl-C."""
    threads = min(thread_count(), count)
    if threads <= 1:
        for index in range(count):
            work(index)
        return
    tickets = iter(range(count))

    def take_tickets() -> None:
        try:
            with using_threads(1):
                for index in tickets:
                    work(index)
        finally:
            for _ in tickets:  # after an error, leave nothing for the other threads
                pass

    helpers = [_pool(os.getpid()).submit(take_tickets) for _ in range(threads - 1)]
    try:
        take_tickets()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(max(4, _all_cores()), thread_name_prefix="clearlearn")


@cache
def _all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
