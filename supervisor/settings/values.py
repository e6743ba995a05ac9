"""Kinds of value, and turning a table that a user wrote into a typed record."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import did_you_mean, one_line

_DURATION = 'a duration such as "90s", "10m" or "1h30m"'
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
    fields = {field.name: field.type for field in msgspec.structs.fields(record)}
    for key in table:
        if key not in fields:
            hint = did_you_mean(key, fields) or f" The keys are: {', '.join(fields)}."
            raise BadInput(f'{where}: unknown key "{one_line(key)}".{hint}')
    return {key: convert_value(value, fields[key], f'{where}: "{key}"') for key, value in table.items()}


def convert_value(value: object, kind: Any, subject: str) -> Any:
    """Text is accepted for numbers and flags, since variables can hold nothing else."""
    expected = _description(kind)
    given = value
    if isinstance(value, str) and expected == _DURATION:
        value = parse_duration(value) or value
    elif isinstance(value, str) and expected == _description(Flag):
        value = {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
    elif isinstance(value, str) and kind == Names:
        value = [name.strip() for name in value.split(",")]
    try:
        return msgspec.convert(value, kind, strict=not isinstance(value, str) or value.lower() == "null")
    except msgspec.ValidationError:
        shown = one_line(json.dumps(given, default=str, ensure_ascii=False), 60)
        raise BadInput(f"{subject} must be {expected}, not {shown}.") from None


def _description(kind: Any) -> str:
    notes = [note.description for note in getattr(kind, "__metadata__", ()) if note.description]
    return str(notes[-1]) if notes else _description(get_args(kind)[0])
