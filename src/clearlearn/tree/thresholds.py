"""Thresholds that print short, and are exactly what the model tests."""

import numpy as np

from clearlearn.core.arrays import Floats

_TENS = np.array([float(10**power) for power in range(23)])  # each is exact in float64


def threshold_between(below: Floats, above: Floats) -> Floats:
    """A short decimal near each midpoint, with ``below <= threshold < above``.

    It is within a ten-thousandth of the gap from the midpoint. Where ``above`` is missing the
    threshold is infinite, which separates known values from missing ones.

    >>> threshold_between(np.array([0.1, 1.0]), np.array([0.2, np.nan]))
    array([0.15,  inf])
    """
    with np.errstate(all="ignore"):
        middle = below / 2 + above / 2
        digits = 4 - np.floor(np.log10(above - below))
        scale = _TENS[np.fmin(np.fmax(digits, 1), 22).astype(np.int64)]
        short = np.rint(middle * scale) / scale + 0.0
    middle = np.where((below <= middle) & (middle < above), middle, below)
    short = np.where((below < short) & (short < above), short, middle)
    return np.where(np.isnan(above), np.inf, short)
