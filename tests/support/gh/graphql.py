"""As much of GraphQL as Ramet's queries use. An answer holds the fields that were asked for, and no others.

An object is a dictionary with a `__typename`. A field that takes arguments is a function.
"""

import re

from support.gh.store import Refused

_TOKEN = re.compile(r"\.\.\.|[$\w]+|[{}():!]")


def answer(root, query, variables):
    operation, *fragments = query.split("\nfragment ")
    head, brace, body = operation.partition("{")
    declared = dict(re.findall(r"\$(\w+): (\w+!?)", head))
    if set(declared) != set(re.findall(r"\$(\w+)", body)):
        raise Refused("gh: A variable is declared but not used, or used but not declared")
    for name, kind in declared.items():
        if kind.endswith("!") and variables.get(name) is None:
            raise Refused(f"gh: Variable ${name} of type {kind} was provided invalid value")
    for fragment in fragments:
        name, definition = fragment.split(" ", 1)
        body = body.replace(f"...{name}", f"... {definition}")
    return _select(root, _selections(_TOKEN.findall(brace + body), variables))


def _selections(tokens, variables):
    """Take one block from `tokens`. Return its fields, each as a name, its arguments and its own fields."""
    assert tokens.pop(0) == "{"
    fields = []
    while (name := tokens.pop(0)) != "}":
        arguments = {}
        if name == "...":
            arguments = {tokens.pop(0): tokens.pop(0)}
        elif tokens[0] == "(":
            arguments = _value(tokens, variables)
        inner = _selections(tokens, variables) if tokens[0] == "{" else None
        fields.append((name, arguments, inner))
    return fields


def _value(tokens, variables):
    token = tokens.pop(0)
    if token in ("(", "{"):
        pairs = {}
        while (name := tokens.pop(0)) not in (")", "}"):
            assert tokens.pop(0) == ":"
            pairs[name] = _value(tokens, variables)
        return pairs
    if token.startswith("$"):
        return variables.get(token[1:])
    return int(token) if token.isdecimal() else token


def _select(value, fields):
    if value is None or fields is None:
        return value
    if isinstance(value, list):
        return [_select(item, fields) for item in value]
    selected = {}
    for name, arguments, inner in fields:
        if name == "...":
            if arguments["on"] == value["__typename"]:
                selected |= _select(value, inner)
        elif name not in value:
            raise Refused(f"gh: Field '{name}' doesn't exist on type '{value.get('__typename')}'")
        elif callable(value[name]):
            selected[name] = _select(value[name](**arguments), inner)
        else:
            selected[name] = _select(value[name], inner)
    return selected
