import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTED = {
    "coin_tosses": "Bernoulli(p=0.6)",
    "digits": "SVC                 accuracy 0.9",
    "house_prices": "area (m²)",
    "maze": "the best possible costs 22.93",
    "overfitting": "validation",
    "play_tennis": "0.247",
    "spam": '"claim" in message',
    "two_voices": "[1. 1.]",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_prints_its_answer_and_draws(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script.name])
    runpy.run_path(str(script))
    plt.close("all")
    assert PRINTED[script.stem] in capsys.readouterr().out
    assert plt.imread(tmp_path / f"{script.stem}.png").std() > 0.02
