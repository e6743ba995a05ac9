"""`doctor --run-check` tries `setup` and the check as a session would, and leaves nothing behind."""

import os
import signal

import pytest

from support.project import marker, processes_with, until
from support.runners import RUNNERS

pytestmark = pytest.mark.slow


def assert_nothing_is_left(project, before):
    assert project.fingerprint() == before
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert list(project.state.glob("sessions/*")) == []
    assert list(project.state.glob("trials/*")) == []


def test_setup_and_the_check_run_on_the_committed_files(project):
    project.commit({".ramet/config.toml": 'setup = "touch prepared"\ncheck = "ls prepared && ! ls uncommitted"\n'})
    project.write({"uncommitted": ""})
    before = project.fingerprint()
    done = project.ramet("doctor", "--run-check", "--trust-repo")
    assert done.code == 0, done
    assert f"passed on {project.git('rev-parse', 'HEAD')[:12]} in " in done.out
    assert "were left out (uncommitted)" in done.out
    assert_nothing_is_left(project, before)


@pytest.mark.parametrize(
    ("variables", "check", "verdict", "cure"),
    [
        ({}, "pytset -q", "failed", "A program was not found"),
        ({}, "echo '2 examples, 1 failure'; false", "failed", "set `check_report`"),
        ({"RAMET_CHECK_TIMEOUT": "1s"}, "sleep 999", "failed", "Raise the setting check_timeout"),
        ({"RAMET_SETUP": "echo no room; false"}, "true", "not_run", "`setup`"),
    ],
)
def test_a_failure_comes_with_its_cure(project, variables, check, verdict, cure):
    project.env |= variables
    done = project.ramet("doctor", "--check", check, "--json")
    assert done.code == 1, done
    assert done.json["ok"] is False
    assert done.json["check"]["verdict"] == verdict
    assert cure in done.json["check"]["hint"]


@pytest.mark.linux
def test_what_the_sandbox_blocked_is_named(project, web):
    port = web.port
    connect = f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""
    done = project.ramet("doctor", "--check", f"echo port {port}; {connect}")
    assert done.code == 1, done
    assert f"host_ports = [{port}]" in done.out


def test_without_a_check_it_says_how_to_give_one(project):
    done = project.ramet("doctor", "--run-check")
    assert done.code == 2
    assert "--check CMD" in done.out


def test_failed_tests_are_named_and_can_be_allowed(project):
    runner = RUNNERS["pytest"]
    runner.prepare(project)
    project.commit(runner.tests("all", {"old": "false", "fine": "true"}))
    denied = project.ramet("doctor", "--check", "pytest -q", "--json").json["check"]
    assert denied["failed_tests"] == [runner.name("all", "old")], denied
    assert "--known-failures allow" in denied["hint"]
    allowed = project.ramet("doctor", "--check", "pytest -q", "--known-failures", "allow")
    assert allowed.code == 0, allowed
    assert "apart from 1 known failure." in allowed.out
    assert project.ramet("doctor", "--check", "pytest -q && false", "--known-failures", "allow").code == 1


def test_a_signal_ends_the_check_and_removes_its_worktree(project):
    word = marker()
    before = project.fingerprint()
    running = project.start("doctor", "--check", f"exec sleep {word}")
    until(lambda: processes_with(word), "the check to start")
    os.kill(running.process.pid, signal.SIGTERM)
    assert running.finish().code == 128 + signal.SIGTERM
    assert processes_with(word) == []
    assert_nothing_is_left(project, before)


def test_a_sessions_check_is_tried_with_its_settings_on_its_base(project):
    base = project.git("rev-parse", "HEAD")
    check = "ls prepared && ! ls later"
    session = project.batch({"a": "touch a"}, check=check, setup="touch prepared").json["session"]
    project.commit({"later": ""})
    done = project.ramet("doctor", "--run-check", "--session", session, "--json")
    assert done.code == 0, done
    assert done.json["check"]["command"] == check
    assert done.json["check"]["commit"] == base
    other = project.ramet("doctor", "--session", session, "--check", "! ls prepared", "--json")
    assert other.code == 1, other
    assert other.json["check"]["command"] == "! ls prepared"
    unknown = project.ramet("doctor", "--session", "nonesuch")
    assert unknown.code == 2
    assert 'No session starts with "nonesuch"' in unknown.out + unknown.err
