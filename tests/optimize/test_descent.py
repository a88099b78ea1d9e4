import numpy as np
import pytest
from scipy.optimize import approx_fprime, rosen, rosen_der
from sklearn.preprocessing import PolynomialFeatures

from clearlearn.optimize import DivergenceError, gradient_descent, log_loss, squared_error


@pytest.mark.parametrize(
    ("function", "options"),
    [(rosen, {}), (rosen, {"gradient": rosen_der}), (lambda x: (rosen(x), rosen_der(x)), {})],
)
def test_it_minimises_a_users_function(function, options):
    found = gradient_descent(function, [-1.2, 1], **options)
    np.testing.assert_allclose(found.theta, 1, atol=1e-5)
    assert (np.diff(found.history.cost) <= 1e-15).all()


def test_a_given_rate_takes_plain_steps_or_diverges():
    found = gradient_descent(lambda x, k: (k * x**2, 2 * k * x), 8, 0.25, max_iter=3, args=(1,))
    assert (found.history.parameters.ravel().tolist(), found.converged) == ([8, 4, 2, 1], False)
    with pytest.raises(DivergenceError, match=r"Try learning_rate=0\.[45],"):
        gradient_descent(lambda x: (x**2, 2 * x), 8, 1.01)


def test_a_long_history_is_thinned_but_keeps_its_ends():
    found = gradient_descent(lambda x: (x @ x, 2 * x), np.ones(5000), 1e-4, max_iter=999)
    assert len(found.history) < 110
    assert found.history.steps[[0, -1]].tolist() == [0, 999]
    np.testing.assert_allclose(found.history.parameters[:, 0], (1 - 2e-4) ** found.history.steps)


@pytest.mark.parametrize("cost", [squared_error, log_loss])
def test_gradients_match_the_costs(cost):
    random = np.random.default_rng(0)
    theta, X, y = random.normal(size=4), random.normal(size=(30, 3)), random.integers(2, size=30)
    expected = approx_fprime(theta, lambda t: cost(t, X, y, 2.0)[0])
    np.testing.assert_allclose(cost(theta, np.c_[np.ones(30), X], y, 2.0)[1], expected, atol=1e-6)


def test_log_loss_does_not_overflow():
    assert log_loss([0, 1], [[1000], [-1000]], [0, 0])[0] == 500


def test_the_courses_published_costs(data):
    trucks, exams, chips = (
        np.loadtxt(data / "ng" / f"ex{n}.txt", delimiter=",")
        for n in ("1data1", "2data1", "2data2")
    )
    assert [round(squared_error(t, *trucks.T)[0], 2) for t in ([0, 0], [-1, 2])] == [32.07, 54.24]
    terms = PolynomialFeatures(6).fit_transform(chips[:, :2])
    for (cost, gradient), (expected, start, digits) in (
        (log_loss([0, 0, 0], exams[:, :2], exams[:, 2]), (0.693, [-0.1, -12.0092, -11.2628], 4)),
        (log_loss([-24, 0.2, 0.2], exams[:, :2], exams[:, 2]), (0.218, [0.043, 2.566, 2.647], 3)),
        (
            log_loss(np.zeros(28), terms, chips[:, 2], 1),
            (0.693, [0.0085, 0.0188, 0.0001, 0.0503, 0.0115], 4),
        ),
        (
            log_loss(np.ones(28), terms, chips[:, 2], 10),
            (3.16, [0.3460, 0.1614, 0.1948, 0.2269, 0.0922], 4),
        ),
    ):
        assert float(f"{cost:.3}") == expected
        assert gradient[: len(start)].round(digits).tolist() == start
