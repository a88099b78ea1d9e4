"""The page's pictures, one at a time, on Matplotlib axes.

A ``model`` is a fitted estimator, or a study, which stands for its chosen model.
"""

from typing import Any

from clearlearn.core.errors import require, suggestion
from clearlearn.core.parameters import whole
from clearlearn.plot import columns, effects, groups, outcomes, studies, weights
from clearlearn.plot.drawing import draw
from clearlearn.plot.trees import tree_diagram

_MAKERS = {
    "Study": "clearlearn.fit",
    "Description": "describe_table",
    "Clustering": "cluster_table",
    "Anomalies": "find_anomalies",
}


def leaderboard(study: Any, ax: Any = None) -> Any:
    """Each model's cross-validated score, with its 95% interval."""
    return draw(studies.leaderboard_bars(_result(study, "Study")), ax)


def confusion_matrix(study: Any, ax: Any = None) -> Any:
    """Held-out rows by true and by predicted class."""
    return draw(outcomes.confusion_grid(_held_out(study, True), list(study.classes)), ax)


def roc_curve(study: Any, ax: Any = None) -> Any:
    """The share of a class that is found against the share of other rows that is flagged."""
    return draw(outcomes.roc_chart(_held_out(study, True), list(study.classes)), ax)


def calibration(study: Any, ax: Any = None) -> Any:
    """Held-out probabilities against how often they came true."""
    return draw(outcomes.calibration_chart(_held_out(study, True), list(study.classes)), ax)


def residuals(study: Any, rows: bool = True, ax: Any = None) -> Any:
    """Held-out misses against the prediction: their quantiles and, with ``rows``, each one."""
    return draw(outcomes.residual_chart(_held_out(study, False), study.target, rows), ax)


def residual_histogram(study: Any, ax: Any = None) -> Any:
    """How large the held-out misses are."""
    return draw(outcomes.miss_histogram(_held_out(study, False)), ax)


def complexity_curve(study: Any, ax: Any = None) -> Any:
    """Training against held-out error, as the model is given more freedom."""
    curve = _result(study, "Study").curves.complexity
    require(curve, "This study has too few rows for a curve by complexity.")
    return draw(studies.complexity_chart(curve), ax)


def learning_curve(study: Any, ax: Any = None) -> Any:
    """Training against held-out score, as the chosen model is given more rows.

    For a fitted QLearning or Sarsa, it is the mean return of the training episodes.
    """
    if hasattr(type(study), "curve_"):
        from clearlearn.plot import mazes

        return mazes.learning_curve(study, ax)
    curve = _result(study, "Study").curves.learning
    require(curve, "A learning curve needs more rows, or a model that learns.")
    return draw(studies.learning_chart(curve), ax)


def importances(model: Any, most: int = 15, ax: Any = None) -> Any:
    """The columns that a model relies on most."""
    explanation = _explained(model, "importances", "a model that ranks its columns")
    return draw(weights.importance_bars(explanation.importances, most), ax)


def tree(model: Any, most_leaves: int = 12, ax: Any = None) -> Any:
    """A tree with its class shares. A larger one is cut where the fewest rows go."""
    require(hasattr(_record(model), "tree"), "This picture needs a decision tree.")
    return draw(tree_diagram(_record(model), most_leaves), ax)


def coefficients(model: Any, most: int = 20, output: int = 0, ax: Any = None) -> Any:
    """The strongest terms, with 95% intervals if the fit is unpenalised.

    With many classes, ``output`` is the position of the one to draw.
    """
    _explained(model, "coefficients", "a linear model")
    pictures = weights.coefficient_bars(_record(model), most)
    return draw(pictures[whole("output", output, 0, len(pictures) - 1)], ax)


def effect(model: Any, term: str | None = None, ax: Any = None) -> Any:
    """One term of an additive model, such as "age" or "age × sex". The default is the strongest."""
    whole = _explained(model, "effects", "an additive model")
    named = _pick({own.name: own for own in whole.effects}, term, "term")
    return draw(effects.effect_picture(whole, named), ax)


def class_profiles(model: Any, most: int = 20, ax: Any = None) -> Any:
    """What a naive Bayes model knows of each class."""
    return draw(effects.fact_grid(_explained(model, "facts", "a naive Bayes model"), most), ax)


def distribution(description: Any, column: str | None = None, ax: Any = None) -> Any:
    """One column of ``describe_table``'s result, with its fitted distribution."""
    drawable = {own.name: own for own in _result(description, "Description").columns if own.counts}
    return draw(columns.column_picture(_pick(drawable, column, "column with a distribution")), ax)


def information_gains(description: Any, ax: Any = None) -> Any:
    """What each column tells of the target."""
    target = _result(description, "Description").target
    require(target is not None, "Gains need a target: describe_table(data, target).")
    return draw(columns.gain_bars(description), ax)


def cluster_map(clustering: Any, ax: Any = None) -> Any:
    """The rows of ``cluster_table``'s result, flattened to two directions."""
    return draw(groups.cluster_chart(_result(clustering, "Clustering")), ax)


def cluster_sizes(clustering: Any, ax: Any = None) -> Any:
    """How many rows each cluster has."""
    return draw(groups.size_bars(_result(clustering, "Clustering").clusters), ax)


def cluster_traits(clustering: Any, cluster: int = 0, ax: Any = None) -> Any:
    """What sets one cluster apart."""
    clusters = _result(clustering, "Clustering").clusters
    return draw(groups.trait_bars(clusters[whole("cluster", cluster, 0, len(clusters) - 1)]), ax)


def silhouettes(clustering: Any, ax: Any = None) -> Any:
    """How distinct the clusters are, for each number of them that was tried."""
    tried = _result(clustering, "Clustering").tried
    require(tried, "Only one number of clusters was tried. Leave out k.")
    return draw(groups.silhouette_chart(clustering), ax)


def anomaly_map(anomalies: Any, ax: Any = None) -> Any:
    """The rows of ``find_anomalies``'s result, flattened to two directions."""
    return draw(groups.anomaly_chart(_result(anomalies, "Anomalies")), ax)


def anomaly_scores(anomalies: Any, ax: Any = None) -> Any:
    """The rows' scores, and the threshold."""
    return draw(groups.score_histogram(_result(anomalies, "Anomalies")), ax)


def anomaly_reasons(anomalies: Any, ax: Any = None) -> Any:
    """The columns that made rows strange."""
    return draw(groups.blame_bars(_result(anomalies, "Anomalies")), ax)


def _result(given: Any, kind: str) -> Any:
    name = type(given).__name__
    require(name == kind, f"This picture needs what {_MAKERS[kind]} returns, not a {name}.")
    return given


def _record(model: Any) -> Any:
    estimator = getattr(model, "model", model)
    require(hasattr(estimator, "model_"), "This picture needs a fitted model. Call fit first.")
    return estimator.model_


def _explained(model: Any, part: str, needed: str) -> Any:
    explanation = _record(model).explain()
    require(hasattr(explanation, part), f"This picture needs {needed}.")
    return explanation


def _held_out(study: Any, classes: bool) -> Any:
    study, task = _result(study, "Study"), "classification" if classes else "regression"
    require(study.task == task, f"This picture is for {task}, and the task is {study.task}.")
    return study.trial.outcomes[study.winner]


def _pick(choices: dict[str, Any], name: str | None, noun: str) -> Any:
    require(choices, f"There is no {noun} to draw.")
    name = next(iter(choices)) if name is None else name
    require(name in choices, f"There is no {noun} {name!r}. {suggestion(name, list(choices))}")
    return choices[name]
