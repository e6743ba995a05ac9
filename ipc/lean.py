"""The little that a worker needs of `typing`, `contextlib`, `signal` and `json`.

Importing those takes two thirds of a worker's start-up time, and over a megabyte in each of a thousand.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from contextlib import suppress
    from typing import Any, NamedTuple
else:
    import _signal as signal

    class NamedTuple(tuple):
        """A tuple whose fields are its class's annotations, as with `typing.NamedTuple`."""

        def __init_subclass__(cls):
            cls._fields = tuple(cls.__annotations__)
            cls.__match_args__ = cls._fields
            cls._defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for index, name in enumerate(cls._fields):
                setattr(cls, name, property(lambda self, index=index: self[index]))

        def __new__(cls, *values, **named):
            if len(values) == len(cls._fields) and not named:
                return tuple.__new__(cls, values)
            given = cls._defaults | dict(zip(cls._fields, values, strict=False)) | named
            if given.keys() != set(cls._fields) or len(values) + len(named) > len(cls._fields):
                raise TypeError(f"{cls.__name__} has the fields {cls._fields}")
            return tuple.__new__(cls, map(given.get, cls._fields))

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self):
            return tuple(self)

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)

    class suppress:
        """A context that swallows the given exceptions, as `contextlib.suppress` does."""

        def __init__(self, *kinds):
            self._kinds = kinds

        def __enter__(self):
            pass

        def __exit__(self, kind, *_):
            return kind is not None and issubclass(kind, self._kinds)


__all__ = ["NamedTuple", "dumps", "loads", "signal", "suppress"]


class _ScannerOptions:
    """The attributes that the C scanner reads from a `json.JSONDecoder`."""

    strict = True
    object_hook = None
    object_pairs_hook = None
    parse_int = int
    parse_float = float
    parse_constant = float


def loads(data: bytes | bytearray) -> Any:
    """Parse JSON from a trusted writer. The supervisor reads what a worker wrote with `json`."""
    try:
        return _json.make_scanner(_ScannerOptions)(data.decode(), 0)[0]  # type: ignore[arg-type]
    except (StopIteration, SystemError):
        raise ValueError("not JSON") from None


def dumps(value: object) -> str:
    """Return `value` as compact JSON in ASCII."""
    if isinstance(value, str):
        return _json.encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if value is None:
        return "null"
    if value == float("inf"):
        return "Infinity"
    return str(value).lower()  # a number or a boolean
