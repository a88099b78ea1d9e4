"""Damaged and odd files of every format: each gives a table or a one-line InputError."""

import gzip
import io
import random
import re
import zipfile
from collections import Counter
from datetime import date, datetime

import polars as pl
import xlsxwriter

from clearlearn.core.errors import InputError
from clearlearn.core.parts import Machine
from clearlearn.tables import delimited
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.pieces import kind_of
from clearlearn.tables.reader import open_table
from clearlearn.tables.streamed import cut, sample_of, typed_pieces

FRAME = pl.DataFrame(
    {
        "n": range(40),
        "x": [at * 1.25 if at % 7 else None for at in range(40)],
        "word": ["yes", "no", 'a "b", c', "NA"] * 10,
        "day": [date(2024, 1 + at % 12, 1 + at % 28) for at in range(40)],
        "at": [datetime(2024, 1, 31, at % 24, at) for at in range(40)],
    }
)
TOKENS = [
    *',;\t|"\n\r .-%$(){}[]:é\0\ufeff', "\n\n", "\r\n", "0", "007", "1.234", "1,5", "1e999", "NA",
    "nan", "9" * 25, "Total", "Source: x", "3/4/2024", "2024-02-30", "0000-01-01", "2024 Q1",
    "13:30", "12 kg", "sep=;\n", "null", "true", "\\ud800", "XFD", "1048576", "-1", "n,x,word",
]  # fmt: skip
OPTIONS = [
    {"sep": " "}, {"sep": ";"}, {"header": True}, {"header": False}, {"decimal": ","},
    {"date_format": "%d/%m/%Y"}, {"encoding": "cp1252"}, {"encoding": "utf-16"},
]  # fmt: skip


def written(write, **options):
    content = io.BytesIO()
    write(content, **options)
    return content.getvalue()


def whole_files():
    return {
        "csv": written(FRAME.write_csv),
        "ssv": written(FRAME.write_csv, separator=";", decimal_comma=True, date_format="%d.%m.%Y"),
        "tsv": written(FRAME.write_csv, separator="\t", quote_style="never"),
        "txt": written(FRAME[:, :2].drop_nulls().write_csv, separator=" ", include_header=False),
        "jsonl": written(FRAME.write_ndjson),
        "json": written(FRAME.write_json),
        "parquet": written(FRAME.write_parquet, compression="uncompressed"),
        "pq": written(FRAME.write_parquet),
        "xlsx": written(FRAME.write_excel),
        "ods": written(FRAME[:8].to_pandas().to_excel, index=False, engine="odf"),
    }


def mutated(data, draw):
    for _ in range(draw.choice([1, 1, 2, 5])):
        at = draw.choice([0, len(data), *(draw.randrange(len(data) + 1) for _ in range(6))])
        token = draw.choice(TOKENS).encode()
        new, length = draw.choice(
            [
                (token, 0),
                (token, len(token)),
                (token * draw.randrange(50), 0),
                (draw.randbytes(1), 1),
                (b"", draw.choice([1, 10, 100, len(data)])),
            ]
        )
        data = data[:at] + new + data[at + length :]
    return data


def rezipped(data, change):
    """A workbook that is a sound archive, with a change to the XML of its cells."""
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(content, "w", 8) as new:
        for name in old.namelist():
            has_cells = name.endswith(("sheet1.xml", "sharedStrings.xml", "content.xml"))
            new.writestr(name, change(old.read(name)) if has_cells else old.read(name))
    return content.getvalue()


def damaged(data, draw):
    if data.startswith(b"PK") and draw.random() < 0.8:
        data = rezipped(data, lambda xml: mutated(xml, draw) if draw.random() < 0.6 else xml)
    else:
        data = mutated(data, draw)
    if draw.random() < 0.15:
        data = gzip.compress(data, mtime=0)
        return mutated(data, draw) if draw.random() < 0.3 else data
    return data


def read_whole(path, options, known=()):
    table = open_table(path, options, known=known)
    assert [cells.name for cells in table.formats] == table.frame.columns
    return len(table.rows)


def read_streamed(path, options, size=500):
    if kind_of(path) is None:
        return read_whole(path, options)
    pieces = cut(str(path), options, [], Machine(path.parent, 1), size)
    formats = sample_of(pieces, options).table.formats
    return sum(len(part.positions) for part in typed_pieces(pieces, options, formats) if part)


def outcome(read, *arguments):
    try:
        assert read(*arguments) > 0
    except InputError as error:
        message = str(error)
    else:
        return "read"
    assert "\n" not in message
    return message


def campaign(folder, seeds):
    """Counts of the files that were read and refused."""
    files, counts, known = whole_files(), Counter(), open_table(FRAME).formats
    for seed in seeds:
        draw = random.Random(seed)
        ending = draw.choice(list(files))
        path = folder / f"{seed}.{ending}"
        path.write_bytes(damaged(files[ending], draw))
        options = ReadOptions(**draw.choice(OPTIONS) if draw.random() < 0.2 else {})
        delimited.LARGE_BYTES = draw.choice([0, 2**20])
        way = draw.choice([(read_whole,), (read_whole, known), (read_streamed,)])
        counts[outcome(way[0], path, options, *way[1:]) == "read"] += 1
        path.unlink()
    return counts


def test_damaged_files_are_read_or_refused(capped, tmp_path):
    counts = capped(campaign, tmp_path, range(150))
    assert min(counts[True], counts[False]) > 25


def sheet_reaching(row, column):
    """With no declared extent, as some programs write it."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write(row, column, 3)
    return rezipped(content.getvalue(), lambda xml: re.sub(b"<dimension[^>]*>", b"", xml))


def swelling_files():
    """Small files that would each take gigabytes, with a word of the refusal."""
    run = (
        b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value="1" '
        b'office:value-type="float" table:number-columns-repeated="90"/></table:table-row>'
    )
    end = b"</table:table>"
    yield rezipped(whole_files()["ods"], lambda xml: xml.replace(end, run + end)), "absent"
    yield sheet_reaching(1_048_575, 16_383), "1,048,576 rows and 16,384 columns"
    yield rezipped(sheet_reaching(9, 1), lambda xml: xml.replace(b"B10", b"Total10")), "absent"
    yield b"a," * 999 + b"a\n" + b"1," * 999 + b"1\n" * 1_000_000, "absent"
    yield b"".join(b'{"k%d": 1}\n' % at for at in range(30_000)), "absent"
    yield gzip.compress(b"0\n" * 2**20) * 100, "700 times"
    yield gzip.compress(b"a,b\n1,") + gzip.compress(b"x" * 2**20) * 20, "a cell is longer"
    ones = pl.repeat(1, 3_200_000, dtype=pl.Int8, eager=True)
    yield written(pl.DataFrame({f"x{at}": ones for at in range(90)}).write_parquet), "200 times"
    long = pl.Series(["x" * 900_000], dtype=pl.Categorical).gather([0] * 20_000)
    yield written(long.to_frame().write_parquet), "8 GiB"


def refuse_swelling_files(path):
    for content, word in swelling_files():
        path.write_bytes(content)
        assert word in outcome(read_whole, path, ReadOptions())
    return True


def test_small_files_that_swell_are_refused(capped, tmp_path):
    assert capped(refuse_swelling_files, tmp_path / "table")
