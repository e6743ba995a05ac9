"""The four real agents, from their makers' packages. `make test-agents` installs them into build/agents."""

import os
from pathlib import Path

import pytest

from support.people import needs

INSTALLED = Path(os.environ.get("AGENTS_FOLDER") or Path(__file__).parents[2] / "build" / "agents")


@pytest.fixture
def real(project, vendors, monkeypatch):
    """Only these copies are on the PATH, and Ramet runs them only in its sandbox, with a fresh home and dummy keys."""
    programs = INSTALLED / "node_modules" / ".bin"
    assert (programs / "claude").exists(), "run `make test-agents`"
    (project.bin / "node").symlink_to(Path(needs("node")).resolve())
    project.env["PATH"] = os.pathsep.join([str(programs), str(project.bin), os.defpath])
    monkeypatch.setattr("support.project.PATIENCE", 240)
    return project
