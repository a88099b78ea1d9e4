"""Records to JSON and named arrays, and back.

The type annotations drive decoding, never the file: a file cannot name a class to build.
"""

from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.errors import require

Arrays = dict[str, np.ndarray]

_DTYPES = {Floats: np.float64, Codes: np.int32, Indices: np.int64}
_PLAIN = (str, bool, int, float, type(None))
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "array": np.array}


@cache
def _hints(record: Any) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {field.name: hints[field.name] for field in fields(record)}


def encode(value: Any, arrays: Arrays, place: str) -> Any:
    """The value as JSON. Each array goes into ``arrays``, and leaves its name behind."""
    if hasattr(value, "toarray"):  # the format has only dense arrays
        value = value.toarray()
    if isinstance(value, np.ndarray):
        arrays[place] = np.ascontiguousarray(value)
        return place
    if isinstance(value, tuple):
        return [_part(item, arrays, place, i) for i, item in enumerate(value)]
    if is_dataclass(value):
        names = _hints(cast(Any, type(value)))
        return {name: _part(getattr(value, name), arrays, place, name) for name in names}
    return value.item() if isinstance(value, np.generic) else value


def _part(value: Any, arrays: Arrays, place: str, name: int | str) -> Any:
    return value if type(value) in _PLAIN else encode(value, arrays, f"{place}.{name}")


def decode(kind: Any, value: Any, arrays: Arrays) -> Any:
    """Build a value of the annotated type, or raise InputError."""
    if type(value) is kind:
        return value
    origin, options = get_origin(kind), get_args(kind)
    if origin is tuple:
        require(type(value) is list, "a list is mistyped")
        return tuple(v if type(v) is options[0] else decode(options[0], v, arrays) for v in value)
    if origin in (Union, UnionType):
        return value if type(value) in options else decode(options[0], value, arrays)
    if origin is Literal and value in options:
        return value
    if kind in _DTYPES:
        found = arrays.get(value) if type(value) is str else None
        sound = found is not None and found.dtype == _DTYPES[kind]
        require(sound, "an array is absent or mistyped")
        return found
    if is_dataclass(kind):
        hints = _hints(cast(Any, kind))
        whole = type(value) is dict and value.keys() == hints.keys()
        require(whole, "a record has the wrong fields")
        return kind(**{name: decode(hints[name], value[name], arrays) for name in hints})  # type: ignore[operator]
    require(kind is float and type(value) is int, "a value is mistyped")
    return float(value)


def encode_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are data. A splitter or a random generator is code, and is left out."""
    plain = {}
    for name, value in parameters.items():
        with suppress(TypeError):
            plain[name] = _encode_parameter(value)
    return plain


def _encode_parameter(value: Any) -> Any:
    """A dict is a list of pairs, and any other collection is named by its kind."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, dict):
        return [list(map(_encode_parameter, pair)) for pair in value.items()]
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(_encode_parameter, value))}
    if isinstance(value, np.ndarray):
        return {"array": list(map(_encode_parameter, value.tolist()))}
    raise TypeError


def decode_parameter(value: Any) -> Any:
    if type(value) is list:
        return {decode_parameter(key): decode_parameter(item) for key, item in value}
    if type(value) is dict:
        [(kind, items)] = value.items()
        return _COLLECTIONS[kind](list(map(decode_parameter, items)))
    return value
