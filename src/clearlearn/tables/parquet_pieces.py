"""A Parquet file, or a folder of them, as pieces."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from clearlearn.core.errors import require
from clearlearn.tables import frames
from clearlearn.tables.cells import Cells, Texts
from clearlearn.tables.native import joined
from clearlearn.tables.sizes import check_cells


@dataclass(frozen=True)
class ParquetPiece:
    """``keys`` come from folders named like ``year=2024``."""

    path: str
    source: str
    keys: tuple[tuple[str, str], ...]
    offset: int
    length: int
    width: int
    shift: int

    def read(self, texts: Texts = ()) -> Cells:
        with frames.reading_parquet(self.source):
            scan = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            frame = scan.slice(self.offset, self.length).collect()
        keys = (pl.lit(value).alias(key) for key, value in self.keys if key not in frame.columns)
        cells = frames.parquet_cells(frame.with_columns(keys), self.source)
        return replace(cells, rows=cells.rows + self.offset)


def parquet_pieces(path: str, size: float = np.inf) -> list[ParquetPiece]:
    """Of one file, or of every Parquet file under a folder, in the order of their names."""
    top, pieces, position = Path(path).expanduser(), [], 0
    for file in _parquet_files(top) if top.is_dir() else [top]:
        with frames.reading_parquet(str(file)):
            scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
            n_rows, width = frames.parquet_shape(scan, str(file), file.stat().st_size)
        folders = (name.partition("=") for name in file.relative_to(top).parts[:-1])
        keys = tuple((unquote(key), _key(value)) for key, equals, value in folders if equals)
        step = int(np.clip(size / (8 * max(1, width)), 1000, 2**62))
        for at in range(0, n_rows, step):
            extent = at, min(step, n_rows - at), width + len(keys), position - 1
            pieces.append(ParquetPiece(str(file.resolve()), str(file), keys, *extent))
        position += n_rows
    require(pieces, f"{path} holds no Parquet file with rows. Name a file, or another folder.")
    return pieces


def cell_count(pieces: list[ParquetPiece]) -> int:
    return sum(piece.length * piece.width for piece in pieces)


def read_folder(path: str) -> Cells:
    """Every Parquet file under a folder, as one table."""
    pieces = parquet_pieces(path)
    check_cells(path, sum(Path(piece.path).stat().st_size for piece in pieces), cell_count(pieces))
    files = [piece.read() for piece in pieces]
    frame = joined([cells.frame for cells in files], [cells.source for cells in files])
    return Cells(path, frame, np.arange(len(frame)) + 1, files[0].findings)


def _key(text: str) -> str:
    return "" if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)


def _parquet_files(folder: Path) -> list[Path]:
    """Names that start with . or _ are a writer's own. Part 2 comes before part 10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq", ".parq")
        and file.is_file()
        and not any(n[0] in "._" and "=" not in n for n in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
