"""English draughts on bit boards: the moves, the features of a position, and alpha-beta search.

A position is three sets of squares, (own, other, kings), turned so that the side to move goes up.
Square n of the standard numbering is bit (n - 1) + (n - 1) // 8. The three unused bits make every
diagonal step a shift by 4 or 5, and a step off the side lands on one of them.

A move is the position that it leaves, not yet turned, and its path at 6 bits a square.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel, subkernel

BITS = tuple(index + index // 8 for index in range(32))
MOST_MOVES = 256  # in a position; the most that 12 pieces can have is far lower
MOST_PLIES = 48  # of search, with the captures that follow its depth
WIN = 1e6

FEATURES = {
    "man": "men",
    "king": "kings",
    "back row": "men still on the back row",
    "advance": "rows that the men have come, in fours",
    "late advance": "advance, times the share of pieces gone",
    "runaway": "men within two rows of crowning, with a free step",
    "centre man": "men on the eight centre squares",
    "centre king": "kings on the eight centre squares",
    "edge king": "kings on the rim of the board",
    "mobility": "steps to squares that no enemy could step to",
    "threat": "pieces that are placed to capture",
    "trading": "the lead in pieces, times the share of pieces gone",
    "pursuit": "how near the leader's kings are to the other side's pieces",
}
N_FEATURES = len(FEATURES)


def squares(*numbers: int) -> int:
    return sum(1 << BITS[number - 1] for number in numbers)


_BOARD = squares(*range(1, 33))
_BACK_ROW, _FAR_ROW = squares(1, 2, 3, 4), squares(29, 30, 31, 32)
_NEAR_CROWN = squares(*range(21, 29))
_CENTRE = squares(10, 11, 14, 15, 18, 19, 22, 23)
_RIM = _BACK_ROW | _FAR_ROW | squares(5, 12, 13, 20, 21, 28)
_ROW_1, _ROW_2, _ROW_4 = (  # the rows whose number has this binary digit
    squares(*(n for n in range(1, 33) if (n - 1) // 4 & digit)) for digit in (1, 2, 4)
)
_REVERSED = np.array([int(f"{nine:09b}"[::-1], 2) for nine in range(512)])


class Workspace(NamedTuple):
    """The search's stack, one entry per ply."""

    moves: Indices
    left: Indices  # how many moves are still to try
    alpha: Floats
    beta: Floats
    features: Floats

    @classmethod
    def new(cls) -> "Workspace":
        moves, left = (
            np.zeros((MOST_PLIES, MOST_MOVES, 4), np.int64),
            np.zeros(MOST_PLIES, np.int64),
        )
        return cls(moves, left, np.zeros(MOST_PLIES), np.zeros(MOST_PLIES), np.zeros(N_FEATURES))


@subkernel
def _count(bits: int) -> int:
    count = 0
    while bits:  # the compiler makes this one instruction
        bits &= bits - 1
        count += 1
    return count


@subkernel
def _turned(bits: int) -> int:
    low = _REVERSED[bits & 511] << 27 | _REVERSED[bits >> 9 & 511] << 18
    return (low | _REVERSED[bits >> 18 & 511] << 9 | _REVERSED[bits >> 27 & 511]) >> 1


@subkernel
def _after(moves: Indices, ply: int, index: int) -> tuple[int, int, int]:
    """The position after a move, as the other side sees it."""
    own, other, kings = moves[ply, index, 0], moves[ply, index, 1], moves[ply, index, 2]
    return _turned(other), _turned(own), _turned(kings)


@subkernel
def _shifted(bits: int, direction: int) -> int:
    """One diagonal step. Directions 0 and 1 go up, and 3 - d is the opposite of d."""
    return (bits << 4 + direction if direction < 2 else bits >> 7 - direction) & _BOARD


@subkernel
def _jumpers(pieces: int, other: int, kings: int, empty: int) -> int:
    """Those of the pieces that can capture."""
    up = (empty >> 4 & other) >> 4 | (empty >> 5 & other) >> 5
    down = (empty << 4 & other) << 4 | (empty << 5 & other) << 5
    return pieces & (up | down & kings)


@subkernel
def _put(moves: Indices, ply: int, index: int, own: int, other: int, kings: int, path: int) -> None:
    moves[ply, index, 0], moves[ply, index, 1] = own, other
    moves[ply, index, 2], moves[ply, index, 3] = kings, path


@subkernel
def _moved(kings: int, source: int, target: int) -> int:
    """The kings after a piece has moved."""
    return kings ^ source | target if kings & source else kings


@subkernel
def _steps(own: int, other: int, kings: int, moves: Indices, ply: int) -> int:
    empty, count = _BOARD & ~(own | other), 0
    for direction in range(4):
        targets = _shifted(own if direction < 2 else own & kings, direction) & empty
        while targets:
            target = targets & -targets
            targets ^= target
            source = _shifted(target, 3 - direction)
            crowned = _moved(kings, source, target) | target & _FAR_ROW
            path = _count(source - 1) + 1 << 6 | _count(target - 1) + 1
            _put(moves, ply, count, own ^ source | target, other, crowned, path)
            count += 1
    return count


@subkernel
def _captures(own: int, other: int, kings: int, jumpers: int, moves: Indices, ply: int) -> int:
    """Finished moves fill the list from the front, while unfinished ones stack up at its back."""
    count, top = 0, MOST_MOVES
    while jumpers:
        top -= 1
        _put(moves, ply, top, own, other, kings, _count((jumpers & -jumpers) - 1) + 1)
        jumpers &= jumpers - 1
    while top < MOST_MOVES:
        own, other, kings = moves[ply, top, 0], moves[ply, top, 1], moves[ply, top, 2]
        path, top = moves[ply, top, 3], top + 1
        source, before = 1 << (path & 63) - 1, top
        for direction in range(4 if kings & source else 2):
            victim = _shifted(source, direction) & other
            target = _shifted(victim, direction) & ~(own | other)
            if target:
                top -= 1
                left, longer = _moved(kings & ~victim, source, target), _count(target - 1) + 1
                _put(
                    moves, ply, top, own ^ source | target, other ^ victim, left, path << 6 | longer
                )
        if top == before:  # a man is crowned only now, so it cannot jump on as a king
            _put(moves, ply, count, own, other, kings | source & _FAR_ROW, path)
            count += 1
    return count


@kernel()
def list_moves(own: int, other: int, kings: int, moves: Indices, ply: int) -> int:
    """Write the legal moves into ``moves[ply]``, and count them. Captures are forced."""
    jumpers = _jumpers(own, other, kings, _BOARD & ~(own | other))
    if jumpers:
        return _captures(own, other, kings, jumpers, moves, ply)
    return _steps(own, other, kings, moves, ply)


@kernel()
def position_after(moves: Indices, index: int) -> tuple[int, int, int]:
    return _after(moves, 0, index)


@subkernel
def _n_steps(own: int, kings: int, free: int) -> int:
    up = _count(own << 4 & free) + _count(own << 5 & free)
    return up + _count((own & kings) >> 4 & free) + _count((own & kings) >> 5 & free)


@kernel()
def count_leaves(own: int, other: int, kings: int, depth: int, work: Workspace) -> int:
    """How many sequences of ``depth`` moves there are, for a depth of 1 or more."""
    moves, left, ply, total = work.moves, work.left, 0, 0
    while True:
        empty = _BOARD & ~(own | other)
        if ply < depth - 1:
            left[ply] = list_moves(own, other, kings, moves, ply)
        elif _jumpers(own, other, kings, empty):
            left[ply], total = 0, total + list_moves(own, other, kings, moves, ply)
        else:
            left[ply], total = 0, total + _n_steps(own, kings, empty)
        while left[ply] == 0:
            ply -= 1
            if ply < 0:
                return total
        left[ply] -= 1
        own, other, kings = _after(moves, ply, left[ply])
        ply += 1


@subkernel
def _around(bits: int) -> int:
    return (bits << 4 | bits << 5 | bits >> 4 | bits >> 5) & _BOARD


@subkernel
def _add_side(own: int, other: int, kings: int, sign: float, features: Floats) -> None:
    men, royal, empty = own & ~kings, own & kings, _BOARD & ~(own | other)
    contested = other >> 4 | other >> 5 | _around(other & kings)
    rows = _count(men & _ROW_1) + 2 * _count(men & _ROW_2) + 4 * _count(men & _ROW_4)
    lead, gone = _count(own) - _count(other), 1 - _count(own | other) / 24
    features[0] += sign * _count(men)
    features[1] += sign * _count(royal)
    features[2] += sign * _count(men & _BACK_ROW)
    features[3] += sign * rows / 4
    features[4] += sign * rows / 4 * gone
    features[5] += sign * _count(men & _NEAR_CROWN & (empty >> 4 | empty >> 5))
    features[6] += sign * _count(men & _CENTRE)
    features[7] += sign * _count(royal & _CENTRE)
    features[8] += sign * _count(royal & _RIM)
    features[9] += sign * _n_steps(own, kings, empty & ~contested)
    features[10] += sign * _count(_jumpers(own, other, kings, empty))
    if lead > 0:
        features[11] = sign * lead * gone
        near, closeness = _around(other) | other, 0
        for _ in range(5):
            near |= _around(near)
            closeness += _count(royal & near)
        features[12] = sign * (closeness - 4 * _count(royal)) / 4


@kernel()
def describe(own: int, other: int, kings: int, features: Floats) -> bool:
    """Write each feature as own less other. Returns whether the position is free of captures."""
    for index in range(N_FEATURES):
        features[index] = 0.0
    _add_side(own, other, kings, 1.0, features)
    _add_side(_turned(other), _turned(own), _turned(kings), -1.0, features)
    return _jumpers(own, other, kings, _BOARD & ~(own | other)) == 0


@subkernel
def _evaluate(own: int, other: int, kings: int, weights: Floats, features: Floats) -> float:
    describe(own, other, kings, features)
    total = 0.0
    for index in range(N_FEATURES):
        total += weights[index] * features[index]
    return total


@subkernel
def _alpha_beta(index: int, floor: float, weights: Floats, depth: int, work: Workspace) -> float:
    """The negamax value of a move at the root, or ``floor`` if it is no better than that.

    Past ``depth`` only captures are followed, so no position is judged in the middle of a trade.
    """
    moves, left, alpha, beta, features = work
    alpha[0], beta[0], ply = floor, np.inf, 0
    while True:
        own, other, kings = _after(moves, ply, index)
        empty = _BOARD & ~(own | other)
        quiet = _jumpers(own, other, kings, empty) == 0
        if quiet and _n_steps(own, kings, empty) == 0:
            alpha[ply] = max(alpha[ply], WIN - ply)
        elif quiet and ply + 1 >= depth:
            alpha[ply] = max(alpha[ply], -_evaluate(own, other, kings, weights, features))
        else:
            ply += 1
            left[ply] = list_moves(own, other, kings, moves, ply)
            alpha[ply], beta[ply] = -beta[ply - 1], -alpha[ply - 1]
        while ply > 0 and (left[ply] == 0 or alpha[ply] >= beta[ply]):
            ply -= 1
            alpha[ply] = max(alpha[ply], -alpha[ply + 1])
        if ply == 0:
            return alpha[0]
        left[ply] -= 1
        index = left[ply]


@kernel()
def best_move(
    order: Indices, seen: Indices, weights: Floats, depth: int, work: Workspace
) -> tuple[int, float]:
    """The best of the moves in ``work.moves[0]`` and its value; on a tie, the first in ``order``.

    A move back to a position in ``seen`` is valued as a draw.
    """
    choice, best = order[0], -np.inf
    for index in order:
        own, other, kings = _after(work.moves, 0, index)
        repeats = False
        for row in range(len(seen)):
            repeats |= seen[row, 0] == own and seen[row, 1] == other and seen[row, 2] == kings
        value = 0.0 if repeats else _alpha_beta(index, best, weights, depth, work)
        if value > best:
            choice, best = index, value
    return choice, best
