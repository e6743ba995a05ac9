"""From a second terminal."""

import sys
import threading

import pytest

from support.project import marker, processes_with, until
from support.standin import WAIT, Reply, calls, shell, spawn, write


def test_ps_logs_diff_spawn_and_wait_on_a_live_session(project):
    # The kernel counts CPU time in ticks, and a fast machine starts a child in less than one.
    spin = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.1: pass'"
    running = project.start_batch({"a": f"echo draft > new.txt; {spin}; hold a; echo later", "q": "true"}, jobs=1)
    running.prints("holding a")

    rows = project.ramet("ps", "--json").tasks
    assert rows["a"]["waiting_on"].startswith("command: echo draft")
    assert rows["a"]["memory_bytes"] > 1 << 20
    assert rows["a"]["cpu_seconds"] > 0
    assert rows["a"]["seconds"] > 0
    assert rows["q"]["state"] == "queued"
    assert rows["q"]["waiting_on"] == "a free slot"
    assert "MiB  command: echo draft" in project.ramet("ps").out

    assert "+draft" in project.ramet("diff", "a").out
    assert project.ramet("diff").out == ""
    follower = project.start("logs", "a", "-f")
    until(lambda: "| holding a" in follower.out)
    added = project.ramet("spawn", "--command", "touch extra").out.strip()
    waiter = project.start("wait", "a", added, "--json")
    assert project.ramet("sessions", "--json").json["sessions"][0]["status"] == "running"

    project.release("a")
    waited = waiter.finish()
    assert waited.code == 0
    assert waited.states == {"a": "merged", added: "merged"}
    assert "| later" in follower.finish().out
    assert running.finish().code == project.ramet("wait").code == 0
    assert project.ramet("diff", "--json").json["files"] == ["extra", "new.txt"]
    assert project.ramet("diff", "a", "--json").json["files"] == ["new.txt"]


def test_a_message_during_the_last_model_call_is_read_before_finishing(project, model):
    sent = threading.Event()
    model.script("Work", lambda _: sent.wait(60) and "Finished.", write("extra", ""), "Finished, with the extra.")
    running = project.start_batch({"a": {"prompt": "Work"}, "keep": "hold keep"})
    until(lambda: model.requests)
    assert project.ramet("ps", "--json").tasks["a"]["waiting_on"] == "the model"
    assert project.ramet("send", "a", "Add an extra.").code == 0
    sent.set()
    running.reach("a", "merged")
    assert model.requests[1].news == "[Message from the user]\nAdd an extra."

    late = project.ramet("send", "a", "Too late.")
    assert late.code == 1
    assert "not delivered" in late.err
    assert project.ramet("cancel", "a").code == 1
    assert "cannot read messages" in project.ramet("send", "keep", "Hello.").err
    assert 'Did you mean "keep"?' in project.ramet("send", "kep", "Hello.").err
    shown = project.ramet("logs", "a").out
    assert all(part in shown for part in ("Add an extra.", "write_file", "Finished, with the extra.", "a: merged"))


def test_a_queued_message_lets_the_step_finish(project, model):
    word = marker()
    model.script("Work", shell(f"hold {word}; echo completed"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}})
    until(lambda: processes_with(word))
    project.ramet("send", "a", "No hurry.")
    project.release(word)
    assert running.finish().code == 0
    assert model.requests[-1].news.endswith("completed\n\n[Message from the user]\nNo hurry.")


@pytest.mark.parametrize("step", ["command", "model"])
def test_an_interrupt_stops_the_current_step(project, model, step):
    word = marker()
    stuck = (
        calls(
            shell(f"timeout 999 sleep {word}; true" if sys.platform == "linux" else f"sleep {word}"), write("never", "")
        )
        if step == "command"
        else Reply("...", breaks="stall")
    )
    model.script(
        "Work", lambda request: f"Stopped{processes_with(word) or '.'}" if b"Stop that." in request.raw else stuck
    )
    running = project.start_batch({"a": {"prompt": "Work"}})
    until(lambda: processes_with(word) if step == "command" else model.requests)
    project.ramet("send", "a", "Stop that.", "--interrupt")
    done = running.finish()
    assert done.states == {"a": "unchanged"}
    assert done.tasks["a"]["result"] == "Stopped."
    assert step == "model" or "[interrupted by a message]" in model.requests[1].news


def test_a_parent_is_told_when_the_user_steers_its_child(project, model):
    model.script("Lead", calls(spawn("kid"), WAIT), "Done.")
    model.script("kid", shell("hold never"))
    running = project.start("run", "Lead", "--json")
    running.reach("lead", "waiting")
    assert project.ramet("ps", "--json").tasks["lead"]["waiting_on"] == "its children: kid"
    project.ramet("send", "kid", "Try harder.")
    project.ramet("cancel", "kid")
    assert running.finish().code == 0
    news = model.seen("Lead")[-1].news
    assert 'sent your child "kid" this message: Try harder.' in news
    assert 'The user cancelled your child "kid"' in news


def test_a_message_wakes_a_waiting_lead_and_cancelling_it_ends_its_children(project, model):
    word = marker()
    model.script("Lead", calls(spawn("kid"), WAIT), WAIT)
    model.script("kid", shell(f"touch kid; sleep {word}"))
    running = project.start("run", "Lead", "--json")
    running.reach("lead", "waiting")
    until(lambda: processes_with(word))
    project.ramet("send", "lead", "How is it going?")
    until(lambda: "How is it going?" in model.seen("Lead")[-1].news)
    project.ramet("cancel", "lead")
    assert processes_with(word) == []
    done = running.finish()
    assert done.code == 0
    assert done.states == {"lead": "cancelled", "kid": "cancelled"}
    assert project.files(done.tasks["kid"]["ref"]) == {"kid"}


def test_sessions_are_chosen_by_prefix_and_default_to_the_latest(project):
    project.state = project.top / ("long-" * 30)  # too long for a socket's address
    project.env["RAMET_HOME"] = str(project.state)
    first = project.batch({"first": "true"}).json["session"]
    running = project.start_batch({"second": "hold second"})
    running.prints("holding second")
    assert project.ramet("cancel", "second").code == running.finish().code == 0
    assert [row["session"] for row in project.ramet("sessions", "--json").json["sessions"]] == [running.session, first]
    assert project.ramet("ps", "--json", "--session", first[:6], cwd=project.home).states == {"first": "unchanged"}
    assert project.ramet("ps", "--session", "zzz").code == 2
