"""From a path or standard input to bytes: unpacked, within the limits, and told apart."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from clearlearn.core import limits
from clearlearn.core.errors import InputError, suggestion
from clearlearn.tables.scans import count_byte, count_pair
from clearlearn.tables.sizes import check_held, check_ratio

STANDARD_INPUT = "-"
GZIP = b"\x1f\x8b"


def read_bytes(path: str, source: str) -> bytes:
    """The content of a file or of standard input, unpacked if it is gzipped."""
    with opening(source, Path(path)):
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read(limits.MAX_UNPACKED_BYTES + 1)
            check_held(source, len(data))
        else:
            file = Path(path).expanduser()
            check_held(source, file.stat().st_size)
            data = file.read_bytes()
    return _gunzip(data, source) if data.startswith(GZIP) else data


@contextmanager
def opening(source: str, path: Path) -> Iterator[None]:
    """Word a failure to read a file."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. {_nearby(path)}") from None
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, InputError):
            raise
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{source} cannot be opened: {reason}. Check the path.") from None


def _nearby(path: Path) -> str:
    try:
        remedy = suggestion(path.name, [other.name for other in path.parent.iterdir()])
    except OSError:
        remedy = ""
    return remedy if remedy.startswith("Did") else "Check the path."


def _gunzip(data: bytes, source: str) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    with unpacking(source), gzip.GzipFile(fileobj=packed) as stream:
        while block := stream.read(2**22):
            unpacked.write(block)
            check_held(source, unpacked.tell())
            check_ratio(source, packed.tell(), unpacked.tell())
    return unpacked.getvalue()


@contextmanager
def unpacking(source: str) -> Iterator[None]:
    """Word a failure to unpack a file."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise damaged(source, "gzip file") from None


def damaged(source: str, what: str) -> InputError:
    """The error for a binary file that its library cannot open."""
    return InputError(f"{source} is not a whole, readable {what}. Copy or save it again.")


def container(data: bytes) -> Literal["parquet", "workbook", "text"]:
    """The kind of file, by its first bytes: names often lie, and standard input has none."""
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:256]):
        return "parquet"
    return "workbook" if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def as_utf8(data: bytes, encoding: str, source: str) -> bytes:
    """Text in the given encoding, as UTF-8 with no byte-order mark and no bare CR line ends."""
    if not (encoding == "utf-8" and data.isascii()):  # which decoding would only copy
        with decoding(source, encoding, data):
            text = data.decode(encoding)
            data = (data if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)
    if b"\0" in data:
        row = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise InputError(
            f"{source}, row {row}: a NUL byte, so this is binary data or not {encoding} text. "
            "Save it as CSV, or give --encoding (such as utf-16-le)."
        )
    if b"\r" in data and count_byte(data, b"\r") != count_pair(data, b"\r\n"):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


@contextmanager
def decoding(source: str, encoding: str, data: bytes | None = None) -> Iterator[None]:
    """Word a failure to turn bytes into text, with its row if all the bytes are at hand."""
    try:
        yield
    except LookupError:
        raise InputError(
            f"--encoding {encoding!r} is not a known text encoding. Try utf-8, cp1252 or utf-16."
        ) from None
    except UnicodeError as error:
        if data is not None:
            row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            source = f"{source}, row {row}"
        raise InputError(
            f"{source}: the bytes are not {encoding} text. If this is a table, name its encoding "
            "with --encoding (such as cp1252 or utf-16)."
        ) from None
