"""``partial_fit``: one pass of online descent over each batch as it comes.

The first batch fixes the terms. Their means and spreads go on being updated, and the parameters are
restated in the new standard units before each pass, so the model itself does not jump.
"""

from dataclasses import replace

import numpy as np

from clearlearn.core.training import Training
from clearlearn.linear.census import learn_terms, updated_terms
from clearlearn.linear.design.choice import design_for
from clearlearn.linear.fitting import as_model
from clearlearn.linear.model import LinearModel
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.gradient_descent import Online
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.linear.statistics import evidence
from clearlearn.optimize.history import History, Minimum

_MOST_HISTORY = 1000


def fit_batch(model: LinearModel | None, batch: Training, options: Options) -> LinearModel:
    """The model after one more batch. The penalty is shared among all the rows seen so far."""
    penalty, rows, weight = options.penalty or 0.0, 0.0, 0.0
    if model is None:
        terms = learn_terms(batch, drop_reference=False, intercept=options.intercept)
    else:
        rows, weight = model.evidence.rows, model.evidence.weight
        terms = updated_terms(model.terms, weight, batch)
    design = design_for(batch, options, terms)
    theta = design.zeros()
    if model is not None:
        moved = (terms.mean - model.terms.mean)[terms.numbers]
        centre = model.centre + model.coefficients[:, terms.numbers] @ moved
        theta = design.from_user_units(centre, model.coefficients)
    blocks, seen = design.blocks(), weight + batch.total_weight
    online = Online(design, blocks, penalty / seen)
    # The rate falls slowly enough to go on learning, and fast enough for the noise to die out.
    shares = (1 + (rows + np.arange(len(batch))) / (15 * (design.n_dense + design.per_row))) ** -0.9
    random = np.random.default_rng([options.seed, int(rows)])
    theta = online.sweep(theta, options.learning_rate, shares, random)
    own_penalty = penalty * batch.total_weight / seen
    cost = online.checked_cost(
        PenalisedLoss(design, blocks, own_penalty), theta, options.learning_rate
    )
    found = Minimum.direct(theta, cost)
    gathered = evidence.gather(design, found, own_penalty, options, None)
    new = as_model(design, found, penalty, options, gathered)
    if model is None:
        return new
    unknown = {"loss": np.nan, "null_loss": np.nan}  # of rows that are gone
    gathered = replace(gathered, rows=rows + gathered.rows, weight=seen, **unknown)  # type: ignore[arg-type]
    return replace(new, evidence=gathered, history=_extended(model.history, new.history))


def _extended(old: History, new: History) -> History:
    """Older batches are thinned, so that a long stream takes bounded memory."""
    room = min(_MOST_HISTORY, 2 + 2**19 // new.parameters.size)
    kept = slice(None, None, 2 if len(old) >= room else 1)
    return History(
        np.append(old.steps[kept], old.steps[-1] + 1),
        np.append(old.cost[kept], new.cost),
        np.concatenate([old.parameters[kept], new.parameters]),
    )
