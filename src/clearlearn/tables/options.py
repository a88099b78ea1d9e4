"""What the user may say about a file instead of leaving it to be worked out."""

from dataclasses import dataclass

from clearlearn.core.errors import InputError

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from the file itself."""

    sep: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        sep = self.separator
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise InputError(f"--sep must be one ASCII character, 'tab' or 'space', not {sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(
                f"--date-format must be a pattern such as %d/%m/%Y, not {self.date_format!r}."
            )

    @property
    def separator(self) -> str | None:
        """`sep` as a character."""
        return None if self.sep is None else SEPARATOR_NAMES.get(self.sep.lower(), self.sep)
