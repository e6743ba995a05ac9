"""Agents that ask their parents and the user, and parents that wait for the first child."""

import json
import os
import signal

import pytest

from support.project import until
from support.standin import WAIT, Refuse, call, calls, shell, spawn, write

pytestmark = [pytest.mark.slow, pytest.mark.any_worktree]
ANY = call("subagent_wait", any=True)


def ask(question, *options):
    return call("ask", question=question, options=list(options))


def send(name, text):
    return call("subagent_send_message", id=name, text=text)


def last_line(request):
    return request.news.splitlines()[-1]


def lines_of(outcome, kind):
    return [line for line in outcome.lines if line["type"] == kind]


def until_asked(project, running, count=1):
    until(lambda: len(project.events(running.session, "question_asked")) >= count, "the question")


def test_a_question_goes_up_to_the_user_and_the_answer_comes_down_in_one_slot(project, model):
    hostile = "Which?\x1b]0;title\x07\n::error::[red]x"
    model.script(
        "Lead",
        calls(spawn("mid"), WAIT),
        ask(hostile, "tabs", "spaces"),
        lambda r: calls(send("mid", last_line(r)), WAIT),
        "Done.",
    )
    model.script(
        "mid",
        calls(spawn("leaf"), WAIT),
        ask("My child wonders."),
        lambda r: calls(send("leaf", last_line(r)), WAIT),
        "Done.",
    )
    model.script("leaf", ask("Tabs or spaces?", "tabs", "spaces"), lambda r: write("choice", last_line(r)), "Done.")
    running = project.start("run", "Lead", "--json", "--jobs", "1", "--wait-for-approval")
    until_asked(project, running, 3)

    shown = project.ramet("ps").out
    assert "its parent's answer: Tabs or spaces?" in shown
    assert "leaf asks its parent, mid\n  | Tabs or spaces?\n  | 1. tabs\n  | 2. spaces" in shown
    command = f"ramet answer --session {running.session} lead NUMBER|TEXT"
    for text in (shown, project.ramet("logs", "lead").out):
        assert command in text
        assert "\x1b" not in text
        assert "\n::error" not in text
    assert "empty" in project.ramet("answer", "lead", " ").err
    assert project.ramet("answer", "lead", "2").out == "Answered lead: spaces\n"
    done = running.finish()

    assert done.code == 0, done
    assert project.show(done.json["branch"], "choice") == "spaces"
    assert '"leaf" asks: Tabs or spaces?\n  1. tabs\n  2. spaces' in model.seen("mid")[1].news
    assert 'parent agent, in answer to: "Tabs or spaces?"]' in model.seen("leaf")[1].news
    assert lines_of(done, "question")[2] == {
        "type": "question",
        "number": 3,
        "id": "lead",
        "attempt": 1,
        "to": "user",
        "question": hostile,
        "options": ["tabs", "spaces"],
        "waits": True,
    }
    assert [(line["id"], line["by"]) for line in lines_of(done, "answer")] == [
        ("lead", "user"),
        ("mid", "parent"),
        ("leaf", "parent"),
    ]
    assert command in done.err
    assert "\x1b" not in done.err
    again = project.ramet("answer", "lead", "tabs")
    assert again.code == 1
    assert "answered by the user: spaces" in again.err


def test_nobody_waits_for_an_answer_that_will_not_come(project, model):
    """The lead is unattended. It leaves a question open to wait for another child, waits again, and tries to finish."""
    model.script(
        "Lead",
        calls(ask("May I?"), spawn("asker"), spawn("slow"), spawn("idle"), ANY),
        lambda _: project.release("slow") or call("subagent_wait", ids=["slow", "asker"], any=True),
        calls(call("subagent_cancel", id="idle", reason="not needed"), ANY),
        "Done.",
    )
    model.script("asker", ask("Which name?"), write("guess", ""), "I guessed.")
    model.script("slow", shell("hold slow"), "Slow is done.")
    model.script("idle", shell("hold idle"), "Never said.")

    done = project.ramet("run", "Lead", "--json", "--jobs", "3")

    assert done.states == {"lead": "merged", "asker": "merged", "slow": "unchanged", "idle": "cancelled"}, done
    assert done.tasks["idle"]["reason"] == "cancelled by its parent (not needed)"
    _, asked, first_ended, reminded, released = [request.news for request in model.seen("Lead")]
    assert "Nobody will answer: no user is attending" in asked
    assert '"asker" asks: Which name?' in asked
    assert "Slow is done." in first_ended
    assert "asks:" not in first_ended
    assert "You have not answered" in reminded
    assert "Slow is done." not in reminded
    assert "I guessed." in released
    assert "your parent agent has gone on without answering" in model.seen("asker")[1].news
    assert lines_of(done, "question")[0]["waits"] is False
    assert "--wait-for-approval would wait for `ramet answer`" in done.err


def test_a_busy_parent_hears_a_question_and_its_earlier_message_does_not_answer_it(project, model):
    def cross(_):
        until(lambda: "question_asked" in project.logs())
        return send("child", "Also, be brief.")

    model.script("Lead", spawn("child"), cross, Refuse(503, headers={"retry-after": "0"}))
    model.script("child", ask("Which name?"), write("name", ""), "Done.")
    project.env["RAMET_MODEL_RETRIES"] = "0"

    # The parent is paused by an outage, so the session pauses too, and the user answers in the parent's place.
    paused = project.ramet("run", "Lead", "--json")
    assert paused.states == {"lead": "paused", "child": "paused"}, paused
    assert "It has just asked a question" in model.seen("Lead")[2].news
    assert '"child" asks: Which name?' in model.seen("Lead")[2].news
    assert "Next: ramet resume" in project.ramet("answer", "child", "Ada").err
    model.script("Lead", "Done.")
    done = project.ramet("resume", "--json")

    assert done.code == 0, done
    assert 'the user, in answer to: "Which name?"]\nAda' in model.seen("child")[1].news
    assert "Also, be brief." in model.seen("child")[1].news
    assert "The user answered: Ada" in model.seen("Lead")[3].news


@pytest.mark.parametrize("record", ["question_asked", "message_sent", "question_withdrawn"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_no_question_is_asked_or_answered_twice_after_a_kill(project, model, record, when):
    def lead(request):
        return calls(send("child", "Ada"), WAIT) if "asks: First?" in request.news else "Done."

    model.script("Lead", calls(spawn("child"), WAIT), lead)
    model.script("child", ask("First?"), ask("Second?"), "Done.")
    killed = project.ramet("run", "Lead", "--json", die_at=(record, when))
    assert killed.code == -signal.SIGKILL

    done = project.ramet("resume", "--json")

    assert done.code == 0, done
    session = done.json["session"]
    assert [asked["text"] for asked in project.events(session, "question_asked")] == ["First?", "Second?"]
    assert [sent["answers"] for sent in project.events(session, "message_sent")] == [[1]]
    assert [gone["question"] for gone in project.events(session, "question_withdrawn")] == [2]
    assert json.dumps(model.seen("child")[-1].turns).count("Ada") == 1


def test_the_lanes_of_a_race_are_answered_apart_and_a_question_outlasts_a_stop(project, model):
    wordings = iter(["Red?", "Blue?"])
    model.script("Work", lambda _: ask(next(wordings)), "Done.")
    running = project.start_batch({"race": {"prompt": "Work", "race": 2}}, "--wait-for-approval")
    until_asked(project, running, 2)
    first, second = project.ramet("ps", "--json").json["questions"]

    assert "Pass --attempt N" in project.ramet("answer", "race", "Yes").err
    assert project.ramet("answer", "race", "Yes", "--attempt", str(first["attempt"])).code == 0
    until(lambda: len(model.seen("Work")) == 3)
    assert project.ramet("ps", "--json").json["questions"] == [second]
    os.kill(running.process.pid, signal.SIGINT)
    assert f"It asks: {second['question']} Run `ramet answer" in running.finish().tasks["race"]["hint"]
    resumed = project.start("resume", "--json")
    until(lambda: '"type": "question"' in resumed.out)
    assert project.ramet("send", "race", "No").code == 0
    done = resumed.finish()

    assert done.states == {"race": "unchanged"}, done
    assert len(project.events(running.session, "question_asked")) == 2
    assert [sent["answers"] for sent in project.events(running.session, "message_sent")] == [
        [first["number"]],
        [second["number"]],
    ]


def test_a_parent_that_is_retried_answers_the_question_that_it_had_heard(project, model):
    def answer(_):
        until(lambda: len(project.events(failed.json["session"], "question_asked")) == 2, "the question again")
        return calls(send("kid", "spaces"), WAIT)

    model.script("Lead", calls(spawn("kid"), WAIT), call("give_up", reason="I cannot tell."), answer, "Done.")
    model.script("kid", ask("Tabs or spaces?"), lambda request: write("heard", request.news), "Done.")
    failed = project.ramet("run", "Lead", "--json")
    assert failed.states == {"lead": "failed", "kid": "cancelled"}, failed

    done = project.ramet("resume", "--retry", "--json")
    assert done.code == 0, done
    assert "Nobody will answer" not in project.show(done.json["branch"], "heard")
    assert "spaces" in project.show(done.json["branch"], "heard")
    assert '"kid": waiting (for your answer: Tabs or spaces?)' in model.seen("Lead")[1].news
