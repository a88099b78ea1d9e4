import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from clearlearn import DataWarning, InputError
from clearlearn.plot.mazes import learning_curve, maze_values
from clearlearn.rl import MDP, Maze, QLearning, maze_solution

WINDING = """
    S.#....
    .##.##.
    ....X#.
    .#.#..G
"""


def snake(width, turns):
    gaps = ["#" * (width - 1) + ".", "." + "#" * (width - 1)]
    rows = [row for turn in range(turns) for row in ("." * width, gaps[turn % 2])]
    return "S" + "\n".join([*rows, "G" * width])[1:]


@pytest.mark.parametrize("method", ["q-learning", "value-iteration"])
def test_the_route_is_the_shortest_that_misses_the_traps(method):
    found = Maze(WINDING).solve(method)
    assert found.moves == ["down"] * 2 + ["right"] * 3 + ["up"] * 2 + ["right"] * 3 + ["down"] * 3
    assert found.value == found.best_value == -13 and found.goal_chance == 1
    assert found.values[0, 0] == pytest.approx(-13) and np.isnan(found.values[3, 4])


def test_a_near_trap_is_no_way_out_of_a_long_maze():
    found = Maze(snake(20, 10).replace("\n#", "\nX", 1)).solve()
    assert found.method == "q-learning" and found.goal_chance == 1 and len(found.moves) == 210


def test_a_dearer_trap_makes_a_long_shot_worth_trying():
    bridge = "slip: 0.2\n" + "X" * 30 + "\nS" + "." * 28 + "G\n" + "X" * 30
    assert Maze(bridge).solve("value-iteration").goal_chance < 1e-9
    found = Maze(f"trap: 1e6\n{bridge}").solve("value-iteration")
    assert found.goal_chance == pytest.approx(0.8**29)


def test_slip_is_frozen_lakes():
    lake = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    maze = Maze("SFFF\nFHFH\nFFFH\nHFFG", slip=2 / 3, trap=1000)
    ours, floor = maze.to_mdp().sparse.toarray(), maze.open.ravel()
    np.testing.assert_allclose(ours[:, floor], lake.sparse.toarray()[:, floor], atol=1e-12)
    found = maze.solve()
    assert found.goal_chance == pytest.approx(14 / 17, abs=0.01)
    assert found.route[0] == (0, 0) and found.route[-1] == (3, 3)


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_its_checker_and_matches_the_process():
    maze = Maze("slip: 0.3\nS..\n.X.\n..G")
    check_env(maze.to_env())
    learner = QLearning().fit(maze, 200_000)
    played, simulated = learner.evaluate(maze.to_env(), 2000), learner.evaluate(maze, 100_000)
    assert played.interval[0] < simulated.score < played.interval[1]


def test_too_few_steps_are_reported():
    with pytest.warns(DataWarning, match="not the best"):
        found = Maze(snake(10, 4)).solve(steps=10)
    assert found.route == () and "never reaches" in str(found) and found.to_dict()["value"] is None


def test_value_iteration_stands_in_only_if_no_method_was_asked_for(monkeypatch):
    monkeypatch.setattr(maze_solution, "_FIRST_STEPS_PER_CELL", 1)
    monkeypatch.setattr(maze_solution, "_MOST_STEPS", 200)
    with pytest.warns(DataWarning, match="After 200 steps.*Value iteration gave"):
        found = Maze(snake(10, 4), slip=0.2).solve()
    assert found.method == "value-iteration" and found.value == pytest.approx(found.best_value)
    with pytest.warns(DataWarning, match="Give more steps"):
        assert Maze(snake(10, 4), slip=0.2).solve("q-learning").steps == 200


def test_one_goal_cut_off_of_two_is_a_warning():
    with pytest.warns(DataWarning, match="line 1, column 5"):
        assert Maze("GS.#G").solve().moves == ["left"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("..G", "no start"),
        ("S..", "no goal"),
        ("S.G\n.S.", "second S at line 2, column 2"),
        ("slip: 0\nS.#\n.#G", "goal at line 3, column 3 that cannot be reached"),
        ("SXG", "cannot be reached"),
        ("S.G\n.?.", r"'\?' at line 2, column 2"),
        ("S.G\n..\n...", "2 cells on line 2, but 3"),
        ("S.G\n....\n...", "4 cells on line 2, but 3"),
        ("slip: 1.5\nSG", "slip of '1.5'"),
        ("wind: 3\nSG", "sets 'wind'"),
        pytest.param("SG" + "." * 250_000, "limit is 250,000", id="large"),
    ],
)
def test_a_malformed_maze_is_named(text, message):
    with pytest.raises(InputError, match=message):
        Maze(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_any_editor(encoding, tmp_path):
    (tmp_path / "m.txt").write_bytes("slip = 0.1\r\nS  #  \r\n#  G\r\n\r\n".encode(encoding))
    assert repr(Maze.from_file(tmp_path / "m.txt")) == "slip: 0.1\nS..#\n#..G"


def test_a_row_of_spaces_is_floor():
    assert len(Maze("S#G\n   \n###").solve().moves) == 4


def test_gymnasium_is_optional():
    code = (
        "import sys; sys.modules['gymnasium'] = None; from clearlearn.rl import Maze;"
        "print(Maze('S.G').solve().moves); Maze('S.G').to_env()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "['right', 'right']\n" and "clearlearn[gym]" in done.stderr


def test_pictures_show_the_results():
    found = Maze(WINDING).solve()
    ax = maze_values(found)
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), found.values)
    assert ax.lines[0].get_xydata()[-1].tolist() == [6, 3]
    learner = QLearning().fit(Maze(WINDING), 5000)
    assert (learning_curve(learner).lines[0].get_ydata() == learner.curve_.returns).all()


def test_spaces_between_the_cells_are_no_way_through_a_wall():
    spaced = Maze("S . .\n# # .\nG . .")
    assert repr(spaced) == repr(Maze(["S..", "##.", "G.."]))
    assert spaced.solve().moves == ["right", "right", "down", "down", "left", "left"]
    assert Maze("S G").solve().moves == ["right", "right"]


def test_a_place_is_named_as_an_editor_shows_it():
    with pytest.raises(InputError, match="line 2, column 5"):
        Maze("  S .\n  G S")
