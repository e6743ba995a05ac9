"""JSON as it goes to a model and comes back from one."""

import json
from collections.abc import Mapping

from ramet.supervisor.text import encodable


def serialise(body: Mapping[str, object]) -> bytes:
    """Return compact JSON in UTF-8."""
    return encodable(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()


def json_object(text: str) -> dict[str, object] | None:
    """Return the object that `text` holds, or None if it holds anything else. Empty text is an empty object."""
    try:
        value = json.loads(text or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
