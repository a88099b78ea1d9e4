"""Tables that are refused for their size, before they take the memory."""

from clearlearn.core import limits
from clearlearn.core.errors import InputError

# Past this many cells, a table must have at least this share of them in its file.
SMALL_GRID_CELLS, LEAST_FILLED = 3_000_000, 0.01


def check_width(source: str, width: int) -> None:
    """Refuse a table with too many columns."""
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}. Keep fewer."
        )


def check_held(source: str, size: int) -> None:
    """Refuse content of more bytes than are ever held in memory."""
    if size > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source} holds more than the limit of {limits.MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Use a sample of its rows."
        )


def check_ratio(source: str, packed: int, unpacked: int) -> None:
    """Refuse content that swells far more than real tables do."""
    for size, ratio in limits.MAX_UNPACKED_RATIOS.items():
        if unpacked > max(size, ratio * packed):
            raise InputError(
                f"{source} unpacks to more than the limit of {ratio} times its size. "
                "If you trust it, save it as a plain CSV file first."
            )


def check_cells(source: str, packed: int, cells: int) -> None:
    """Refuse too many typed cells. Each takes 8 bytes in memory, and at least one as text."""
    check_held(source, 8 * cells)
    check_ratio(source, packed, cells)


def check_spread(source: str, height: int, width: int, written: int, remedy: str) -> None:
    """Refuse a few cells that are spread over a vast grid, all of which would take memory."""
    if height * width > max(SMALL_GRID_CELLS, written / LEAST_FILLED):
        raise InputError(
            f"{source} spreads {written:,} cells over {height:,} rows and {width:,} columns, and "
            f"the limit is {1 - LEAST_FILLED:.0%} absent. {remedy}"
        )
