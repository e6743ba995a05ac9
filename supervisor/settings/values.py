"""Kinds of value, and turning a table that a user wrote into a typed record."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_args, get_origin

import msgspec
from msgspec import Meta

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import did_you_mean, one_line

_DURATION = 'a duration such as "90s", "10m" or "1h30m"'
_SIZE = 'a size such as "500MB" or "4GiB", of at least 1 KB'
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

# A command is one argument of bash, and Linux allows an argument 128 KiB.
Command = Annotated[
    str,
    Meta(pattern=r"^[^\0]*$", min_length=1, max_length=100_000, description="a command of up to 100,000 characters"),
]
Text = Annotated[str, Meta(pattern=r"\S", description="some text, in quotes")]
Name = Annotated[
    str, Meta(pattern=r"^[^\0-\x1f\x7f]{1,250}\Z", description="one line of text, of 1 to 250 characters, in quotes")
]
Names = Annotated[tuple[Name, ...], Meta(description='a list of names, such as ["a", "b"]')]
Count = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Positive = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]
Flag = Annotated[bool, Meta(description="true or false")]
Seconds = Annotated[float, Meta(gt=0, le=1e9, description=_DURATION)]
Size = Annotated[int, Meta(ge=1000, description=_SIZE)]


def parse_size(text: str) -> int | None:
    """As in Docker, every unit is a power of 1,024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.strip().lower())
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else None


def parse_duration(text: str) -> float | None:
    """A bare number is seconds."""
    part = r"\s*(\d+(?:\.\d+)?)\s*(ms|sec|s|min|m|h|d)"
    text = text.strip().lower()
    if re.fullmatch(r"[\d.]+", text):
        text += "s"
    if not re.fullmatch(f"(?:{part})+", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))


def convert(table: Mapping[str, object], record: type[msgspec.Struct], where: str) -> dict[str, Any]:
    """The values of `table`, each checked against its field of `record`."""
    fields = _kinds(record)
    for key in table:
        if key not in fields:
            hint = did_you_mean(key, fields) or f" The keys are: {', '.join(fields)}."
            raise BadInput(f'{where}: unknown key "{one_line(key)}".{hint}')
    return {key: convert_value(value, fields[key], f'{where}: "{key}"') for key, value in table.items()}


@cache
def _kinds(record: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(record)}


def convert_value(value: object, kind: Any, subject: str) -> Any:
    """Text is accepted for numbers, flags and lists, since variables can hold nothing else."""
    if (tables := _convert_tables(value, kind, subject)) is not None:
        return tables
    expected = _description(kind)
    given = value
    if isinstance(value, str) and expected == _DURATION:
        value = parse_duration(value) or value
    elif isinstance(value, str) and expected == _description(Flag):
        value = {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
    elif isinstance(value, str) and expected == _SIZE:
        value = parse_size(value) or value
    elif isinstance(value, str) and expected.startswith("a list of") and f'or "{value}"' not in expected:
        words = [word.strip() for word in value.split(",")]
        value = [int(word) if "ports" in expected and word.isdecimal() else word for word in words]
    try:
        return msgspec.convert(value, kind, strict=not isinstance(value, str) or value.lower() == "null")
    except msgspec.ValidationError:
        shown = one_line(json.dumps(given, default=str, ensure_ascii=False), 60)
        raise BadInput(f"{subject} must be {expected}, not {shown}.") from None


def _convert_tables(value: object, kind: Any, subject: str) -> Any:
    """A table, or a list or table of tables, with each mistake named. None if `value` is not meant to be one."""
    shape = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    inner = next((arg for arg in (shape, *get_args(shape)) if isinstance(arg, msgspec.StructMeta)), None)
    if inner is shape and isinstance(value, dict):
        return _record(value, inner, subject)
    if inner and get_origin(shape) is tuple and isinstance(value, list) and all(isinstance(v, dict) for v in value):
        return tuple(_record(table, inner, f"{subject} number {number}") for number, table in enumerate(value, 1))
    if inner and get_origin(shape) is dict and isinstance(value, dict):
        names = [convert_value(name, get_args(shape)[0], f"{subject}: a name") for name in value]
        if all(isinstance(table, dict) for table in value.values()):
            return {name: _record(value[name], inner, f"{subject}.{name}") for name in names}
    return None


def _record(table: Mapping[str, object], record: Any, where: str) -> Any:
    values = convert(table, record, where)
    for field in msgspec.structs.fields(record):
        if field.required and field.name not in values:
            raise BadInput(f'{where} lacks "{field.name}", which must be {_description(field.type)}.')
    try:
        return record(**values)
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from None


def _description(kind: Any) -> str:
    notes = [note.description for note in getattr(kind, "__metadata__", ()) if note.description]
    return str(notes[-1]) if notes else _description(get_args(kind)[0])
