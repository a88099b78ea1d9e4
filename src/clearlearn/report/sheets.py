"""A frame as the bytes of a CSV, TSV or Parquet file."""

import gzip
import io

import polars as pl

from clearlearn.core.errors import counted, require
from clearlearn.core.records import Finding

# What a spreadsheet would run: a sign and then more than a plain number.
_FORMULA = r"^\s*[=@+\-]"
_NUMBER = r"\p{Sc}?(\d[\d.,'’\p{Zs}]*|[.,]\d+)([eE][+\-]?\d+)?[%\p{Sc}]?"
_HARMLESS = rf"^\s*([=@]|[+\-]+|[+\-]{_NUMBER})\s*$"
_UNWRITTEN = ("arrow", "feather", "json", "jsonl", "ndjson", "ods", "xls", "xlsb", "xlsm", "xlsx")


def table_bytes(frame: pl.DataFrame, name: str, header: bool = True) -> tuple[bytes, list[Finding]]:
    """The format follows the file's name. Parquet holds every value as it is."""
    buffer, suffix = io.BytesIO(), _suffix(name)
    require(
        suffix not in _UNWRITTEN or "." not in name,
        f"Cannot write {name} in that format. End its name with .csv, .tsv or .parquet.",
    )
    findings: list[Finding] = []
    if is_parquet(name):
        frame.write_parquet(buffer)
    else:
        frame, findings = _without_formulas(frame)
        frame.write_csv(buffer, separator="\t" if suffix == "tsv" else ",", include_header=header)
    content, packed = buffer.getvalue(), name.casefold().endswith(".gz") and not is_parquet(name)
    return gzip.compress(content, 6) if packed else content, findings


def is_parquet(name: str) -> bool:
    return _suffix(name) in ("parquet", "pq")


def _suffix(name: str) -> str:
    return name.casefold().removesuffix(".gz").rpartition(".")[2]


def _without_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[Finding]]:
    names, count = _escaped(pl.Series(frame.columns))
    columns = []
    for column, name in zip(frame, names, strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column, more = _escaped(column.cast(pl.String))
            count += more
        columns.append(column.alias(name))
    message = (
        f"Put an apostrophe before {counted(count, 'cell')} that a spreadsheet would run as a "
        "formula. To keep every value as it is, write a .parquet file."
    )
    return pl.DataFrame(columns), [Finding("escaped", (), message)] if count else []


def _escaped(cells: pl.Series) -> tuple[pl.Series, int]:
    runs = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + cells).zip_with(runs, cells) if runs.any() else cells, int(runs.sum())
