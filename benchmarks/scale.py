"""Large tables: the streamed `fit` command, and estimators beside Dask-ML on one cluster.

python -m benchmarks scale               beside Dask-ML
python -m benchmarks.scale 3 30 [--csv]  time and peak memory of `fit`, on millions of rows
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import clearlearn
from benchmarks.timing import Case, Entrant, optional

ROWS_PER_FILE = 500_000


def rows(seed):
    """17 numbers, 2 categories and the target."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(17, ROWS_PER_FILE)).round(3)
    shop, plan = random.integers(40, size=ROWS_PER_FILE), random.integers(3, size=ROWS_PER_FILE)
    score = x[0] + np.abs(x[1]) + (x[2] > 0.5) + x[3] * x[4] / 2 + shop % 3 / 2 - plan / 2 - 1
    return pl.DataFrame(x.T, [f"x{j}" for j in range(17)], orient="row").with_columns(
        shop="shop " + pl.Series(shop).cast(pl.String),
        plan=pl.Series(["free", "basic", "full"])[plan],
        y=(score + random.logistic(size=ROWS_PER_FILE) > 0).astype(np.int8),
    )


def whole_command(millions, as_csv, extra):
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "big.csv") if as_csv else Path(folder)
        for k in range(int(millions * 1e6 / ROWS_PER_FILE)):
            with (data if as_csv else data / f"{k}.parquet").open("ab") as file:
                rows(k).write_csv(file, include_header=not k) if as_csv else rows(k).write_parquet(
                    file
                )
        options = ["--target", "y", "--memory", "2GB", "--json", "--out", Path(folder, "m.clm")]
        command = [sys.executable, "-m", "clearlearn", "fit", data, *options, *extra]
        start, child = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.PIPE)
        printed, usage = child.stdout.read(), os.wait4(child.pid, 0)[2]
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    scores = {row["model"]: round(row["score"], 4) for row in json.loads(printed)["leaderboard"]}
    peak = usage.ru_maxrss / 1000
    print(
        f"{millions:g}M rows: {seconds:.0f} s, {cpu:.0f} s of CPU, {peak:.0f} MB at peak, {scores}"
    )


def cases():
    import dask.array as da
    from distributed import Client, LocalCluster, wait
    from sklearn.datasets import make_blobs, make_classification
    from sklearn.metrics import log_loss, pairwise_distances_argmin_min

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:

        def spread(values):
            blocks = [client.scatter(block) for block in np.split(values, 8)]
            shape = (len(values) // 8, *values.shape[1:])
            whole = da.concatenate([da.from_delayed(b, shape, values.dtype) for b in blocks])
            return wait(whole := whole.persist()) and whole

        X, y = make_classification(2_000_000, 20, n_informative=10, flip_y=0.1, random_state=0)
        lazy = spread(X), spread(y)

        def loss(model):
            return log_loss(y, 1 / (1 + np.exp(-X @ model.coef_.ravel() - model.intercept_)))

        ours = clearlearn.LogisticRegression(standardize=False)
        kind = optional("dask_ml.linear_model", "LogisticRegression")
        peers = {
            f"Dask-ML {solver}": kind and Entrant(partial(kind(solver=solver).fit, *lazy), loss)
            for solver in ("lbfgs", "newton")
        }
        yield Case("Dask logistic, 2M x 20", Entrant(partial(ours.fit, *lazy), loss), peers, "loss")

        points = make_blobs(2_000_000, 20, centers=20, cluster_std=8, random_state=0)[0]
        start, lazy = {"init": points[:20], "max_iter": 10, "tol": 0}, spread(points)

        def inertia(model):
            return np.mean(pairwise_distances_argmin_min(points, model.cluster_centers_)[1] ** 2)

        kind = optional("dask_ml.cluster", "KMeans")
        peers = {"Dask-ML": kind and Entrant(partial(kind(20, **start).fit, lazy), inertia)}
        ours = Entrant(partial(clearlearn.KMeans(20, **start).fit, lazy), inertia)
        yield Case("Dask k-means, 2M x 20, k = 20, 10 steps", ours, peers, "inertia")


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--csv"]
    sizes = [word for word in words if word.replace(".", "").isdecimal()]
    for size in sizes:
        whole_command(float(size), "--csv" in sys.argv, words[len(sizes) :])
