"""Kinds of value, and turning what a user wrote into a checked value of such a kind.

A kind is an annotated type. Its `Meta` holds the limits that msgspec checks, and a description with which an error
says what was expected. Flags and variables can hold only text, so a kind that is not text itself may also carry
a `TextForm`, which reads it from text.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import did_you_mean, one_line

T = TypeVar("T")

_SECONDS_IN = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES_IN = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


class TextForm(NamedTuple):
    """The annotation that says how a kind of value is written as text."""

    parse: Callable[[str], object]  # This returns None for text that it does not understand.
    show: Callable[[Any], str] | None = None


class OneOrMany:
    """The annotation of a list of tables for which the user may also write a single table."""


class BadKey(BadInput):
    """A mistake in a table. It carries the keys that lead to it, outermost first, so that its line can be found."""

    def __init__(self, text: str, *keys: str) -> None:
        super().__init__(text)
        self.keys = keys


def parse_size(text: str) -> int | None:
    """Return the bytes in a size such as "4GiB". As in Docker, every unit is a power of 1,024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.strip().lower())
    if not found:
        return None
    number, unit = found.groups(default="")
    return int(float(number) * _BYTES_IN[unit])


def _show_size(size: int) -> str:
    for unit in "tgmk":
        if size % _BYTES_IN[unit] == 0:
            return f"{size // _BYTES_IN[unit]}{unit.upper()}iB"
    return str(size)


def parse_duration(text: str) -> float | None:
    """Return the seconds in a duration such as "1h30m". A bare number is seconds."""
    part = r"\s*(\d+(?:\.\d+)?)\s*(ms|sec|s|min|m|h|d)"
    text = text.strip().lower()
    if re.fullmatch(r"[\d.]+", text):
        text += "s"
    if not re.fullmatch(f"(?:{part})+", text):
        return None
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(part, text))


def _show_duration(seconds: float) -> str:
    for unit in "hm":
        if seconds % _SECONDS_IN[unit] == 0:
            return f"{seconds / _SECONDS_IN[unit]:g}{unit}"
    return f"{seconds:g}s"


def _parse_switch(text: str) -> bool | None:
    return _SWITCH_WORDS.get(text.lower())


def split_at_commas(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


COMMA_SEPARATED = TextForm(split_at_commas)

# A command is one argument of bash, and Linux allows an argument 128 KiB.
MAX_COMMAND_LENGTH = 100_000
Command = Annotated[
    str,
    Meta(
        pattern=r"^[^\0]*$",
        min_length=1,
        max_length=MAX_COMMAND_LENGTH,
        description=f"a command of up to {MAX_COMMAND_LENGTH:,} characters",
    ),
]
Text = Annotated[str, Meta(pattern=r"\S", description="some text, in quotes")]
Name = Annotated[
    str, Meta(pattern=r"^[^\0-\x1f\x7f]{1,250}\Z", description="one line of text, of 1 to 250 characters, in quotes")
]
Names = Annotated[tuple[Name, ...], Meta(description='a list of names, such as ["a", "b"]'), COMMA_SEPARATED]
Count = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Positive = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]
Flag = Annotated[bool, Meta(description="true or false"), TextForm(_parse_switch)]
Seconds = Annotated[
    float,
    Meta(gt=0, le=1e9, description='a duration such as "90s", "10m" or "1h30m"'),
    TextForm(parse_duration, _show_duration),
]
Size = Annotated[
    int,
    Meta(ge=1000, description='a size such as "500MB" or "4GiB", of at least 1 KB'),
    TextForm(parse_size, _show_size),
]


def annotation_of(kind: Any, wanted: type[T]) -> T | None:
    """Return the outermost annotation of the wanted class on a kind. `X | None` has the annotations of `X`."""
    origin = get_origin(kind)
    if origin is Annotated:
        for annotation in reversed(kind.__metadata__):
            if isinstance(annotation, wanted):
                return annotation
    if origin in (Annotated, Union, UnionType):
        return annotation_of(get_args(kind)[0], wanted)
    return None


def unknown_key(key: str, known: Collection[str], where: str) -> BadKey:
    """Return the error for a key that a table cannot have."""
    hint = did_you_mean(key, known) or f" The keys are: {', '.join(known)}."
    return BadKey(f'{where}: unknown key "{one_line(key)}".{hint}', key)


@contextmanager
def under_key(key: str) -> Iterator[None]:
    """Mark any BadInput that is raised inside as a mistake in the value of this key."""
    try:
        yield
    except BadKey as error:
        raise BadKey(str(error), key, *error.keys) from None
    except BadInput as error:
        raise BadKey(str(error), key) from None


def convert(table: Mapping[str, object], record: type[msgspec.Struct], where: str) -> dict[str, Any]:
    """Return the values of `table`, each checked against its field of `record`."""
    kinds = _field_kinds(record)
    for key in table:
        if key not in kinds:
            raise unknown_key(key, kinds, where)
    values = {}
    for key, value in table.items():
        with under_key(key):
            values[key] = convert_value(value, kinds[key], f'{where}: "{key}"')
    return values


@cache
def _field_kinds(record: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(record)}


def convert_value(value: object, kind: Any, subject: str) -> Any:
    """Return `value` as a checked value of `kind`. `subject` names it in errors.

    Text is accepted for numbers, flags and lists, since variables can hold nothing else.
    """
    tables = _convert_tables(value, kind, subject)
    if tables is not None:
        return tables
    parsed = _parse_text(value, kind) if isinstance(value, str) else value
    # In its lax mode msgspec reads numbers and booleans from text, but it would also take "null" for None.
    lax = isinstance(parsed, str) and parsed.lower() != "null"
    try:
        return msgspec.convert(parsed, kind, strict=not lax)
    except msgspec.ValidationError:
        shown = one_line(json.dumps(value, default=str, ensure_ascii=False), 60)
        raise BadInput(f"{subject} must be {_description(kind)}, not {shown}.") from None


def _parse_text(text: str, kind: Any) -> object:
    """Return what the kind's parser makes of the text, or else the text itself."""
    form = annotation_of(kind, TextForm)
    parsed = form.parse(text) if form else None
    return text if parsed is None else parsed


def _convert_tables(value: object, kind: Any, subject: str) -> Any:
    """Convert a table, a list of tables or a table of tables. Return None if `value` is not meant to be one.

    Each table is converted apart, so that an error can name the very key that is wrong.
    """
    if not isinstance(value, dict | list):
        return None
    shape = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    if isinstance(shape, msgspec.StructMeta) and isinstance(value, dict):
        return _convert_record(value, shape, subject)
    records = [argument for argument in get_args(shape) if isinstance(argument, msgspec.StructMeta)]
    if not records:
        return None
    if isinstance(value, dict) and annotation_of(kind, OneOrMany) is not None:
        value = [value]
    if get_origin(shape) is tuple and isinstance(value, list) and all(isinstance(table, dict) for table in value):
        numbered = enumerate(value, 1)
        return tuple(_convert_record(table, records[0], f"{subject} number {number}") for number, table in numbered)
    if get_origin(shape) is dict and isinstance(value, dict):
        names = [convert_value(name, get_args(shape)[0], f"{subject}: a name") for name in value]
        if all(isinstance(table, dict) for table in value.values()):
            return {name: _convert_record(value[name], records[0], f"{subject}.{name}") for name in names}
    return None


def _convert_record(table: Mapping[str, object], record: Any, where: str) -> Any:
    values = convert(table, record, where)
    for field in msgspec.structs.fields(record):
        if field.required and field.name not in values:
            raise BadInput(f'{where} lacks "{field.name}", which must be {_description(field.type)}.')
    try:
        return record(**values)
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from None


def _description(kind: Any) -> str:
    """Return the words with which an error says what a value of this kind must be."""
    meta = annotation_of(kind, Meta)
    if meta and meta.description:
        return meta.description
    return f"of the type {msgspec.inspect.type_info(kind)}"
