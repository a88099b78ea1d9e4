"""separate."""

from typing import Annotated

from typer import Argument

from clearlearn.cli import options, terminal
from clearlearn.cli.options import option

_MIXES = "One sound file with several channels, or one file for each microphone."
_SOURCES = "How many sources to find. Default: as many as the channels hold."


def separate(
    recordings: Annotated[list[str], Argument(metavar="MIX.wav...", help=_MIXES)],
    out: Annotated[str, option("--out", "DIR", "The folder for source_1.wav, source_2.wav, ...")],
    sources: Annotated[int | None, option("--sources", "N", _SOURCES)] = None,
    trim: Annotated[bool, option("--trim", None, "Cut the files to the shortest one.")] = False,
    seed: Annotated[int, option("--seed", "N", "Seeds the start. Default: 0.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Take apart sounds that were mixed with no delay or echo, and write each to a file."""
    with terminal.progress(quiet=as_json):
        from clearlearn.study.sound.separating import separate_sounds

        separation = separate_sounds(recordings, out, n_sources=sources, trim=trim, seed=seed)
    if as_json:
        terminal.print_json(separation.to_dict())
    else:
        terminal.warn(separation.findings)
        print(separation)
