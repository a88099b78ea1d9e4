"""maze, checkers train and checkers play."""

import io
import logging
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Typer

from clearlearn.cli import options, terminal
from clearlearn.cli.options import Text, option
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.files import check_destination, write_whole
from clearlearn.core.text import inert

_PLAYER = "checkers.clm"
_REPORTS, _PROGRESS_GAMES = 5, 40

_CELLS = "Text: # wall, . floor, S start, G goal, X trap; and a line 'slip: 0.2' if you like."
_METHODS = "q-learning, sarsa or value-iteration. Default: q-learning, if it finds the best way."
_STEPS = "Steps of learning. Default: until every cell's move is within 1% of the best."
_PICTURE = "The picture: .png, .svg or .pdf. Default: FILE's name + .png."
_DEPTH = "How many moves to look ahead, counting both sides'."
Seed = Annotated[int, option("--seed", "N", "Seeds the random choices. Default: 0.")]

checkers = Typer(help="Learn checkers (English draughts) by self-play, and play against it.")


def maze(
    file: Annotated[str, Argument(metavar="FILE", help=_CELLS)],
    method: Annotated[Text, option("--method", "NAME", _METHODS)] = None,
    steps: Annotated[int | None, option("--steps", "N", _STEPS)] = None,
    slip: Annotated[float | None, option("--slip", "P", "The chance of moving sideways.")] = None,
    out: Annotated[Text, option("--out", "FILE", _PICTURE)] = None,
    no_picture: Annotated[bool, option("--no-picture", None, "Draw nothing.")] = False,
    seed: Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn a way through a maze, print the policy and the route, and draw the values."""
    require(not (out and no_picture), "Give --out or --no-picture, not both.")
    out = None if no_picture else out or f"{Path(file).stem}.png"
    kind = Path(out or "").suffix[1:].lower()
    if out:
        require(
            kind in ("png", "svg", "pdf"), f"Cannot draw {out}. Name a .png, .svg or .pdf file."
        )
        check_destination(out, [file])
    with terminal.progress(quiet=as_json):
        from clearlearn.rl import Maze

        solution = Maze.from_file(file, slip).solve(method, steps, seed)
        if out:
            write_whole(out, _picture(solution, kind))
    if as_json:
        terminal.print_json(solution.to_dict() | {"picture": out})
    else:
        print(f"{solution}\nDrew the values in {inert(out)}." if out else solution)


@checkers.command()
def train(
    games: Annotated[int, option("--games", "N", "Games of self-play. Default: 1500.")] = 1500,
    depth: Annotated[int | None, option("--depth", "N", f"{_DEPTH} Default: 4.")] = None,
    out: Annotated[Text, option("--out", "FILE", f"The file to write. Default: {_PLAYER}.")] = None,
    resume: Annotated[Text, option("--resume", "FILE", "A saved player to go on from.")] = None,
    test_games: Annotated[
        int, option("--test-games", "N", "Games against each fixed opponent. Default: 400.")
    ] = 400,
    seed: Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn from zero weights by self-play, then play two fixed opponents."""
    require(min(games, test_games) >= 1, "--games and --test-games must be 1 or more.")
    out = out or _PLAYER
    check_destination(out, [resume] if resume else [])
    with terminal.progress(quiet=as_json):
        from clearlearn.rl import CheckersPlayer
        from clearlearn.store.files import save

        player = _saved_player(resume) if resume else CheckersPlayer()
        player.set_params(random_state=seed, depth=player.depth if depth is None else depth)
        curve = _train_in_stages(player, games, min(test_games, _PROGRESS_GAMES), seed)
        save(player, out)
        logging.getLogger("clearlearn").info("Playing the fixed opponents")
        matches = {name: player.evaluate(name, test_games, seed) for name in ("random", "pieces")}
    if as_json:
        results = {
            name: asdict(match) | {"score": match.score, "interval": match.interval}
            for name, match in matches.items()
        }
        learnt = {"games": player.model_.games, "depth": player.depth, "weights": player.weights_}
        terminal.print_json(learnt | {"progress": curve, "matches": results, "saved": out})
    else:
        print(player.explain(), "", *matches.values(), sep="\n")
        usage = shlex.join(["clearlearn", "checkers", "play", out])
        print("\n" + inert(f"Saved {out}. To play against it: {usage}"))


@checkers.command()
def play(
    model: Annotated[
        Text, Argument(metavar="[MODEL]", help=f"Default: {_PLAYER}, or else a new player.")
    ] = None,
    side: Annotated[str, option("--side", "black|white", "Your side. Default: black.")] = "black",
    depth: Annotated[int, option("--depth", "N", f"{_DEPTH} Default: 6.")] = 6,
    seed: Seed = 0,
) -> None:
    """Play against a trained player in the terminal. Black moves first."""
    from clearlearn.rl.checkers import CheckersPlayer, Game

    require(side in ("black", "white"), f"--side must be black or white, not {side!r}.")
    with terminal.progress():
        if model or Path(_PLAYER).exists():
            player = _saved_player(model or _PLAYER)
        else:
            terminal.say(f"There is no {_PLAYER} here, so a new player is teaching itself.")
            player = CheckersPlayer(random_state=seed).fit(500)
        game = Game()
        player.set_params(depth=depth, random_state=seed).choose(game)  # bad options fail here
    print(f"You are {side} ({side[0]}); capitals are kings. Type a move, hint, undo or quit.")
    while not game.result:
        if game.turn != side:
            print(f"The computer plays {game.play(player.choose(game))}.")
        elif not _take_turn(game, player):
            return
    verdicts = {side: "You win.", "draw": "The game is a draw."}
    print(f"\n{game.board(side)}\n\n{verdicts.get(game.result, 'The computer wins.')}")


def _picture(solution: Any, kind: str) -> bytes:
    from matplotlib.figure import Figure

    from clearlearn.plot.mazes import maze_values

    figure, content = Figure(figsize=(7.2, 5.4), layout="compressed"), io.BytesIO()
    maze_values(solution, figure.add_subplot())
    figure.savefig(content, format=kind, dpi=180, bbox_inches="tight")
    return content.getvalue()


def _saved_player(path: str) -> Any:
    from clearlearn.rl import CheckersPlayer
    from clearlearn.store.files import load

    remedy = "Make one with: clearlearn checkers train"
    require(Path(path).is_file(), f"There is no file {path}. {remedy}")
    player = load(path)
    require(isinstance(player, CheckersPlayer), f"{path} is not a checkers player. {remedy}")
    return player


def _train_in_stages(player: Any, games: int, test_games: int, seed: int) -> list[dict[str, Any]]:
    """Train, and after each stage say how a short match goes. Early stages are the shortest."""
    curve, done = [], 0
    for goal in sorted({0, *(games // 3**power for power in range(_REPORTS))}):
        match = player.partial_fit(goal - done).evaluate("pieces", test_games, seed + 1)
        done, played = goal, player.model_.games
        curve.append({"games": played, "score": match.score})
        logging.getLogger("clearlearn").info(
            f"After {counted(played, 'game')}: {match.score:.0%} of the points in "
            f"{counted(test_games, 'game')} against the piece counter",
            extra={"lasting": True},
        )
    return curve


def _take_turn(game: Any, player: Any) -> bool:
    """Ask until the person moves or takes a move back. False if they leave."""
    print(f"\n{game.board(game.turn)}\n")
    while True:
        try:
            answer = input(f"Your move ({', '.join(sorted(game.moves))}): ").strip().lower()
        except (EOFError, UnicodeDecodeError):
            print()
            return False
        if answer in ("quit", "q", "exit", "resign"):
            return False
        try:
            if answer == "hint":
                print(f"The computer would play {player.choose(game)}.")
            elif answer:
                game.undo(2) if answer == "undo" else game.play(answer)
                return True
        except InputError as error:
            print(inert(error))
