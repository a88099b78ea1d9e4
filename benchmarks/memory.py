"""What `fit` adds to peak memory, beside the limit: twice the float64 input, plus 200 MB.

Each case runs in its own process. It needs Linux, which can reset a process's peak.
"""

import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import clearlearn

CASES = [
    ("DecisionTreeClassifier", {}),
    ("DecisionTreeClassifier", {"prune": "cv", "max_depth": 12}),
    ("LinearRegression", {}),
    ("LogisticRegression", {"penalty": "cv"}),
    ("AdditiveClassifier", {}),
    ("NaiveBayes", {}),
    ("KMeans", {"max_iter": 10}),
    ("Perceptron", {"max_iter": 5}),
    ("SVC", {"kernel": "linear"}),
    ("GaussianMixture", {"n_components": 4, "max_iter": 5}),
    ("FastICA", {"max_iter": 5}),
    ("AnomalyDetector", {}),
]
INPUTS = ("1M x 30", "1M x 30 frame", "3M x 4")


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def added(job):
    (name, options), form = job
    random = np.random.default_rng(0)
    X = random.normal(size=(3_000_000, 4) if form.startswith("3M") else (1_000_000, 30))
    model = getattr(clearlearn, name)(**options)
    y = X[:, :3].sum(axis=1) + random.normal(size=len(X))
    y = y > 0 if is_classifier(model) else y
    limit = 2 * X.nbytes / 1e6 + 200
    if form.endswith("frame"):
        X = pd.DataFrame(X + 100).add_prefix("x")
        if name != "FastICA":  # it takes numbers only
            X["x5"] = pd.Categorical(random.integers(50, size=len(X)))
    warnings.simplefilter("ignore")  # a few steps show the peak, but do not converge
    model.fit(X[:2000], y[:2000])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    model.fit(X, y)
    return f"{megabytes('VmHWM') - before:.0f} of {limit:.0f}"


def main():
    print(f"{'MB added by fit':50}" + "".join(f"{form:>17}" for form in INPUTS))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in CASES:
            cells = pool.map(added, [(case, form) for form in INPUTS])
            print(
                f"{getattr(clearlearn, case[0])(**case[1])!r:50}"
                + "".join(f"{c:>17}" for c in cells)
            )
