from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearlearn.core.binning import SKETCH_SIZE, Sketch, search

numbers = st.lists(st.floats(allow_infinity=False), min_size=1, max_size=40).map(np.array)


@given(numbers, numbers)
def test_adding_small_sketches_is_exact(first, second):
    added, whole = Sketch.of(first) + Sketch.of(second), Sketch.of(np.append(first, second))
    np.testing.assert_array_equal(added.values, whole.values)
    np.testing.assert_array_equal(added.weights, whole.weights)


@given(numbers)
def test_few_values_get_a_bin_each_however_close_or_far(column):
    sketch = Sketch.of(column)
    bins = sketch.cuts(40).searchsorted(sketch.values)
    np.testing.assert_array_equal(bins, np.arange(len(sketch.values)))


@given(numbers, st.integers(2, 12))
def test_there_are_never_too_many_bins_nor_an_empty_one(column, most):
    sketch = Sketch.of(column)
    cuts = sketch.cuts(most)
    assert len(cuts) == max(0, min(most, len(sketch.values)) - 1)
    assert len(set(cuts.searchsorted(sketch.values))) == min(most, len(sketch.values))


def test_cuts_are_round():
    assert Sketch.of(1_800_000_001.0 + np.arange(3)).cuts(9).tolist() == [
        1800000001.5,
        1800000002.5,
    ]
    assert Sketch.of(np.array([0.001, 0.002, 0.31416, 977])).cuts(9).tolist() == [0.0015, 0.2, 500]


def test_weights_equal_repeats():
    random = np.random.default_rng(0)
    column, weights = random.normal(size=900), random.integers(0, 4, 900)
    weighted, repeated = Sketch.of(column, weights * 1.0), Sketch.of(column.repeat(weights))
    np.testing.assert_array_equal(weighted.cuts(50), repeated.cuts(50))


@pytest.mark.parametrize("arrange", [np.sort, np.copy])
def test_ranks_survive_many_merges(arrange):
    column = arrange(np.random.default_rng(1).lognormal(size=200_000))
    sketch = reduce(add, map(Sketch.of, np.split(column, 20)))
    ranks = np.sort(column).searchsorted(sketch.values, "right")
    assert len(sketch.values) <= SKETCH_SIZE
    assert (sketch.values[0], sketch.values[-1]) == (column.min(), column.max())
    assert np.abs(np.cumsum(sketch.weights) - ranks).max() < 0.005 * len(column)


def test_even_data_gets_even_bins():
    column = np.random.default_rng(2).random(50_000)
    counts = np.bincount(Sketch.of(column).cuts(20).searchsorted(column))
    np.testing.assert_allclose(counts, 2500, rtol=0.05)


def test_a_common_value_stands_alone_and_a_tail_gets_narrow_bins():
    random = np.random.default_rng(3)
    column = np.append(random.lognormal(size=20_000), np.full(5000, 1.0))
    bins = Sketch.of(column).cuts(32).searchsorted(column)
    assert np.count_nonzero(bins == bins[-1]) < 5010
    assert np.count_nonzero(bins == 31) < 20_000 / 32 / 4


@pytest.mark.parametrize("n_cuts", [0, 1, 2, 7, 8, 255])
def test_search_is_searchsorted(n_cuts):
    cuts = np.arange(n_cuts) - 1.0
    values = np.append(np.random.default_rng(0).integers(-8, 2 * n_cuts + 4, 1500) / 2, -0.0)
    np.testing.assert_array_equal(search(cuts, values), np.searchsorted(cuts, values))
