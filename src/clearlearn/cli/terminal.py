"""Results go to standard output; progress and warnings go to standard error."""

import json
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from clearlearn.core.files import pour
from clearlearn.core.records import Finding
from clearlearn.core.text import inert


def say(message: object) -> None:
    """One line on standard error."""
    print(inert(message), file=sys.stderr)


def warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        say(f"Note: {finding.message}")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def print_csv(content: bytes | Path) -> None:
    """A file or a pipe gets the bytes. A terminal gets control characters spelt out."""
    if sys.stdout.isatty():
        text = (content if isinstance(content, bytes) else content.read_bytes()).decode()
        content = "\n".join(map(inert, text.split("\n"))).encode()
    pour(content, sys.stdout.buffer)
    sys.stdout.buffer.flush()


@contextmanager
def progress(quiet: bool = False) -> Iterator[None]:
    """Show the library's progress: one changing line on a terminal, else a line per stage."""
    log, live = logging.getLogger("clearlearn"), sys.stderr.isatty()
    with ExitStack() as stack:
        handler = _Progress(_spinner(stack) if live else say)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.DEBUG if live else logging.WARNING if quiet else logging.INFO)
        raised = stack.enter_context(warnings.catch_warnings(record=True))
        yield
    for message in dict.fromkeys(str(warning.message) for warning in raised):
        say(f"Warning: {message}")


class _Progress(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        (say if getattr(record, "lasting", False) else self.show)(record.getMessage())


def _spinner(stack: ExitStack) -> Callable[[str], None]:
    from rich.console import Console
    from rich.text import Text

    status = stack.enter_context(Console(stderr=True).status("Reading"))
    return lambda message: status.update(Text(message))
