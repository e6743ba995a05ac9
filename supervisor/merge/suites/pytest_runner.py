"""pytest. A test's name is its node id, as in `tests/test_cart.py::test_total[empty]`.

Two variables make pytest load `pytest_plugin.py`, so the user's arguments stay as they are. The plugin leaves tests out
exactly, and pytest's exit code stays the judge.
"""

import json
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files as package_files

import msgspec

from ramet.supervisor.approvals.words import Word
from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.chain import Stage, is_assignment, spelled
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.launchers import Call
from ramet.supervisor.merge.suites.runner import Disturbed, Failure, Report, Runner, Step

_PLUGIN = "ramet_report"
# pytest exits with 1 if tests failed. xdist under `-x` exits with 2, and so does make.
_FAILED_CODES = (1, 2)


class _Test(msgspec.Struct):
    address: str  # the argument that runs it, from the folder in which pytest started
    output: str


class _Session(msgspec.Struct):
    explained: bool
    failed: dict[str, _Test]
    paths: list[str]  # the arguments that named files and folders
    measures_coverage: bool


async def recognize(stage: Stage, call: Call, files: Files) -> Runner:
    return Pytest(call, alone=call)


class Pytest(Runner):
    """A stage that runs pytest, itself or through another program."""

    family = "pytest"
    deselects = True

    def __init__(self, call: Call, alone: Call | None) -> None:
        """`alone` is the call of pytest itself, if it can be made without the rest of the stage."""
        self._call = call
        self._alone = alone
        self._paths: list[str] = []
        self._measures_coverage = False
        self._addresses: dict[str, str] = {}

    def owns(self, name: str) -> bool:
        path, separator, _ = name.partition("::")
        return bool(separator) and " > " not in path and bool(re.search(r"\.\w+\Z|\A\Z", path))

    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        return _step(self._call, scratch, only=None, skipped=skipped)

    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        return [_step(self._alone or self._call, scratch, only=names, skipped=())]

    async def explain(self, failure: Failure) -> Report | None:
        content = await failure.files.read(f"{failure.scratch}/report.json")
        if content is None and re.search(f"No module named '?{_PLUGIN}", failure.output):
            raise Disturbed
        try:
            session = msgspec.json.decode(content or b"", type=_Session)
        except (ValueError, RecursionError):
            return None
        if failure.code not in _FAILED_CODES or not session.explained or not session.failed:
            return None
        self._paths = session.paths
        self._measures_coverage = session.measures_coverage
        self._addresses = {name: test.address for name, test in session.failed.items()}
        return Report([FailedTest(name, test.output) for name, test in session.failed.items()])

    def rerun(self, names: Sequence[str]) -> str | None:
        if not self._alone:
            return None
        options = ["--no-cov"] if self._measures_coverage else []
        addresses = [self._addresses[name] for name in names]
        # pytest would take these for an option, and for a file of arguments.
        addresses = [f"./{address}" if address.startswith(("-", "@")) else address for address in addresses]
        return spelled([*self._alone.head, *_without_paths(self._alone.arguments, self._paths)], *options, *addresses)


def _step(call: Call, scratch: str, *, only: Sequence[str] | None, skipped: Sequence[str]) -> Step:
    plugin = package_files(__package__).joinpath("pytest_plugin.py").read_text(encoding="utf-8")
    request = json.dumps({"only": only, "skipped": skipped})
    words = [word.source for word in call.words]
    # The shell's own `time` must stay in front of the assignments.
    timing = re.match(r"(?:time (?:-p )?)?", " ".join(words))
    first = len(timing[0].split()) if timing else 0
    while is_assignment(call.words[first]):
        first += 1
    added = []
    for name, separator, entry in (("PYTHONPATH", ":", scratch), ("PYTEST_PLUGINS", ",", _PLUGIN)):
        added.append(f'{name}="${{{name}:+${name}{separator}}}"{shlex.quote(entry)}')
        # A launcher such as `env` may set the variable again.
        for index in range(first, len(call.head)):
            if words[index].startswith(f"{name}="):
                words[index] += separator + shlex.quote(entry)
    command = " ".join([*words[:first], *added, *words[first:]])
    return Step(command, files={f"{_PLUGIN}.py": plugin, "request.json": request})


def _without_paths(arguments: Sequence[Word], paths: Sequence[str]) -> list[Word]:
    """Return the options among the arguments, given the paths that pytest found in them."""
    kept = [word for word in arguments if word.text != "--"]
    for path in paths:
        places = [index for index, word in enumerate(kept) if _may_be(word, path)]
        # In `--cov src src`, the path is the one that follows no option.
        free = [index for index in places if index == 0 or not kept[index - 1].text.startswith("-")]
        if places:
            del kept[(free or places)[-1]]
    return kept


def _may_be(word: Word, path: str) -> bool:
    return word.could_be(path) and (word.literal or bool(word.head or word.tail))
