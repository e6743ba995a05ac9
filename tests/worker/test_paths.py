import os

import pytest

from ramet.worker.files import read_regular
from ramet.worker.paths import expand
from ramet.worker.textfile import ToolError


@pytest.fixture(autouse=True)
def worktree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("TMPDIR", "/scratch")
    monkeypatch.delenv("OUT", raising=False)


@pytest.mark.parametrize(
    ("path", "meant"),
    [("~/x", "/home/me/x"), ("$HOME/x", "/home/me/x"), ("${TMPDIR}/a/x", "/scratch/a/x"), ("$TMPDIR", "/scratch")],
)
def test_a_leading_variable_stands_for_its_folder(path, meant):
    assert expand(path) == meant


@pytest.mark.parametrize("path", ["./~/x", "./$TMPDIR/x", "a/$TMPDIR", "$id.tsx", "$slug/route.tsx", "~$a.docx", "$"])
def test_other_names_are_taken_as_they_are(path):
    assert expand(path) == path


@pytest.mark.parametrize("name", ["~", "$TMPDIR", "$OUT"])
def test_a_folder_that_really_has_such_a_name_stays_reachable(name):
    os.mkdir(name)
    assert expand(f"{name}/x") == f"{name}/x"


@pytest.mark.parametrize("path", ["$OUT/x", "${TMPDIR:-/tmp}/x", "$(pwd)/x"])
def test_what_only_a_shell_could_expand_is_refused(path):
    with pytest.raises(ToolError, match="Write the path out"):
        expand(path)


def test_a_pipe_is_refused_without_waiting_for_a_writer():
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        read_regular("pipe")


@pytest.mark.linux
def test_the_limit_holds_for_a_file_that_does_not_tell_its_size():
    with pytest.raises(OSError, match="over the limit of 10 bytes"):
        read_regular("/proc/self/status", 10)
