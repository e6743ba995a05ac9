"""A real Ray cluster: a head that runs no child, and nodes with state folders of their own."""

import itertools
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support.project import alive, until

RAY = Path(sys.executable).with_name("ray")
ADDRESS = "127.0.0.1:6379"
TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


class Node:
    """One `ray start`, with a home and a state folder of its own."""

    def __init__(self, top, *args, **env):
        self.home = Path(tempfile.mkdtemp(dir=top))
        self.state = self.home / "state"
        env = {
            "HOME": str(self.home),
            "RAMET_HOME": str(self.state),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": str(top),
            **env,
        }
        env |= {"PATH": f"{top}/bin:{os.environ['PATH']}", "LANG": "C.UTF-8", **TOKEN}
        command = [RAY, "start", "--block", "--disable-usage-stats", "--object-store-memory=80000000", *args]
        with (self.home / "log").open("w") as log:
            self._process = subprocess.Popen(command, env=env | {"PYTHONUNBUFFERED": "1"}, stdout=log, stderr=log)
        until(lambda: "block" in (self.home / "log").read_text() or self._process.poll() is not None, "Ray to start")
        assert self._process.poll() is None, (self.home / "log").read_text()

    @property
    def processes(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def kill(self):
        """End all of its processes at once, as a power cut would."""
        doomed = self.processes if self._process.poll() is None else []
        self._process.kill()
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        until(lambda: not any(map(alive, doomed)))


class Cluster:
    """A head and its nodes. The programs in `bin` are on every node's PATH."""

    def __init__(self, top):
        self.bin = top / "bin"
        self.bin.mkdir()
        self._top = top
        self._numbers = itertools.count(2)
        self.head = Node(top, "--head", "--num-cpus=0", "--include-dashboard=false", "--ray-client-server-port=10001")
        self.nodes = []

    def add(self, cpus=2, **env):
        number = next(self._numbers)
        address = f"--node-ip-address=127.0.0.{number}"
        node = Node(self._top, f"--address={ADDRESS}", f"--num-cpus={cpus}", "--memory=8000000000", address, **env)
        self.nodes.append(node)
        return node

    def serve(self, project):
        """Point `project` at this cluster, with two nodes that can run its `hold` program too."""
        while len(self.nodes) < 2:
            self.add()
        for path in self.bin.iterdir():
            path.unlink()
        hold = (project.bin / "hold").read_text()
        project.bin = self.bin
        project.program("hold", hold)
        project.env |= {
            "RAMET_CLUSTER": ADDRESS,
            "RAY_TMPDIR": str(self._top),
            "PATH": f"{self.bin}:{project.env['PATH']}",
            **TOKEN,
        }

    def remove(self, node):
        node.kill()
        self.nodes.remove(node)


@contextmanager
def running_cluster():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "run this through make, which gives it a network of its own"
    with tempfile.TemporaryDirectory(prefix="ray") as top:
        cluster = Cluster(Path(top))
        try:
            yield cluster
        finally:
            for node in (*cluster.nodes, cluster.head):
                node.kill()
