"""The commands by which a client of release 0.1.0 starts its supervisors."""

import json

import pytest

from ramet.supervisor.control.client import call
from ramet.supervisor.control.protocol import Close
from ramet.supervisor.log.store import SessionFolder


def start(project, *args, flags):
    running = project.start(*args, real=True)
    running.process.stdin.write(json.dumps(flags).encode() + b"\n")
    running.process.stdin.flush()
    return running


@pytest.mark.slow
def test_serve_holds_a_session_open_until_its_lifeline_lets_go(project):
    running = start(project, "serve", flags={"branch": "served"})
    assert project.ramet("spawn", "--command", "touch a", "--session", running.session).code == 0
    running.process.stdin.write(b".")
    running.process.stdin.flush()
    assert running.finish().code == 0
    assert project.files("served") == {"a"}


def test_preside_starts_an_interactive_session_and_resumes_it(project):
    first = start(project, "preside", flags={"title": "By hand"})
    folder = SessionFolder(project.folder(first.session))
    assert project.ramet("spawn", "--command", "touch a", "--id", "a").code == 0
    assert project.ramet("wait", "a", "--json").states == {"a": "merged"}
    call(folder, Close())
    assert first.finish().code == folder.read().stop.exit
    second = start(project, "preside", folder.id, flags={"jobs": "3"})
    assert second.session == folder.id
    call(folder, Close())
    assert second.finish().code == folder.read().stop.exit
    session = folder.read()
    assert session.start.title == "By hand"
    assert session.interactive
    assert session.settings.jobs == 3
