"""The messages of Ramet's commits, for chosen tasks and for tasks that are generated from a seed."""

import random
import re
from functools import partial

import pytest

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import begin
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.commit_messages import (
    merge_message,
    parent_sync_message,
    publishable,
    repair_message,
    work_message,
)
from ramet.supervisor.settings.schema import TaskSpec
from support.records import first_record

SEEDS = range(10)
MESSAGES = [work_message, merge_message, repair_message, parent_sync_message]
TRAILERS = "Ramet-Session: 1a2b\nRamet-Task: docs\n"
SECRET = "hunter2-hunter2"
WORDS = ["fix", "the", "café", "\n", "\n\n", "\t", "\0", "\x1b[31m", "\udce9", "Fixes #12", "@octocat", "x" * 90]


def session_and_attempt(spec, *, sync=None, earlier_reason=None):
    """Return a session with one task, and that task's attempt. With `earlier_reason`, the attempt is a repair."""
    started = first_record(
        session="1a2b", repository="/repository", branch="ramet/1a2b", tasks=(e.TaskAdded(spec, sync=sync),)
    )
    session = begin(Entry(1, 0.0, started))
    task = session.tasks[spec.id]
    attempt = partial(Attempt, task=task, lane=0, line=e.ROOT, base="base", start="base", brief=None, started=0.0)
    previous = attempt(number=1, previous=None, reason=earlier_reason) if earlier_reason else None
    return session, attempt(number=2, previous=previous)


def random_text(rng):
    return " ".join(["Please", *rng.choices(WORDS, k=rng.choice([0, 3, 30, 600]))])


def random_messages(seed, item=None):
    """Yield every kind of message for a number of random tasks."""
    rng = random.Random(seed)
    for _ in range(30):
        objective = {rng.choice(["prompt", "command"]): random_text(rng)}
        spec = TaskSpec(id="docs", item=item, **objective)
        session, attempt = session_and_attempt(spec, earlier_reason=rng.choice([None, random_text(rng)]))
        for message in MESSAGES:
            yield message(session, attempt)


@pytest.mark.parametrize(
    ("message", "objective", "expected"),
    [
        (work_message, {"prompt": "Fix the typos"}, "Fix the typos"),
        (work_message, {"command": "make docs"}, "Run make docs"),
        (work_message, {"prompt": "Fix it.\nBe brief."}, "Fix it. Be brief.\n\nFix it.\nBe brief."),
        (merge_message, {"prompt": "Fix it.\nBe brief."}, "Merge task docs\n\nFix it. Be brief."),
        (repair_message, {"prompt": "Fix it."}, "Bring merged work into docs"),
        (parent_sync_message, {"prompt": "Fix it."}, "Combine docs with its children's work"),
    ],
)
def test_each_message_says_what_its_commit_does(message, objective, expected):
    session, attempt = session_and_attempt(TaskSpec(id="docs", **objective))
    assert message(session, attempt) == f"{expected}\n\n{TRAILERS}"


def test_an_agents_repair_says_why_it_was_needed():
    session, attempt = session_and_attempt(TaskSpec(id="docs", prompt="Fix it."), earlier_reason="it fails:\n1 error")
    assert work_message(session, attempt) == f"Revise docs\n\nit fails: 1 error\n\n{TRAILERS}"


def test_a_sync_reads_as_the_users_own_merge_of_the_result_branch():
    session, attempt = session_and_attempt(TaskSpec(id="docs", prompt="Resolve it."), sync="head")
    assert merge_message(session, attempt) == f"Merge ramet/1a2b\n\n{TRAILERS}"


@pytest.mark.parametrize("seed", SEEDS)
def test_any_objective_gives_a_short_subject_a_printable_body_and_the_trailers(seed):
    for message in random_messages(seed):
        subject, blank_line, *_ = message.split("\n")
        assert 0 < len(subject) <= 72
        assert blank_line == ""
        assert len(message) < 4200
        assert "".join(message.split()).isprintable()
        assert message.endswith(f"\n\n{TRAILERS}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_task_from_a_row_of_data_mentions_nobody_and_closes_no_issue(seed):
    reference = re.compile(r"#\d|@\w")
    assert any(reference.search(message) for message in random_messages(seed))
    for message in random_messages(seed, item={"title": "a row"}):
        assert not reference.search(message)


def test_an_email_address_in_a_row_of_data_stays_whole():
    spec = TaskSpec(id="docs", prompt="Write", item=["a row"])
    assert publishable("ada@example.com, @ada, #1, C#", spec) == "ada@example.com, @ ada, # 1, C#"


@pytest.mark.parametrize("message", [work_message, merge_message])
def test_a_secret_of_the_environment_is_left_out(message, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    text = message(*session_and_attempt(TaskSpec(id="docs", command=f"deploy --token {SECRET}")))
    assert "deploy --token" in text
    assert SECRET not in text
