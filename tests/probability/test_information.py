import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from clearlearn.probability import conditional_entropy, entropy, information_gain


def test_known_entropies():
    assert entropy(["yes"] * 9 + ["no"] * 5) == pytest.approx(0.940, abs=5e-4)
    assert entropy([7, 7]) == 0
    assert entropy(["a", None, float("nan"), "a"]) == entropy(np.array([1, np.nan, np.nan, 1])) == 1


def test_gain_is_mutual_information_in_bits():
    y, x = np.random.default_rng(0).integers(4, size=(2, 50))
    assert information_gain(y, x) == pytest.approx(mutual_info_score(y, x) / np.log(2))
    assert conditional_entropy(y, x) == pytest.approx(entropy(y) - information_gain(y, x))


def test_several_columns_count_as_their_combinations():
    a, b = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    assert information_gain(a ^ b, a[:, None]) == 0
    assert information_gain(a ^ b, np.c_[a, b]) == 1
    assert entropy([("x", 1), ("x", None), ("x", 1), ("y", 1)]) == 1.5
