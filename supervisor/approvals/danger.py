"""Commands that do harm even from a sandbox, which has a worktree and may have a network or a database port."""

import posixpath
import re

from ramet.supervisor.approvals.rules import ANYTHING, Match, Word, resembles
from ramet.supervisor.approvals.stages import Stage
from ramet.supervisor.approvals.wrappers import PYTHON, SHELLS, look_through, standard_input

# Each entry matches as a deny rule would.
_TABLE = {
    "it changes a remote repository": "git push, gh pr merge, gh repo delete",
    "it throws away uncommitted work": "git reset --hard, git clean -f, git clean --force",
    "it throws away stashed work": "git stash drop, git stash clear",
    "it runs as another user": "sudo, su, doas",
    "it publishes a package": "npm publish, pnpm publish, yarn publish, yarn npm publish, cargo publish, "
    "poetry publish, uv publish, twine upload, gem push, docker push, docker image push",
    "it changes a release": "gh release create, gh release upload, gh release edit, gh release delete, "
    "gh release delete-asset",
    "it changes live infrastructure": "terraform apply, terraform destroy, kubectl apply, kubectl delete",
    "it deletes a database": "dropdb",
    "it stops the machine": "shutdown, reboot, halt, poweroff",
}
_RULES = [(rule.split(), why) for why, rules in _TABLE.items() for rule in rules.split(", ")]
_REHEARSAL = re.compile(r"--help|--dry-run(=(client|server|true))?")
_DOWNLOADERS = ("curl", "wget")
_DOWNLOAD = re.compile(r"[$<]\((?:[^()]{0,200}[\s/;&|])?(?:curl|wget)\s")
_INTERPRETERS = (*SHELLS, "fish", "node", "perl", "ruby", "php", "eval", "source", ".")
_HARMLESS_DEVICE = re.compile(r"/dev/(null|zero|stdout|stderr|tty|fd/.*|shm/.*)")


def danger_of(stage: Stage, worktree: str = "") -> str | None:
    """Why the stage is dangerous, if it is."""
    texts = [word.text for word in stage.argv[1:]]
    if stage.forks_itself:
        return "it is a fork bomb"
    if _runs_download(stage):
        return "it runs downloaded code"
    if stage.program == "rm":
        return _removal(stage.argv[1:], worktree)
    if stage.program.partition(".")[0] == "mkfs":
        return "it formats a disk"
    if stage.program == "dd":
        devices = [text[3:] for text in texts if text.startswith("of=/dev/")]
        return None if all(map(_HARMLESS_DEVICE.fullmatch, devices)) else "it overwrites a device"
    why = next(
        (why for rule, why in _RULES if rule[0] == stage.program and resembles(rule, stage.argv) is Match.YES), None
    )
    if why is None or stage.program in ("sudo", "su", "doas"):
        return why
    dry = stage.program == "git" and any(re.fullmatch("-[dfqvxXu]*n[dfqvxXu]*", text) for text in texts)
    return None if dry or any(map(_REHEARSAL.fullmatch, texts)) else why


def is_interpreter(program: str) -> bool:
    return program in _INTERPRETERS or bool(PYTHON.fullmatch(program))


def _runs_download(stage: Stage) -> bool:
    """A download that is only data, as in `curl ... | python -m json.tool`, does not count."""
    if stage.argv and _DOWNLOAD.match(stage.argv[0].text) and not stage.argv[0].literal:
        return True
    if not is_interpreter(stage.program):
        return False
    code, previous = None, ""
    for word in stage.argv[1:]:
        if word.text == "-" or (stage.program in SHELLS and re.fullmatch("-[a-z]*s[a-z]*", word.text)):
            break
        if re.match("-m|--version", word.text) and stage.program not in SHELLS:
            return False
        if not word.text.startswith("-") and not (stage.program in SHELLS and re.fullmatch("-[a-z]*o", previous)):
            code = word
            break
        previous = word.text
    if code and code.text != "/dev/stdin":
        words = stage.argv[1:] if stage.program == "eval" else (code,)
        return any(not word.literal and _DOWNLOAD.search(word.source) for word in words)
    if redirect := standard_input(stage):
        return not redirect[1].literal and bool(_DOWNLOAD.search(redirect[1].source))
    return any(_downloads(writer, 4) for part in stage.upstream for writer in part)


def _downloads(stage: Stage, depth: int) -> bool:
    if stage.program in _DOWNLOADERS or any(not w.literal and _DOWNLOAD.search(w.source) for w in stage.argv):
        return True
    mentioned = any(name in word.text for word in stage.argv for name in _DOWNLOADERS)
    wrapped = look_through(stage) if depth and mentioned else None
    return wrapped is not None and any(_downloads(inner, depth - 1) for inner in wrapped.stages)


def _removal(words: tuple[Word, ...], worktree: str) -> str | None:
    texts = [word.text for word in words]
    end = texts.index("--") if "--" in texts else len(texts)
    if not any(re.match(r"-[a-zA-Z]*[rR]|--r", text) for text in texts[:end]):
        return None
    # What xargs appends is not written on the line, and is nearly always a search's result.
    targets = [w for at, w in enumerate(words) if (at > end or not w.text.startswith("-")) and w is not ANYTHING]
    return next(filter(None, (_loss(target, worktree) for target in targets)), None)


def _loss(word: Word, worktree: str) -> str | None:
    text = word.text
    if not word.literal:
        text = re.sub(r"^\$(TMPDIR\b|\{TMPDIR(:?[-?][^}]*)?\})", "/tmp/dir", text)
        text = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", text)
        if re.match(r"~|\$(HOME\b|\{HOME\})", text):
            return "it deletes files in the home directory"
        if re.fullmatch(r"\$[^/]+/\*?", text):
            return "it deletes everything if its variable is empty"
    path = posixpath.normpath(text or "x")
    if worktree and f"{path}/".startswith(f"{worktree}/"):
        path = posixpath.relpath(path, worktree)
    if path.startswith("/"):
        return None if path.startswith("/tmp/") else "it deletes files outside the worktree"
    if re.fullmatch(r"\.\.(/\.\.)*(/\*)?|\." if word.literal else r"\.\.(/\.\.)*(/\*)?|\.|\.?\*+|\.\[.*", path):
        return "it deletes the whole worktree"
    return "it deletes the repository's history" if path in (".git", ".git/*") else None
