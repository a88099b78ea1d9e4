"""The kernel's running sums, against the same steps written from their definitions."""

from itertools import product

import numpy as np
import pytest

from clearlearn.additive import steps

RATE, RIDGE = 0.4, 0.7


def one_step(kind, shape, cells, z, h, places, noise):
    size = int(np.prod(shape))
    table, left = np.zeros(size), z.copy()
    terms = steps.Terms(cells[None].astype(np.uint16), np.array([[kind, 0, *shape, 0, 1]]), places)
    pace, room = steps.Pace(RATE, noise, RIDGE), steps.room_for(terms)
    steps.boost_round(terms, np.arange(1), left, h, table, np.zeros(1), pace, *room)
    np.testing.assert_allclose(z - left, table[cells], atol=1e-12)
    return table


def rows(seed, n_cells, first=0):
    random = np.random.default_rng(seed)
    cells, h = random.integers(first, n_cells, 301), random.random(301)
    z = random.normal(size=301) + cells / n_cells
    return cells, z - np.average(z, weights=h), h


@pytest.mark.parametrize("seed", range(5))
def test_a_curve_moves_by_the_posterior_mean_of_its_shapes(seed):
    n, noise = 12, 3.0
    cells, z, h = rows(seed, n, first=1)
    places = np.sort(np.random.default_rng(seed).normal(size=(3, n)))
    x, bins, each = places[2], np.arange(n), 1 / (n - 2)
    shapes = [(line, 0.15, 1) for line in places[:2]]
    for cut in range(1, n - 1):
        shapes.append((1.0 * (bins <= cut), 0.4 * each, 1))
        for bend in ((x[cut + 1] - x).clip(0), (x - x[cut]).clip(0)):
            on = bend[cells] > 0
            shapes.append((bend, 0.15 * each, np.average(bend[cells][on] ** 2, weights=h[on])))
    moves, gains = [], []
    for shape, _, unit in shapes:
        u = shape - np.average(shape[cells], weights=h)
        size = (u[cells] * h) @ z / (u[cells] ** 2 @ h + RIDGE * unit)
        moves.append(size * u)
        gains.append(size * (u[cells] * h) @ z)
    best = max(gains)
    odds = (1 + (np.array(gains) - best) / noise / 32) ** 16 * [prior for _, prior, _ in shapes]
    expected = RATE * best / (best + 6 * noise) * np.average(moves, axis=0, weights=odds)
    table = one_step(steps.CURVE, (n, 1), cells, z, h, places, noise)
    np.testing.assert_allclose(table[1:], expected[1:], atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_a_pair_is_cut_into_its_best_quadrants(seed):
    shape, noise = (5, 7), 5.0
    cells, z, h = rows(seed, 35)
    down, along = np.divmod(np.arange(35), 7)

    def cut(a, b):
        quadrant = 2 * (down >= a) + (along >= b)
        G, H = (np.bincount(quadrant[cells], part, 4) for part in (h * z, h))
        own = G**2 / (H + RIDGE)
        return own.sum(), (RATE * G / (H + RIDGE) * own / (own + 3 * noise))[quadrant]

    _, expected = max((cut(*at) for at in product(range(1, 5), range(1, 7))), key=lambda c: c[0])
    table = one_step(steps.PAIR, shape, cells, z, h, np.zeros((3, 12)), noise)
    np.testing.assert_allclose(table, expected, atol=1e-10)
