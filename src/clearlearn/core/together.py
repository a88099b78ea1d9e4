"""Several fits sharing each pass over the rows.

Each fit is written as if it were alone. It runs until it asks for a pass, and waits; when all have
asked, one pass answers them all. Threads only hold each fit's place: no two run at once.
"""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

from clearlearn.core.blocks import thread_count, using_threads

Ask = Callable[[Any], Any]


def together(
    fits: Sequence[Callable[[Ask], Any]], answer: Callable[[list[Any]], Sequence[Any]]
) -> list[Any]:
    """Each fit's result. ``answer`` takes a request from each waiting fit, in order."""
    turns = [_Turn(fit) for fit in fits]
    try:
        waiting = [turn for turn in turns if turn.resume(None)]
        while waiting:
            answers = zip(waiting, answer([turn.value for turn in waiting]), strict=True)
            waiting = [turn for turn, reply in answers if turn.resume(reply)]
    finally:
        for turn in turns:
            turn.inbox.put(_Abandoned())
    return [turn.value for turn in turns]


class _Abandoned(BaseException):
    """Unwinds a waiting fit after another has failed."""


class _Turn:
    def __init__(self, fit: Callable[[Ask], Any]) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self.outbox: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self.value: Any = None  # its request, and at last its result
        threading.Thread(target=self._run, args=(fit, thread_count()), daemon=True).start()

    def resume(self, reply: Any) -> bool:
        """Let the fit run on. True if it then asks for another pass."""
        self.inbox.put(reply)
        state, self.value = self.outbox.get()
        if state == "failed":
            raise self.value
        return state == "asks"

    def _run(self, fit: Callable[[Ask], Any], threads: int) -> None:
        try:
            self._reply()
            with using_threads(threads):
                self.outbox.put(("done", fit(self._ask)))
        except BaseException as error:
            self.outbox.put(("failed", error))

    def _ask(self, request: Any) -> Any:
        self.outbox.put(("asks", request))
        return self._reply()

    def _reply(self) -> Any:
        reply = self.inbox.get()
        if isinstance(reply, _Abandoned):
            raise reply
        return reply
