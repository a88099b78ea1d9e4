"""Fitting as servers and batch systems do it."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import clearlearn


def answers(subject):
    return subject.fitted_outputs(*subject.table())


def test_fits_in_several_threads_at_once_change_nothing(defaults):
    with ThreadPoolExecutor(4) as pool:
        at_once = list(pool.map(answers, defaults * 2))
    np.testing.assert_equal(at_once, list(map(answers, defaults)) * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_a_fork_changes_nothing(defaults):
    def on_many_rows(subject):
        """Enough to use the thread pool, which a fork leaves without its threads."""
        X, y = subject.numbers(3000 if hasattr(subject.estimator, "kernel") else 40_000, 6)
        options = {"max_depth": 1} if hasattr(subject.estimator, "time_limit") else {}
        return subject.outputs(subject.fit(X, y, n_jobs=2, **options), X[:100])

    before, context = list(map(on_many_rows, defaults)), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(list(map(on_many_rows, defaults))))
    child.daemon = True
    child.start()
    np.testing.assert_equal(results.get(timeout=200), before)


@pytest.mark.skipif(sys.platform != "linux", reason="relies on where Linux keeps caches")
def test_an_install_with_nowhere_to_write_fits_saves_and_draws(tmp_path):
    """A file in each cache folder's place stops even root from writing there."""
    install, blocked = tmp_path / "install", tmp_path / "blocked"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(clearlearn.__file__).parent, install / "clearlearn", ignore=skipped)
    for cache in [*(p.with_name("__pycache__") for p in install.rglob("__init__.py")), blocked]:
        cache.touch()
    before = set(install.rglob("*"))
    (tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{i % 9},{i % 9 + i % 4}.5\n" for i in range(60))
    )
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_", "MPL"))}
    environment = kept | {"PYTHONPATH": str(install), "HOME": str(blocked)}
    command = [
        sys.executable,
        "-m",
        "clearlearn",
        "fit",
        "t.csv",
        "--target",
        "y",
        "--model",
        "linear",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert clearlearn.load(tmp_path / "t.clm").coef_ == pytest.approx([1], abs=0.1)
    assert "<svg" in (tmp_path / "t.html").read_text()
    assert set(install.rglob("*")) == before
