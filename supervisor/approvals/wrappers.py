"""Looking through commands that run other commands, such as `env`, `xargs`, `bash -c` and `uv run`.

Without this, a rule about `git push` would miss `env git push`. Where the inner command cannot be known, a stage that
could be anything takes its place.
"""

import re
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.approvals.options import Syntax, read_options
from ramet.supervisor.approvals.stages import Stage, find_stages
from ramet.supervisor.approvals.stdin import input_text, is_stream
from ramet.supervisor.approvals.words import ANYTHING, Word, is_system_program, literal

SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
PYTHON = re.compile(r"python[\d.]*")


class Wrapped(Struct, frozen=True):
    """The stages that a wrapper runs, and what it means for them."""

    stages: tuple[Stage, ...]
    transparent: bool = True  # the wrapper does nothing that needs approval of its own
    alters: bool = False  # the stages do something else here than they would alone
    foreign: bool = False  # their names are a package's or a module's, not the system's programs
    from_input: bool = False  # they are the text that it reads, so that text is not their input


_UV_OPTIONS = (
    "-p -w --python --with --with-editable --with-requirements --project --directory --package --extra --group "
    "--no-group --only-group --env-file --index --index-url --default-index --config-file --cache-dir --color"
)
# Programs that run the rest of their arguments as a command.
PREFIXES = {
    "env": Syntax("-u -C -S -a --unset --chdir --split-string --argv0"),
    "command": Syntax(),
    "builtin": Syntax(),
    "coproc": Syntax(),
    "exec": Syntax("-a"),
    "nohup": Syntax(),
    "time": Syntax("-f -o --format --output"),
    "timeout": Syntax("-k -s --kill-after --signal", operands=1),
    "nice": Syntax("-n --adjustment"),
    "ionice": Syntax("-c -n --class --classdata"),
    "stdbuf": Syntax("-i -o -e --input --output --error"),
    "setsid": Syntax(),
    "sudo": Syntax("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot"),
    "doas": Syntax("-u -C"),
    "xargs": Syntax("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"),
    "watch": Syntax("-n -q --interval --equexit"),
    "flock": Syntax("-w -E --wait --timeout --conflict-exit-code", operands=1),
}
# Programs that run a command from a project's packages, each with the subcommand that does so, if it needs one.
RUNNERS = {
    "uv": ("run", Syntax(_UV_OPTIONS)),
    "poetry": ("run", Syntax("-C -P --directory --project")),
    "pnpm": ("exec", Syntax("-C -F --dir --filter")),
    "bundle": ("exec", Syntax("--gemfile")),
    "npx": (None, Syntax("-p -c -w --package --call --workspace")),
}
_SHELL_SYNTAX = Syntax("-o -O --rcfile --init-file", signs=("-", "+"))
_PYTHON_SYNTAX = Syntax("-m -c -W -X")
_UNKNOWN = Stage((ANYTHING,))


def look_through(stage: Stage) -> Wrapped | None:
    """Return what the stage runs, or None if it is not a wrapper."""
    wrapped = _unwrap(stage)
    if wrapped is None:
        return None
    redirects = stage.redirects
    if wrapped.from_input:
        redirects = tuple(redirect for redirect in redirects if redirect.operator != "<<<")
    stages = tuple(
        replace(
            inner,
            assignments=stage.assignments + inner.assignments,
            redirects=redirects + inner.redirects,
            upstream=stage.upstream + inner.upstream,
        )
        for inner in wrapped.stages
    )
    # `./env` is anybody's program. It may still be the real one, so what it would run is judged too.
    transparent = wrapped.transparent and is_system_program(stage.argv[0]) and bool(stages)
    return replace(wrapped, stages=stages, transparent=transparent, alters=wrapped.alters or _UNKNOWN in wrapped.stages)


def only_searches(words: tuple[Word, ...]) -> bool:
    """Return whether `find` with these arguments has no action that writes or executes."""
    return not any(word.could_hide_flag or re.match("-(exec|ok|delete|fprint|fls)", word.text) for word in words)


def _unwrap(stage: Stage) -> Wrapped | None:
    name = stage.program
    words = stage.argv[1:]
    if name in PREFIXES:
        return _unwrap_prefix(name, words)
    if name in RUNNERS:
        return _unwrap_runner(name, words)
    if name in SHELLS:
        return _unwrap_shell(stage)
    if name == "eval":
        return Wrapped(_script_stages(*_after_double_dash(words)))
    if name == "trap":
        return _unwrap_trap(_after_double_dash(words))
    if name in ("source", ".") and words and is_stream(words[0]):
        script = input_text(stage) if words[0].literal else ANYTHING
        return Wrapped(_script_stages(script))
    if name == "find":
        return _unwrap_find(words)
    if PYTHON.fullmatch(name):
        return _unwrap_python(words)
    return None


def _after_double_dash(words: tuple[Word, ...]) -> tuple[Word, ...]:
    return words[1:] if words and words[0].text == "--" else words


def _unwrap_trap(words: tuple[Word, ...]) -> Wrapped | None:
    if not words or words[0].text in ("-", "-l", "-p"):
        return None
    return Wrapped(_script_stages(words[0]))


def _unwrap_python(words: tuple[Word, ...]) -> Wrapped | None:
    options, rest = read_options(words, _PYTHON_SYNTAX, stop_after=("-m", "-c"))
    if "-m" not in options:
        return None
    module = Stage((options["-m"], *rest))
    return Wrapped((module,), alters=True, foreign=True)


def _unwrap_runner(name: str, words: tuple[Word, ...]) -> Wrapped | None:
    subcommand, syntax = RUNNERS[name]
    options, rest = read_options(words, syntax)
    later_options: dict[str, Word] = {}
    if subcommand:
        if not rest or not rest[0].could_be(subcommand):
            return None
        later_options, rest = read_options(rest[1:], syntax)
    if name == "npx" and rest and rest[0].literal:
        without_version = re.sub(r"(?<=.)@[^/]*$", "", rest[0].text)
        rest = (literal(without_version), *rest[1:])

    stages: tuple[Stage, ...] = ()
    if script := options.get("-c") or options.get("--call"):
        stages = _script_stages(script)
    elif rest:
        stages = (Stage(rest),)
    return Wrapped(stages, transparent=not options and not later_options, alters=True, foreign=True)


def _unwrap_prefix(name: str, words: tuple[Word, ...]) -> Wrapped | None:
    syntax = PREFIXES[name]
    stop_after = ("-S", "--split-string") if name == "env" else ()
    options, rest = read_options(words, syntax, stop_after)
    operands = rest[: syntax.operands]
    rest = rest[syntax.operands :]
    # If a word before the command may become several words, the command may start anywhere.
    unknown = (_UNKNOWN,) if any(word.many for word in operands) else ()

    if name == "command" and options.keys() & {"-v", "-V"}:
        return None
    if name == "env" and (split := options.get("-S") or options.get("--split-string")):
        text = " ".join(["env", split.text.replace("\\_", " "), *(word.source for word in rest)])
        return Wrapped(_script_stages(replace(split, text=text)))
    if name == "flock" and rest and rest[0].text in ("-c", "--command"):
        return Wrapped(unknown + _script_stages(*rest[1:2]))
    if name == "watch" and not options.keys() & {"-x", "--exec"}:
        return Wrapped(_script_stages(*rest))

    assignments = _leading_assignments(rest) if name in ("env", "sudo", "time", "coproc") else ()
    command = rest[len(assignments) :]
    if name == "env" and any(word.splits for word in assignments):
        unknown = (_UNKNOWN,)
    if not command:
        return Wrapped(unknown) if unknown else None
    if name == "xargs":
        command = _with_xargs_input(command, words, options)
    privileged = name in ("sudo", "doas")
    writes_a_file = name == "time" and bool(options.keys() & {"-o", "--output"})
    changes_surroundings = name == "env" and bool(options)
    return Wrapped(
        stages=(*unknown, Stage(command, assignments)),
        transparent=not privileged and not writes_a_file,
        alters=privileged or changes_surroundings or name == "xargs",
    )


def _leading_assignments(words: tuple[Word, ...]) -> tuple[Word, ...]:
    return tuple(takewhile(lambda word: re.match(r"[^=$`]+=", word.text), words))


def _with_xargs_input(command: tuple[Word, ...], words: tuple[Word, ...], options: dict[str, Word]) -> tuple[Word, ...]:
    """Return the command with unknown words where xargs puts its input: at a placeholder, or else at the end."""
    placeholder = options.get("-I") or options.get("--replace") or options.get("-i")
    if not placeholder:
        return (*command, ANYTHING)
    # The value of `-i` is optional, so it counts only if it is attached.
    attached = next((word.text[2:] for word in words if word.text.startswith("-i")), "")
    return _with_unknown_values(command, attached or placeholder.text or "{}", head="")


def _with_unknown_values(words: tuple[Word, ...], placeholder: str, head: str) -> tuple[Word, ...]:
    """Return the words with an unknown value, which starts with `head`, wherever the placeholder stands."""
    filled = []
    for word in words:
        if word.literal and placeholder in word.text:
            filled.append(replace(word, literal=False, head=word.text.partition(placeholder)[0] or head))
        else:
            filled.append(word)
    return tuple(filled)


def _unwrap_find(words: tuple[Word, ...]) -> Wrapped | None:
    stages = []
    own_arguments = []
    position = 0
    while position < len(words):
        word = words[position]
        position += 1
        if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            end = _end_of_find_command(words, position)
            stages.append(Stage(_with_unknown_values(words[position:end], "{}", head="./")))
            position = end
        else:
            own_arguments.append(word)
    if not stages:
        return None
    return Wrapped(tuple(stages), transparent=only_searches(tuple(own_arguments)), alters=True)


def _end_of_find_command(words: tuple[Word, ...], start: int) -> int:
    for position in range(start, len(words)):
        text = words[position].text
        if text == ";" or (text == "+" and words[position - 1].text == "{}"):
            return position
    return len(words)


def _unwrap_shell(stage: Stage) -> Wrapped | None:
    options, rest = read_options(stage.argv[1:], _SHELL_SYNTAX)
    transparent = not options.keys() & {"--rcfile", "--init-file"}
    if options.keys() & {"--version", "--help"}:
        return None
    if "-c" in options:
        return Wrapped(_script_stages(*rest[:1]), transparent=transparent, alters=len(rest) > 1)
    if "-s" in options or not rest or (rest[0].literal and is_stream(rest[0])):
        script = input_text(stage)
        if script is None:
            return None
        return Wrapped(_script_stages(script), transparent=transparent, alters=bool(rest), from_input=True)
    # Any other operand names a script file, unless it turns out to be `-c`.
    if is_stream(rest[0]) or (not rest[0].literal and rest[0].could_be("-c")):
        return Wrapped((_UNKNOWN,))
    return None


def _script_stages(*words: Word | None) -> tuple[Stage, ...]:
    """Return the stages of the script that these words spell. None stands for a part that cannot be read."""
    known = [word for word in words if word and word is not ANYTHING]
    stages = tuple(find_stages(" ".join(word.text for word in known)))
    if all(word and word.literal for word in words):
        return stages
    # An unknown value in a script can hold any command, but the commands around it are still worth judging.
    return (*stages, _UNKNOWN)
