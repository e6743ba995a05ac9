"""uv itself comes from PyPI, outside Ramet. The package that a child adds comes from the test's own registry."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from support.people import ROOT, InTheOpen, needs_overlay
from support.registry import installs, package_registry

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(900)]


@pytest.fixture
def project():
    """Outside /tmp, where the home folder is read-only to a child, as a user's is."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        made.env["PATH"] = f"{made.bin}{os.pathsep}{os.environ['PATH']}"
        yield made


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "uv"], check=True)
    return folder / "bin/uv"


@pytest.mark.parametrize("used_before", [False, True])
def test_uv_adds_a_dependency_and_runs_it(project, uv, used_before):
    needs_overlay()
    shutil.copy(uv, project.bin)
    project.commit({"pyproject.toml": '[project]\nname = "app"\nversion = "0.1"\nrequires-python = ">=3.11"\n'})
    with package_registry() as url:
        env = {"UV_DEFAULT_INDEX": f"{url}/simple", "UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never"}
        if used_before:  # so that there is a cache and a virtualenv
            subprocess.run([uv, "venv"], cwd=project.root, env=project.env | env, check=True)
        landed = installs(project, "uv add greeting && uv run python -m greeting", **env)
    assert landed == ["pyproject.toml", "uv.lock"]
