from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import clearlearn
from clearlearn import InputError
from clearlearn.rl.checkers import CheckersPlayer
from clearlearn.rl.checkers.matches import Match
from clearlearn.rl.checkers.training import lambda_errors


def test_self_play_from_zero_beats_both_fixed_opponents():
    player = CheckersPlayer().fit(0)
    assert not any(player.weights_.values()) and player.evaluate("pieces", 20).score < 0.3
    player.partial_fit(400)
    assert player.weights_["king"] > player.weights_["man"] > 0
    assert player.evaluate("random", 400).wins >= 392
    assert player.evaluate("pieces", 150).score >= 0.7


def test_lambda_runs_from_one_step_to_the_final_result():
    values = np.array([0.0, 0.5, 0.25])
    assert lambda_errors(values, 1, 0).tolist() == [0.5, -0.25, 0.75]
    assert lambda_errors(values, 1, 1).tolist() == [1, 0.5, 0.75]


def test_training_in_two_sittings_equals_one(tmp_path):
    clearlearn.save(CheckersPlayer(2, random_state=5).fit(6), tmp_path / "p.clm")
    resumed = clearlearn.load(tmp_path / "p.clm").partial_fit(4)
    assert resumed.explain() == CheckersPlayer(2, random_state=5).fit(10).explain()
    assert "10 games" in str(resumed.explain())


@pytest.mark.parametrize("field", ["features", "weights", "curvature"])
def test_a_file_with_too_few_weights_is_refused(field, tmp_path):
    player = CheckersPlayer().fit(0)
    player.model_ = replace(player.model_, **{field: getattr(player.model_, field)[:-1]})
    clearlearn.save(player, tmp_path / "p.clm")
    with pytest.raises(InputError, match="damaged"):
        clearlearn.load(tmp_path / "p.clm")


def test_the_time_limit_stops_training():
    assert 0 < CheckersPlayer().fit(10**9, seconds=0.05).model_.games < 1000


def test_a_match_interval_is_the_exact_binomial_one():
    assert Match("", 30, 0, 10).interval == pytest.approx(tuple(binomtest(30, 40).proportion_ci()))
    assert Match("", 5, 2, 1).score == 0.75
