"""JSON, Graphviz, ONNX's interface, and what is refused."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn import InputError

ODD = ["<script>", "O'Brien\"; --", "[bold]", "$x_1$", "=1+1", "a\\", "\\N &lt; {x|y}", "東京"]
ROWS = np.random.default_rng(0).normal(size=(60, 3))


def walk(tree, row):
    """The JSON's rules, as the manual states them."""
    node = tree["nodes"][0]
    while "feature" in node:
        value = row[tree["features"][node["feature"]]["column"]]
        taken = (branch["node"] for branch in node["branches"] if passes(branch, value))
        node = tree["nodes"][next(taken, node["otherwise"])]
    return node


def passes(branch, value):
    if value is None or "levels" in branch:
        return value in branch.get("levels", ())
    low, high = branch["above"], branch["up_to"]
    return (low is None or value > low) and (high is None or value <= high)


@pytest.mark.parametrize("splits", ["binary", "multiway"])
def test_the_json_alone_reproduces_predict(splits):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "x": random.choice([1, 2, 3, None], 300).tolist(),
            "c": random.choice([*ODD, None], 300).tolist(),
        }
    )
    model = clearlearn.DecisionTreeClassifier(splits=splits).fit(frame, random.choice(ODD, 300))
    tree = json.loads(clearlearn.to_json(model))
    leaves = [walk(tree, row) for row in frame.rows(named=True)]
    assert tree["classes"] == model.classes_.tolist()
    assert [leaf["prediction"] for leaf in leaves] == model.predict(frame).tolist()
    assert [leaf["probabilities"] for leaf in leaves] == model.predict_proba(frame).tolist()


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_odd_names_as_they_are():
    frame = pl.DataFrame(np.eye(len(ODD) + 1)[:, 1:], schema=ODD, orient="row")
    model = clearlearn.DecisionTreeClassifier().fit(frame, ["\x1b" + "long " * 4000, *ODD])
    source = clearlearn.to_dot(model)
    drawn = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    texts = {e.text for e in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")}
    assert texts >= {*ODD, *(f"{name} (p = 1)" for name in ODD)}
    assert "\x1b" not in source


def test_a_model_fitted_on_an_array_takes_one_matrix():
    import onnxruntime

    model = clearlearn.LogisticRegression().fit(ROWS, ROWS.argmax(axis=1))
    session = onnxruntime.InferenceSession(clearlearn.to_onnx(model).SerializeToString())
    for rows in (ROWS, ROWS[:1]):
        labels, chances = session.run(["prediction", "probabilities"], {"X": rows})
        assert labels.tolist() == model.predict(rows).tolist()
        np.testing.assert_allclose(chances, model.predict_proba(rows), 1e-12)


@pytest.mark.parametrize(
    ("learner", "export", "message"),
    [
        ("SVC", "to_sql", "support vector machine .* to SQL"),
        ("Perceptron", "to_onnx", "perceptron .* to ONNX"),
        ("KMeans", "to_sql", "k-means"),
        ("NaiveBayes", "to_onnx", "naive Bayes .* Export it to SQL"),
        ("LogisticRegression", "to_json", "linear model .* to JSON"),
        ("LogisticRegression", "to_dot", "linear model .* to Graphviz"),
    ],
)
def test_other_models_are_refused_by_name(learner, export, message):
    model = getattr(clearlearn, learner)().fit(ROWS, ROWS[:, 0] > 0)
    with pytest.raises(InputError, match=message):
        getattr(clearlearn, export)(model)


def test_free_text_and_unfitted_models_are_refused():
    frame = pl.DataFrame({"note": [f"please call me back about order {i}" for i in range(30)]})
    with pytest.raises(InputError, match="'note' as free text"):
        clearlearn.to_sql(clearlearn.NaiveBayes().fit(frame, np.arange(30) % 2))
    with pytest.raises(InputError, match="fitted"):
        clearlearn.to_sql(clearlearn.NaiveBayes())
