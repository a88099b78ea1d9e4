import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

from clearlearn.plot.densities import distribution_fit, likelihood_curve
from clearlearn.probability import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    Normal,
    maximum_likelihood,
)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("own", [False, True])
def test_the_likelihood_of_three_heads_in_five(ax, own):
    fit = Bernoulli.from_counts(3, 5)
    if own:
        fit = maximum_likelihood(lambda p: np.log(p**3 * (1 - p) ** 2), 0.5, bounds=(0, 1))
    p, height = likelihood_curve(fit, ax=ax).lines[0].get_data()
    assert 0 <= p.min() < 0.1 < 0.9 < p.max() <= 1
    assert height == approx(p**3 * (1 - p) ** 2 / (0.6**3 * 0.4**2))


def test_a_density_and_its_histogram_have_one_scale(ax):
    x = Normal(50, 4).sample(300, 0)
    distribution_fit(Normal.fit(x), [*x, None], ax=ax)
    assert sum(bar.get_width() * bar.get_height() for bar in ax.patches) == approx(1)
    assert np.trapezoid(*ax.lines[0].get_data()[::-1]) == approx(1, abs=1e-3)


def test_levels_stay_text(ax):
    distribution_fit(Categorical({"$^$": 0.5, "b": 0.5}), ["$^$", "c", "c", "c"], ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [0.25, 0, 0.75]
    assert ax.lines[0].get_xdata().tolist() == [0.5, 0.5, 0]
    ax.figure.draw_without_rendering()


def test_contours_hold_their_share(ax):
    normal = MultivariateNormal([1, 2], [[4, 1.5], [1.5, 1]])
    points = normal.sample(4000, 0)
    rings = distribution_fit(normal, points, ax=ax).lines
    shares = [ring.get_path().contains_points(points).mean() for ring in rings]
    assert shares == approx([0.5, 0.95], abs=0.02)
