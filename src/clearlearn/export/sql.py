"""A model as one SELECT over the raw columns."""

from collections.abc import Sequence
from typing import Any

from clearlearn.core.errors import require, suggestion
from clearlearn.core.levels import level_name
from clearlearn.export.dialects import DIALECTS
from clearlearn.export.formats import exportable
from clearlearn.export.sql_query import Query
from clearlearn.export.sql_scores import score_outputs
from clearlearn.export.sql_trees import tree_outputs
from clearlearn.tree.model import TreeModel


def to_sql(
    model: Any, table: str = "data", dialect: str = "sqlite", *, keep: Sequence[str] = ()
) -> str:
    """A query that gives ``prediction``, then ``p_<class>`` per class, for each row of a table.

    ``model`` is a fitted tree, linear, additive or naive Bayes estimator, or a study. ``table`` may
    be ``schema.name``. ``dialect`` is sqlite, duckdb or postgres. The ``keep`` columns, such as a
    key, come first in the result.
    """
    record = exportable(model, "SQL")
    known = DIALECTS.get("postgres" if dialect.lower() == "postgresql" else dialect.lower())
    require(known, f"There is no dialect {dialect!r}. {suggestion(dialect, list(DIALECTS))}")
    assert known is not None
    query = Query(known, table, [keep] if isinstance(keep, str) else keep)
    names = ["prediction", *(f"p_{level_name(label)}" for label in record.target.labels)]
    outputs = (tree_outputs if isinstance(record, TreeModel) else score_outputs)(query, record)
    return query.select(dict(zip(names, outputs, strict=True)))
