"""The rules for `commit_message`, and filling in its placeholders."""

import re
from collections.abc import Callable, Mapping

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import did_you_mean, one_line

# Only Ramet writes these trailers.
RESERVED_TRAILER = re.compile(r"(?im)^([^\S\n]*(?:Signed-off-by|Ramet-[\w-]+))[^\S\n]*:")

_NAMES = ("subject", "id", "item")
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}")
_MAX_LENGTH = 2000


def require_usable_template(template: str, where: str, *, has_item: bool, has_fields: bool) -> None:
    """Raise BadInput if the template cannot work. `where` names it in the error."""
    if len(template) > _MAX_LENGTH:
        raise BadInput(f"{where} has more than {_MAX_LENGTH:,} characters, which is the limit. Shorten it.")
    if reserved := RESERVED_TRAILER.search(template):
        raise BadInput(
            f"{where} holds the trailer {reserved[1].strip()}, which only Ramet writes. Remove it. "
            "The setting signoff adds your Signed-off-by."
        )
    if re.search(r"[{}]", _PLACEHOLDER.sub("", template)):
        raise BadInput(f"{where} has a brace without its partner. Close it, or write it twice to mean the brace.")
    for name in placeholders_in(template):
        shown = "{" + one_line(name) + "}"
        if name.startswith("item."):
            if not has_fields:
                raise BadInput(
                    f"{where} holds {shown}, the field of a row. "
                    "That works only in the commit_message of a task with for_each = { file = ... }."
                )
        elif name not in _NAMES:
            hint = did_you_mean(name, _NAMES) or " It may hold {subject}, {id} and {item}, and {{ for a brace."
            raise BadInput(f"{where} holds {shown}, which is no placeholder.{hint}")
        elif name == "item" and not has_item:
            raise BadInput(f"{where} holds {shown}, but the task has no for_each. Use {{id}}.")


def placeholders_in(template: str) -> list[str]:
    return [found[1] for found in _PLACEHOLDER.finditer(template) if found[1] is not None]


def with_item(template: str, value_of: Callable[[str], str]) -> str:
    """Return the template with `{item}` and `{item.FIELD}` filled in. What a value holds stays text."""

    def fill(found: re.Match[str]) -> str:
        if (found[1] or "").partition(".")[0] != "item":
            return found[0]
        return value_of(found[1]).replace("{", "{{").replace("}", "}}")

    return _PLACEHOLDER.sub(fill, template)


def filled(template: str, values: Mapping[str, str]) -> str:
    """Return the text that the template stands for."""

    def fill(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        return values.get(found[1], found[0])

    return _PLACEHOLDER.sub(fill, template)
