"""Searches through a whole file's bytes, in blocks that stay in the processor's cache."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from clearlearn.core.blocks import parallel_map

BLOCK = 2**19
QUOTE, NEWLINE, ZERO = b'"\n0'


def _each_block(
    search: Callable[[np.ndarray], Any], data: bytes | memoryview, overlap: int = 0
) -> list[Any]:
    text = np.frombuffer(data, np.uint8)
    blocks = [text[at : at + BLOCK + overlap] for at in range(0, len(text), BLOCK)]
    return parallel_map(search, blocks)


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """As `bytes.count`, several times faster."""
    return int(sum(_each_block(lambda block: np.count_nonzero(block == byte[0]), data)))


def count_pair(data: bytes | memoryview, pair: bytes) -> int:
    """How often one byte directly follows another, overlaps included."""

    def count(block: np.ndarray) -> int:
        return int(np.count_nonzero((block[:-1] == pair[0]) & (block[1:] == pair[1])))

    return sum(_each_block(count, data, 1))


def may_have_leading_zeros(data: bytes, separator: str) -> bool:
    """Whether a cell may start with a zero and another digit."""

    def search(block: np.ndarray) -> bool:
        # Spaces and line ends sort before the quote.
        opens = (block[:-2] <= QUOTE) | (block[:-2] == ord(separator))
        return (opens & (block[1:-1] == ZERO) & (block[2:] - ZERO < 10)).any()

    return any(_each_block(search, data, 2)) or (data[:1] == b"0" and data[1:2].isdigit())


def has_padding(data: bytes) -> bool:
    """Whether any space is beside another, or at either end of a line."""
    pairs = (b"  ", b"\n ", b" \n", b" \r")
    return b" " in (data[:1], data[-1:]) or any(count_pair(data, pair) for pair in pairs)


def quotes_wrap_cells(data: bytes, separator: str) -> bool:
    """Whether quotes come in pairs, with a separator or a line end just outside each pair."""
    text, edges = np.frombuffer(data, np.uint8), f'{separator}\r\n"'.encode()
    before = [0, *accumulate(_each_block(lambda block: np.count_nonzero(block == QUOTE), data))]

    def wraps(index: int) -> bool:
        start, inside = index * BLOCK, before[index] % 2
        outside = np.flatnonzero(text[start : start + BLOCK] == QUOTE)
        outside[inside::2] += start - 1
        outside[1 - inside :: 2] += start + 1
        # At either end of the file the index is clipped to the quote itself, which passes.
        return not text.take(outside, mode="clip").tobytes().translate(None, edges)

    return before[-1] % 2 == 0 and all(parallel_map(wraps, range(len(before) - 1)))


def quotes_span_lines(data: bytes) -> bool:
    """Whether any line ends inside a pair of quotes."""
    text = np.frombuffer(data, np.uint8)
    quotes, line_ends = np.flatnonzero(text == QUOTE), np.flatnonzero(text == NEWLINE)
    return bool((np.searchsorted(quotes, line_ends) % 2).any())
