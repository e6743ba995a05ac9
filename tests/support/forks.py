"""Runs `ramet` in forks of a process that has already imported it, since the tests start it a thousand times.

A fork can be told to kill itself, with a real SIGKILL, just before or just after it writes its nth log record.
The variable TEST_FAULTS, which faults.py describes, makes its calls fail.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import psutil


@functools.cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-I", __file__], env={"PATH": os.environ["PATH"]}, **pipes)
    atexit.register(server.communicate)
    return server


class Fork:
    """Enough of `subprocess.Popen`. Output goes to `name` with the suffixes .out and .err."""

    stdin = None

    def __init__(self, args, env, cwd, name, die_at):
        self._status = name.with_suffix(".status")
        order = {"args": list(args), "env": env, "cwd": str(cwd), "name": str(name), "die_at": die_at}
        print(json.dumps(order), file=_server().stdin, flush=True)
        self.pid = int(_server().stdout.readline())
        self._process = None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(self.pid)

    def poll(self):
        text = self._status.read_text() if self._status.exists() else ""
        return int(text) if text.endswith("\n") else None

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while (code := self.poll()) is None:
            assert time.monotonic() < deadline, "ramet did not exit"
            time.sleep(0.01)
        return code

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process and self.poll() is None:
                self._process.kill()


def _arm(which, side):
    """`which` is the number of a record, or a type of which the first record is meant."""
    from ramet.supervisor.log.writer import Writer

    real, written = Writer.append, 0

    def append(writer, event):
        nonlocal written
        written += 1
        is_it = which in (written, event.__struct_config__.tag)
        entry = None if is_it and side == "before" else real(writer, event)
        if is_it:
            os.kill(os.getpid(), signal.SIGKILL)
        return entry

    Writer.append = append


def _be_ramet(order):
    from ramet.supervisor.cli.main import main

    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    os.chdir(order["cwd"])
    os.environ.update(order["env"])
    os.dup2(os.pipe()[0], 0)
    for fd, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(order["name"] + suffix, os.O_WRONLY), fd)
    if order["die_at"]:
        _arm(*order["die_at"])
    if plan := os.environ.pop("TEST_FAULTS", None):
        runpy.run_path(str(Path(__file__).with_name("faults.py")))["arm"](json.loads(plan))
    if "TEST_BUBBLEWRAP" in os.environ:
        runpy.run_path(str(Path(__file__).with_name("startup") / "sitecustomize.py"))
    sys.argv = ["ramet", *order["args"]]
    try:
        main()
    except SystemExit as stop:
        sys.stdout.flush()
        os._exit(stop.code)
    except BaseException:
        traceback.print_exc()
        os._exit(99)


def _import_everything():
    import genai_prices
    import git  # noqa: F401

    import ramet.supervisor

    for module in pkgutil.walk_packages(ramet.supervisor.__path__, "ramet.supervisor."):
        # Only a few tests need these, and one of them needs Ray.
        if not {"cluster", "ui"} & {*module.name.split(".")}:
            importlib.import_module(module.name)
    # It builds its tables on first use.
    genai_prices.calc_price(genai_prices.Usage(), "gpt-4o")


def _serve():
    _import_everything()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for order in map(json.loads, sys.stdin):
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if (pid := os.fork()) == 0:
                _be_ramet(order)
            print(pid, flush=True)
            os.close(1)
            Path(order["name"] + ".status").write_text(f"{os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}\n")
            os._exit(0)


if __name__ == "__main__":
    _serve()
