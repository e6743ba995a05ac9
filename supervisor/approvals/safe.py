"""The commands that strict mode runs without asking, because they only read."""

import re

from ramet.supervisor.approvals.rules import Word
from ramet.supervisor.approvals.stages import Stage
from ramet.supervisor.approvals.wrappers import is_system_program, only_searches

_ALWAYS = (
    ": basename cat cd cmp comm cut df diff dirname du echo egrep exit false fgrep grep head id ls md5sum nl od paste "
    "pwd readlink realpath seq sha256sum sleep stat tac tail tr true type uname wc which whoami"
)
# The short and long flags that make each one write or execute.
_UNLESS = {
    "rg": ("z", "--pre --hostname-bin --search-zip"),
    "sort": ("oT", "--output --compress-program --temporary-directory"),
    "tree": ("oR", ""),
    "file": ("Cz", "--compile --uncompress"),
}
_GIT_READS = "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status"
_GIT_UNLESS = ("O", "--output --ext-diff --textconv --filters --open-files-in-pager --show-signature --help")
_GIT_LISTINGS = re.compile(
    r"branch( (-[arv]+|--all|--list|--show-current))*|remote( -v)?|tag( -l| --list)?|(stash|worktree) list"
)
_STEERING = re.compile(
    r"\w*PATH|\w*_?(OPTIONS|OPTS|PAGER|EDITOR|ASKPASS|FLAGS|WRAPPER|HOME)|ENV|IFS|SHELL|VISUAL|PS\d|PROMPT_COMMAND|CC|CXX"
    r"|ZDOTDIR|(LD_|DYLD_|GIT_|BASH|XDG_|LESS|PERL|RUBY|RIPGREP_|(?i:npm_config_)|UV_|PIP_|CARGO_|PYTEST_)\w*"
    r"|PYTHON(STARTUP|WARNINGS|BREAKPOINT|USERBASE|INSPECT|PLATLIBDIR|PYCACHEPREFIX)|RUSTC|MAKEFILES"
)


def steers(assignment: Word) -> bool:
    """Whether the variable changes which code a command runs."""
    name = re.match(r"(\w+)(?:$|[=+\[])", assignment.text)
    return name is None or bool(_STEERING.fullmatch(name[1]))


def is_safe(stage: Stage) -> bool:
    if stage.unparsed is not None or any(map(steers, stage.assignments)):
        return False
    for redirect in stage.redirects:
        # Bash opens a connection for /dev/tcp.
        connects = "<<<" not in redirect.operator and redirect.target.text.startswith(("/dev/tcp", "/dev/udp"))
        if connects or (">" in redirect.operator and not redirect.harmless):
            return False
    return not stage.argv or (is_system_program(stage.argv[0]) and _only_reads(stage.program, stage.argv[1:]))


def _only_reads(name: str, words: tuple[Word, ...]) -> bool:
    texts = [word.text for word in words]
    known = all(word.literal for word in words)
    match name:
        case "git":
            return _git(words)
        case "find":
            return only_searches(words)
        case "sed":
            printing = len(words) > 1 and texts[0] == "-n" and re.fullmatch(r"((\d+|\$)(,(\+?\d+|\$))?p;?)+", texts[1])
            return bool(printing) and words[1].literal and not any(map(_maybe_flag, words[2:]))
        case "test" | "[":  # `-v` evaluates a subscript, which can hold a command
            return "-v" not in texts
        case "printf":
            return not any(map(_maybe_flag, words[:1]))
        case "uniq":  # a second operand is a file to write
            return known and "--" not in texts and sum(not re.match("-.", text) for text in texts) <= 1
        case "date":
            return known and all(text.startswith(("+", "-u", "-I")) for text in texts)
        case "command":
            return texts[:1] in (["-v"], ["-V"])
        case "set":
            return all(re.fullmatch(r"[-+][euxo]+|pipefail|errexit|nounset", text) for text in texts)
        case "export" | "local" | "unset" | "read":
            return not any(steers(word) for word in words if word.text != "-r")
    return _lacks(words, *_UNLESS[name]) if name in _UNLESS else name in _ALWAYS.split()


def _maybe_flag(word: Word) -> bool:
    return word.could_hide_flag or word.text.startswith("-")


def _lacks(words: tuple[Word, ...], letters: str, long: str) -> bool:
    for word in words:
        name = word.text.partition("=")[0]
        if word.could_hide_flag:
            return False
        # Long flags can be abbreviated.
        if name.startswith("--") and len(name) > 2 and any(flag.startswith(name) for flag in long.split()):
            return False
        if re.match("-[^-]", name) and set(letters) & set(name):
            return False
    return True


def _git(words: tuple[Word, ...]) -> bool:
    at = 0
    while at < len(words) and words[at].text in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        at += 2 if words[at].text == "-C" else 1
    if at >= len(words) or any(word.many for word in words[:at]):
        return False
    if words[at].text in _GIT_READS.split():
        return _lacks(words[at + 1 :], *_GIT_UNLESS)
    return bool(_GIT_LISTINGS.fullmatch(" ".join(word.source for word in words[at:])))
