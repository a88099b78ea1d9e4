"""What is predicted, and how much each training row counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, quoted, require
from clearlearn.core.limits import MAX_CLASSES

Label = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """The target's name and classes (none for regression), and how the main job scored it."""

    name: str = "y"
    labels: tuple[Label, ...] = ()
    dtype: str = "float64"
    positive: int | None = None
    metric: str | None = None

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.labels, self.dtype)

    def check(self) -> None:
        """Refuse a target that no fit could have made."""
        require(self.dtype in _DTYPES, "the classes have an unknown type")
        require(len(set(self.classes.tolist())) == len(self.labels), "classes repeat")
        textual = {isinstance(label, str) for label in self.labels}
        require(len(textual) <= 1, "the classes mix text with numbers")
        require(self.positive in (None, *range(len(self.labels))), "no such positive class")


_DTYPES = {"str", "object", *(np.dtype(code).name for code in "?bhilqBHILQefd")}


def learn_classes(y: Any, n_rows: int) -> tuple[Target, Indices]:
    """The sorted classes, and each row's position among them."""
    values = _vector(y, n_rows)
    if values.dtype.kind == "O":
        classes, codes = _distinct_objects(values)
    else:
        if values.dtype.kind == "f":
            _refuse_unknown(~np.isfinite(values))
        classes, codes = _distinct(values)
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in classes)
    odd = [v for v in labels if not isinstance(v, Label) or (isinstance(v, float) and v % 1)]
    if odd:
        raise InputError(
            f"Unknown label type: y holds continuous or other values ({quoted(odd, 3)}). Classes "
            "are whole numbers or text; use a regressor to predict a quantity."
        )
    require(
        len(labels) <= MAX_CLASSES,
        f"y has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. Group the rare ones.",
    )
    dtype = "str" if classes.dtype.kind in "UT" else classes.dtype.name
    return Target(_name(y), labels, dtype), codes


def positions_in(known: Target, other: Target) -> Indices:
    """Where each class of ``other`` is among the known ones."""
    codes = {label: code for code, label in enumerate(known.labels)}
    strangers = [label for label in other.labels if label not in codes]
    require(
        not strangers,
        f"y holds {quoted(strangers)}, unlike the first batch. List every class in classes=.",
    )
    return np.array([codes[label] for label in other.labels])


def learn_values(y: Any, n_rows: int) -> tuple[Target, Floats]:
    """A regression target as float64."""
    values = _vector(y, n_rows)
    try:
        numbers = np.require(values, np.float64, ["C", "W"])
    except (TypeError, ValueError):
        raise InputError(
            "y must hold a number in every row. For labels, use a classifier."
        ) from None
    _refuse_unknown(~np.isfinite(numbers))
    return Target(_name(y)), numbers


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Checked weights as a fresh array, or None for equal weights."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    require(
        weights.shape == (n_rows,),
        f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.",
    )
    bad = ~(np.isfinite(weights) & (weights >= 0))
    require(not bad.any(), f"sample_weight is negative or not finite at row index {bad.argmax()}.")
    require(weights.any(), "Every sample weight is zero. At least one must be positive.")
    return weights


def with_class_weights(
    weights: Floats | None, class_weight: Any, target: Target, codes: Indices
) -> Floats | None:
    """Multiply in ``class_weight``: None, "balanced", or a weight per label."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, dict):
        unknown = class_weight.keys() - set(target.labels)
        covered = all(label in class_weight for label in target.labels)
        require(covered or not unknown, f"class_weight names {quoted(unknown)}, not found in y.")
        factors = np.array([class_weight.get(label, 1.0) for label in target.labels])
    else:
        require(class_weight == "balanced", 'class_weight must be None, "balanced" or a dict.')
        totals = np.bincount(codes, weights, len(target.labels))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    return row_weights(factors[codes] * (1 if weights is None else weights), len(codes))


def _vector(y: Any, n_rows: int) -> np.ndarray:
    require(y is not None, "This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if values.ndim != 1 or values.dtype.kind == "c":
        from sklearn.utils import column_or_1d

        values = column_or_1d(values, warn=True)
    require(len(values) == n_rows, f"X has {n_rows} rows, but y has {len(values)}.")
    return values


def _name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def _distinct(values: np.ndarray) -> tuple[np.ndarray, Indices]:
    """Small whole numbers are counted, which is several times faster than sorting."""
    if values.dtype.kind in "biu" and values.min() >= 0 and values.max() <= MAX_CLASSES:
        codes = values.astype(np.int64)
        present = np.bincount(codes) > 0
        codes = codes if present.all() else (np.cumsum(present) - 1)[codes]
        return np.flatnonzero(present).astype(values.dtype), codes
    classes = np.unique(values)
    return classes, np.searchsorted(classes, values)


def _distinct_objects(values: np.ndarray) -> tuple[np.ndarray, Indices]:
    """Hashing, since sorting a million Python strings takes seconds."""
    cells = values.tolist()
    distinct = set(cells)
    gaps = {v for v in distinct if v is None or (not isinstance(v, str) and str(v) in _GAPS)}
    if gaps:
        _refuse_unknown(np.array([cell in gaps for cell in cells]))
    try:
        classes = sorted(distinct)
    except TypeError:
        raise InputError("y mixes text with other values. Give its labels one type.") from None
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
    return np.array(classes, object if isinstance(classes[0], str) else None), codes


_GAPS = ("nan", "<NA>", "NaT")


def _refuse_unknown(unknown: np.ndarray) -> None:
    if unknown.any():
        raise InputError(
            f"y is missing (NaN) or infinite at row index {unknown.argmax()}. Leave such rows out."
        )
