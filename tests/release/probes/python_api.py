"""This probe describes what `ramet.supervisor` exports. It names types without their modules, which may move."""

import dataclasses
import enum
import inspect
import types
import typing

import ramet.supervisor

CONTEXT_METHODS = ("__enter__", "__exit__", "__aenter__", "__aexit__")


def describe():
    return {name: _export(getattr(ramet.supervisor, name)) for name in ramet.supervisor.__all__}


def _export(thing):
    if not inspect.isclass(thing):
        return _function(thing)
    description = {"bases": {base.__name__: "inherited" for base in thing.__mro__[1:-1] if _is_public(base)}}
    if issubclass(thing, enum.Enum):
        description["members"] = {member.name: member.value for member in thing}
    elif issubclass(thing, Exception):
        description["exit"] = int(thing.exit)
    elif dataclasses.is_dataclass(thing):
        hints = typing.get_type_hints(thing)
        description["frozen"] = thing.__dataclass_params__.frozen
        description["fields"] = {field.name: _type_name(hints[field.name]) for field in dataclasses.fields(thing)}
    else:
        names = [name for name in dir(thing) if not name.startswith("_") or name in CONTEXT_METHODS]
        description["methods"] = {name: _method(inspect.getattr_static(thing, name)) for name in names}
    return description


def _is_public(base):
    return base.__module__ == "builtins" or base.__name__ in ramet.supervisor.__all__


def _method(member):
    if isinstance(member, property):
        return {"bound_as": "property", **_function(member.fget)}
    if isinstance(member, classmethod):
        return {"bound_as": "class method", **_function(member.__func__)}
    return {"bound_as": "method", **_function(member)}


def _function(function):
    hints = typing.get_type_hints(function)
    parameters = {}
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        name = _name_for_callers(parameter, place)
        parameters[name] = {}
        if parameter.name in hints:
            parameters[name]["type"] = _type_name(hints[parameter.name])
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            parameters[name]["place"] = place
        if parameter.default is not parameter.empty:
            parameters[name]["default"] = repr(parameter.default)
        elif not name.startswith("*"):
            required.append(name)
    return {
        "awaited": inspect.iscoroutinefunction(function),
        "parameters": parameters,
        "required": required,
        "returns": _type_name(hints["return"]),
    }


def _name_for_callers(parameter, place):
    """Return the name of a parameter, or a fixed label where no caller can write the name."""
    labels = {
        parameter.POSITIONAL_ONLY: f"positional {place}",
        parameter.VAR_POSITIONAL: "*",
        parameter.VAR_KEYWORD: "**",
    }
    return labels.get(parameter.kind, parameter.name)


def _type_name(annotation):
    if annotation is Ellipsis:
        return "..."
    if annotation is types.NoneType:
        return "None"
    origin = typing.get_origin(annotation)
    arguments = [_type_name(argument) for argument in typing.get_args(annotation)]
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(arguments)}]"
    return annotation.__name__
