"""`output_schema`: reading a JSON Schema, and holding an answer to it."""

import json
import math
import re
import signal
import subprocess
import sys
from functools import lru_cache
from itertools import islice
from typing import Any

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.taskfiles.rows import MAX_DEPTH, depth
from ramet.supervisor.text import one_line, tail

# Of a longer output, only the start and the end are kept.
_UNCUT_BYTES = 32_000
# With these keywords, the time to check an answer can grow much faster than its length.
_MAY_BE_SLOW = re.compile(r'"(pattern|patternProperties|uniqueItems|\$ref|\$dynamicRef|\$recursiveRef)":')
_MAX_CPU_SECONDS: float = 10
# -P keeps the user's repository, which is the current folder, from shadowing a module.
_VALIDATOR = (sys.executable, "-P", "-c", f"from {__name__} import serve_one_request; serve_one_request()")
_FENCED = re.compile(r"(?ms)^`{3,}(?:json)?[ \t]*\n(.*?)^`{3,}[ \t]*$")


def read_schema(given: dict[str, Any] | str, subject: str) -> dict[str, Any]:
    """Return a checked JSON Schema, which is given as a table or as JSON. `subject` names it in errors."""
    try:
        text = given if isinstance(given, str) else json.dumps(given, allow_nan=False)
        schema, fault = _parse_schema(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{subject} is not valid JSON: {one_line(str(error))}.") from None
    if fault:
        raise BadInput(f"{subject} is not a valid JSON Schema: {one_line(fault, 300)}.")
    return schema


@lru_cache(16)
def _parse_schema(text: str) -> tuple[dict[str, Any], str | None]:
    """Return the schema and what is wrong with it, if anything is. Many tasks share one, so the result is cached."""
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
    """Return the JSON in a reply. Models like to put it in a fenced block, with words around it."""
    # JSON itself cannot have a line that starts with a fence.
    blocks = _FENCED.findall(reply)
    return blocks[-1].strip() if blocks else reply.strip()


def parsed(answer: str) -> Any:
    """Return the value of an answer. Raise ValueError if it is not JSON, which has no NaN and no infinity."""
    return json.loads(answer, parse_constant=_finite, parse_float=_finite)


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is no JSON number")
    return number


def mismatch(answer: str, schema: Any) -> str | None:
    """Return why an answer does not fit the schema, or None if it does."""
    if not _MAY_BE_SLOW.search(json.dumps(schema)):
        return _mismatch(answer, schema)
    # Nothing can stop a regular expression within this process, and it would hold up every other thread.
    request = json.dumps([answer, schema, _MAX_CPU_SECONDS]).encode()
    done = subprocess.run(_VALIDATOR, input=request, capture_output=True, start_new_session=True)
    if done.returncode == -signal.SIGPROF:
        return f"checking it took more than {_MAX_CPU_SECONDS:g} s. Shorten it, or simplify the schema's patterns"
    if done.returncode:
        raise RametError(f"its answer could not be checked: {tail(done.stderr.decode(errors='replace'), 1)}")
    fault: str | None = json.loads(done.stdout)
    return fault


def serve_one_request() -> None:
    """Answer `mismatch` in a process of its own, which the system ends when its processor time is up."""
    answer, schema, seconds = json.load(sys.stdin)
    _mismatch("null", {})  # the imports do not count
    signal.setitimer(signal.ITIMER_PROF, seconds)
    fault = _mismatch(answer, schema)
    signal.setitimer(signal.ITIMER_PROF, 0)
    json.dump(fault, sys.stdout)


def _mismatch(answer: str, schema: Any) -> str | None:
    from jsonschema import validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, the validator fetches nothing.
    validator = validators.validator_for(schema)(schema, registry=Registry())
    try:
        value = parsed(answer)
        if depth(value) > MAX_DEPTH:
            return f"it is nested more than {MAX_DEPTH} deep"
        errors = list(islice(validator.iter_errors(value), 10))
    except (ValueError, RecursionError) as error:
        complaint = f"it is not JSON: {one_line(str(error))}"
        if len(answer.encode(errors="replace")) > _UNCUT_BYTES:
            return f"it is over {_UNCUT_BYTES:,} bytes, and may have been cut. As it stands, {complaint}"
        return complaint
    except Unresolvable as error:
        return f"the schema refers to something that it does not hold: {one_line(str(error))}"
    return "; ".join(f"at {error.json_path}, {one_line(error.message, 300)}" for error in errors) or None
