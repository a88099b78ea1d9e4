"""Searches through a whole file's bytes, in blocks that stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np

BLOCK = 2**18
QUOTE, NEWLINE, ZERO = b'"\n0'


def _blocks(data: bytes | memoryview, overlap: int) -> Iterator[np.ndarray]:
    text = np.frombuffer(data, np.uint8)
    return (text[at : at + BLOCK + overlap] for at in range(0, len(text), BLOCK))


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """As `bytes.count`, several times faster."""
    return sum(int(np.count_nonzero(block == byte[0])) for block in _blocks(data, 0))


def count_pair(data: bytes | memoryview, pair: bytes) -> int:
    """How often one byte directly follows another, overlaps included."""
    hits = ((block[:-1] == pair[0]) & (block[1:] == pair[1]) for block in _blocks(data, 1))
    return sum(int(np.count_nonzero(hit)) for hit in hits)


def may_have_leading_zeros(data: bytes, separator: str) -> bool:
    """Whether a cell may start with a zero and another digit."""
    for block in _blocks(data, 2):
        # Spaces and line ends sort before the quote.
        opens = (block[:-2] <= QUOTE) | (block[:-2] == ord(separator))
        if (opens & (block[1:-1] == ZERO) & (block[2:] - ZERO < 10)).any():
            return True
    return data[:1] == b"0" and data[1:2].isdigit()


def has_padding(data: bytes) -> bool:
    """Whether any space is beside another, or at either end of a line."""
    pairs = (b"  ", b"\n ", b" \n", b" \r")
    return b" " in (data[:1], data[-1:]) or any(count_pair(data, pair) for pair in pairs)


def quotes_wrap_cells(data: bytes, separator: str) -> bool:
    """Whether quotes come in pairs, with a separator or a line end just outside each pair."""
    text, edges, seen = np.frombuffer(data, np.uint8), f'{separator}\r\n"'.encode(), 0
    for index, block in enumerate(_blocks(data, 0)):
        outside = np.flatnonzero(block == QUOTE)
        outside[seen % 2 :: 2] += index * BLOCK - 1
        outside[1 - seen % 2 :: 2] += index * BLOCK + 1
        # At either end of the file the index is clipped to the quote itself, which passes.
        if text.take(outside, mode="clip").tobytes().translate(None, edges):
            return False
        seen += len(outside)
    return seen % 2 == 0


def quotes_span_lines(data: bytes) -> bool:
    """Whether any line ends inside a pair of quotes."""
    text = np.frombuffer(data, np.uint8)
    quotes, line_ends = np.flatnonzero(text == QUOTE), np.flatnonzero(text == NEWLINE)
    return bool((np.searchsorted(quotes, line_ends) % 2).any())
