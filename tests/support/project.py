"""A real repository, and the real `ramet` command run in it."""

import glob
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import tomli_w

from support import bubblewraps
from support.forks import Fork

RAMET = str(Path(sys.executable).with_name("ramet"))
PATIENCE = 60
# What a program prints when the sandbox refuses a write.
WRITE_DENIED = "Operation not permitted" if sys.platform == "darwin" else "Read-only file system"

# `hold NAME` blocks a child until the test releases NAME. Its folder is on the PATH, so sandboxes can read it.
_HOLD = '#!/bin/sh\necho "holding $1"\nuntil [ -e "${0%/*}/released-$1" ]; do sleep 0.05; done\n'


def until(probe, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def matching(folder, pattern):
    """Return the paths that match. Unlike `Path.glob`, this passes over a folder that has just been removed."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]


def marker():
    """A length of sleep by which a test can find its own processes."""
    return f"9999.{secrets.randbelow(10**9)}"


def processes_with(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


def _supervisors_and_jobs():
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or ()
        if "preside" in words or any("client.job_runner" in word for word in words):
            yield process


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Outcome:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    def __repr__(self):
        return f"exit {self.code}\n{self.out[-3000:]}\n{self.err[-3000:]}"

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        return self.lines[-1]

    @property
    def tasks(self):
        return {row["id"]: row for row in self.json["tasks"]}

    @property
    def states(self):
        return {name: row["state"] for name, row in self.tasks.items()}


class Running:
    def __init__(self, project, args, *, real=False, through=(), die_at=None, cwd=None, **options):
        """Unless it is `real` or needs other streams, it is forked. Its standard input is an open, silent pipe."""
        if sys.platform != "linux" and (die_at or "TEST_FAULTS" in project.env):
            pytest.skip("faults are injected into a fork, and only on Linux is it safe to run one")
        self._project = project
        name, cwd = project.top / f"output-{secrets.token_hex(4)}", cwd or project.root
        self._out, self._err = name.with_suffix(".out"), name.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            if real or through or options or sys.platform != "linux":
                options = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "cwd": cwd, **options}
                self.process = subprocess.Popen(
                    [*through, RAMET, *args], env=project.env, start_new_session=True, **options
                )
            else:
                self.process = Fork(args, project.env, cwd, name, die_at)

    @property
    def out(self):
        return self._out.read_text(errors="surrogateescape")

    @property
    def session(self):
        until(lambda: "\n" in self.out or self.process.poll() is not None, "the first line")
        assert self.out, self._err.read_text()
        return json.loads(self.out.partition("\n")[0])["session"]

    def reach(self, task, state):
        def reached():
            over = self.process.poll() is not None
            lines = map(json.loads, self.out.split("\n")[:-1])
            found = any(line.get("id") == task and line.get("state") == state for line in lines)
            assert found or not over, self.finish()
            return found

        until(reached, f"{task} to be {state}")

    def prints(self, text):
        """Wait until a command task has printed `text`."""
        printed = '"type":"command_printed"'
        folder = self._project.folder(self.session)

        def found():
            lines = (
                line for path in folder.glob("agents/**/transcript.jsonl") for line in path.read_text().splitlines()
            )
            return any(printed in line and text in line for line in lines)

        until(found, f"{text!r} to be printed")

    def finish(self):
        code = self.process.wait(PATIENCE)
        if self.process.stdin:
            self.process.stdin.close()
        return Outcome(code, self.out, self._err.read_text(errors="replace"))


class Project:
    def __init__(self, top):
        self.top = top.resolve()
        self.root = self.top / "repo"
        self.home = self.top / "home"
        self.bin = self.top / "bin"
        self.state = self.top / "state"
        for folder in (self.root, self.home, self.bin, self.top / "scratch"):
            folder.mkdir()
        self.program("hold", _HOLD)
        (self.bin / "python3").symlink_to(Path(sys._base_executable).resolve())
        # Built from nothing, so that no key, login or setting of this machine can take part.
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "RAMET_HOME": str(self.state),
            "TMPDIR": str(self.top / "scratch"),  # for what a killed process leaves
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "RAMET_OBSERVERS": "off",  # or each script would need their parts too
        }
        # `WORKTREES=overlay make test` holds that mode to the same tests.
        self.env |= {"RAMET_WORKTREES": mode} if (mode := os.environ.get("WORKTREES")) else {}
        self.real = False  # start the installed command each time
        self._started = []
        if os.environ.get("NO_OVERLAY"):
            self.refuse_overlays()
        elif program := os.environ.get("BUBBLEWRAP"):
            self.env |= bubblewraps.variables_for(program)

    def refuse_overlays(self):
        """From now on, run a bubblewrap that has no overlay, as on Ubuntu 22.04 and 24.04."""
        if sys.platform == "linux":
            self.program("old-bwrap", bubblewraps.wrapper_without_overlay())
            self.env |= bubblewraps.variables_for(self.bin / "old-bwrap")
        self.env.pop("RAMET_WORKTREES", None)

    def init(self, *options):
        self.git("init", "-q", "-b", "main", *options)
        self.commit({"README.md": "hello\n", ".gitignore": ".venv/\nnode_modules/\n*.log\n"})

    def program(self, name, text):
        (self.bin / name).write_text(text)
        (self.bin / name).chmod(0o755)

    def release(self, name):
        (self.bin / f"released-{name}").touch()

    def git(self, *args, check=True):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0 or not check, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "-qm", "A change by the user")
        return self.git("rev-parse", "HEAD")

    def show(self, commit, path):
        return self.git("show", f"{commit}:{path}")

    def files(self, commit):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")) - {"README.md", ".gitignore", ""}

    def landings(self, *revisions):
        """Return the task of each commit that merges a task's work into a line, the latest first."""
        form = "--format=%(trailers:key=Ramet-Task,valueonly,separator=%x20)"
        return self.git("log", "--merges", '--grep=^Merge "', form, *revisions).splitlines()

    def fingerprint(self):
        """Every byte and mode of the checkout and its git directory, less the new objects and refs that are Ramet's."""
        own = (".git/objects", ".git/refs/ramet", ".git/refs/heads/ramet", ".git/logs/refs/heads/ramet")
        return {
            path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
            for path in self.root.rglob("*")
            if (path.is_symlink() or not path.is_dir()) and not str(path.relative_to(self.root)).startswith(own)
        }

    def folder(self, session):
        return next(self.state.glob(f"sessions/*/{session}"))

    def logs(self):
        """Return the text of every session's log. The sessions may be running."""
        return "".join(path.read_text() for path in matching(self.state, "sessions/*/*/session.jsonl"))

    def transcripts(self):
        """Return the path of every attempt's transcript. The sessions may be running."""
        return matching(self.state, "sessions/*/*/agents/**/transcript.jsonl")

    def events(self, session, kind=None):
        lines = (self.folder(session) / "session.jsonl").read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if kind in (None, record["type"])]

    def task_file(self, tasks, **settings):
        """`tasks` maps each id to a command or to the rest of its table."""
        tables = [
            {"id": name, **({"command": rest} if isinstance(rest, str) else rest)} for name, rest in tasks.items()
        ]
        path = self.top / f"tasks-{secrets.token_hex(4)}.toml"
        path.write_text(tomli_w.dumps({**settings, "task": tables}))
        return str(path)

    def start(self, *args, **options):
        if "--no-sandbox" in args and self.env.get("RAMET_WORKTREES") == "overlay":
            del self.env["RAMET_WORKTREES"]  # Ramet refuses the two together
        self._started.append(Running(self, args, **{"real": self.real, **options}))
        return self._started[-1]

    def ramet(self, *args, **options):
        return self.start(*args, **options).finish()

    def start_batch(self, tasks, *flags, **settings):
        return self.start("batch", self.task_file(tasks, **settings), "--json", *flags)

    def batch(self, tasks, *flags, **settings):
        return self.start_batch(tasks, *flags, **settings).finish()

    def close(self):
        for running in self._started:
            running.process.kill()
            running.finish()
        # The supervisors and the other jobs that the terminal interface started outlive it.
        for process in _supervisors_and_jobs():
            with suppress(psutil.Error):
                if process.environ().get("RAMET_HOME") == str(self.state):
                    process.kill()
                    until(lambda process=process: not alive(process), "the supervisor to die")
