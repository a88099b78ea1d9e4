"""Tests and intervals, from the evidence that a fit kept."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks
from clearlearn.core.errors import require
from clearlearn.linear.model import LinearModel
from clearlearn.linear.statistics.summary import METHODS, NO_TESTS, Evidence, Summary


def summarise(model: LinearModel, level: float) -> Summary:
    evidence, labels = model.evidence, model.target.labels
    _check_level(level)
    table = np.column_stack([model.intercept, model.coefficients])
    table = table[1:] - table[0] if len(table) > 1 else table[0]
    names, shown = (
        ["(Intercept)", *model.terms.names(model.schema)],
        slice(not model.terms.intercept, None),
    )
    with np.errstate(all="ignore"):
        fit = (
            _logistic_fit(model) if labels else _least_squares_fit(evidence, model.terms.intercept)
        )
        if evidence.has_tests:
            fit |= _tests(
                table[..., shown],
                _errors(model).reshape(table.shape)[..., shown],
                _freedom(model),
                level,
            )
            counted = evidence.rank + (not labels)  # the residual variance counts, as in R
            fit["aic"] = 2 * counted - 2 * fit["log_likelihood"]
            fit["bic"] = float(np.log(evidence.rows)) * counted - 2 * fit["log_likelihood"]
            fit["df_residual"] = evidence.freedom
    notes = [(METHODS | NO_TESTS)[evidence.method]]
    if model.penalty and any(model.schema.n_levels):
        notes.append(
            "Every level has a term, so only the differences between levels mean anything."
        )
    if any(name.endswith(" is missing") for name in names):
        notes.append("No row was dropped for a gap: each column's gaps have a term of their own.")
    return Summary(
        model.target.name,
        labels[1:],
        labels[0] if labels else None,
        names[shown],
        table[..., shown],
        model.terms.references(model.schema),
        [names[term] for term in evidence.collinear],
        evidence.rows,
        level,
        notes=tuple(filter(None, notes)),
        **fit,
    )


def prediction_interval(model: LinearModel, matrix: Any, level: float, for_mean: bool) -> Floats:
    """Rows × (low, high), for a new row's value or for the mean of such rows."""
    evidence = model.evidence
    _check_level(level)
    require(
        evidence.has_tests, f"There are no intervals for this fit. {NO_TESTS.get(evidence.method)}"
    )
    predicted, root = model.outputs(matrix), _scaled_root(model)
    shaken = model.with_parameters(root[:, 0], root[:, 1:])
    blocks = row_blocks(matrix.shape[0], 2**20 // max(1, len(root)))
    variance = np.concatenate([(shaken.scores(matrix[rows]) ** 2).sum(axis=0) for rows in blocks])
    if not for_mean:  # the new row has the training rows' mean weight
        variance += evidence.variance * evidence.rows / evidence.weight
    half = stdtrit(evidence.freedom, (1 + level) / 2) * np.sqrt(variance)
    return predicted[:, None] + np.column_stack([-half, half])


def _check_level(level: float) -> None:
    require(0 < level < 1, f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def _freedom(model: LinearModel) -> float:
    return np.inf if model.target.labels else model.evidence.freedom


def _scaled_root(model: LinearModel) -> Floats:
    evidence = model.evidence
    per_variance = not model.target.labels and evidence.method == "classic"
    return evidence.root * np.sqrt(evidence.variance) if per_variance else evidence.root.copy()


def _errors(model: LinearModel) -> Floats:
    root = _scaled_root(model).reshape(model.evidence.rank, -1, len(model.terms) + 1)
    root[..., 0] = model.terms.at_zero(root)
    errors = np.sqrt((root**2).sum(axis=0))
    errors[:, model.evidence.collinear] = np.nan
    return errors


def _tests(estimates: Floats, errors: Floats, freedom: float, level: float) -> dict[str, Any]:
    half = stdtrit(freedom, (1 + level) / 2) * errors
    return {
        "std_errors": errors,
        "statistics": estimates / errors,
        "p_values": 2 * stdtr(freedom, -np.abs(estimates / errors)),
        "intervals": np.stack([estimates - half, estimates + half], axis=-1),
    }


def _least_squares_fit(evidence: Evidence, intercept: bool) -> dict[str, Any]:
    rows, loss, null = evidence.rows, np.float64(evidence.loss), np.float64(evidence.null_loss)
    likelihood = (evidence.log_weights - rows * (np.log(4 * np.pi * loss / rows) + 1)) / 2
    fit = {"log_likelihood": likelihood, "r_squared": 1 - loss / null}
    if evidence.has_tests:
        slopes = evidence.rank - intercept
        fit["sigma"] = np.sqrt(evidence.variance)
        fit["adj_r_squared"] = 1 - evidence.variance / (2 * null / (rows - intercept))
        if slopes and evidence.method == "classic":
            fit["f_statistic"] = 2 * (null - loss) / slopes / evidence.variance
            fit["model_p_value"] = fdtrc(slopes, evidence.freedom, fit["f_statistic"])
    return {name: float(value) for name, value in fit.items()}


def _logistic_fit(model: LinearModel) -> dict[str, Any]:
    evidence = model.evidence
    loss, null = evidence.loss, evidence.null_loss
    fit = {"log_likelihood": -loss, "deviance": 2 * loss, "null_deviance": 2 * null}
    slopes = evidence.rank - model.terms.intercept * (len(model.target.labels) - 1)
    if slopes and evidence.method == "classic":
        fit["model_p_value"] = float(chdtrc(slopes, max(0, 2 * (null - loss))))
    return fit | {"r_squared": 1 - loss / null if null else np.nan}
