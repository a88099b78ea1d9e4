"""Timing the estimators. A peer's time includes the encoder or imputer that it needs."""

import time
from functools import partial

from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from benchmarks.sweep.features import FEATURES, OURS, UNMIX
from benchmarks.sweep.results import SIZES, Result, rows_at
from benchmarks.sweep.shapes import N_TEST, forms, parts, table_of
from benchmarks.timing import Entrant, measure


def prepared(peer, takes, shape):
    if shape == "mostly missing" and "gaps" not in takes:
        return make_pipeline(SimpleImputer(), peer)
    if shape == "sparse" and "sparse" not in takes:
        return make_pipeline(FunctionTransformer(lambda X: X.toarray()), peer)
    if shape != "many levels":
        return peer
    encoder = OneHotEncoder(handle_unknown="ignore")
    if "codes" in takes:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        make_column_transformer((encoder, [0, 1, 2]), remainder="passthrough"), peer
    )


def timings(feature, table, shape, interface):
    """For fitting, and for answering the same rows: each entrant's seconds and held-out quality."""
    task, (X, held_out) = feature.task, parts(table, shape, interface)
    y = task.target and getattr(table, task.target)[:-N_TEST]
    fits, answers = {}, {}
    for name, model in feature.models(table).items():
        if model is None:
            continue
        if name == OURS:
            if not get_tags(model).input_tags.sparse and shape == "sparse":
                model = prepared(model, set(), shape)
            getattr(clone(model).fit(X, y), task.method)(held_out)  # loads the kernels
        else:
            model = prepared(model, feature.peers_take, shape)
        try:
            seconds, _ = measure(Entrant(partial(model.fit, X, y), lambda _: 0), 0.15)
            answer = getattr(model, task.method)
            quality = task.quality(table, answer(held_out))
            answers[name] = measure(Entrant(partial(answer, X), lambda _: 0), 0.03)[0], quality
        except ValueError:
            if name == OURS:
                raise
            continue  # a peer that refuses this input
        fits[name] = seconds, quality
        time.sleep(0.03)  # lets spinning threads go to sleep
    return fits, answers


def results(wanted, everything):
    for shape, interface in forms(everything):
        for size in SIZES:
            for name, feature in FEATURES.items():
                if feature.task is UNMIX and shape in ("many levels", "mostly missing"):
                    continue  # ICA takes complete numbers only
                if feature.task.target == "values" and shape == "many classes":
                    continue
                case = Result(name, "fit", shape, interface, size, {})
                if wanted(case):
                    table = table_of(shape, rows_at(size, feature.usual_rows))
                    found = timings(feature, table, shape, interface)
                    for step, entrants in zip(("fit", "predict"), found, strict=True):
                        yield Result(name, step, shape, interface, size, entrants)
