"""Installed versions are compared with declared ones, and mere spelling makes no difference."""

import pytest

from ramet.supervisor.dependencies.drift import drift
from ramet.supervisor.dependencies.project import Project


def drift_of(root, tool, name, text, installed):
    (root / name).write_text(text)
    (root / ".venv/lib/python3.11/site-packages" / f"{installed}.dist-info").mkdir(parents=True)
    project = Project(
        tool=tool,
        folder="",
        key="",
        config_key="",
        files=(name,),
        lock_files=(name,) if tool == "uv" else (),
        steps=(),
        relock=None,
        outputs=(".venv",),
        starts_from_checkout=True,
    )
    return drift(root, project)


@pytest.mark.parametrize("line", ["My.Lib==2.0", "my-lib[extra] == 2.0  # why", "my_lib==2.0 \\\n  --hash=sha256:0"])
def test_another_version_than_the_pin_is_named(tmp_path, line):
    found = drift_of(tmp_path, "pip", "requirements.txt", f"{line}\n", "my_lib-1.10")
    assert found == ".venv has my-lib 1.10, and not 2.0"


@pytest.mark.parametrize("line", ["my-lib==1.10.0", "my-lib>=2", "my-lib==1.*", "my-lib==2; os_name == 'nt'", "a==2"])
def test_a_version_that_may_be_the_declared_one_is_let_be(tmp_path, line):
    assert drift_of(tmp_path, "pip", "requirements.txt", f"{line}\n", "my_lib-1.10") is None


@pytest.mark.parametrize(("installed", "has_drifted"), [("a-1.0", False), ("a-2.0+cpu", False), ("a-10", True)])
def test_a_lock_file_may_hold_several_versions(tmp_path, installed, has_drifted):
    lock = "".join(f'[[package]]\nname = "a"\nversion = "{version}"\n' for version in ("1.0", "2.0"))
    assert bool(drift_of(tmp_path, "uv", "uv.lock", lock, installed)) is has_drifted
