"""Git attributes, as a commit has them."""

import os
import tempfile
from collections.abc import Collection

from ramet.supervisor.git.command import Git

# From git 2.43, this setting could name another tree to take attributes from.
NO_OTHER_SOURCE = ("-c", "attr.tree=")


def attributes(git: Git, tree: str, paths: Collection[str], names: Collection[str]) -> dict[str, dict[str, str]]:
    """Return, by path, those of the named attributes that are specified. A value may be `set` or `unset`.

    They come from the `.gitattributes` files in `tree`, and from the user's own files outside the checkout:
    `info/attributes` and `core.attributesFile`. What is checked out plays no part.
    """
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    if not paths:
        return found
    listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    # Before git 2.40, an index is the only way to name a tree.
    with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
        env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git("-c", "core.sparseCheckout=false", "read-tree", tree, env=env)
        fields = git(*NO_OTHER_SOURCE, "check-attr", "--cached", "-z", "--stdin", *names, stdin=listed, env=env).fields
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value != "unspecified":
            found[path][name] = value
    return found
