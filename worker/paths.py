"""The paths that a model gives to the file tools, which it often writes as it would for a shell."""

import os

from ramet.worker.textfile import ToolError


def expand(path: str) -> str:
    """Return `path` with the folder in place of a leading `~` or variable, unless the worktree really has that name.

    Only names in capitals count as variables, since some frameworks have files such as `$id.tsx`.
    """
    first, slash, rest = path.partition("/")
    if not first.startswith(("~", "$")) or os.path.lexists(first):
        return path
    if first == "~":
        name = "HOME"
    elif first.startswith(("${", "$(")):
        name = first.removeprefix("${").removesuffix("}")
    elif first.startswith("$") and first[1:].isidentifier() and first.isupper():
        name = first[1:]
    else:
        return path
    folder = os.getcwd() if name == "PWD" else os.environ.get(name, "")
    if not os.path.isabs(folder):
        raise ToolError(
            f"{first} names no folder here. Write the path out, or write ./{path} if that is its real name."
        )
    return folder + slash + rest
