"""Timing clearlearn beside its peers, in one run, with the quality that each reaches."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

_MOST_RUNS = 7


@dataclass(frozen=True)
class Entrant:
    run: Callable[[], Any]
    quality: Callable[[Any], float]
    calls: int = 1  # how many times ``run`` does the work


@dataclass(frozen=True)
class Case:
    name: str
    ours: Entrant
    peers: dict[str, Entrant | None]  # None: not installed
    quality: str


def optional(module: str, name: str) -> Any:
    """A peer's class, or None if the peer is not installed."""
    try:
        return getattr(import_module(module), name)
    except ImportError:
        return None


def measure(entrant: Entrant, enough_seconds: float = 2.0) -> tuple[float, float]:
    """The best time of several runs, and the quality. A slow entrant runs once."""
    times: list[float] = []
    while len(times) < _MOST_RUNS and sum(times) < enough_seconds:
        start = time.perf_counter()
        result = entrant.run()
        times.append(time.perf_counter() - start)
    return min(times) / entrant.calls, entrant.quality(result)


def report(case: Case) -> None:
    """A ratio above 1 means that clearlearn is faster."""
    case.ours.run()  # compiles, or loads the kernel cache
    seconds, quality = measure(case.ours)
    print(f"{case.name}\n  {'clearlearn':14}{seconds:11.4g} s {'':9} {case.quality} {quality:.7g}")
    for name, peer in case.peers.items():
        if peer is None:
            print(f"  {name:14} not installed")
            continue
        theirs, quality = measure(peer)
        ratio = f"{theirs / seconds:8.2f}x"
        print(f"  {name:14}{theirs:11.4g} s {ratio} {case.quality} {quality:.7g}", flush=True)
    time.sleep(0.3)  # lets the peers' spinning threads go to sleep
