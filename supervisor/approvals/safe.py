"""The commands that strict mode runs without asking, because they only read."""

import re

from ramet.supervisor.approvals.stages import Stage
from ramet.supervisor.approvals.words import Word, is_system_program
from ramet.supervisor.approvals.wrappers import only_searches

_ALWAYS_SAFE = (
    ": basename cat cd cmp comm cut df diff dirname du echo egrep exit false fgrep grep head id ls md5sum nl od paste "
    "pwd readlink realpath seq sha256sum sleep stat tac tail tr true type uname wc which whoami"
)
# These programs are safe without the short and long flags that make them write or execute.
_UNSAFE_FLAGS = {
    "rg": ("z", "--pre --hostname-bin --search-zip"),
    "sort": ("oT", "--output --compress-program --temporary-directory"),
    "tree": ("oR", ""),
    "file": ("Cz", "--compile --uncompress"),
}
_GIT_READS = "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status"
_GIT_UNSAFE_FLAGS = ("O", "--output --ext-diff --textconv --filters --open-files-in-pager --show-signature --help")
_GIT_LISTINGS = re.compile(
    r"branch( (-[arv]+|--all|--list|--show-current))*|remote( -v)?|tag( -l| --list)?|(stash|worktree) list"
)
_CHANGES_WHAT_RUNS = re.compile(
    r"\w*PATH|\w*_?(OPTIONS|OPTS|PAGER|EDITOR|ASKPASS|FLAGS|WRAPPER|HOME)|ENV|IFS|SHELL|VISUAL|PS\d|PROMPT_COMMAND|CC|CXX"
    r"|ZDOTDIR|(LD_|DYLD_|GIT_|BASH|XDG_|LESS|PERL|RUBY|RIPGREP_|(?i:npm_config_)|UV_|PIP_|CARGO_|PYTEST_)\w*"
    r"|PYTHON(STARTUP|WARNINGS|BREAKPOINT|USERBASE|INSPECT|PLATLIBDIR|PYCACHEPREFIX)|RUSTC|MAKEFILES"
)


def changes_what_runs(assignment: Word) -> bool:
    """Return whether the variable that is set, such as PATH, may change which code a command runs."""
    name = re.match(r"(\w+)(?:$|[=+\[])", assignment.text)
    return name is None or bool(_CHANGES_WHAT_RUNS.fullmatch(name[1]))


def is_safe(stage: Stage) -> bool:
    """Return whether the stage certainly does nothing but read."""
    if stage.unparsed is not None or any(changes_what_runs(word) for word in stage.assignments):
        return False
    for redirect in stage.redirects:
        # Bash opens a connection for /dev/tcp.
        connects = "<<<" not in redirect.operator and redirect.target.text.startswith(("/dev/tcp", "/dev/udp"))
        if connects or (">" in redirect.operator and not redirect.harmless):
            return False
    return not stage.argv or (is_system_program(stage.argv[0]) and _only_reads(stage.program, stage.argv[1:]))


def _only_reads(name: str, words: tuple[Word, ...]) -> bool:
    texts = [word.text for word in words]
    all_literal = all(word.literal for word in words)
    match name:
        case "git":
            return _git_only_reads(words)
        case "find":
            return only_searches(words)
        case "sed":
            return _sed_only_prints(words)
        case "test" | "[":  # `-v` evaluates a subscript, which can hold a command
            return "-v" not in texts
        case "printf":  # `-v` sets a variable
            return not words or not _may_be_flag(words[0])
        case "uniq":  # a second operand is a file to write
            operands = [text for text in texts if not re.match("-.", text)]
            return all_literal and "--" not in texts and len(operands) <= 1
        case "date":
            return all_literal and all(text.startswith(("+", "-u", "-I")) for text in texts)
        case "command":
            return texts[:1] in (["-v"], ["-V"])
        case "set":
            return all(re.fullmatch(r"[-+][euxo]+|pipefail|errexit|nounset", text) for text in texts)
        case "export" | "local" | "unset" | "read":
            return not any(changes_what_runs(word) for word in words if word.text != "-r")
    if name in _UNSAFE_FLAGS:
        return _lacks_flags(words, *_UNSAFE_FLAGS[name])
    return name in _ALWAYS_SAFE.split()


def _sed_only_prints(words: tuple[Word, ...]) -> bool:
    """Return whether the arguments are those of `sed -n 1,5p FILE`, with any ranges of lines and any files."""
    if len(words) < 2 or words[0].text != "-n":
        return False
    script = words[1]
    if not script.literal or not re.fullmatch(r"((\d+|\$)(,(\+?\d+|\$))?p;?)+", script.text):
        return False
    return not any(_may_be_flag(word) for word in words[2:])


def _may_be_flag(word: Word) -> bool:
    return word.could_hide_flag or word.text.startswith("-")


def _lacks_flags(words: tuple[Word, ...], letters: str, long_flags: str) -> bool:
    """Return whether the words certainly hold none of these short flags and none of these long ones."""
    for word in words:
        name = word.text.partition("=")[0]
        if word.could_hide_flag:
            return False
        # Long flags can be abbreviated.
        if name.startswith("--") and len(name) > 2 and any(flag.startswith(name) for flag in long_flags.split()):
            return False
        if re.match("-[^-]", name) and set(letters) & set(name):
            return False
    return True


def _git_only_reads(words: tuple[Word, ...]) -> bool:
    position = 0
    while position < len(words) and words[position].text in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        position += 2 if words[position].text == "-C" else 1
    global_flags = words[:position]
    command = words[position:]
    if not command or any(word.many for word in global_flags):
        return False
    if command[0].text in _GIT_READS.split():
        return _lacks_flags(command[1:], *_GIT_UNSAFE_FLAGS)
    return bool(_GIT_LISTINGS.fullmatch(" ".join(word.source for word in command)))
