"""make, where a target's recipe calls pytest. The plugin reaches pytest through make's variables.

Ramet reads the makefile only to learn that a failure of pytest is a failure of make, and whether the call of pytest can
stand alone. Make's exit code stays the judge, so a misreading cannot turn a failure into a pass.
"""

import glob
import posixpath
import re

from ramet.supervisor.merge.suites.chain import Stage, parse_chain
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.launchers import Call, find_call
from ramet.supervisor.merge.suites.pytest_runner import Pytest
from ramet.supervisor.merge.suites.runner import Runner

_FILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
_PYTEST = re.compile(r"\bpy\.?test\b", re.IGNORECASE)
# With any of these, make may go on after pytest has failed.
_GOES_ON = re.compile(r"^\.(?:IGNORE|ONESHELL)\b|\bMAKEFLAGS\b", re.MULTILINE)
# With any of these, a recipe may get other variables than a command that the user types.
_SETS_VARIABLES = re.compile(r"^(?:export|-?include|SHELL|PATH|PYTHON[A-Z]+|\.EXPORT_ALL_VARIABLES)\b|: *export ", re.M)


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    targets = [word.text for word in call.arguments if word.text not in ("-s", "--silent")]
    if stage.folder is None or len(targets) != 1 or not re.fullmatch(r"\w[\w.-]*", targets[0]):
        return None
    paths = [posixpath.join(stage.folder, name) for name in _FILE_NAMES]
    found = await files.matching(*map(glob.escape, paths))
    for path in paths:
        if path in found:
            return _runner(call, targets[0], found[path].decode(errors="replace").replace("\\\n", " "))
    return None


def _runner(call: Call, target: str, makefile: str) -> Runner | None:
    rules = re.findall(rf"^{re.escape(target)} *:(?!=)(.*)\n((?:\t.*\n|#.*\n|\n)*+)", makefile + "\n", re.MULTILINE)
    if len(rules) != 1 or _GOES_ON.search(makefile):
        return None
    prerequisites, recipe = rules[0]
    lines = [line.strip().lstrip("@") for line in recipe.split("\n") if line.startswith("\t")]
    calls = [line for line in lines if _PYTEST.search(line)]
    if len(calls) != 1 or calls[0].startswith("-") or re.search(r"[;|`]|(?<![&>])&(?!&)", calls[0]):
        return None
    is_bare = (
        len(call.head) == 1 and not prerequisites.partition("#")[0].strip() and not _SETS_VARIABLES.search(makefile)
    )
    if not is_bare or lines[0] != calls[0] or "$" in calls[0]:
        return Pytest(call, alone=None)
    first = next(parse_chain(calls[0]).stages())
    inner = find_call(first.words)
    return Pytest(call, alone=inner if inner and _PYTEST.fullmatch(inner.program) else None)
