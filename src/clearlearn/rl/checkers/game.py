"""A game of English draughts in the standard numbering. Black starts on 1 to 12 and moves first."""

import re
from collections.abc import Iterable

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map
from clearlearn.core.errors import InputError, require
from clearlearn.core.parameters import whole
from clearlearn.rl.checkers import engine

SIDES = ("black", "white")
_QUIET_PLIES = 80  # 40 moves each with no capture, and no man moved, are a draw
_MOST_PERFT = 14

Position = tuple[int, int, int]


class Game:
    """The start position, or the squares of each side, those that are kings, and who is to move.

    >>> game = Game()
    >>> game.play("11-15"), game.play("22-18"), game.moves
    ('11-15', '22-18', ['15x22'])
    """

    def __init__(
        self,
        black: Iterable[int] = range(1, 13),
        white: Iterable[int] = range(21, 33),
        kings: Iterable[int] = (),
        turn: str = "black",
    ) -> None:
        require(turn in SIDES, f"turn must be 'black' or 'white', not {turn!r}.")
        self.side = SIDES.index(turn)
        sets = _checked(black, white, kings)
        own, other, royal = (
            engine.squares(*map(self._renumbered, sets[part]))
            for part in (self.side, 1 - self.side, 2)
        )
        self._work = engine.Workspace.new()
        self._history: list[tuple[Position, int]] = []  # each with the quiet plies before it
        self._arrive((own, other, royal), 0)

    @property
    def turn(self) -> str:
        return SIDES[self.side]

    @property
    def position(self) -> Position:
        return self._history[-1][0]

    @property
    def result(self) -> str | None:
        """The winner, "draw", or None while the game goes on."""
        position, quiet = self._history[-1]
        if self.n_moves == 0:
            return SIDES[1 - self.side]
        repeated = quiet >= 8 and self._reversible(0).count(position) >= 3
        return "draw" if repeated or quiet >= _QUIET_PLIES else None

    @property
    def moves(self) -> list[str]:
        """The legal moves, such as 11-15 and 9x18x27."""
        return [] if self.result else [self.notation(index) for index in range(self.n_moves)]

    @property
    def pieces(self) -> dict[int, str]:
        """b or w for a man, and B or W for a king, by square."""
        own, other, kings = self.position
        return {
            self._renumbered(number): letter.upper() if kings >> bit & 1 else letter
            for number, bit in enumerate(engine.BITS, 1)
            for bits, letter in ((own, "bw"[self.side]), (other, "wb"[self.side]))
            if bits >> bit & 1
        }

    def play(self, move: str) -> str:
        """Make a move, given as all its squares or as its first and last. Returns it in full."""
        require(not self.result, "The game is over.")
        legal, given = self.moves, _numbers(move)
        matches = [m for m in legal if _numbers(m) == given] or [
            m for m in legal if [_numbers(m)[0], _numbers(m)[-1]] == given
        ]
        if len(matches) != 1:
            fault = "could be several moves" if matches else "is not a legal move"
            duty = "You must capture" if "x" in legal[0] and not matches else "Choose from"
            raise InputError(
                f"{move!r:.40} {fault}. {duty}: {', '.join(sorted(matches or legal))}."
            )
        self.advance(legal.index(matches[0]))
        return matches[0]

    def undo(self, moves: int = 1) -> None:
        """Take back the last moves, counting both sides'."""
        require(0 < moves < len(self._history), "There is no move to take back.")
        del self._history[-moves:]
        self.side = (self.side + moves) % 2
        self._arrive(*self._history.pop())

    def advance(self, index: int) -> None:
        """Make the move with this place in ``moves``."""
        (own, other, kings), quiet = self._history[-1]
        own_after, other_after, _, _ = self._work.moves[0, index].tolist()
        reversible = other_after == other and own & ~own_after & kings
        self.side = 1 - self.side
        self._arrive(engine.position_after(self._work.moves, index), quiet + 1 if reversible else 0)

    def search(self, weights: Floats, depth: int, random: np.random.Generator) -> int:
        """The place in ``moves`` of the move that alpha-beta search finds best."""
        if self.n_moves == 1:
            return 0
        seen = np.array(self._reversible(1), np.int64).reshape(-1, 3)
        order = random.permutation(self.n_moves)
        return engine.best_move(order, seen, weights, depth, self._work)[0]

    def notation(self, index: int) -> str:
        _, other, _, path = self._work.moves[0, index].tolist()
        bits = [(path >> shift & 63) - 1 for shift in range(54, -1, -6) if path >> shift]
        numbers = (self._renumbered(engine.BITS.index(bit) + 1) for bit in bits)
        return ("-" if other == self.position[1] else "x").join(map(str, numbers))

    def board(self, below: str = "white") -> str:
        """The pieces, and beside them the squares' numbers."""
        pieces, lines = self.pieces, []
        for row in range(8):
            numbers = [
                4 * row + column // 2 + 1 if (row + column) % 2 else 0 for column in range(8)
            ]
            numbers = [33 - n if n and below == "black" else n for n in numbers]
            left = "".join(f"{pieces.get(n, '.') if n else '':>3}" for n in numbers)
            lines.append(f"{left}   |{''.join(f'{n or chr(32):>3}' for n in numbers)}".rstrip())
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.board()

    def _arrive(self, position: Position, quiet: int) -> None:
        self._history.append((position, quiet))
        self.n_moves = engine.list_moves(*position, self._work.moves, 0)

    def _reversible(self, back: int) -> list[Position]:
        """Every second position from ``back`` plies ago, as far as kings alone have moved."""
        last, quiet = len(self._history) - 1, self._history[-1][1]
        return [self._history[last - ago][0] for ago in range(back, quiet + 1, 2)]

    def _renumbered(self, number: int) -> int:
        return 33 - number if self.side else number


def perft(depth: int) -> int:
    """How many sequences of ``depth`` moves the rules allow from the start: a test of the rules.

    >>> [perft(depth) for depth in range(5)]
    [1, 7, 49, 302, 1469]
    """
    depth, work = whole("depth", depth, 0, _MOST_PERFT), engine.Workspace.new()
    frontier = [Game().position]
    while depth > 0 and (depth > 8 or len(frontier) < 7):
        frontier = [
            engine.position_after(work.moves, index)
            for position in frontier
            for index in range(engine.list_moves(*position, work.moves, 0))
        ]
        depth -= 1
    if depth == 0:
        return len(frontier)
    return sum(parallel_map(lambda at: engine.count_leaves(*at, depth, work.new()), frontier))


def _numbers(move: str) -> list[str]:
    return re.findall(r"[^\sxX,:-]+", str(move))


def _checked(*parts: Iterable[int]) -> list[set[int]]:
    black, white, kings = ({whole("A square", n, 1, 32) for n in part} for part in parts)
    require(not black & white, "A square holds both a black and a white piece.")
    require(max(len(black), len(white)) <= 12, "A side has more than 12 pieces.")
    require(kings <= black | white, "Each king's square must also be in black or white.")
    uncrowned = ({n for n in black if n > 28} | {n for n in white if n < 5}) - kings
    require(not uncrowned, "A man stands on the far row. List it in kings.")
    return [black, white, kings]
