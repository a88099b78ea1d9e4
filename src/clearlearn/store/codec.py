"""Records to JSON and named arrays, and back.

The type annotations drive decoding, never the file: a file cannot name a class to build.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.errors import InputError, require

Arrays = dict[str, np.ndarray]

_DTYPES = {Floats: np.float64, Codes: np.int32, Indices: np.int64}
_hints: Any = cache(get_type_hints)


def encode(value: Any, arrays: Arrays, place: str) -> Any:
    """The value as JSON. Each array goes into ``arrays``, and leaves its name behind."""
    if isinstance(value, np.ndarray):
        arrays[place] = np.ascontiguousarray(value)
        return place
    if is_dataclass(value):
        return {
            f.name: encode(getattr(value, f.name), arrays, f"{place}.{f.name}")
            for f in fields(value)
        }
    if isinstance(value, tuple):
        return [
            v if type(v) is str else encode(v, arrays, f"{place}.{i}") for i, v in enumerate(value)
        ]
    return value.item() if isinstance(value, np.generic) else value


def decode(kind: Any, value: Any, arrays: Arrays) -> Any:
    """Build a value of the annotated type, or raise InputError."""
    if kind in _DTYPES:
        found = arrays.get(value) if type(value) is str else None
        require(
            found is not None and found.dtype == _DTYPES[kind], "an array is absent or mistyped"
        )
        return found
    if is_dataclass(kind):
        hints = _hints(kind)
        require(
            type(value) is dict and value.keys() == hints.keys(), "a record has the wrong fields"
        )
        return kind(**{name: decode(hints[name], value[name], arrays) for name in hints})  # type: ignore[operator]
    origin, options = get_origin(kind), get_args(kind)
    if origin is tuple:
        require(type(value) is list, "a list is mistyped")
        return tuple(v if type(v) is options[0] else decode(options[0], v, arrays) for v in value)
    if origin in (Union, UnionType):
        return value if type(value) in options else decode(options[0], value, arrays)
    if type(value) is kind or (origin is Literal and value in options):
        return value
    if kind is float and type(value) is int:
        return float(value)
    raise InputError("a value is mistyped")


def encode_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """The plain parameters. A splitter or a random generator is code, and is left out."""
    plain = {}
    for name, value in parameters.items():
        if isinstance(value, dict):
            plain[name] = [encode(pair, {}, "") for pair in value.items()]
        elif isinstance(value, bool | int | float | str | np.generic | None):
            plain[name] = encode(value, {}, "")
    return plain


def decode_parameters(plain: dict[str, Any]) -> dict[str, Any]:
    return {name: dict(value) if type(value) is list else value for name, value in plain.items()}
