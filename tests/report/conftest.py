from functools import cache
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.study.fitting import yardstick

AWKWARD = ["<script>", "O'Brien\"; --", "[bold]", "$x_1$", "=1+1"]
LONG = "How_satisfied_were_you_with_the_service_" * 4


class Parsed(HTMLParser):
    """What a browser would make of a page: its text, and its elements with their attributes."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.attributes = "", [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" else data


@pytest.fixture(scope="session")
def parse():
    return Parsed


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def table():
    """Every name, level and class is one that could be taken for markup, or is hard to lay out."""
    random = np.random.default_rng(0)
    level, numbers = random.integers(5, size=300), random.normal(size=(6, 300))
    signal = level + numbers.sum(axis=0)
    names = [*AWKWARD[1:], "顧客の年間購入金額", LONG]
    classes = np.array(["<img src=x>", "$\\frac{$", "低い " + "very " * 20])
    return pl.DataFrame(
        {AWKWARD[0]: np.array(AWKWARD)[level], **dict(zip(names, numbers, strict=True))}
        | {"</title><b>y": classes[np.digitize(signal, [1, 3])]}
    )


@pytest.fixture(scope="session")
def quick_fit():
    """A study without the black box, which takes most of the time on many columns or classes."""

    def fit(*args, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(yardstick, "MOST_CLASSES", -1)
            return clearlearn.fit(*args, **{"folds": 2} | options)

    return fit


@pytest.fixture(scope="session")
def study_of(table, quick_fit):
    return cache(lambda model: quick_fit(table, table.columns[-1], model=model))
