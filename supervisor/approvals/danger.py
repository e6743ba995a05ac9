"""Commands that do harm even from a sandbox, which has a worktree and may have a network or a database port."""

import posixpath
import re

from ramet.supervisor.approvals.rules import Match, resembles
from ramet.supervisor.approvals.stages import Stage
from ramet.supervisor.approvals.stdin import input_redirect
from ramet.supervisor.approvals.words import ANYTHING, Word
from ramet.supervisor.approvals.wrappers import PYTHON, SHELLS, look_through

_AS_ANOTHER_USER = ("sudo", "su", "doas")
# The commands by the reason why they are dangerous. Each matches as a deny rule would.
_COMMANDS = {
    "it changes a remote repository": ("git push", "gh pr merge", "gh repo delete"),
    "it throws away uncommitted work": ("git reset --hard", "git clean -f", "git clean --force"),
    "it throws away stashed work": ("git stash drop", "git stash clear"),
    "it runs as another user": _AS_ANOTHER_USER,
    "it publishes a package": (
        "npm publish",
        "pnpm publish",
        "yarn publish",
        "yarn npm publish",
        "cargo publish",
        "poetry publish",
        "uv publish",
        "twine upload",
        "gem push",
        "docker push",
        "docker image push",
    ),
    "it changes a release": (
        "gh release create",
        "gh release upload",
        "gh release edit",
        "gh release delete",
        "gh release delete-asset",
    ),
    "it changes live infrastructure": ("terraform apply", "terraform destroy", "kubectl apply", "kubectl delete"),
    "it deletes a database": ("dropdb",),
    "it stops the machine": ("shutdown", "reboot", "halt", "poweroff"),
}
_RULES = [(command.split(), why) for why, commands in _COMMANDS.items() for command in commands]
_DRY_RUN = re.compile(r"--help|--dry-run(=(client|server|true))?")
_GIT_DRY_RUN = re.compile("-[dfqvxXu]*n[dfqvxXu]*")
_DOWNLOADERS = ("curl", "wget")
_DOWNLOAD = re.compile(r"[$<]\((?:[^()]{0,200}[\s/;&|])?(?:curl|wget)\s")  # in a substitution
_MAX_WRAPPERS_AROUND_DOWNLOAD = 4
_INTERPRETERS = (*SHELLS, "fish", "node", "perl", "ruby", "php", "eval", "source", ".")
_HARMLESS_DEVICE = re.compile(r"/dev/(null|zero|stdout|stderr|tty|fd/.*|shm/.*)")
_WORKTREE_OR_ABOVE = re.compile(r"\.\.(/\.\.)*(/\*)?|\.")
_GLOB_OF_EVERYTHING = re.compile(r"\.?\*+|\.\[.*")


def danger_of(stage: Stage, worktree: str = "") -> str | None:
    """Return why the stage is dangerous, or None if it is not."""
    if stage.forks_itself:
        return "it is a fork bomb"
    if _runs_download(stage):
        return "it runs downloaded code"
    if stage.program == "rm":
        return _danger_of_rm(stage.argv[1:], worktree)
    if stage.program.partition(".")[0] == "mkfs":
        return "it formats a disk"
    if stage.program == "dd":
        devices = [word.text.removeprefix("of=") for word in stage.argv[1:] if word.text.startswith("of=/dev/")]
        return None if all(_HARMLESS_DEVICE.fullmatch(device) for device in devices) else "it overwrites a device"
    for rule, why in _RULES:
        if rule[0] == stage.program and resembles(rule, stage.argv) is Match.YES:
            return None if _is_dry_run(stage) else why
    return None


def is_interpreter(program: str) -> bool:
    """Return whether the program runs code that it is given."""
    return program in _INTERPRETERS or bool(PYTHON.fullmatch(program))


def _is_dry_run(stage: Stage) -> bool:
    if stage.program in _AS_ANOTHER_USER:
        return False  # such a flag would be the inner command's
    texts = [word.text for word in stage.argv[1:]]
    if stage.program == "git" and any(_GIT_DRY_RUN.fullmatch(text) for text in texts):
        return True
    return any(_DRY_RUN.fullmatch(text) for text in texts)


def _runs_download(stage: Stage) -> bool:
    """Return whether the stage runs a download. One that is only data, as for `python -m json.tool`, does not count."""
    if stage.argv and not stage.argv[0].literal and _DOWNLOAD.match(stage.argv[0].text):
        return True
    if not is_interpreter(stage.program):
        return False
    code = _code_argument(stage)
    if code is None or code.text == "/dev/stdin":
        return _reads_download(stage)
    if code.text.startswith("-"):
        return False
    words = stage.argv[1:] if stage.program == "eval" else (code,)
    return any(_expands_to_download(word) for word in words)


def _code_argument(interpreter: Stage) -> Word | None:
    """Return the argument that says what an interpreter runs, or None if it runs its standard input.

    That argument is a script, the name of one, or a flag such as `-m` with which the interpreter runs its own code.
    """
    is_shell = interpreter.program in SHELLS
    previous = ""
    for word in interpreter.argv[1:]:
        if word.text == "-" or (is_shell and re.fullmatch("-[a-z]*s[a-z]*", word.text)):
            return None
        if not is_shell and word.text.startswith(("-m", "--version")):
            return word
        names_shell_option = is_shell and re.fullmatch("-[a-z]*o", previous)
        if not word.text.startswith("-") and not names_shell_option:
            return word
        previous = word.text
    return None


def _reads_download(stage: Stage) -> bool:
    if redirect := input_redirect(stage):
        return _expands_to_download(redirect.target)
    return any(_downloads(writer, _MAX_WRAPPERS_AROUND_DOWNLOAD) for part in stage.upstream for writer in part)


def _expands_to_download(word: Word) -> bool:
    return not word.literal and bool(_DOWNLOAD.search(word.source))


def _downloads(stage: Stage, wrappers_left: int) -> bool:
    if stage.program in _DOWNLOADERS or any(_expands_to_download(word) for word in stage.argv):
        return True
    mentioned = any(name in word.text for word in stage.argv for name in _DOWNLOADERS)
    if not mentioned or not wrappers_left:
        return False
    wrapped = look_through(stage)
    return wrapped is not None and any(_downloads(inner, wrappers_left - 1) for inner in wrapped.stages)


def _danger_of_rm(words: tuple[Word, ...], worktree: str) -> str | None:
    texts = [word.text for word in words]
    end_of_flags = texts.index("--") if "--" in texts else len(texts)
    recursive = any(re.match(r"-[a-zA-Z]*[rR]|--r", text) for text in texts[:end_of_flags])
    if not recursive:
        return None
    for position, word in enumerate(words):
        is_target = position > end_of_flags or not word.text.startswith("-")
        # What xargs appends is not written on the line, and is nearly always a search's result.
        if is_target and word is not ANYTHING and (why := _danger_of_deleting(word, worktree)):
            return why
    return None


def _danger_of_deleting(word: Word, worktree: str) -> str | None:
    text = word.text
    if not word.literal:
        text = re.sub(r"^\$(TMPDIR\b|\{TMPDIR(:?[-?][^}]*)?\})", "/tmp/dir", text)
        text = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", text)
        if re.match(r"~|\$(HOME\b|\{HOME\})", text):
            return "it deletes files in the home directory"
        if re.fullmatch(r"\$[^/]+/\*?", text):
            return "it deletes everything if its variable is empty"
    if not text:
        return None
    path = posixpath.normpath(text)
    if worktree and f"{path}/".startswith(f"{worktree}/"):
        path = posixpath.relpath(path, worktree)
    if path.startswith("/"):
        return None if path.startswith("/tmp/") else "it deletes files outside the worktree"
    if _WORKTREE_OR_ABOVE.fullmatch(path) or (not word.literal and _GLOB_OF_EVERYTHING.fullmatch(path)):
        return "it deletes the whole worktree"
    if path in (".git", ".git/*"):
        return "it deletes the repository's history"
    return None
