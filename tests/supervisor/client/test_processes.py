"""Jobs that are done in a process of their own, and how their results and errors come back."""

import json

import msgspec
import pytest

from ramet.supervisor import BadInput, BlockingClient, NoSandbox, RametError
from ramet.supervisor.client import jobs, processes
from ramet.supervisor.client.applying import apply_in_subprocess
from ramet.supervisor.client.lookup import locate, repository_of
from ramet.supervisor.client.waiting import wait_for_stop
from ramet.supervisor.errors import Stopped
from ramet.supervisor.merge.applied import ApplyOptions


@pytest.mark.parametrize(
    ("error", "arrives_as", "code"),
    [
        (BadInput("ramet: it starts like a prefix"), BadInput, 2),
        (NoSandbox("two\nlines"), NoSandbox, 3),
        (Stopped("paused", 4), Stopped, 4),
        (RametError("plain"), RametError, 1),
        (PermissionError(13, "Permission denied"), RametError, 1),
    ],
)
def test_an_error_keeps_its_type_text_and_exit_code_in_a_message(error, arrives_as, code):
    line = jobs.to_line(jobs.Failed.from_error(error))
    arrived = msgspec.convert(json.loads(line), jobs.Message).to_error()
    assert type(arrived) is arrives_as
    assert str(arrived) == str(error)
    assert arrived.exit == code


def test_what_the_process_prints_is_no_part_of_its_error(here, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # it writes hundreds of lines to standard error
    with pytest.raises(BadInput) as refusal:
        BlockingClient.start(here.root, branch="main")
    assert str(refusal.value).startswith('--branch: "main" is checked out')


def test_a_process_that_dies_without_answering_is_reported_with_what_it_printed(here, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "not a number")
    with pytest.raises(RametError, match=r"(?s)ended with exit code 1 .*PYTHONHASHSEED"):
        BlockingClient.start(here.root)


def test_a_batch_runs_from_its_description_and_is_applied_after_a_sync(here):
    job = jobs.StartBatch(file=str(here.task_file({"a": "touch a"})), flags={})
    supervisor = processes.start_supervisor(job, here.root)
    supervisor.expect_no_more_tasks()
    assert wait_for_stop(supervisor.folder).exit == 0
    supervisor.stop()
    here.commit({"mine": ""})
    folder = locate(here.root, None)
    said = []
    _, applied = apply_in_subprocess(repository_of(folder), folder, ApplyOptions(), said.append)
    assert said == ["Your branch has moved, so it is synced into the result first."]
    assert applied.files == ("a",)
    assert here.files("HEAD") == {"a", "mine"}
