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
        def __init_subclass__(cls):
            cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
            cls._defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for index, name in enumerate(cls._fields):
                setattr(cls, name, property(lambda self, index=index: self[index]))

        def __new__(cls, *values, **named):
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
        def __init__(self, *kinds):
            self._kinds = kinds

        def __enter__(self):
            pass

        def __exit__(self, kind, *_):
            return kind is not None and issubclass(kind, self._kinds)


__all__ = ["NamedTuple", "dumps", "loads", "signal", "suppress"]


class _Options:
    strict, object_hook, object_pairs_hook = True, None, None
    parse_int, parse_float, parse_constant = int, float, float


def loads(data: bytes | bytearray) -> Any:
    """For text that `dumps` wrote. The supervisor reads a worker's with `json`."""
    try:
        return _json.make_scanner(_Options)(data.decode(), 0)[0]  # type: ignore[arg-type]
    except (StopIteration, SystemError):
        raise ValueError("not JSON") from None


def dumps(value: object) -> str:
    if isinstance(value, str):
        return _json.encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    return "null" if value is None else "Infinity" if value == float("inf") else str(value).lower()
