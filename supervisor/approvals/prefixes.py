"""Telling a prefix that names a job, such as `python3 -m pytest`, from one that any code can follow, such as `python3`.

Where it is not known whether an option takes a value, the prefix counts as open. That costs the user only a longer one.
"""

import re
import shlex
from functools import lru_cache

from ramet.supervisor.approvals.danger import is_interpreter
from ramet.supervisor.approvals.options import Syntax, read_options
from ramet.supervisor.approvals.stdin import is_stream
from ramet.supervisor.approvals.words import Word, literal
from ramet.supervisor.approvals.wrappers import PREFIXES, RUNNERS, SHELLS
from ramet.supervisor.text import argument

_MAX_WRAPPERS = 12
_MAX_SUGGESTED_WORDS = 12
_VERSION = re.compile(r"(?<=[a-z])(-?\d[\d.]*[a-z]{0,2}(-dbg)?)?(@.*|\.exe)?$")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

# However these begin, more words can add a command.
_NEVER_CLOSED = ("eval", "watch", "find", "parallel", "ssh", "su", "runuser", "script", "trap", "gdb")
_SEDS = ("sed", "gsed")
_GIT_SYNTAX = Syntax("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
# These subcommands are there to run a command that they are given, or to store one that git runs later.
_GIT_NEVER_CLOSED = ("config", "rebase", "difftool", "filter-branch", "for-each-repo", "merge-index")
_GIT_RUNNERS = {"submodule": "foreach", "bisect": "run"}
_PYTHONS = ("python", "pythonw", "pypy", "ipython", "py")
_OTHER_INTERPRETERS = (
    "ash", "mksh", "csh", "tcsh", "rbash", "nu", "pwsh", "powershell", "nodejs", "tsx", "ts-node", "zx", "lua",
    "luajit", "tclsh", "expect", "r", "rscript", "julia", "irb", "jruby", "java", "jshell", "groovy", "scala", "elixir",
    "guile", "racket", "runghc", "osascript", "awk", "gawk", "mawk", "nawk",
)  # fmt: skip
# Modules of Python that run the code or script that they are given.
_RUNNING_MODULES = ("timeit", "pdb", "cprofile", "profile", "trace", "runpy", "code", "asyncio")
_PYTHON_SYNTAX = Syntax("-m -c -W -X --check-hash-based-pycs")
# These options of one interpreter or another take a value that could pass for a script.
_SCRIPT_SYNTAX = Syntax(
    "-e -E -p -r -I -M -F -v -cp --eval --print --require --import --loader --env-file --rcfile --init-file",
    signs=("-", "+"),
)
_WRAPPERS = {
    **PREFIXES,
    **dict.fromkeys(("busybox", "bunx", "pnpx", "corepack", "unshare", "nsenter", "pkexec", "strace"), Syntax()),
    **dict.fromkeys(("ltrace", "valgrind", "unbuffer", "xvfb-run", "caffeinate", "fakeroot", "xcrun"), Syntax()),
    **dict.fromkeys(("chroot", "taskset", "chrt"), Syntax(operands=1)),
    "uvx": Syntax(f"{RUNNERS['uv'][1].valued} --from"),
    "npx": RUNNERS["npx"][1],
}
# Programs that run a command or a script after one of these subcommands.
_SUBCOMMANDS = {
    **dict.fromkeys(("poetry", "pipx", "pipenv", "pdm", "hatch", "rye", "coverage", "go"), ("run",)),
    **dict.fromkeys(("conda", "mamba", "micromamba", "pixi", "docker", "podman"), ("run", "exec")),
    **dict.fromkeys(("bundle", "pyenv", "rbenv", "asdf", "npm", "mise"), ("exec", "x")),
    **dict.fromkeys(("pnpm", "yarn"), ("exec", "dlx", "node")),
    **dict.fromkeys(("deno", "bun"), ("run", "eval", "exec", "repl", "x")),
    "uv": ("run", "tool"),
}
# These take no value in the wrappers that commonly have them.
_SWITCHES = (
    "--", "-0", "-i", "-q", "-y", "--yes", "--quiet", "--silent", "--frozen", "--locked", "--no-sync",
    "--offline", "--isolated", "--no-project", "--all-extras", "--no-install",
)  # fmt: skip
_RUNNER_SYNTAX = Syntax(
    " ".join(syntax.valued for _, syntax in RUNNERS.values()) + " -n -e --name --prefix --from --spec --eval"
)


@lru_cache(256)
def is_open(prefix: str) -> bool:
    """Return whether the words that follow this prefix could choose any code to run."""
    try:
        words = tuple(map(literal, shlex.split(prefix)))
    except ValueError:
        return True
    return _is_open(words, _MAX_WRAPPERS)


def advice_for(command: str) -> str:
    """Say what to give in place of an open prefix of this plain command."""
    words = shlex.split(command)[:_MAX_SUGGESTED_WORDS]
    if longer := _shortest_closed(words):
        return f"Name what it runs, as in --prefix {argument(longer)}, or use --always for exactly this command."
    advice = "Use --always, which allows exactly this command."
    name = _program(words[0])
    if name in _PYTHONS:
        example = argument(f"{words[0]} -m pytest")
        return f"{advice} A prefix suits a command that names a script or a module, as in --prefix {example}."
    if name in _SEDS:
        return f"{advice} Only a sed that cannot run commands may be a prefix, as in --prefix 'sed --sandbox'."
    return advice


def _shortest_closed(words: list[str]) -> str | None:
    """Return the shortest prefix that is not open. One that holds a piece of code would never be of use again."""
    for count in range(1, len(words) + 1):
        prefix = shlex.join(words[:count])
        if not is_open(prefix):
            ends_in_code = count > 1 and words[count - 2] in ("-c", "-e")
            return None if ends_in_code or prefix != " ".join(words[:count]) else prefix
    return None


def _program(word: str) -> str:
    """Return the name of a program, without its folder and its version."""
    return _VERSION.sub("", word.rpartition("/")[2].lower(), count=1)


def _is_open(words: tuple[Word, ...], wrappers_left: int) -> bool:
    while words and _ASSIGNMENT.match(words[0].text):
        words = words[1:]
    if not words or not wrappers_left:
        return True
    name = _program(words[0].text)
    arguments = words[1:]
    if name in _NEVER_CLOSED:
        return True
    if name in _SEDS:
        # A script can run commands, and a later `-e` adds one. GNU sed refuses those that follow this option.
        return not arguments or arguments[0].text != "--sandbox"
    if name == "git":
        return _git_is_open(arguments)
    if name in _PYTHONS:
        return _python_is_open(arguments, wrappers_left)
    if is_interpreter(name) or name in _OTHER_INTERPRETERS:
        return _interpreter_is_open(name, arguments)
    if name in _WRAPPERS:
        return _wrapper_is_open(arguments, _WRAPPERS[name], wrappers_left)
    if name in _SUBCOMMANDS:
        options, rest = read_options(arguments, _RUNNER_SYNTAX)
        if not rest or options.keys() & {"-e", "--eval"}:
            return True
        if rest[0].text not in _SUBCOMMANDS[name]:
            return _may_be_a_value(arguments, rest, _RUNNER_SYNTAX)
        # `uv tool run` has two words.
        inner = rest[2:] if rest[1:2] and rest[1].text == "run" else rest[1:]
        return _wrapper_is_open(inner, _RUNNER_SYNTAX, wrappers_left)
    return False


def _git_is_open(arguments: tuple[Word, ...]) -> bool:
    """Before its subcommand, `-c alias.x=!COMMAND` makes git run anything."""
    _, rest = read_options(arguments, _GIT_SYNTAX)
    if not rest or rest[0].text in _GIT_NEVER_CLOSED:
        return True
    if runner := _GIT_RUNNERS.get(rest[0].text):
        _, inner = read_options(rest[1:], Syntax())
        return not inner or inner[0].text == runner
    return False


def _wrapper_is_open(arguments: tuple[Word, ...], syntax: Syntax, wrappers_left: int) -> bool:
    _, rest = read_options(arguments, syntax)
    if not syntax.operands and _may_be_a_value(arguments, rest, syntax):
        return True
    command = rest[syntax.operands :]
    # An option in the command's place is the wrapper's own, as in `flock FILE -c`.
    if command and command[0].text.startswith("-"):
        return True
    return _is_open(command, wrappers_left - 1)


def _python_is_open(arguments: tuple[Word, ...], wrappers_left: int) -> bool:
    options, rest = read_options(arguments, _PYTHON_SYNTAX, stop_after=("-m", "-c"))
    if "-c" in options:
        return not options["-c"].text
    if "-m" not in options:
        return not _names_a_script(arguments, rest)
    module = options["-m"]
    if not module.text or module.text.lower() in _RUNNING_MODULES:
        return True
    return _is_open((module, *rest), wrappers_left - 1)


def _interpreter_is_open(name: str, arguments: tuple[Word, ...]) -> bool:
    if name in SHELLS:
        options, rest = read_options(arguments, Syntax("-o -O --rcfile --init-file", signs=("-", "+")))
        return "-s" in options or not _names_a_script(arguments, rest)
    _, rest = read_options(arguments, _SCRIPT_SYNTAX)
    if not _names_a_script(arguments, rest):
        return True
    return _may_be_a_value(arguments, rest, _SCRIPT_SYNTAX) and "." not in rest[0].text


def _names_a_script(arguments: tuple[Word, ...], rest: tuple[Word, ...]) -> bool:
    """Return whether `rest`, which follows the options, starts with a script. A lone `-` names the standard input."""
    options = arguments[: len(arguments) - len(rest)]
    return bool(rest) and not is_stream(rest[0]) and all(word.text != "-" for word in options)


def _may_be_a_value(arguments: tuple[Word, ...], rest: tuple[Word, ...], syntax: Syntax) -> bool:
    """Return whether the first word of `rest` may belong to an option before it that is not known."""
    if not rest or len(rest) == len(arguments):
        return False
    before = arguments[-len(rest) - 1].text
    return before.startswith(syntax.signs) and before not in _SWITCHES and "=" not in before
