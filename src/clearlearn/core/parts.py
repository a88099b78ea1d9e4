"""A table too large to hold at once, as parts that are made, used and let go one by one."""

import pickle
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from clearlearn.core.blocks import parallel_map, summed, thread_count, using_threads
from clearlearn.core.errors import InputError

Summary = tuple[Any, ...]


class Parts(ABC):
    """Parts in a fixed order. They may be on this machine or on a cluster's workers."""

    @abstractmethod
    def map(self, work: Callable[[Any], Any]) -> "Parts":
        """The result of the work on each part. Nothing runs yet."""

    @abstractmethod
    def kept(self) -> "Parts":
        """The same parts, made once and stored for many passes."""

    @abstractmethod
    def summed(self, summarise: Callable[[Any], Summary]) -> Summary:
        """One pass: each part's summary, added up in order."""

    @abstractmethod
    def __iter__(self) -> Iterator[Any]:
        """Each part, brought here, with only a few held at a time."""

    def gathered(self, work: Callable[[Any], Any]) -> list[Any]:
        """One pass: a small result for each part."""
        return self.summed(lambda part: ([work(part)],))[0]


class Place(Protocol):
    """Where parts are worked on."""

    def parts(self, items: Sequence[Any]) -> Parts:
        """A part for each item."""


@dataclass(frozen=True)
class Machine:
    """This process, with a scratch folder."""

    folder: Path
    most_threads: int

    def parts(self, items: Sequence[Any]) -> Parts:
        return _LocalParts(self, items, lambda item: item)

    def stored(self, part: Any) -> str:
        """Only this process's own folder is ever unpickled."""
        with scratch_space(), tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)
        return file.name


@dataclass(frozen=True)
class _LocalParts(Parts):
    machine: Machine
    items: Sequence[Any]
    make: Callable[[Any], Any]

    def map(self, work: Callable[[Any], Any]) -> Parts:
        return replace(self, make=lambda item: work(self.make(item)))

    def kept(self) -> Parts:
        return _LocalParts(self.machine, self.gathered(self.machine.stored), _loaded)

    def summed(self, summarise: Callable[[Any], Summary]) -> Summary:
        with using_threads(self._threads):
            return summed(lambda item: summarise(self.make(item)), self.items)

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self.items), self._threads):
            yield from parallel_map(self.make, self.items[start : start + self._threads])

    @property
    def _threads(self) -> int:
        return min(thread_count(), self.machine.most_threads)


def _loaded(path: str) -> Any:
    with Path(path).open("rb") as file:
        return pickle.load(file)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for working files, which go when the block ends."""
    with scratch_space():
        folder = tempfile.TemporaryDirectory(prefix="clearlearn-", ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name)


@contextmanager
def scratch_space() -> Iterator[None]:
    """Word a failure to write to the temporary folder."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep working files in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space, or set TMPDIR to a larger disk."
        ) from None
