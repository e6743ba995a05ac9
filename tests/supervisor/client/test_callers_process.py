"""The Python API leaves the process that calls it as it was."""

import subprocess
import sys

from ramet.supervisor import BlockingClient, State

# The audit hook also catches a change that is undone before the call returns.
SCRIPT = """
import os, resource, signal, sys
from ramet.supervisor import BlockingClient

def forbid_changes(event, args):
    if event in ("os.chdir", "resource.setrlimit"):
        raise AssertionError(f"{event}{args}")

def refuse_handler(*args):
    raise AssertionError(f"signal.signal{args}")

resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
environment = dict(os.environ)
sys.addaudithook(forbid_changes)
signal.signal = refuse_handler

with BlockingClient.start() as session:
    for name in ("keep", "drop", "cancel"):
        session.spawn(command=f"touch {name}", id=name, review=True)
    session.wait()
# The session has stopped, so each of these needs a supervisor.
print(session.merge("keep")[0].state, session.discard("drop")[0].state, *session.cancel("cancel"))
assert "keep" in session.diff()
assert session.drop("keep")[0].state == "discarded"
assert session.diff() == ""
assert dict(os.environ) == environment
"""


def test_a_script_keeps_its_directory_limits_signals_environment_and_streams(project):
    too_long_for_a_socket = project.state / ("deep" * 30)
    env = project.env | {"RAMET_HOME": str(too_long_for_a_socket), "GIT_DIR": str(project.top / "another")}
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout == "merged discarded cancel\n"


def test_a_stopped_session_is_merged_from_outside_its_repository(here, monkeypatch):
    held = here.batch({"a": "touch a"}, "--review")
    monkeypatch.chdir(here.home)
    (task,) = BlockingClient.attach(held.json["session"]).merge()
    assert task.state is State.MERGED
    assert here.files(held.json["branch"]) == {"a"}
