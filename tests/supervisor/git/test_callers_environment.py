"""A script that uses the Python API may itself run in a git hook, with variables that point at another repository."""

import os

from ramet.supervisor import BlockingClient, State


def test_the_python_api_ignores_the_callers_git_variables_and_leaves_them_set(project, monkeypatch):
    other = project.top / "other.git"
    project.git("init", "--quiet", "--bare", str(other))
    environment = project.env | {"GIT_DIR": str(other), "GIT_INDEX_FILE": str(other / "index")}
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    with BlockingClient.start(project.root, check="true") as session:
        held = session.spawn(command="echo hello > greeting", review=True)
    # The session has stopped, so these two do their work in this process.
    assert "+hello" in session.diff(held)
    (merged,) = session.merge(held)

    assert merged.state is State.MERGED
    assert dict(os.environ) == environment
    assert project.git("for-each-ref", f"refs/ramet/{session.id}") != ""
    assert project.git(f"--git-dir={other}", "for-each-ref") == ""
    assert not (other / "index").exists()
