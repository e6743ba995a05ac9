"""Learning what a registry answered, where an installer does not say.

pip says of a registry that answers 401, 403, 429 or 503 what it says of a package that does not exist, and Yarn 1 does
so for 401. Only their verbose output tells the two apart, and that is too long to keep. pip's `--log` is no way out,
since with it the output of a failed build is no longer printed.
"""

import re
import shlex

from ramet.supervisor.dependencies.failures import obstacle_in

_FOUND_NOTHING = re.compile(r"\(from versions: none\)|The user requested \(constraint\)|Couldn't find package ")
# A variable also reaches the pip that installs a build's dependencies. Yarn has none for this.
_BE_VERBOSE = 'export PIP_VERBOSE=2; yarn() { command yarn --verbose "$@"; }'
_TELLING_LINE = (
    "Could not fetch URL .*((40[13]|429|5[0-9][0-9]) (Client|Server) Error|too many [0-9]+ error responses)"
    "|finished with status code 401"
)


def showing_statuses(script: str, output: str, code: int) -> str | None:
    """Return a script that tries again and prints only the registry's refusals, if `output` may hide one."""
    if code == 0 or not _FOUND_NOTHING.search(output) or obstacle_in(output, code):
        return None
    keep = f"grep -E {shlex.quote(_TELLING_LINE)} | tail -n 3"
    return f'({_BE_VERBOSE}\n{script}\n) 2>&1 | {keep}\nexit "${{PIPESTATUS[0]}}"'
