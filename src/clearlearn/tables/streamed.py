"""A table that is read piece by piece. A uniform sample settles how each column is read."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import require
from clearlearn.core.limits import MAX_CLASSES
from clearlearn.core.parts import Parts, Place, Summary
from clearlearn.core.records import CellFormat
from clearlearn.core.stream import is_sampled, sample_size
from clearlearn.tables.cells import Cells, Texts, needed_as_text
from clearlearn.tables.native import joined
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.parquet_pieces import parquet_pieces
from clearlearn.tables.pieces import Piece, Pieces, kind_of
from clearlearn.tables.reader import Table, typed_table
from clearlearn.tables.text_pieces import cut_text

_FEW_CODES, _FEW_WITNESSES = 12, 5
_POSITION, _ROW, _WITNESS = "\0position", "\0row", "\0witness"


@dataclass(frozen=True)
class Placed:
    """Typed rows, and each one's position in the whole table."""

    table: Table
    positions: Indices


def cut(path: str, options: ReadOptions, known: list[str], place: Place, size: int) -> Pieces:
    """Cut a file or a folder into pieces of about ``size`` bytes."""
    require(options.sheet is None, f"{path} is not a workbook. Leave out --sheet.")
    if kind_of(Path(path).expanduser()) != "parquet":
        return cut_text(path, options, known, place, size)
    found = parquet_pieces(path, size)
    n_rows, width = sum(piece.length for piece in found), max(piece.width for piece in found)
    return Pieces(path, place.parts(found), n_rows, width)


def typed_pieces(
    pieces: Pieces,
    options: ReadOptions,
    known: Sequence[CellFormat],
    verbatim: Texts = (),
    unused: Sequence[str] = (),
) -> Parts:
    """Each piece as ``Placed`` rows, read as ``known`` says, or None if it has no rows."""
    return pieces.parts.map(partial(_typed, options, tuple(known), verbatim, unused))


def _typed(
    options: ReadOptions,
    known: tuple[CellFormat, ...],
    verbatim: Texts,
    unused: Sequence[str],
    piece: Piece,
) -> Placed | None:
    cells = piece.read(needed_as_text(known, verbatim, ()))
    if cells.frame.is_empty():
        return None
    return Placed(typed_table(cells, options, known, verbatim, unused), cells.rows + piece.shift)


def sample_of(
    pieces: Pieces, options: ReadOptions, skip: Sequence[str] = (), target: str | None = None
) -> Placed:
    """One pass. To the sample are added the rows that prove it wrong about the whole: those with a
    class that it lacks, or with a second value for a column that it holds constant."""
    share = sample_size(pieces.n_columns) / pieces.n_rows
    drawn = pieces.parts.summed(partial(_draw, share, target))
    require(drawn, f"{pieces.source} has no rows of data. Check that it was saved in full.")
    packed, sources, separators = drawn
    rows = _with_witnesses(joined([pl.read_ipc(data) for data in packed], sources), target)
    positions = rows[_POSITION].to_numpy()
    numbers = rows[_ROW].to_numpy() if len(set(sources)) == 1 else positions + 1
    frame = rows.drop(_POSITION, _ROW, _WITNESS)
    cells = Cells(pieces.source, frame, numbers, pieces.findings, separators[0])
    return Placed(typed_table(cells, options, skip=skip), positions)


def _draw(share: float, target: str | None, piece: Piece) -> Summary:
    cells = piece.read(())
    if cells.frame.is_empty():
        return ()
    positions = cells.rows + piece.shift
    sampled, shown = is_sampled(positions, share), np.zeros(len(positions), bool)
    for column in cells.frame.select(~pl.selectors.nested() & ~pl.selectors.object()):
        if column.name == target:
            firsts = column.arg_unique().to_numpy()
            shown[firsts[: MAX_CLASSES + 1 if _may_be_classes(column) else 0]] = True
        elif column.head(1000).n_unique() <= 2:
            shown[column.arg_unique().head(_FEW_WITNESSES).to_numpy()] = True
    marks = {_POSITION: positions, _ROW: cells.rows, _WITNESS: ~sampled}
    rows = cells.frame.hstack(pl.DataFrame(marks)).filter(pl.Series(sampled | shown))
    # Filtered text would keep the whole piece's buffers alive. The older layout copies it.
    packed = io.BytesIO()
    rows.write_ipc(packed, compat_level=pl.CompatLevel.oldest())
    return [packed.getvalue()], [cells.source], [cells.separator]


def _may_be_classes(column: pl.Series) -> bool:
    top = column.drop_nulls().head(1000)
    digits = top.cast(pl.String).str.contains(r"^[^\p{L}]*\d[^\p{L}]*$")
    return top.n_unique() <= _FEW_CODES or 2 * digits.sum() < len(top)


def _with_witnesses(rows: pl.DataFrame, target: str | None) -> pl.DataFrame:
    kept = ~rows[_WITNESS].to_numpy()
    sample = rows.filter(pl.Series(kept))
    for column in rows.drop(_POSITION, _ROW, _WITNESS).select(~pl.selectors.nested()):
        seen, most = sample[column.name], _FEW_WITNESSES
        if column.name == target and _may_be_classes(seen):
            most = MAX_CLASSES + 1
        elif seen.drop_nulls().n_unique() > 1:
            continue
        new = column.is_first_distinct() & ~column.is_in(seen.unique().implode(), nulls_equal=True)
        kept[new.arg_true().head(most).to_numpy()] = True
    return rows.filter(pl.Series(kept))
