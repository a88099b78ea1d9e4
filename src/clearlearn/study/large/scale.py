"""Whether a table is held in memory or streamed, and where its pieces are worked on."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from clearlearn.core.errors import InputError, require
from clearlearn.core.limits import MAX_UNPACKED_BYTES
from clearlearn.core.parts import Machine, Place, scratch
from clearlearn.core.records import CellFormat, Finding
from clearlearn.core.stream import is_sampled
from clearlearn.tables import sources
from clearlearn.tables.cells import Texts
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.parquet_pieces import cell_count, parquet_pieces
from clearlearn.tables.pieces import Pieces, kind_of
from clearlearn.tables.reader import Table, open_table
from clearlearn.tables.streamed import Placed, cut, typed_pieces

Memory = int | str | None
Result = TypeVar("Result")

_HELD = 15  # the peak memory of a job in memory, for each byte of its table
_GZIP = 5
_PIECES = 100  # to a budget
_SMALLEST_PIECE, _LARGEST_PIECE = 2**18, 2**24
_WORKING = 25  # the memory that reading a piece takes, for each of its bytes
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@contextmanager
def pieces_if_large(
    data: Any, options: ReadOptions, known: list[str], memory: Memory, scheduler: str | None
) -> Iterator[Pieces | None]:
    """The table in pieces, or None if it fits in memory. Working files go when the block ends."""
    budget = _half_of_memory() if memory is None else bytes_in(memory)
    size = _streamable_size(data)
    if size is None:
        require(scheduler is None, "--scheduler needs a CSV file, or Parquet files, by path.")
    if size is None or (scheduler is None and size <= min(budget / _HELD, MAX_UNPACKED_BYTES)):
        yield None
        return
    piece = max(_SMALLEST_PIECE, min(budget // _PIECES, _LARGEST_PIECE))
    with ExitStack() as stack:
        place: Place
        if scheduler is None:
            place = Machine(stack.enter_context(scratch()), max(1, budget // (_WORKING * piece)))
        else:
            from clearlearn.core.workers import connected

            place = stack.enter_context(connected(scheduler))
        yield cut(os.fsdecode(data), options, known, place, piece)


def each_piece(
    work: Callable[[Table], Result],
    data: Any,
    known: Sequence[CellFormat],
    verbatim: Texts = (),
    *,
    unused: Sequence[str] = (),
    most_rows: int | None = None,
    memory: Memory = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Iterator[Result]:
    """The work's result for a table that is read as ``known`` says, or for each piece of it.

    Of a streamed table, only a uniform sample of about ``most_rows`` is worked on, and an
    ``unused`` column is text in a piece where it cannot be read.
    """
    options, found = ReadOptions(**reading), False
    with pieces_if_large(data, options, [c.name for c in known], memory, scheduler) as pieces:
        if pieces is None:
            yield work(open_table(data, options, known=known, verbatim=verbatim))
            return
        share = (most_rows or pieces.n_rows) / pieces.n_rows
        typed = typed_pieces(pieces, options, known, verbatim, unused)
        for results in typed.map(partial(_on, work, share)):
            found = found or bool(results)
            yield from results
        require(found, f"{pieces.source} has no rows of data. Check that it was saved in full.")


def _on(work: Callable[[Table], Result], share: float, placed: Placed | None) -> list[Result]:
    if placed is None:
        return []
    table = placed.table
    if share < 1:
        kept = is_sampled(placed.positions, share)
        said = Finding("sampled", (), f"A uniform sample of {share:.1%} of the rows was used.")
        frame, findings = table.frame.filter(kept), (*table.findings, said)
        table = replace(table, frame=frame, rows=table.rows[kept], findings=findings)
    return [work(table)] if len(table.rows) else []


def bytes_in(memory: int | str) -> int:
    """A size as people write it.

    >>> bytes_in("2GB"), bytes_in("1.5 MiB")
    (2000000000, 1572864)
    """
    found = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if not found:
        raise InputError(f"--memory takes a size such as 2GB or 500MB, not {memory!r}.")
    size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    require(size >= 1000, f"--memory {memory} is only {size:g} bytes. Add a unit, as in 2GB.")
    return int(size)


def _half_of_memory() -> int:
    """Of the machine or, if that is less, of the container. 4 GB where the system does not say."""
    if not hasattr(os, "sysconf"):
        return 4 * 10**9
    total, limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), _CONTAINER_LIMIT
    stated = limit.read_text().strip() if limit.is_file() else ""
    return min(total, int(stated) if stated.isdecimal() else total) // 2


def _streamable_size(data: Any) -> int | None:
    """About how many bytes its cells take, or None if it cannot be cut into pieces."""
    if not isinstance(data, str | os.PathLike) or (name := os.fsdecode(data)) == "-":
        return None
    path = Path(name).expanduser()
    with sources.opening(name, path):
        kind, size = kind_of(path), path.stat().st_size
    if kind == "parquet":
        return 8 * cell_count(parquet_pieces(name))
    return {"text": size, "gzip": _GZIP * size}.get(str(kind))
