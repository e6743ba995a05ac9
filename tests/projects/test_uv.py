"""uv itself comes from PyPI, outside Ramet. The package that a child adds comes from the test's own registry."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
import tomli_w

from support.people import ROOT, InTheOpen, needs_overlay
from support.registry import installs, open_registry, package_registry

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


_BACKEND = """
import zipfile

def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/app-0.1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app-0.1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 0.1\\n")
        wheel.writestr("app-0.1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("app-0.1.dist-info/RECORD", "")
    return "app-0.1-py3-none-any.whl"
"""


@pytest.mark.parametrize("overlay", [True, False])
def test_uv_run_needs_no_network_although_the_project_has_a_build_backend(project, uv, overlay):
    if not overlay:
        project.refuse_overlays()
    shutil.copy(uv, project.bin)
    with open_registry() as registry:
        registry.publish_python("backend", "1.0", {"backend.py": _BACKEND})
        manifest = {
            "project": {"name": "app", "version": "0.1", "requires-python": ">=3.11"},
            "build-system": {"requires": ["backend"], "build-backend": "backend"},
            "tool": {"uv": {"index": [{"url": registry.pypi_url, "default": True}]}},
        }
        project.commit({"pyproject.toml": tomli_w.dumps(manifest)})
        subprocess.run([uv, "sync"], cwd=project.root, env=project.env, check=True)
    project.commit({"uv.lock": (project.root / "uv.lock").read_text()})
    command = "uv run python -c 'import importlib.metadata as m; print(m.version(\"app\"))'"
    done = project.batch({"a": f"{command} > version"}, check=command)
    assert done.states == {"a": "merged"}, done
    assert project.show(done.json["commit"], "version") == "0.1"
