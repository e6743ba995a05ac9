"""Only a disk that is really full excuses a failure. test_resume.py has the disks that are."""

import shutil

import pytest

from support.standin import Refuse

WORDS = ["No space left on device", "Disk quota exceeded"]


@pytest.fixture(autouse=True)
def room(tmp_path):
    if shutil.disk_usage(tmp_path).free < 2 << 30:
        pytest.skip("needs a disk with room")


@pytest.mark.parametrize("words", WORDS)
def test_a_setup_that_only_says_so_fails_its_task(project, words):
    done = project.batch({"a": "touch a"}, setup=f"echo '{words}'; false")
    assert done.states == {"a": "failed"}
    assert done.code == 1
    assert words in done.tasks["a"]["reason"]


def test_a_hook_that_only_says_so_fails_its_task(project):
    done = project.batch({"a": "touch a"}, hooks=[{"on": "child_start", "command": f"echo '{WORDS[0]}'; false"}])
    assert done.states == {"a": "failed"}


def test_a_hook_that_says_so_at_the_start_does_not_make_it_a_pause(project):
    done = project.batch({"a": "touch a"}, hooks=[{"on": "session_start", "command": f"echo '{WORDS[0]}'; false"}])
    assert done.code == 1


def test_a_model_server_that_says_so_fails_its_task(project, model):
    model.script("Work", Refuse(400, WORDS[0]))
    done = project.batch({"a": {"prompt": "Work"}})
    assert done.states == {"a": "failed"}
    assert WORDS[0] in done.tasks["a"]["reason"]
