"""Results that come a piece at a time, as one file that exists only once it is whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from clearlearn.core.files import write_whole
from clearlearn.core.parts import scratch, scratch_space
from clearlearn.core.records import Finding
from clearlearn.report.sheets import is_parquet, table_bytes
from clearlearn.study.large.notes import Notes

Piece = tuple[pl.DataFrame, Iterable[Finding]]


@dataclass(frozen=True)
class Written:
    rows: int
    findings: tuple[Finding, ...]


def write_pieces(pieces: Iterable[Piece], out: str | os.PathLike[str]) -> Written:
    with rendered(pieces, os.fsdecode(out)) as (content, written):
        write_whole(out, content)
    return written


@contextmanager
def rendered(pieces: Iterable[Piece], name: str) -> Iterator[tuple[bytes | Path, Written]]:
    """The content of a file of this name: bytes, or a working file if there are several pieces."""
    rest = iter(pieces)
    first = list(islice(rest, 2))
    if len(first) == 1:
        frame, findings = first[0]
        content, escapes = table_bytes(frame, name)
        yield content, Written(len(frame), (*findings, *escapes))
        return
    with scratch() as folder:
        whole, files, rows, notes = folder / "whole", list[Path](), 0, Notes()
        for frame, findings in chain(first, rest):
            in_order = frame[first[0][0].columns]  # each file of a folder has its own order
            content, escapes = table_bytes(in_order, name, header=not rows)
            files.append(folder / str(len(files)) if is_parquet(name) else whole)
            with scratch_space(), files[-1].open("ab") as file:
                file.write(content)
            rows, notes = rows + len(frame), notes + Notes.of([*findings, *escapes])
        if is_parquet(name):
            scans = [pl.scan_parquet(file, glob=False) for file in files]
            with scratch_space():
                pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(whole)
        yield whole, Written(rows, notes.findings)
