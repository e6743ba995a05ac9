"""npm, pnpm and Yarn, where they run Jest or Vitest, by name or through a script of package.json."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ramet.supervisor.approvals.words import Word, literal
from ramet.supervisor.merge.suites import jest, vitest
from ramet.supervisor.merge.suites.chain import Stage, parse_chain
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.javascript import Invocation
from ramet.supervisor.merge.suites.launchers import Call, find_call
from ramet.supervisor.merge.suites.runner import Runner

_RUNNERS = {"jest": jest.for_invocation, "jest.js": jest.for_invocation, "vitest": vitest.for_invocation}
_FOLDER_OPTIONS = ("--prefix", "--dir", "-C", "--cwd")
_HARMLESS_OPTIONS = ("--silent", "-s", "--if-present")


class _Package(msgspec.Struct):
    scripts: dict[str, str] = {}


class _Request(NamedTuple):
    """What a package manager was asked to run."""

    name: str
    folder: str
    head: tuple[Word, ...]
    arguments: tuple[Word, ...]  # those that are passed on


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    request = _read_request(call)
    if not request or stage.folder is None:
        return None
    content = await files.read(posixpath.join(stage.folder, request.folder, "package.json"))
    try:
        scripts = msgspec.json.decode(content or b"", type=_Package).scripts
    except (ValueError, RecursionError):
        return None
    # A failure of the tests would keep a `post` script from running, and one of that script would look like theirs.
    if f"post{request.name}" in scripts:
        return None
    # pnpm and Yarn also run a program by its name.
    script = scripts.get(request.name, request.name if call.program != "npm" else "")
    inner = _last_call(script)
    if not inner or inner.program not in _RUNNERS:
        return None
    invocation = Invocation(request.head, request.arguments, inner.arguments, request.folder)
    return await _RUNNERS[inner.program](stage, invocation, files)


def _read_request(call: Call) -> _Request | None:
    folder = "."
    names: list[str] = []
    rest = list(call.arguments)
    # npm takes all options up to `--` for its own. The others pass on whatever follows the script's name.
    while rest and rest[0].text != "--" and (call.program == "npm" or not _script_name(names)):
        word = rest.pop(0)
        option, sign, value = word.text.partition("=")
        if not word.literal:
            return None
        if option in _FOLDER_OPTIONS and sign:
            folder = value
        elif option in _FOLDER_OPTIONS and rest and rest[0].literal:
            folder = rest.pop(0).text
        elif not option.startswith("-"):
            names.append(word.text)
        elif option not in _HARMLESS_OPTIONS:
            return None
    name = _script_name(names)
    if not name or (call.program == "npm" and names[0] not in ("test", "t", "run", "run-script")):
        return None
    head = call.words[: len(call.words) - len(rest)]
    if call.program == "npm":
        return _Request(name, folder, (*head, literal("--")), tuple(rest[1:]))
    if call.program == "pnpm" and names in (["test"], ["t"]):
        # Unlike `pnpm run test`, this short form takes options for its own.
        head = (*head[:-1], literal("run"), literal("test"))
    return _Request(name, folder, head, tuple(rest))


def _script_name(words: Sequence[str]) -> str | None:
    match words:
        case ["run" | "run-script", name]:
            return name
        case ["t"]:
            return "test"
        case [name] if name not in ("run", "run-script"):
            return name
    return None


def _last_call(script: str) -> Call | None:
    """Return the call that gets the arguments which are put behind a script, if it runs where the script starts."""
    last = parse_chain(script).parts[-1][1]
    if not isinstance(last, Stage) or last.folder != "." or not script.rstrip(" ").endswith(last.text):
        return None
    return find_call(last.words)
