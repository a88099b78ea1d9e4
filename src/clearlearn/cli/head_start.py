"""Two cores for the first ``fit`` on a machine.

Numba compiles on one thread. While the command compiles the tree, which it needs first, this
module runs in a second process and leaves the other models' kernels in the disk cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numba.core import event

import clearlearn


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Start the second process if anything inside has to be compiled. It ends with the block."""
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _Starter(stack)))
        yield


class _Starter(event.Listener):
    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.started = stack, False

    def on_start(self, _: Any) -> None:
        if not self.started:
            self.started, quiet = True, subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__]
            second = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            self.stack.enter_context(second)
            self.stack.callback(second.terminate)

    def on_end(self, _: Any) -> None:
        """Nothing to do."""


if __name__ == "__main__":
    X = np.asfortranarray(np.random.default_rng(0).normal(size=(600, 3)))
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    for model in (clearlearn.LogisticRegression("cv"), clearlearn.AdditiveClassifier()):
        model.fit(X, y).predict_proba(X)
