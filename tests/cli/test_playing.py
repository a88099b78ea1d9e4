import io
import json
from pathlib import Path

import pytest

import clearlearn
from clearlearn.rl import Maze, QLearning

QUICK = "--games 10 --depth 2 --test-games 4"


@pytest.fixture
def command(command):
    Path("maze.txt").write_text("S.X\n#..\n##G\n")
    return command


def test_maze_prints_the_policy_and_route_and_draws_the_values(command):
    printed = command("maze maze.txt").out
    assert "> v X\n# > v\n# # G" in printed
    assert "Route, 4 moves: 1 right, 1 down, 1 right, 1 down" in printed
    assert Path("maze.png").read_bytes().startswith(b"\x89PNG")


def test_maze_as_json(command):
    found = json.loads(command("maze maze.txt --slip 0.2 --no-picture --json").out)
    assert found["route"][-1] == [2, 2] and 0.5 < found["goal_chance"] <= 1
    assert found["value"] == pytest.approx(found["best_value"], rel=0.01)
    assert found["picture"] is None and not Path("maze.png").exists()


def test_train_shows_progress_weights_and_results_then_resumes(command):
    printed = command(f"checkers train {QUICK}")
    assert "After 10 games" in printed.err
    assert all(text in printed.out for text in ("back row", "random moves", "counter at depth 2"))
    line = "checkers train --games 5 --test-games 4 --resume checkers.clm --out more.clm --json"
    found = json.loads(command(line).out)
    assert (found["games"], found["depth"]) == (15, 2)
    assert found["weights"] == clearlearn.load("more.clm").weights_
    assert sum(found["matches"]["pieces"][key] for key in ("wins", "draws", "losses")) == 4


def test_play_takes_moves_hints_and_mistakes(command, monkeypatch):
    command(f"checkers train {QUICK}")
    monkeypatch.setattr("sys.stdin", io.StringIO("11-19\n\x1b[2J\nhint\n11 15\nundo\nundo\n"))
    printed = command("checkers play").out
    assert "'11-19' is not a legal move" in printed and "\x1b" not in printed
    assert "would play" in printed and printed.count("The computer plays") == 1
    assert "no move to take back" in printed


def test_a_whole_game_ends_with_a_verdict(command, monkeypatch):
    command(f"checkers train {QUICK}")
    monkeypatch.setattr(
        "builtins.input", lambda prompt: prompt.split("(")[1].split(")")[0].split(",")[0]
    )
    assert command("checkers play --side white").out.endswith("The computer wins.\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("maze absent.txt", "Cannot read absent.txt"),
        ("maze q.clm", "q.clm"),
        ("maze maze.txt --method sarza", "Did you mean 'sarsa'"),
        ("maze maze.txt --slip 2", "slip of 2"),
        ("maze maze.txt --seed -1", "seed must"),
        ("maze maze.txt --out maze.txt", "Name a .png"),
        ("checkers train --depth 99", "depth must"),
        ("checkers train --games 0", "1 or more"),
        ("checkers train --resume q.clm --out q.clm", "also an input"),
        ("checkers play q.clm", "not a checkers player"),
        ("checkers play absent.clm", "checkers train"),
        ("checkers play --side red", "black or white"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, line, message):
    clearlearn.save(QLearning().fit(Maze("SG"), 10), "q.clm")
    error = command(line, status=2).err
    assert message in error and error.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["maze.txt", "q.clm"]
