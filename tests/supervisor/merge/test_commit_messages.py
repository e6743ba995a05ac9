"""The messages of Ramet's commits, for chosen tasks and for tasks that are generated from a seed."""

import random
import re
from functools import partial

import pytest

from ramet.ipc.file_sentence import MARK, fill_in
from ramet.supervisor.errors import BadInput, Cause
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import begin
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.commit_messages import (
    merge_message,
    parent_sync_message,
    publishable,
    repair_message,
    work_message,
)
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.workflow import expand
from ramet.supervisor.taskfiles.written import parse_task
from support.records import first_record

SEEDS = range(10)
MESSAGES = [work_message, repair_message, parent_sync_message]
TRAILERS = "Ramet-Session: 1a2b\nRamet-Task: docs\n"
SECRET = "hunter2-hunter2"
WORDS = ["fix", "the", "café", "\n", "\n\n", "\t", "\0", "\x1b[31m", "\udce9", "Fixes #12", "@octocat", "x" * 90]
WORDS += ["Signed-off-by: Ada", "ramet-task : other", "---", "fixes GH-12", MARK]
CONVENTIONAL = ("feat(api): add a", "fix: mend b", "Initial commit")
LONG = "sed -i s/" + "o" * 60 + "/n/"


def session_and_attempt(spec, *, sync=None, earlier_reason=None, **fields):
    """Return a session with one task, and that task's attempt. With `earlier_reason`, the attempt is a repair."""
    started = first_record(
        session="1a2b", repository="/repository", branch="ramet/1a2b", tasks=(e.TaskAdded(spec, sync=sync),), **fields
    )
    session = begin(Entry(1, 0.0, started))
    task = session.tasks[spec.id]
    attempt = partial(Attempt, task=task, lane=0, line=e.ROOT, base="base", start="base", brief=None, started=0.0)
    previous = attempt(number=1, previous=None, reason=earlier_reason, commit="work") if earlier_reason else None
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
        if rng.random() < 0.5:
            attempt.described = e.ChangeDescribed(2, "Signed-off-by: Ada", random_text(rng)[:4000])
        for message in MESSAGES:
            yield fill_in(message(session, attempt), {"a": "M"})


def written(spec, *, paths=("docs/a.md",), described=None, **fields):
    """Return the message that the worker would give the task's commit."""
    session, attempt = session_and_attempt(spec, **fields)
    attempt.described = described
    return fill_in(work_message(session, attempt), dict.fromkeys(paths, "M"))


@pytest.mark.parametrize(
    ("objective", "subjects", "expected"),
    [
        ({"prompt": "Please fix the typos."}, (), "Fix the typos"),
        ({"prompt": "Fix the typos"}, CONVENTIONAL, "fix: fix the typos"),
        ({"prompt": "Fix the typos"}, ("add a", "add b", "Add c"), "fix the typos"),
        ({"prompt": "docs: mend the typos"}, CONVENTIONAL, "docs: mend the typos"),
        ({"prompt": "README needs care"}, CONVENTIONAL, "chore: update docs/a.md"),
        ({"prompt": "Why does it crash?"}, (), "Update docs/a.md"),
        ({"prompt": "Fix this:\nTraceback (most recent call last)"}, (), "Update docs/a.md"),
        ({"prompt": "Fix the typos " + "and more " * 8}, (), "Update docs/a.md"),
        ({"command": "make docs"}, (), "Run make docs"),
        ({"command": "ruff format ."}, CONVENTIONAL, "chore: run `ruff format .`"),
        ({"command": "echo x > a"}, (), "Update docs/a.md\n\nThis command made the change:\n\n    echo x > a"),
        ({"command": LONG}, (), f"Update docs/a.md\n\nThis command made the change:\n\n    {LONG}"),
    ],
)
def test_without_a_description_the_subject_is_a_whole_instruction_or_names_the_files(objective, subjects, expected):
    assert written(TaskSpec(id="docs", **objective), recent_subjects=subjects) == f"{expected}\n\n{TRAILERS}"


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ({"a": "A", "b/c": "A"}, "Add a and b/c"),
        ({"a": "D"}, "Remove a"),
        ({"a": "D", "b": "A"}, "Update a and b"),
        ({"deep/" * 20 + "a.py": "M"}, "Update a.py"),
        ({f"src/x/{number}": "M" for number in range(1000)}, "Update 1,000 files in src/x"),
        (dict.fromkeys(["a/1", "a/2", "b/1", "b/2"], "M"), "Update 4 files in a and b"),
        ({"fixes #1\n\x1b\udce9": "A"}, "Add 1 file"),
    ],
)
def test_a_sentence_about_files_is_as_exact_as_fits(statuses, expected):
    assert fill_in(MARK, statuses) == expected


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("APP-7 {subject}", "APP-7 Fix it\n\nIt broke.\n\n"),
        ("docs({item}): {subject}", "docs(api): fix it\n\nIt broke.\n\n"),
        ("Tidy {{{id}}}", "Tidy {docs}\n\nIt broke.\n\n"),
        ("{subject}\r\n\r\nFor {item}.\r\n\r\nRefs: #7\r\n", "Fix it\n\nIt broke.\n\nFor api.\n\nRefs: #7\n"),
    ],
)
def test_a_template_shapes_the_subject_and_adds_text_and_trailers(template, expected):
    spec = TaskSpec(id="docs", prompt="Work", item="api", commit_message=template)
    assert written(spec, described=e.ChangeDescribed(2, "Fix it", "It broke.")) == expected + TRAILERS


def test_a_template_with_a_type_replaces_that_of_the_subject():
    spec = TaskSpec(id="docs", prompt="Work", commit_message="docs: {subject}")
    assert written(spec, described=e.ChangeDescribed(2, "fix(x): mend it")) == f"docs: mend it\n\n{TRAILERS}"


@pytest.mark.parametrize(
    ("template", "why"),
    [
        ("{subjet}", 'Did you mean "subject"'),
        ("{subject", "a brace without its partner"),
        ("{item}: {subject}", "has no for_each"),
        ("{item.rule}", "the field of a row"),
        ("{subject}\n\nSigned-off-by: Ada", "The setting signoff"),
    ],
)
def test_a_template_that_cannot_work_is_refused(template, why):
    with pytest.raises(BadInput, match=why):
        parse_task({"prompt": "Work", "commit_message": template}, "tasks.toml")


def test_a_template_has_the_fields_of_a_row_as_text(tmp_path):
    (tmp_path / "rows.csv").write_text('number,title\n7,"{id} closes #9\nSigned-off-by: Ada"\n')
    template = "Mend {item.title}\n\nCloses #{item.number}"
    table = {"id": "row", "prompt": "Work", "for_each": {"file": "rows.csv"}, "commit_message": template}
    (spec,) = expand([parse_task(table, "tasks.toml", (tmp_path,))], list)
    assert written(spec).startswith("Mend {id} closes # 9 Signed-off-by: Ada\n\nCloses #7\n\nRamet-Session:")


def test_a_command_that_ramet_has_rewritten_for_its_item_is_no_subject():
    (spec,) = expand([parse_task({"command": "touch {item}", "for_each": ["a b"]}, "tasks.toml")], list)
    assert written(spec).startswith("Update docs/a.md\n")


@pytest.mark.parametrize(("dropped", "subject"), [(False, "Update a.md"), (True, "Add the guide")])
def test_the_prompt_describes_a_later_round_only_if_the_first_was_dropped(dropped, subject):
    session, attempt = session_and_attempt(TaskSpec(id="docs", prompt="Add the guide"), earlier_reason="none")
    attempt.previous.state = State.MERGED
    attempt.previous.dropped = dropped
    assert fill_in(work_message(session, attempt), {"a.md": "M"}).startswith(f"{subject}\n")


def test_a_repair_keeps_the_first_description_and_quotes_no_output():
    session, attempt = session_and_attempt(TaskSpec(id="docs", prompt="Work"), earlier_reason="it fails:\n1 error")
    attempt.previous.described = e.ChangeDescribed(1, "Add the guide")
    attempt.previous.cause = Cause.CHECK
    expected = f'Update a.md to pass the check\n\nThis is part of "Add the guide".\n\n{TRAILERS}'
    assert fill_in(work_message(session, attempt), {"a.md": "M"}) == expected
    assert repair_message(session, attempt) == f'Merge the latest work into "Add the guide"\n\n{TRAILERS}'


def test_a_sync_reads_as_the_users_own_merge_of_the_result_branch():
    session, attempt = session_and_attempt(TaskSpec(id="docs", prompt="Resolve it."), sync="head")
    assert merge_message(None, session, attempt) == f"Merge branch 'ramet/1a2b'\n\n{TRAILERS}"


@pytest.mark.parametrize("seed", SEEDS)
def test_any_objective_gives_a_short_subject_a_printable_body_and_the_trailers(seed):
    for message in random_messages(seed):
        subject, blank_line, *_ = message.split("\n")
        assert 0 < len(subject.removeprefix("Merge the latest work into ").strip('"')) <= 72
        assert len(re.findall(r"(?im)^ *(signed-off-by|ramet-\w+) *:|^---( |$)", message)) == 2
        assert blank_line == ""
        assert len(message) < 4400
        assert "".join(message.split()).isprintable()
        assert message.endswith(f"\n\n{TRAILERS}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_task_from_a_row_of_data_mentions_nobody_and_closes_no_issue(seed):
    reference = re.compile(r"#\d|@\w|fixes\s+GH-")
    assert any(reference.search(message) for message in random_messages(seed))
    for message in random_messages(seed, item={"title": "a row"}):
        assert not reference.search(message)


def test_an_email_address_in_a_row_of_data_stays_whole():
    spec = TaskSpec(id="docs", prompt="Write", item=["a row"])
    assert publishable("ada@example.com, @ada, #1, C#", spec) == "ada@example.com, @ ada, # 1, C#"


@pytest.mark.parametrize("message", [work_message, partial(merge_message, None)])
def test_a_secret_of_the_environment_is_left_out(message, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    text = message(*session_and_attempt(TaskSpec(id="docs", command=f"deploy --token {SECRET}")))
    assert "deploy --token" in text
    assert SECRET not in text
