"""Looking through commands that run other commands."""

import re
from dataclasses import dataclass, replace

from ramet.supervisor.approvals.rules import ANYTHING, Word, literal
from ramet.supervisor.approvals.stages import Stage, find_stages

SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
PYTHON = re.compile(r"python[\d.]*")


@dataclass(frozen=True)
class Wrapped:
    stages: tuple[Stage, ...]
    transparent: bool = True  # the wrapper does nothing that needs approval of its own
    alters: bool = False  # the stages do something else here than they would alone
    foreign: bool = False  # their names are a package's or a module's, not the system's programs
    from_input: bool = False  # they are the text that it reads, so that text is not their input


@dataclass(frozen=True)
class _Syntax:
    valued: str = ""  # the options that take a value
    operands: int = 0  # how many words stand between the options and the command


_UV = (
    "-p -w --python --with --with-editable --with-requirements --project --directory --package --extra --group "
    "--no-group --only-group --env-file --index --index-url --default-index --config-file --cache-dir --color"
)
_PREFIXES = {
    "env": _Syntax("-u -C -S -a --unset --chdir --split-string --argv0"),
    "command": _Syntax(),
    "builtin": _Syntax(),
    "coproc": _Syntax(),
    "exec": _Syntax("-a"),
    "nohup": _Syntax(),
    "time": _Syntax("-f -o --format --output"),
    "timeout": _Syntax("-k -s --kill-after --signal", operands=1),
    "nice": _Syntax("-n --adjustment"),
    "ionice": _Syntax("-c -n --class --classdata"),
    "stdbuf": _Syntax("-i -o -e --input --output --error"),
    "setsid": _Syntax(),
    "sudo": _Syntax("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot"),
    "doas": _Syntax("-u -C"),
    "xargs": _Syntax("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"),
    "watch": _Syntax("-n -q --interval --equexit"),
    "flock": _Syntax("-w -E --wait --timeout --conflict-exit-code", operands=1),
}
_RUNNERS = {
    ("uv", "run"): _Syntax(_UV),
    ("poetry", "run"): _Syntax("-C -P --directory --project"),
    ("pnpm", "exec"): _Syntax("-C -F --dir --filter"),
    ("bundle", "exec"): _Syntax("--gemfile"),
    ("npx", ""): _Syntax("-p -c -w --package --call --workspace"),
}
_SHELL = _Syntax("-o -O --rcfile --init-file")
_UNKNOWN = Stage((ANYTHING,))


def look_through(stage: Stage) -> Wrapped | None:
    """What the stage runs, or None if it is no wrapper."""
    wrapped = _unwrap(stage)
    if wrapped is None:
        return None
    redirects = tuple(r for r in stage.redirects if not (wrapped.from_input and r.operator == "<<<"))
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


def is_system_program(word: Word) -> bool:
    return word.literal and bool(re.fullmatch(r"((/usr)?/bin/)?[^/]+", word.text))


def _unwrap(stage: Stage) -> Wrapped | None:
    name, words = stage.program, stage.argv[1:]
    if name in _PREFIXES:
        return _prefix(name, words)
    if name in SHELLS:
        return _shell(stage)
    if name in ("eval", "trap"):
        words = words[1:] if words and words[0].text == "--" else words
        if name == "trap" and (not words or words[0].text in ("-", "-l", "-p")):
            return None
        return Wrapped(_script(*(words if name == "eval" else words[:1])))
    if name in ("source", ".") and words and _is_stream(words[0]):
        return Wrapped(_script(_input(stage) if words[0].literal else ANYTHING))
    if name == "find":
        return _find(words)
    if PYTHON.fullmatch(name):
        options, rest = _options(words, _Syntax("-m -c -W -X"), last=("-m", "-c"))
        return Wrapped((Stage((options["-m"], *rest)),), alters=True, foreign=True) if "-m" in options else None
    for (program, verb), syntax in _RUNNERS.items():
        if name == program:
            options, rest = _options(words, syntax)
            if verb and not (rest and rest[0].could_be(verb)):
                return None
            more, rest = _options(rest[1:], syntax) if verb else ({}, rest)
            call = options.get("-c") or options.get("--call")
            if name == "npx" and rest and rest[0].literal:
                rest = (literal(re.sub(r"(?<=.)@[^/]*$", "", rest[0].text)), *rest[1:])
            stages = _script(call) if call else (Stage(rest),) if rest else ()
            return Wrapped(stages, transparent=not options and not more, alters=True, foreign=True)
    return None


def _options(
    words: tuple[Word, ...], syntax: _Syntax, last: tuple[str, ...] = ()
) -> tuple[dict[str, Word], tuple[Word, ...]]:
    """Reads leading options as getopt does. After a value that may split, anything may follow."""
    options: dict[str, Word] = {}
    valued, at = syntax.valued.split(), 0
    signs = ("-", "+") if syntax is _SHELL else ("-",)
    while at < len(words) and (words[at].text if words[at].literal else words[at].head).startswith(signs):
        word, at = words[at], at + 1
        if word.text in ("--", "-"):
            break
        if word.text.startswith("--"):
            name, attached, value = word.text.partition("=")
            name = next((full for full in valued if full.startswith(name) and name not in valued), name)
        else:
            letters = [f"-{letter}" for letter in word.text[1:]]
            index = next((i for i, letter in enumerate(letters) if letter in valued), len(letters) - 1)
            options |= dict.fromkeys(letters[:index], literal(""))
            name = letters[index] if letters else word.text
            attached = value = word.text[index + 2 :]
        if name in valued and not attached and at < len(words):
            options[name], at = words[at], at + 1
        else:
            options[name] = replace(word, text=value, head="")
        if options[name].many:
            return options, (ANYTHING, *words[at:])
        if name in last:
            break
    return options, words[at:]


def _prefix(name: str, words: tuple[Word, ...]) -> Wrapped | None:
    syntax = _PREFIXES[name]
    options, rest = _options(words, syntax, last=("-S", "--split-string") if name == "env" else ())
    if name == "command" and options.keys() & {"-v", "-V"}:
        return None
    doubt = (_UNKNOWN,) if any(word.many for word in rest[: syntax.operands]) else ()
    rest = rest[syntax.operands :]
    if name == "env" and (split := options.get("-S") or options.get("--split-string")):
        text = " ".join(["env", split.text.replace("\\_", " "), *(word.source for word in rest)])
        return Wrapped(_script(replace(split, text=text)))
    if name == "flock" and rest and rest[0].text in ("-c", "--command"):
        return Wrapped(doubt + _script(*rest[1:2]))
    if name == "watch" and not options.keys() & {"-x", "--exec"}:
        return Wrapped(_script(*rest))
    count = 0
    while name in ("env", "sudo", "time", "coproc") and count < len(rest) and re.match(r"[^=$`]+=", rest[count].text):
        doubt = (_UNKNOWN,) if rest[count].splits and name == "env" else doubt
        count += 1
    assignments, rest = rest[:count], rest[count:]
    if not rest:
        return Wrapped(doubt) if doubt else None
    if name == "xargs":
        mark = options.get("-I") or options.get("--replace") or options.get("-i")
        bundled = next((word.text[2:] for word in words if word.text.startswith("-i")), "")
        rest = _filled(rest, bundled or (mark and mark.text) or "{}", "") if mark else (*rest, ANYTHING)
    privileged = name in ("sudo", "doas")
    writes = name == "time" and bool(options.keys() & {"-o", "--output"})
    moves = name == "env" and bool(options)
    return Wrapped(
        (*doubt, Stage(rest, assignments)), not (privileged or writes), alters=privileged or moves or name == "xargs"
    )


def _filled(words: tuple[Word, ...], mark: str, head: str) -> tuple[Word, ...]:
    """The words, with an unknown value wherever the mark stands."""
    return tuple(
        replace(word, literal=False, head=word.text.partition(mark)[0] or head)
        if word.literal and mark in word.text
        else word
        for word in words
    )


def _find(words: tuple[Word, ...]) -> Wrapped | None:
    stages, own, at = [], [], 0
    while at < len(words):
        word, at = words[at], at + 1
        if word.text not in ("-exec", "-execdir", "-ok", "-okdir"):
            own.append(word)
            continue
        start = at
        while at < len(words) and words[at].text != ";" and (words[at - 1].text, words[at].text) != ("{}", "+"):
            at += 1
        stages.append(Stage(_filled(words[start:at], "{}", "./")))
    return Wrapped(tuple(stages), transparent=only_searches(tuple(own)), alters=True) if stages else None


def only_searches(words: tuple[Word, ...]) -> bool:
    """Whether `find` with these arguments has no action that writes or executes."""
    return not any(word.could_hide_flag or re.match("-(exec|ok|delete|fprint|fls)", word.text) for word in words)


def _shell(stage: Stage) -> Wrapped | None:
    options, rest = _options(stage.argv[1:], _SHELL)
    transparent = not options.keys() & {"--rcfile", "--init-file"}
    if options.keys() & {"--version", "--help"}:
        return None
    if "-c" in options:
        return Wrapped(_script(*rest[:1]), transparent, alters=len(rest) > 1)
    if "-s" in options or not rest or (rest[0].literal and _is_stream(rest[0])):
        script = _input(stage)
        return Wrapped(_script(script), transparent, alters=bool(rest), from_input=True) if script else None
    # Any other operand names a script file, unless it turns out to be `-c`.
    return Wrapped((_UNKNOWN,)) if _is_stream(rest[0]) or (not rest[0].literal and rest[0].could_be("-c")) else None


def _is_stream(word: Word) -> bool:
    return word.source.startswith("<(") or word.text.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))


def standard_input(stage: Stage) -> tuple[str, Word] | None:
    """The operator and target of the redirection that the stage reads from."""
    inputs = [(r.operator.lstrip("0"), r.target) for r in stage.redirects if re.match("0?<", r.operator)]
    return inputs[-1] if inputs else None


def _input(stage: Stage) -> Word | None:
    """The text that the stage reads, or None if that is a file."""
    if redirect := standard_input(stage):
        operator, target = redirect
        return target if operator == "<<<" else ANYTHING if operator == "<&" or _is_stream(target) else None
    if not stage.upstream or len(stage.upstream[-1]) != 1:
        return ANYTHING
    writer = stage.upstream[-1][0]
    words = writer.argv[1:]
    if writer.program == "cat" and not words and (redirect := standard_input(writer)) and redirect[0] == "<<<":
        return redirect[1]
    if writer.program not in ("echo", "printf") or not words or not is_system_program(writer.argv[0]):
        return ANYTHING
    texts = [word.text for word in words]
    if writer.program == "echo":
        text = re.sub(r"^(-[neE]+ )+", "", " ".join(texts))
        sure = "\\" not in text  # whether echo reads escapes depends on its options and on the shell's
        text = text.replace("\\n", "\n")
    else:
        form = texts[0].replace("\\n", "\n")
        sure = not re.search(r"^-|\\|%(?!s)", form) and form.count("%s") <= 1
        text = "".join(form.replace("%s", value) for value in (texts[1:] or [""])[:100])
        sure &= len(texts) <= 100
    return replace(literal(text), literal=sure and all(word.literal for word in words))


def _script(*words: Word | None) -> tuple[Stage, ...]:
    """An unknown value in a script can hold any command, but the commands around it are still worth judging."""
    known = [word for word in words if word and word is not ANYTHING]
    stages = tuple(find_stages(" ".join(word.text for word in known)))
    return stages if all(word and word.literal for word in words) else (*stages, _UNKNOWN)
