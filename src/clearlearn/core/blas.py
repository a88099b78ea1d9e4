"""Holds BLAS to one thread while our own threads call it, however many fits run at once."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _Hold:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.before: list[int] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is process-wide, so the first caller sets it and the last one lifts it."""
    hold = _hold(os.getpid())
    with hold.lock:
        if hold.holders == 0:
            hold.before = [library.num_threads for library in _libraries()]
            _set_threads([1] * len(hold.before))
        hold.holders += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.holders -= 1
            if hold.holders == 0:
                _set_threads(hold.before)


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)


@cache
def _hold(process: int) -> _Hold:
    return _Hold()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers
