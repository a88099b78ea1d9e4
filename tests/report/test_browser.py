"""Pages as Chromium lays them out: on a desktop, on a phone, and at the width of A4 paper."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest

import clearlearn

CHROMIUM = shutil.which("chromium")
WIDTHS = {"desktop": 1280, "phone": 360, "print": 688}
PAGES = ["tree", "linear", "additive", "26 classes", "800 columns", "500 leaves", "description"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


def chromium(file, *options):
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
    ]  # fmt: skip
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it refuses to sandbox as root
    command = [CHROMIUM, *flags, f"--user-data-dir={file.parent / 'profile'}", *options]
    return subprocess.run(
        [*command, file.as_uri()], capture_output=True, text=True, timeout=300, check=True
    ).stdout


@pytest.fixture(scope="module")
def pages(study_of, quick_fit, table):
    random = np.random.default_rng(0)
    y = np.arange(780) % 26
    letters = pl.DataFrame(random.normal(size=(26, 4))[y] + random.normal(size=(780, 4)) / 3)
    wide = pl.DataFrame(random.normal(size=(60, 800))).with_columns(y=pl.nth(0) > 0)
    X = random.normal(size=(3000, 5))
    leafy = clearlearn.DecisionTreeRegressor(max_leaf_nodes=500).fit(X, X.prod(axis=1))
    letters = letters.with_columns(y=pl.Series([f"letter {chr(65 + k)}" for k in y]))
    return {name: study_of(name).to_html() for name in PAGES[:3]} | {
        "26 classes": quick_fit(letters, "y", model="bayes").to_html(),
        "800 columns": quick_fit(wide, "y", model="bayes", keep="column_0").to_html(),
        "500 leaves": f"<!DOCTYPE html><body style='margin: 0'>{leafy._repr_html_()}",
        "description": clearlearn.describe_table(table.hstack(wide[[0, 1, 2] * 100])).to_html(),
    }


@pytest.fixture(scope="module")
def measured(pages, tmp_path_factory):
    framed = [
        (f"{name}, {medium}", width, html.replace(f"@media {medium}", "@media all"))
        for name, html in pages.items()
        for medium, width in WIDTHS.items()
    ]
    file = tmp_path_factory.mktemp("browser") / "measure.html"
    harness = Path(__file__).with_name("measure.html").read_text()
    file.write_text(harness.replace("PAGES", json.dumps(framed).replace("<", "\\u003c")))
    return json.loads(unquote(re.search("<title>(.*?)</title>", chromium(file, "--dump-dom"))[1]))


@pytest.mark.parametrize("medium", WIDTHS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_legible(name, medium, pages, measured):
    seen = measured[f"{name}, {medium}"]
    assert len(pages[name].encode()) < 2_000_000
    assert seen["overflow"] <= 0
    assert seen["collisions"] == []
    assert seen["smallest"] >= (7 if medium == "print" else 9)
    assert 800 < seen["height"] < 12_000
    assert seen["fetched"] == seen["scripts"] == 0


def test_a_page_prints_on_a_few_sheets(pages, tmp_path):
    (tmp_path / "page.html").write_text(pages["26 classes"], "utf-8")
    chromium(tmp_path / "page.html", f"--print-to-pdf={tmp_path / 'page.pdf'}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 7
