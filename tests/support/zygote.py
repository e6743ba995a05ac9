"""Runs `ramet` in forks of a process that has already imported it, for tests that start it hundreds of times.

A fork can be told to kill itself, with a real SIGKILL, just before or just after it writes its nth log record.
"""

import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys


class Zygote:
    def __init__(self):
        command = [sys.executable, "-I", __file__]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={"PATH": os.environ["PATH"]}
        )

    def start(self, project, *args, die_at=None):
        """Returns the fork's pid. `die_at` is a record's number, and "before" or "after"."""
        self._output = project.top / "forked"
        order = {"args": args, "env": project.env, "cwd": str(project.root), "to": str(self._output), "die_at": die_at}
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())

    def finish(self):
        """Until this is called the fork is not reaped, so its pid stays its own."""
        from support.project import Outcome

        print(file=self._process.stdin, flush=True)
        code = int(self._process.stdout.readline())
        return Outcome(code, *(self._output.with_suffix(suffix).read_text() for suffix in (".out", ".err")))

    def ramet(self, project, *args, die_at=None):
        self.start(project, *args, die_at=die_at)
        return self.finish()

    def close(self):
        self._process.communicate()


def _arm(number, side):
    from ramet.supervisor.log.writer import Writer

    real, written = Writer.append, 0

    def append(writer, event):
        nonlocal written
        written += 1
        entry = None if (written, side) == (number, "before") else real(writer, event)
        if written == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return entry

    Writer.append = append


def _become(order):
    from ramet.supervisor.cli.main import main

    os.chdir(order["cwd"])
    os.environ.update(order["env"])
    for fd, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(order["to"] + suffix, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), fd)
    if order["die_at"]:
        _arm(*order["die_at"])
    sys.argv = ["ramet", *order["args"]]
    try:
        main()
    except SystemExit as stop:
        sys.stdout.flush()
        os._exit(stop.code)


def _serve():
    import git  # noqa: F401

    import ramet.supervisor

    for module in pkgutil.walk_packages(ramet.supervisor.__path__, "ramet.supervisor."):
        if not module.name.endswith("models.messages"):
            importlib.import_module(module.name)
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            _become(json.loads(line))
        print(pid, flush=True)
        if not sys.stdin.readline():
            os.kill(pid, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
