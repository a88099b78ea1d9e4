import re
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.report.notebook import model_html

MODELS = ["tree", "linear", "additive", "bayes", "perceptron"]


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    size, age = random.uniform(50, 200, 300), random.uniform(0, 90, 300)
    price = 3 * size + random.normal(0, 30, 300)
    size[7], price[7] = 123.456789, 9000
    return pl.DataFrame({"size": size, "age": age, "price": price})


def assert_inert(page):
    assert not {"script", "img", "link", "iframe", "a", "object"} & set(page.tags)
    for name, value in page.attributes:
        assert not name.startswith("on") and name not in ("src", "href")
        assert not re.search(r"\b(nan|inf)\b|url\(", value or "")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rows", [False, True])
def test_names_stay_text_and_nothing_is_fetched(model, rows, study_of, parse, awkward):
    html = study_of(model).to_html(rows)
    page = parse(html)
    assert_inert(page)
    assert not re.search(r"https?:|@import|url\(", html)
    for name in [*awkward, "<img src=x>", "Predicting </title><b>y", "顧客の年間購入金額"]:
        assert name in page.text


def test_the_answer_comes_first(houses, parse):
    study = clearlearn.fit(houses.filter(pl.col("price") < 9000), "price", model="linear")
    opening, rest = parse(study.to_html()).text.split("How the models compare")
    assert "Chosen: linear (as asked)" in rest
    assert "A linear model predicts 'price', from 'size'" in opening
    assert f"explains about {study.score:.0%} of the variation" in opening
    assert "What to distrust" in opening
    for entry in study.leaderboard:
        assert f"{entry.score:z.3f}" in opening or entry.model == "linear"
        assert "{:z.3f} to {:z.3f}".format(*entry.interval) in rest
    for title in ("residuals", "Error by complexity", "number of rows", "How the table was read"):
        assert title in rest


def test_a_leak_is_among_the_first_things_said(houses, quick_fit, parse):
    leaky = houses.with_columns(tax=pl.col("price") / 10)
    text = parse(quick_fit(leaky, "price", model="linear").to_html()).text
    assert text.index("What to distrust") < text.index("leak") < text.index("How the models")


def test_rows_show_only_when_asked(houses, quick_fit, parse):
    study = quick_fit(houses, "price", model="linear", metric="mae")
    assert "123.456789" not in study.to_html() + study._repr_html_()
    assert 'class="dots" color' not in study.to_html()
    assert re.search(r"8\s*9,000.{3,8}123\.456789", parse(study.to_html(rows=True)).text)


def test_a_mistake_keeps_its_row_number_after_a_row_with_no_target(houses, quick_fit, parse):
    gappy = houses.with_columns(houses["price"].clone().scatter(0, None))
    text = parse(quick_fit(gappy, "price", model="linear", metric="mae").to_html(rows=True)).text
    assert re.search(r"8\s*9,000.{3,8}123\.456789", text)


def test_support_vectors_are_rows(houses):
    X = houses.drop("price")
    machine = clearlearn.SVR(C=1e4, standardize=True).fit(X, houses["price"])
    assert "123.456789" in machine.explain().words()
    assert "123.456789" not in machine._repr_html_()


def test_the_command_reproduces_the_study(houses, quick_fit, parse, tmp_path):
    path = tmp_path / "my houses.csv"
    houses.rename({"price": "it's; $x"}).write_csv(path, separator="\t")
    study = quick_fit(path, "it's; $x", model=["tree", "linear"], drop="age", seed=3, sep="\t")
    command = re.search("clearlearn fit .*", parse(study.to_html()).text)[0]
    assert shlex.split(command)[2:] == [
        str(path), "--target", "it's; $x", "--model", "tree", "--model", "linear", "--folds", "2",
        "--drop", "age", "--seed", "3", "--sep", "tab",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([0, 1, 0, 1], {}),
        ([1.5, 2.5, 2.0, 7.0, 1.0], {"model": "linear"}),
        ([0] * 58 + [1] * 2, {"model": "tree"}),
        ([0] * 30 + [1] * 29 + [2], {"model": "linear", "metric": "log_loss"}),
        ([0] * 30 + [1] * 30, {"model": "additive", "metric": "f1"}),
        ([0, 0, 1] * 12, {"model": "bayes", "folds": "loo"}),
        (np.arange(80) * 1e-12, {"model": "tree", "metric": "rmse"}),
        (np.sin(np.arange(80) / 9) + 1e12, {"model": "additive"}),
        (np.sqrt(np.arange(90.0)), {"model": "linear", "time": "x", "folds": 3}),
    ],
)
def test_small_and_odd_tables_make_a_page(y, options, quick_fit, parse):
    x = np.arange(len(y)) + np.random.default_rng(0).normal(size=len(y))
    page = parse(quick_fit(pl.DataFrame({"x": x, "y": y}), "y", **options).to_html(rows=True))
    assert_inert(page)
    assert "How it does on held-out rows" in page.text
    assert not re.search(r"\b(nan|inf|None)\b", page.text)


def test_control_characters_are_spelt_out(parse):
    model = clearlearn.LinearRegression().fit(pl.DataFrame({"a\u202eb\x1b": [1, 2, 4]}), [1, 2, 3])
    assert "a\\u202eb\\x1b" in parse(model._repr_html_()).text


def test_a_notebook_gets_an_element_and_not_a_document(study_of, parse):
    study = study_of("tree")
    for html in (study._repr_html_(), study.model._repr_html_()):
        assert not {"html", "body", "meta"} & set(parse(html).tags)
        assert "mathjax_ignore" in html and "The tree: " in html


def test_an_unpenalised_fit_shows_its_intervals(houses, parse):
    model = clearlearn.LinearRegression().fit(houses.drop("price"), houses["price"])
    low, high = model.summary().intervals[1]
    assert f"{low:+.4g} to {high:+.4g}" in parse(model._repr_html_()).text


def test_a_model_with_no_picture_is_shown_in_words(parse):
    class OddModel:
        def explain(self):
            return "first <line>\nsecond"

    assert "first <line>\nsecond" in parse(model_html(OddModel())).text


def test_the_other_commands_pages(table, parse, awkward):
    odd = table.with_columns(table["=1+1"].clone().scatter(5, 98765.0))
    described = clearlearn.describe_table(table, table.columns[-1])
    clustered, strange = clearlearn.cluster_table(table, k=3), clearlearn.find_anomalies(odd)
    for found in (described, clustered, strange):
        page = parse(found.to_html())
        assert_inert(page)
        assert all(name in page.text for name in awkward)
    cell = str(table["=1+1"][0])
    assert cell in clustered.to_html(rows=True) and cell not in clustered.to_html()
    assert "98,765" in strange.to_html(rows=True) and "98,765" not in strange.to_html()


def test_the_page_does_not_load_matplotlib():
    modules = "clearlearn.report.pages, clearlearn.plot.trees, clearlearn.study.fitting.page"
    check = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_with_many_classes_the_commonest_mistake_is_named(quick_fit, parse):
    x = np.repeat([0.0, 1, 2, 3, 3], [40, 40, 40, 40, 12])
    y = np.repeat(list("abcde"), [40, 40, 40, 40, 12])
    study = quick_fit(pl.DataFrame({"x": x, "y": y}), "y", model="tree", group="none", keep="x")
    assert "it took 'e' for 'd' (12 rows)." in parse(study.to_html()).text


@pytest.mark.parametrize("model", ["linear", "additive"])
def test_signs_against_the_positive_class_are_pointed_out(quick_fit, parse, model):
    table = pl.DataFrame({"x": np.sin(np.arange(90)) + np.arange(90) % 3 // 2})
    table = table.with_columns(y=pl.Series(["stay", "stay", "leave"] * 30))
    for positive in ("leave", "stay"):
        text = parse(quick_fit(table, "y", model=model, positive=positive).to_html()).text
        assert "log odds that y is stay" in text.casefold()
        assert (f"negative for '{positive}'" in text) == (positive == "leave")
