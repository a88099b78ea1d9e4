"""A row's explanation reproduces its answer. Each kind of record is added up in its own way."""

import numpy as np
from pytest import approx
from scipy.special import softmax


def tree_path(why, model, row):
    assert why.prediction == model.predict(row)[0]
    if why.probabilities:
        assert list(why.probabilities.values()) == approx(model.predict_proba(row)[0])
    for step in why.steps:
        if isinstance(step.value, float):
            assert step.condition.low < step.value <= step.condition.high


def contributions(why, model, row):
    score = why.base + why.parts.sum(axis=1)
    if not why.outputs:
        assert score == approx(model.predict(row))
        return
    assert why.prediction == model.predict(row)[0]
    assert softmax(score) == approx(model.predict_proba(row)[0])


def score_parts(why, model, row):
    score = why.base + why.parts.sum()
    assert score == approx(why.score, abs=1e-5)
    if why.rival is None:
        assert score == approx(model.predict(row)[0], abs=1e-5)
    else:
        assert why.prediction == model.predict(row)[0]


def membership(why, model, row):
    assert why.cluster == model.predict(row)[0]
    if hasattr(model, "transform"):
        closeness = -(model.transform(row)[0] ** 2)
    else:
        closeness = np.log(model.predict_proba(row)[0])
    lead = closeness[why.cluster] - closeness[why.runner_up]
    assert why.base + sum(part.amount for part in why.parts) == approx(lead, abs=1e-8)


def verdict(why, model, row):
    assert why.anomaly == (model.predict(row)[0] == -1)
    assert why.rest + sum(part.amount for part in why.parts) == approx(-model.score_samples(row)[0])


def unmixed(why, model, row):
    assert why.parts.sum(axis=1) == approx(model.transform(row)[0])


CHECKS = {
    "Path": tree_path,
    "Contributions": contributions,
    "ScoreParts": score_parts,
    "Membership": membership,
    "Verdict": verdict,
    "UnmixedRow": unmixed,
}


def test_the_parts_of_an_explanation_give_the_prediction(subject):
    model, (new, _) = subject.fit(*subject.table()), subject.table(15, seed=1)
    explanations = model.explain(new)
    assert len(explanations) == len(new)
    for i, why in enumerate(explanations):
        CHECKS[type(why).__name__](why, model, new[i : i + 1])
