"""The coefficients at every strength of the penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.training import Training
from clearlearn.linear.design.choice import design_for
from clearlearn.linear.lasso.proximal_newton import LassoPath
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import logistic_paths
from clearlearn.linear.solvers.normal_equations import ridge_paths
from clearlearn.linear.tuning import exponent_range


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """One row per penalty, strongest first, in the user's units. Many classes add a middle axis."""

    terms: list[str]
    penalties: Floats
    coefficients: Floats
    intercepts: Floats


def coefficient_path(training: Training, options: Options, penalties: Any) -> CoefficientPath:
    """``penalties`` lists them, or is how many to spread over the range in which they matter."""
    design = design_for(training, options)
    blocks, solve = design.blocks(), None
    if options.sparsifies:
        solve = LassoPath(design, blocks, options)
    if np.ndim(penalties) == 0:
        weakest, _, strongest = exponent_range(design, solve)
        penalties = np.logspace(strongest, weakest, int(penalties))
    penalties = -np.sort(-np.array(penalties, np.float64))
    require(
        len(penalties) and penalties[-1] > 0, "A path needs one or more penalties, all above 0."
    )
    paths = logistic_paths if training.n_classes else ridge_paths
    at = solve or paths(design, blocks, [blocks], penalties[0], options)[0]
    rows = design.in_user_units(np.concatenate([at(penalty) for penalty in penalties]))
    if training.n_classes > 2:
        rows = rows.reshape(len(penalties), training.n_classes, -1)
    terms = design.terms
    return CoefficientPath(
        terms.names(training.data.schema), penalties, rows[..., 1:], terms.at_zero(rows)
    )
