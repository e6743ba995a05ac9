"""`output_schema`: reading a JSON Schema, and holding an answer to it."""

import json
import re
from functools import lru_cache
from itertools import islice
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.taskfiles.rows import MAX_DEPTH, depth
from ramet.supervisor.text import one_line

_FENCED = re.compile(r"(?ms)^`{3,}(?:json)?[ \t]*\n(.*?)^`{3,}[ \t]*$")


def read_schema(given: dict[str, Any] | str, subject: str) -> dict[str, Any]:
    try:
        schema, fault = _checked(given if isinstance(given, str) else json.dumps(given, allow_nan=False))
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{subject} is not valid JSON: {one_line(str(error))}.") from None
    if fault:
        raise BadInput(f"{subject} is not a valid JSON Schema: {one_line(fault, 300)}.")
    return schema


@lru_cache(16)
def _checked(text: str) -> tuple[dict[str, Any], str | None]:
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    if not isinstance(schema, dict):
        return {}, "it must be an object"
    if outside := re.search(r'"\$ref": "([^#"][^"]*)"', json.dumps(schema)):
        return {}, f'"$ref" points to {outside[1]}, and only what is inside the schema can be used'
    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        return {}, f"at {error.json_path}, {error.message}"
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for target in re.findall(r'"\$ref": ("#[^"]*")', json.dumps(schema)):
        try:
            resolver.lookup(json.loads(target))
        except Unresolvable:
            return {}, f'"$ref" points to {target}, which it does not hold'
    return schema, None


def bare(reply: str) -> str:
    """Models like to put JSON in a fenced block, with words around it."""
    blocks = _FENCED.findall(reply)  # JSON itself cannot have a line that starts so
    return blocks[-1].strip() if blocks else reply.strip()


def parsed(answer: str) -> Any:
    def finite(text: str) -> float:
        if not abs(number := float(text)) < float("inf"):
            raise ValueError(f"{text} is no JSON number")
        return number

    return json.loads(answer, parse_constant=finite, parse_float=finite)


def mismatch(answer: str, schema: Any) -> str | None:
    from jsonschema import validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, it fetches nothing.
    validator = validators.validator_for(schema)(schema, registry=Registry())
    try:
        if depth(value := parsed(answer)) > MAX_DEPTH:
            return f"it is nested more than {MAX_DEPTH} deep"
        errors = list(islice(validator.iter_errors(value), 10))
    except (ValueError, RecursionError) as error:
        return (
            "it is over 32,000 bytes, and was cut"
            if " omitted ..." in answer
            else f"it is not JSON: {one_line(str(error))}"
        )
    except Unresolvable as error:
        return f"the schema refers to something that it does not hold: {one_line(str(error))}"
    return "; ".join(f"at {error.json_path}, {one_line(error.message, 300)}" for error in errors) or None
