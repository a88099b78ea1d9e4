"""Writing an output file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from clearlearn.core.errors import InputError, require


def check_destination(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Refuse, before any long work, a destination that cannot or must not be written."""
    out = Path(path)
    require(not out.is_dir(), f"{out} is a folder. Name a file to write.")
    require(out.parent.is_dir(), f"Cannot write {out}: the folder {out.parent} does not exist.")
    writable = os.access(out if out.exists() else out.parent, os.W_OK)
    require(writable, f"Cannot write {out}: permission denied. Choose another place.")
    for source in map(Path, inputs):
        same = out.is_file() and source.is_file() and out.samefile(source)
        require(not same, f"{out} is also an input, and would be lost. Choose another name.")


def write_whole(path: str | os.PathLike[str], content: bytes | Path) -> None:
    """Write beside the destination, then rename. A failure leaves any earlier file as it was.

    The content is bytes, or a working file to copy.
    """
    check_destination(path)
    try:
        if (
            Path(path).exists() and not Path(path).is_file()
        ):  # a pipe or a device cannot be replaced
            with Path(path).open("wb") as file:
                pour(content, file)
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def pour(content: bytes | Path, file: BinaryIO) -> None:
    if isinstance(content, bytes):
        file.write(content)
        return
    with content.open("rb") as source:
        shutil.copyfileobj(source, file)


def _replace(out: Path, content: bytes | Path) -> None:
    draft = out.with_name(f".{out.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if out.exists():
                shutil.copymode(out, draft)
            pour(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
