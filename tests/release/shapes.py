"""This module reduces JSON to the names and types of its fields, which stay the same from one run to the next."""

from release.comparing import ANYTHING

TYPE_NAMES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


def shape(*documents):
    """Return the type of each field that any of the documents has, by a path such as `tasks[].id`."""
    types = {}
    for document in documents:
        for path, value in _fields(document, ""):
            names = types.setdefault(path, set())
            if value is not None:
                names.add(TYPE_NAMES[type(value)])
    # A field that was always null does not show its type.
    return {path: " or ".join(sorted(names)) or ANYTHING for path, names in sorted(types.items())}


def shapes_by_type(lines):
    """Return the shape of each `type` among JSON lines."""
    kinds = sorted({line["type"] for line in lines})
    return {kind: shape(*(line for line in lines if line["type"] == kind)) for kind in kinds}


def _fields(value, path):
    if path:
        yield path, value
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, f"{path}.{name}".removeprefix("."))
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, f"{path}[]")
