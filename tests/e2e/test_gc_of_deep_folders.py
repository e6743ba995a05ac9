"""`gc` measures and removes whatever a child has left in a session's folder."""

import subprocess


def test_gc_removes_a_session_with_very_deep_folders(project):
    folder = project.folder(project.batch({"a": "touch a"}).json["session"])
    subprocess.run(["mkdir", "-p", "homes/" + "d/" * 1100], cwd=folder, check=True)
    done = project.ramet("gc", "--session", folder.name, "--json")
    assert done.code == 0, done
    assert not folder.exists()
