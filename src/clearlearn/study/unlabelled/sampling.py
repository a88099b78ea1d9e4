"""The ``sample`` command as a call: new rows that resemble a table's.

A mixture learns how the columns vary together. Each number that it draws is then turned into its
share of the mixture's own distribution, and read off the real column at that share. So a column
keeps its shape, range, precision and repeated values, whatever they are.
"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from clearlearn.anomaly.margins import learn_margins
from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.em import Problem, rough_mixture
from clearlearn.cluster.mixture import Mixture
from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import quoted, require
from clearlearn.core.parameters import generator, whole
from clearlearn.core.records import Finding
from clearlearn.core.schema import Feature, Schema
from clearlearn.probability.normal import Normal
from clearlearn.study.checks.names import Names, listed
from clearlearn.study.checks.roles import CONSTANT, EMPTY, Role
from clearlearn.study.checks.selection import DROPPED
from clearlearn.study.unlabelled.opening import open_unlabelled
from clearlearn.study.unlabelled.sources import Source, followers

MOST_CELLS = 200_000_000
_SIZES, _ROWS_PER_COMPONENT = (1, 2, 3, 5, 8, 12, 20, 32), 20
_MOST_ROWS, _WIDEST_FULL = 10_000, 100


@dataclass(frozen=True, eq=False)
class Sample:
    """New rows in the table's columns, from a mixture of so many ``components``."""

    frame: pl.DataFrame
    components: int
    findings: tuple[Finding, ...]


def sample_table(
    data: Any,
    n: int,
    *,
    drop: Names = (),
    keep: Names = (),
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> Sample:
    """Draw ``n`` new rows like those of a file or a frame. Identifiers and text are left empty.

    ``reading`` takes the options of ``read_table``.
    """
    n, random = whole("-n", n), generator(seed)
    opened = open_unlabelled(data, drop, keep, reading, verbatim=False)
    table, kept = opened.table, listed(keep)
    roles = [role for role in opened.roles if role.reason != DROPPED]
    most = MOST_CELLS // max(1, len(roles))
    require(n <= most, f"-n is {n:,}, and the limit for this table is {most:,}. Ask for fewer.")
    require(len(table.frame) > 1, f"{table.source} has one row, which a sample could only copy.")
    private = [r.name for r in roles if r.name not in kept and _names_rows(r, len(table.frame))]
    sources = [Source.of(table.frame[role.name]) for role in roles if role.name not in private]
    require(sources, f"{table.source} has no columns to draw from, but identifiers and free text.")
    logging.getLogger("clearlearn").info("Fitting a mixture")
    with using_threads(jobs):
        drawn, components = _draw(sources, n, random)
    frame = pl.DataFrame([drawn.get(r.name, table.frame[r.name].clear(n)) for r in roles])
    message = f"Left empty, as identifiers or free text: {quoted(private, 8)}."
    findings = [Finding("id", tuple(private), message)] if private else []
    return Sample(frame, components, (*table.findings, *findings))


def _names_rows(role: Role, n_rows: int) -> bool:
    """Stricter than for learning: text that seldom repeats is never copied, however little."""
    seldom_repeats = role.kind == "category" and 2 * role.distinct > n_rows - role.missing
    varied = role.distinct > 10 or role.distinct == n_rows - role.missing > 2
    return role.reason not in ("", CONSTANT, EMPTY) or (seldom_repeats and varied)


def _draw(
    sources: list[Source], n: int, random: np.random.Generator
) -> tuple[dict[str, pl.Series], int]:
    led = followers(sources)
    free = [j for j in range(len(sources)) if j not in led]
    quantities = [j for j in free if sources[j].is_quantity]
    gappy = [j for j in quantities if sources[j].has_gaps]
    levelled = [j for j in free if not sources[j].is_quantity]
    categories = [(sources[j].codes, len(sources[j].values)) for j in levelled]
    categories += [(sources[j].codes == 0, 2) for j in gappy]
    mixture = _fitted([sources[j].numbers for j in quantities], categories, random)
    matrix = mixture.draw(n, random)[0]

    codes = {j: matrix[:, len(quantities) + i].astype(int) for i, j in enumerate(levelled)}
    columns = {}
    for i, j in enumerate(quantities):
        weights = mixture.weights
        if j in gappy:
            place = len(levelled) + gappy.index(j)
            weights = weights * mixture.shares[:, mixture.spans[place].start]
            matrix[matrix[:, len(quantities) + place] == 1, i] = np.nan
        columns[j], codes[j] = sources[j].at(_shares(mixture, i, weights, matrix[:, i]))
    codes |= {j: table[codes[leader]] for j, (leader, table) in led.items()}
    columns |= {j: sources[j].values.gather(codes[j]) for j in codes if j not in columns}
    return {column.name: column for column in columns.values()}, len(mixture.weights)


def _fitted(
    numbers: list[Floats], categories: list[tuple[np.ndarray, int]], random: np.random.Generator
) -> Mixture:
    """Chosen by AIC, since the aim is a close density and not a count of groups."""
    columns = [*numbers, *(codes for codes, _ in categories)]
    matrix = np.column_stack(columns).astype(np.float64)
    matrix, width = matrix[spread_out(len(matrix), _MOST_ROWS)], len(numbers)
    matrix[:, :width] = learn_margins(matrix[:, :width]).warped(matrix[:, :width])
    features = [Feature("")] * width + [Feature("", "category", ("",) * k) for _, k in categories]
    full = width <= min(_WIDEST_FULL, len(matrix) / 3)
    problem = Problem(Schema(tuple(features), named=False), Cloud.of(matrix), full, scaled=True)
    sizes = [k for k in _SIZES if k == 1 or k * _ROWS_PER_COMPONENT <= len(matrix)]
    return rough_mixture(problem, sizes, random, penalty=2).mixture


def _shares(mixture: Mixture, i: int, weights: Floats, values: Floats) -> Floats:
    """The share of the mixture below each value of its number i, by way of a fine grid."""
    laws = Normal(mixture.means[:, i], np.sqrt(mixture.variances[:, i]))
    grid = np.sort(laws.mu + laws.sigma * np.linspace(-5, 5, 81)[:, None], axis=None)
    return np.interp(values, grid, laws.cdf(grid[:, None]) @ (weights / weights.sum()))
