"""The page's pictures, drawn by Matplotlib."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import clearlearn
from clearlearn import InputError, plot

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def shown(ax):
    """Drawing fails if a class such as $\\frac{$ is read as a formula."""
    ax.figure.canvas.draw()
    return " ".join(text.get_text() for text in ax.figure.findobj(Text)).replace("\\$", "$")


@pytest.mark.parametrize(
    ("picture", "model", "words"),
    [
        ("leaderboard", "tree", "tree (chosen)"),
        ("confusion_matrix", "tree", "$\\frac{$"),
        ("roc_curve", "tree", "$\\frac{$"),
        ("calibration", "tree", "observed"),
        ("complexity_curve", "tree", "Leaves"),
        ("learning_curve", "tree", "held-out rows"),
        ("tree", "tree", "<script>"),
        ("importances", "linear", "$x_1$"),
        ("coefficients", "linear", "$\\frac{$"),
        ("effect", "additive", "$x_1$"),
        ("class_profiles", "bayes", "=1+1"),
    ],
)
def test_a_study_is_drawn_on_the_given_axes(picture, model, words, study_of):
    ax = pyplot.subplots()[1]
    assert getattr(plot, picture)(study_of(model), ax=ax) is ax
    assert words in shown(ax)


def test_a_curve_is_the_model(study_of):
    model = study_of("additive").model
    term = model.model_.terms[model.term_names_.index("$x_1$")]
    x, y = plot.effect(model, "$x_1$").lines[-1].get_data()
    rows = np.zeros((len(x) // 2, model.n_features_in_))
    rows[:, term.axes[0].feature] = (x[::2] + x[1::2]) / 2
    np.testing.assert_allclose(y[::2], term.parts(rows)[-1])


def test_residuals_are_truth_minus_prediction(table, quick_fit):
    study = quick_fit(table, "$x_1$", model="linear")
    outcomes = study.trial.outcomes["linear"]
    x, y = plot.residuals(study).lines[0].get_data()
    np.testing.assert_allclose(np.sort(x + y), np.sort(outcomes.truth), atol=1e-12)
    assert "Truth minus prediction" in shown(plot.residual_histogram(study))


def test_tables_clusters_and_anomalies_are_drawn(table):
    odd = table.with_columns(table["$x_1$"].clone().scatter(5, 1e3))
    described, strange = clearlearn.describe_table(table, "=1+1"), clearlearn.find_anomalies(odd)
    clustered = clearlearn.cluster_table(table)
    for ax, words in [
        (plot.distribution(described, "$x_1$"), "$x_1$"),
        (plot.information_gains(described), "[bold]"),
        (plot.cluster_map(clustered), "Main direction"),
        (plot.cluster_sizes(clustered), "Cluster 0"),
        (plot.cluster_traits(clustered), "Cluster 0"),
        (plot.silhouettes(clustered), "Silhouette"),
        (plot.anomaly_map(strange), "flagged"),
        (plot.anomaly_scores(strange), "threshold"),
        (plot.anomaly_reasons(strange), "$x_1$"),
    ]:
        assert words in shown(ax)


def test_the_wrong_subject_is_refused_in_a_line(study_of):
    for draw, message in [
        (lambda: plot.tree(study_of("linear")), "needs a decision tree"),
        (lambda: plot.tree(clearlearn.DecisionTreeClassifier()), "Call fit"),
        (lambda: plot.coefficients(study_of("tree")), "needs a linear model"),
        (lambda: plot.residuals(study_of("tree")), "is for regression"),
        (lambda: plot.roc_curve(study_of("tree").model), "needs what clearlearn.fit returns"),
        (lambda: plot.cluster_map(study_of("tree")), "cluster_table returns, not a Study"),
        (lambda: plot.effect(study_of("additive"), "[bald]"), r"Did you mean '\[bold\]'"),
    ]:
        with pytest.raises(InputError, match=message):
            draw()
