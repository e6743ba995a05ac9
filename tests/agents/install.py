"""Installs the latest of the four agents into build/agents. Their own install scripts run in a sandbox."""

import os
import shutil
import subprocess
from pathlib import Path

from ramet.sandbox.bubblewrap import candidates
from ramet.supervisor.agents.external.resolution import ADAPTERS

folder = Path(__file__).resolve().parents[2] / "build" / "agents"
folder.mkdir(parents=True, exist_ok=True)
packages = [f"{adapter.package}@latest" for adapter in ADAPTERS.values()]
subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *packages], check=True)

node = Path(shutil.which("node")).resolve().parents[1]
sandbox = [candidates()[0].program, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"]
sandbox += ["--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run", "--tmpfs", Path.home()]
sandbox += ["--ro-bind", node, node, "--bind", folder, folder, "--chdir", folder]
env = {"HOME": "/tmp", "PATH": f"{node / 'bin'}:{os.defpath}"}
for adapter in ADAPTERS.values():
    subprocess.run(
        [*sandbox, "npm", "--prefix", f"node_modules/{adapter.package}", "run", "--if-present", "postinstall"],
        env=env,
        check=True,
    )
