"""The ``clearlearn`` command. Bad input ends it with one line and exit status 2."""

import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from clearlearn import __version__
from clearlearn.cli import commands, describing, playing, shipping, sound, terminal, unlabelled
from clearlearn.cli.start import tuned_for_imports
from clearlearn.core.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (
    commands.fit, commands.predict, commands.evaluate, shipping.explain, shipping.export,
    describing.describe, unlabelled.cluster, unlabelled.anomalies, unlabelled.sample,
    sound.separate, playing.maze,
):  # fmt: skip
    app.command()(command)
app.add_typer(playing.checkers, name="checkers")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"clearlearn {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classical machine learning that people can read and trust.

    Start with: clearlearn fit table.csv --target COLUMN
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        line = list(arguments) or ["--help"]
        return app(line, prog_name="clearlearn", standalone_mode=False) or 0
    except InputError as error:
        terminal.say(f"Error: {error}")
    except typer.TyperException as error:
        terminal.say(f"Error: {error.format_message()} See --help.")
    except MemoryError:
        terminal.say("Error: out of memory. Use fewer rows, or --drop some columns.")
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return 130
    return 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that working files are removed
    sys.exit(tuned_for_imports(lambda: run(sys.argv[1:])))
