"""On a small table, most of a command's time goes on importing libraries. These cut it."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def tuned_for_imports(command: Callable[[], int]) -> int:
    """Run the process's one command, and return its exit status."""

    def roomy() -> int:
        return command()

    # CPython keeps frames in chunks of 16 kB, and maps a new chunk for each call that crosses the
    # end of one: 50,000 times, if a deep import lands there. A huge frame brings a huge chunk.
    roomy.__code__ = roomy.__code__.replace(co_stacksize=2**16)
    # The libraries bring half a million lasting objects, and searching them for garbage is slow.
    gc.set_threshold(50_000)
    status = roomy()
    gc.freeze()
    return status


@contextmanager
def without_pandas() -> Iterator[None]:
    """scikit-learn imports pandas wherever it is installed, and no command has a use for it."""
    sys.meta_path.insert(0, _NoPandas)
    try:
        yield
    finally:
        sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None, /) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("pandas is not used here.", name=name)
