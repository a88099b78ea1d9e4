"""The one error for bad input, and the phrases that its messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Input that the user can mend. The message is one line: where, what, and the remedy."""


class DataWarning(UserWarning):
    """Data that was usable, but not as it stood."""


def quoted(values: Iterable[object], most: int = 5) -> str:
    """List the first few values for a message.

    >>> quoted("abc", most=2)
    "'a', 'b' and 1 more"
    """
    texts = [str(value) for value in values]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(name: str, choices: Sequence[str]) -> str:
    """The remedy for an unknown name: the nearest choice, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {quoted(choices, most=12)}."


def require(condition: object, message: str) -> None:
    """Raise InputError unless the condition holds."""
    if not condition:
        raise InputError(message)
