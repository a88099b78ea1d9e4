import json

import numpy as np
import pytest

from clearlearn import InputError
from clearlearn.rl.checkers import Game, engine, perft

CELLS = {n: ((n - 1) // 4, 2 * ((n - 1) % 4) + 1 - (n - 1) // 4 % 2) for n in range(1, 33)}
NUMBERS = {cell: number for number, cell in CELLS.items()}


def naive_moves(pieces, turn):
    """The rules, square by square."""

    def ahead(square, piece, reach):
        rows = (1, -1) if piece.isupper() else (1,) if piece == "b" else (-1,)
        row, column = CELLS[square]
        return [NUMBERS.get((row + r * reach, column + c * reach)) for r in rows for c in (1, -1)]

    def jumps(path, piece, board):
        found = []
        for over, to in zip(ahead(path[-1], piece, 1), ahead(path[-1], piece, 2), strict=True):
            if to and to not in board and board.get(over, piece).lower() != piece.lower():
                rest = {square: other for square, other in board.items() if square != over}
                found += jumps([*path, to], piece, rest) or [[*path, to]]
        return found

    own, captures, steps = {n: p for n, p in pieces.items() if p.lower() == turn[0]}, [], []
    for square, piece in own.items():
        captures += jumps([square], piece, {n: p for n, p in pieces.items() if n != square})
        steps += [f"{square}-{to}" for to in ahead(square, piece, 1) if to and to not in pieces]
    return sorted(["x".join(map(str, path)) for path in captures] or steps)


def negamax(game, weights, depth, ply=0):
    features = np.empty(engine.N_FEATURES)
    quiet = engine.describe(*game.position, features)
    if game.n_moves == 0:
        return ply - 1 - engine.WIN
    if quiet and ply >= depth:
        return features @ weights
    values = []
    for index in range(game.n_moves):
        game.advance(index)
        values.append(-negamax(game, weights, depth, ply + 1))
        game.undo()
    return max(values)


def random_positions(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        squares = (random.permutation(32) + 1).tolist()
        black, white = squares[: random.integers(1, 13)], squares[-random.integers(1, 13) :]
        kings = [n for n in black + white if random.random() < 0.4 or n < 5 or n > 28]
        yield Game(black, white, kings, random.choice(["black", "white"]))


def test_the_published_move_counts(data):
    counts = json.loads((data / "reference" / "checkers_perft.json").read_text())["perft"]
    assert {depth: perft(int(depth)) for depth in counts} == counts


def test_moves_match_the_rules_written_naively():
    for game in random_positions(1000):
        assert sorted(game.moves) == naive_moves(game.pieces, game.turn)


def test_alpha_beta_finds_the_minimax_value():
    weights, work = np.random.default_rng(0).normal(size=engine.N_FEATURES), engine.Workspace.new()
    for game in random_positions(60):
        if count := engine.list_moves(*game.position, work.moves, 0):
            _, value = engine.best_move(np.arange(count), np.zeros((0, 3), int), weights, 3, work)
            assert value == pytest.approx(negamax(game, weights, 3), abs=1e-9)


def test_crowning_ends_a_capture():
    game = Game(black=[22], white=[26, 27])
    assert game.play("22x31") == "22x31" and game.pieces == {31: "B", 27: "w"}


def test_a_king_may_capture_in_a_ring_either_way():
    game = Game(black=[10], white=[14, 15, 22, 23], kings=[10])
    with pytest.raises(InputError, match="several moves"):
        game.play("10x10")
    game.play("10x17x26x19x10")
    assert game.pieces == {10: "B"} and game.result == "black"


def test_captures_are_forced_and_a_blocked_side_loses():
    with pytest.raises(InputError, match="must capture: 15x22"):
        Game(black=[9, 15], white=[18]).play("9-13")
    assert Game(black=[28], white=[32]).result == "white"


def test_a_third_repetition_is_a_draw():
    game = Game(black=[1], white=[32], kings=[1, 32])
    for move in ["1-5", "32-28", "5-1", "28-32"] * 2:
        assert game.result is None
        game.play(move)
    assert game.result == "draw" and game.moves == []


def test_forty_moves_each_without_progress_are_a_draw():
    game, random, plies = (
        Game([1, 2, 3], [30, 31, 32], [1, 2, 3, 30, 31, 32]),
        np.random.default_rng(0),
        0,
    )
    while not game.result:
        at_home = [m for m in game.moves if not 13 <= int(m.split("-")[1]) <= 20]
        game.play(random.choice(at_home))
        plies += 1
    assert (game.result, plies) == ("draw", 80)


def test_features_count_what_they_name():
    features = np.empty(engine.N_FEATURES)
    engine.describe(*Game([1, 10, 25], [19, 32], kings=[19]).position, features)
    named = dict(zip(engine.FEATURES, features, strict=True))
    expected = {"man": 2, "king": -1, "back row": 0, "advance": 2, "runaway": 1, "centre man": 1}
    assert expected.items() <= named.items() and named["centre king"] == -1
