"""The hints for what programs print when Seatbelt refuses a call."""

import os

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import denials
from ramet.supervisor.worktrees.access_policy import AccessPolicy


@pytest.fixture
def policy(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    for name in ("out", ".ssh"):
        (project.home / name).mkdir()
    return AccessPolicy(Repository(project.root), Settings())


@pytest.mark.parametrize(
    "output",
    [
        "touch: {}/x: Operation not permitted",
        "/bin/bash: line 1: {}/x: Operation not permitted",
        "PermissionError: [Errno 1] Operation not permitted: '{}/x'",
        "Error: EPERM: operation not permitted, mkdir '{}/x'",
        "open {}/x: operation not permitted",
    ],
)
def test_a_refused_write_names_the_folder_to_open(policy, project, output):
    folder = project.home / "out"
    found = denials.by_seatbelt(output.format(folder), policy)
    assert found == [denials.Denial(f"a write to {folder}/x", f'writable = ["{folder}"]')]


def test_a_write_to_tmp_is_pointed_to_the_childs_own_folder(policy):
    (found,) = denials.by_seatbelt("bash: /tmp/no-such-file.log: Operation not permitted", policy)
    assert found.what == "a write to /tmp/no-such-file.log, which belongs in $TMPDIR"


@pytest.mark.parametrize(
    "output",
    [
        "Error: listen EPERM: operation not permitted 127.0.0.1:3000",
        "listen tcp 127.0.0.1:0: bind: operation not permitted",
        "    sock.bind(address)\n    ~~~~~~~~~^^^^^^^^^\nPermissionError: [Errno 1] Operation not permitted",
    ],
)
def test_a_refused_server_names_the_network_setting(policy, output):
    assert denials.by_seatbelt(output, policy) == [denials.Denial("listening on a port", 'network = "all"')]


def test_a_refused_connection_names_the_port(policy, web):
    (found,) = denials.in_output(f"Error: connect EPERM 127.0.0.1:{web.port}", policy, e.Access())
    assert found.setting == f"host_ports = [{web.port}]"


@pytest.mark.parametrize(
    "output",
    [
        "bash: kill: (1) - Operation not permitted",
        "cat: {home}/.ssh/id: Operation not permitted",
        "touch: {state}/sessions/s/work/1/tree/x: Operation not permitted",
        "touch: {home}/out/x: No such file or directory",
    ],
)
def test_other_errors_suggest_no_writable_folder(policy, project, output):
    project.state.mkdir()
    assert denials.by_seatbelt(output.format(home=project.home, state=project.state), policy) == []
