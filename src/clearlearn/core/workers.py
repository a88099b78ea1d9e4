"""Parts on Dask's workers. Dask schedules, retries and spills; only summaries come back."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import added, using_threads
from clearlearn.core.errors import InputError, require
from clearlearn.core.parts import Parts, Summary

_FAN_IN = 16
_PATIENCE = 5  # seconds


@dataclass(frozen=True)
class DaskParts(Parts):
    """``delayed`` holds a Dask value for each part. The steps run as one task."""

    delayed: Sequence[Any]
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, work: Callable[[Any], Any]) -> "DaskParts":
        return replace(self, steps=(*self.steps, work))

    def kept(self) -> Parts:
        import dask

        return DaskParts(dask.persist(*self.tasks(), optimize_graph=False))

    def summed(self, summarise: Callable[[Any], Summary]) -> Summary:
        import dask

        level, add = self.map(summarise).tasks(), dask.delayed(_total, pure=False)
        while len(level) > 1:
            level = [add(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return level[0].compute(optimize_graph=False)

    def __iter__(self) -> Iterator[Any]:
        import dask

        tasks = self.tasks()
        for start in range(0, len(tasks), 4):
            yield from dask.compute(*tasks[start : start + 4], optimize_graph=False)

    def tasks(self) -> list[Any]:
        """The steps are one key of the graph, so each worker receives them once."""
        import dask

        if not self.steps:
            return list(self.delayed)
        steps, run = dask.delayed(_Steps(self.steps), pure=False), dask.delayed(_run, pure=False)
        return [run(steps, part) for part in self.delayed]


class _Steps:
    """Opaque to Dask, which would otherwise search it for tasks."""

    def __init__(self, steps: tuple[Callable[[Any], Any], ...]) -> None:
        self.steps = steps


def _run(steps: _Steps, part: Any) -> Any:
    """Dask already runs a task on each core."""
    with using_threads(1), one_blas_thread():
        return reduce(lambda value, step: step(value), steps.steps, part)


def _total(*summaries: Summary) -> Summary:
    return reduce(added, summaries)


class Cluster:
    """The workers of the current Dask client."""

    def parts(self, items: Sequence[Any]) -> Parts:
        import dask

        return DaskParts([dask.delayed(item, pure=False, traverse=False) for item in items])


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """Use a running cluster, and word its failures."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError("--scheduler needs Dask. Install clearlearn's dask extra.") from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', and give "
            "the address that it prints."
        ) from None
    with _without_dasks_tracebacks(), client:
        try:
            workers = client.nthreads()
            require(workers, f"{address} has no workers. Start some with 'dask worker {address}'.")
            yield Cluster()
        except KilledWorker:
            message = "Workers died again and again on one part. Give them more memory."
            raise InputError(message) from None
        except Exception as error:
            # A scheduler that goes between two passes shows as whatever the next call raises.
            cut_off = isinstance(error, CommClosedError | FutureCancelledError)
            if cut_off or (client.status != "running" and not isinstance(error, InputError)):
                raise InputError(f"The scheduler at {address} went away. Restart it.") from None
            raise


@contextmanager
def _without_dasks_tracebacks() -> Iterator[None]:
    """Its client logs one for each failure that is also raised, and so is worded here."""
    logging.getLogger("asyncio").addFilter(_is_not_an_abandoned_wait)  # logged when collected
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _is_not_an_abandoned_wait(record: logging.LogRecord) -> bool:
    return not record.exc_info or type(record.exc_info[1]).__name__ != "AllExit"
