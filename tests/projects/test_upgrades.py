"""A batch of ten upgrades, of which one breaks a test, with the real npm and uv."""

import shutil
import subprocess
import sys

import pytest

from support.registry import open_registry
from support.upgrades import NpmProject, UvProject

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(900)]

NAMES = [f"part{number}" for number in range(10)]


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "uv"], check=True)
    return folder / "bin/uv"


@pytest.mark.parametrize("overlay", [True, False], ids=["overlay", "no-overlay"])
@pytest.mark.parametrize("kind", [NpmProject, UvProject], ids=["npm", "uv"])
def test_nine_of_ten_upgrades_land_and_pass_a_fresh_install(project, uv, kind, overlay, monkeypatch):
    monkeypatch.setattr("support.project.PATIENCE", 600)
    shutil.copy(uv, project.bin)
    if not overlay:
        project.refuse_overlays()
    with open_registry() as registry:
        app = kind(project, registry, NAMES, breaking=["part4"])
        before = project.fingerprint()
        done = project.batch({name: app.upgrade(name) for name in NAMES}, check=app.CHECK, install_network=app.network)
        assert done.states == dict.fromkeys(NAMES, "merged") | {"part4": "rejected"}, done
        assert app.locked(done.json["commit"]) == dict.fromkeys(NAMES, "2.0.0") | {"part4": "1.0.0"}
        assert project.fingerprint() == before
        app.check_afresh(done.json["commit"])
