"""Timing the commands on CSV files, in new processes, beside a pandas and scikit-learn script."""

import tempfile
from pathlib import Path

from benchmarks.commands import python
from benchmarks.sweep.features import OURS, SKLEARN
from benchmarks.sweep.results import SIZES, Result, rows_at
from benchmarks.sweep.shapes import N_TEST, named, table_of
from benchmarks.timing import measure

USUAL_ROWS = 1_000
IN_FILES = ("plain", "wide", "many classes", "many levels", "many ties", "mostly missing")
ON_EVERY_SHAPE = ("fit", "predict", "cluster", "anomalies")
PEER = Path(__file__).with_name("peer_script.py")


def jobs(folder):
    """For each: our arguments, and the peer script's command and learners."""
    data, model, out = (folder / name for name in ("table.csv", "model.clm", "out.csv"))
    fit = ("fit", data, "--target", "y", "--metric", "accuracy", "--out", model)
    unlabelled = (data, "--drop", "y", "--out", out)
    return {
        "fit": (fit, ("fit", "tree", "linear", "additive", "bayes")),
        "predict": (("predict", model, data, "--out", out), ("predict",)),
        "evaluate": (("evaluate", model, data), ("evaluate",)),
        **{
            f"fit --model {name}": ((*fit, "--model", name), ("fit", name))
            for name in ("tree", "linear", "additive", "bayes", "perceptron", "svm")
        },
        "cluster": (("cluster", *unlabelled, "-k", 4), ("cluster",)),
        "anomalies": (("anomalies", *unlabelled), ("anomalies",)),
        "sample": (("sample", *unlabelled, "-n", 10_000), ("sample",)),
        "describe": (("describe", data, "--target", "y"), ("describe",)),
    }


def write_table(path, shape, size):
    table = table_of(shape, rows_at(size, USUAL_ROWS))
    frame = named(table.X).round(4).assign(y=[f"class {k}" for k in table.labels])
    frame[:-N_TEST].to_csv(path, index=False)


def results(wanted, everything):
    """``predict`` and ``evaluate`` use the model of the ``fit`` before them, so it always runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / name for name in ("table.csv", "peer.pickle", "out.csv")]
        for shape in IN_FILES:
            for size in SIZES:
                cases = {
                    job: Result(job, "command", shape, "command line", size, {})
                    for job in jobs(folder)
                    if everything or shape == "plain" or job in ON_EVERY_SHAPE
                }
                chosen = {job for job, case in cases.items() if wanted(case)}
                chosen |= {"fit"} if chosen & {"predict", "evaluate"} else set()
                if chosen:
                    write_table(files[0], shape, size)
                for job, (ours, (command, *learners)) in jobs(folder).items():
                    if job in chosen:
                        entrants = cases[job].entrants
                        entrants[OURS] = measure(python("-m", "clearlearn", *ours, "--json"), 0.1)
                        theirs = python("-W", "ignore", PEER, command, *files, *learners)
                        entrants[SKLEARN] = measure(theirs, 0.1)
                        yield cases[job]
