"""Does the main job's 95% interval cover the truth, and does pure noise yield the baseline?

    python -m benchmarks.coverage [RUNS]

Each run draws a table, runs the main job on it, and scores the model that it returns on 50,000 new
rows: that is the truth. Boosting is left out, since it never takes part in the choice.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl

import clearlearn
from clearlearn.study.fitting import yardstick

SIZES = (100, 300, 1_000, 10_000)
NEW_ROWS = 50_000


def smooth(x):
    return x[0] + 0.7 * x[1] - 0.5 * x[2]


def boxes(x):
    return 3.0 * ((np.abs(x[0]) > 0.7) ^ (x[1] > 1)) - 1.5 + (x[2] > 0)


def between(x):
    return 0.6 * x[0] + 1.2 * (x[1] > 0) + 0.6 * x[2] * x[3] - 0.6


def labels(signal, shift=0.0):
    return lambda x, random: signal(x) + shift + random.logistic(size=x.shape[1]) > 0


def three_classes(x, random):
    return (1.3 * x[:3] + random.gumbel(size=x[:3].shape)).argmax(axis=0)


def values(signal, freedom=100):
    return lambda x, random: signal(x) + random.standard_t(freedom, x.shape[1])


PROBLEMS = {
    "smooth, AUC": (labels(smooth), "auc"),
    "boxes, AUC": (labels(boxes), "auc"),
    "weak, AUC": (labels(lambda x: smooth(x) / 3), "auc"),
    "12% positive, AUC": (labels(smooth, -2.6), "auc"),
    "mixed, accuracy": (labels(between), "accuracy"),
    "mixed, balanced accuracy": (labels(between, -1), "balanced_accuracy"),
    "smooth, log loss": (labels(smooth), "log_loss"),
    "boxes, F1": (labels(boxes, -1), "f1"),
    "3 classes, accuracy": (three_classes, "accuracy"),
    "smooth, R²": (values(smooth), "r2"),
    "boxes, R²": (values(boxes), "r2"),
    "heavy tails, RMSE": (values(between, 5), "rmse"),
    "mixed, MAE": (values(between), "mae"),
    "noise, AUC": (labels(lambda x: 0), "auc"),
    "noise, accuracy": (three_classes, "accuracy"),
    "noise, R²": (values(lambda x: 0), "r2"),
}


def draw(name, n_rows, random):
    x = random.normal(size=(8, n_rows))
    y = PROBLEMS[name][0](0 * x if name.startswith("noise") else x, random)
    return pl.DataFrame(x.T).with_columns(
        kind=pl.Series(list("abcde"))[random.integers(5, size=n_rows)], y=y
    )


def run(job):
    """Whether the interval covered the truth, whether the baseline won, and the score's error."""
    name, n_rows, seed = job
    yardstick.MOST_CLASSES = -1
    random = np.random.default_rng([seed, n_rows, list(PROBLEMS).index(name)])
    study = clearlearn.fit(draw(name, n_rows, random), "y", metric=PROBLEMS[name][1], jobs=1)
    truth = clearlearn.evaluate_table(study.model, draw(name, NEW_ROWS, random)).score
    return (
        study.interval[0] <= truth <= study.interval[1],
        study.winner == "baseline",
        study.score - truth,
    )


def main(runs):
    print(f"{runs} runs a cell ({runs // 5} at 10,000 rows): % covered, % baseline, mean error")
    print(f"{'':26}" + "".join(f"{size:>20,}" for size in SIZES))
    cells = {}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in PROBLEMS:
            for size in SIZES:
                jobs = [(name, size, seed) for seed in range(runs if size < 10_000 else runs // 5)]
                cells[name, size] = np.mean(list(pool.map(run, jobs)), axis=0)
            show(name, [cells[name, size] for size in SIZES])
    for title, start in (("all problems", ""), ("all noise", "noise")):
        names = [name for name in PROBLEMS if name.startswith(start)]
        show(title, [np.mean([cells[name, size] for name in names], axis=0) for size in SIZES])


def show(title, row):
    print(f"{title:26}" + "".join("{:8.0%}{:5.0%}{:+7.3f}".format(*c) for c in row), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
