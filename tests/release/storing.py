"""This module stores a session with its repository as text, and puts both into a test's project.

A stored session is a folder with these parts:

- `repository.txt` has every commit and ref, as `git fast-export` writes them.
- `session/` has the logs and blobs, or `checkpoint/` the whole checkpoint, byte for byte.
- `worktrees.json` has the files of the worktrees that a killed session left. Git cannot track a path such as `.git`.
"""

import base64
import hashlib
import json
import re
import shutil
import subprocess
import zlib
from pathlib import Path

# Each session is recorded in a folder of its own name under this one.
NEUTRAL = Path("/srv")
LOGS = ("session.jsonl", "agents", "blobs", "fingerprints")


def store_repository(project, target, *refs):
    target.mkdir(parents=True)
    (target / "repository.txt").write_bytes(_git(project, "fast-export", *refs))


def store_session(project, session, target):
    store_repository(project, target, "--glob=refs/*")
    folder = project.folder(session)
    (target / "session").mkdir()
    for name in LOGS:
        if (folder / name).is_dir():
            shutil.copytree(folder / name, target / "session" / name)
        elif (folder / name).exists():
            shutil.copy(folder / name, target / "session")
    if (folder / "work").exists():
        paths = [*(folder / "work").rglob("*"), *project.root.glob(".git/worktrees/*/*")]
        # The compiled worker is large, fits only one Python, and is written again by each supervisor.
        kept = [path for path in paths if path.suffix != ".pyc" and (path.is_file() or path.is_dir())]
        entries = {str(path): _entry(path) for path in sorted(kept)}
        (target / "worktrees.json").write_text(json.dumps(entries, indent=1) + "\n")


def _entry(path):
    if path.is_dir():
        return "folder"
    content = path.read_bytes()
    if content.isascii() and b"\0" not in content:
        return {"text": content.decode()}
    return {"base64": base64.b64encode(content).decode()}


def restore_repository(project, source):
    project.git("init", "-q", "-b", "main")
    _git(project, "fast-import", "--quiet", input=(source / "repository.txt").read_bytes())
    project.git("reset", "-q", "--hard")


def restore_session(project, source, model_url):
    """Put a stored session where the release would have left it, had it run in `project`. Return its id."""
    restore_repository(project, source)
    log = (source / "session/session.jsonl").read_text()
    started = json.loads(log.partition("\n")[0])
    old_top = NEUTRAL / source.name

    def relocate(text):
        text = text.replace(_sessions_folder(old_top), _sessions_folder(project.top))
        return text.replace(str(old_top), str(project.top))

    folder = project.state / "sessions" / _sessions_folder(project.top) / started["session"]
    shutil.copytree(source / "session", folder)
    # Only the paths and the model's address change. Transcripts stay as they are, since requests are built from them.
    log = re.sub(r"http://127\.0\.0\.1:\d+", model_url, relocate(log))
    (folder / "session.jsonl").write_text("".join(map(_with_new_checksum, log.splitlines())))

    for name, entry in worktree_files(source).items():
        path = Path(relocate(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry == "folder":
            path.mkdir(exist_ok=True)
        elif "text" in entry:
            path.write_text(relocate(entry["text"]))
        else:
            path.write_bytes(base64.b64decode(entry["base64"]))
    return started["session"]


def worktree_files(source):
    file = source / "worktrees.json"
    return json.loads(file.read_text()) if file.exists() else {}


def _sessions_folder(top):
    """Return the name under which a release keeps the sessions of the repository in `top`."""
    return "repo-" + hashlib.sha256(bytes(top / "repo/.git")).hexdigest()[:8]


def _with_new_checksum(line):
    body = line.rpartition(',"crc"')[0]
    return f'{body},"crc":"{zlib.crc32(body.encode()):08x}"}}\n'


def _git(project, *arguments, **options):
    options |= {"cwd": project.root, "env": project.env, "check": True, "stdout": subprocess.PIPE}
    return subprocess.run(["git", *arguments], **options).stdout
