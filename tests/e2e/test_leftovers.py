"""What a killed session leaves behind: worktrees that cannot be read, and calls without results."""

import pytest

from support.crashes import assert_nothing_runs
from support.project import marker, processes_with, until
from support.standin import KEY, calls, shell, write

pytestmark = [pytest.mark.linux, pytest.mark.slow]


def kill(project, running):
    running.process.kill()
    running.finish()
    assert_nothing_runs(project)


@pytest.mark.parametrize("name", ["anthropic/m", "openai/gpt-6-sol"])
def test_each_vendor_accepts_a_history_that_was_cut_among_one_replys_calls(project, standin, name):
    project.env |= {"OPENAI_BASE_URL": f"{standin.url}/v1", "ANTHROPIC_BASE_URL": standin.url}
    project.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    word = marker()
    standin.script("Work", calls(write("before", ""), shell(f"sleep {word}"), write("after", "")), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}}, "--model", name)
    until(lambda: processes_with(word))
    kill(project, running)
    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"before", "after"}, done
    assert standin.invalid == [], done
    assert [role for role, _ in standin.requests[-1].turns].count("tool") == 3
    assert "its outcome is unknown" in standin.requests[-1].news


@pytest.mark.parametrize("age", [[], ["--older-than", "0"]], ids=["recent", "old"])
@pytest.mark.parametrize(("damaged", "why"), [("git", "could not be saved"), ("log", "could not be inspected")])
def test_gc_keeps_a_worktree_that_it_cannot_inspect_and_says_why(project, damaged, why, age):
    harm = 'rm -rf "$(git rev-parse --git-dir)/objects"' if damaged == "git" else "true"
    running = project.start_batch({"a": f"echo precious > file; {harm}; hold a"})
    running.prints("holding a")
    kill(project, running)
    folder = project.folder(running.session)
    if damaged == "log":
        log = folder / "session.jsonl"
        log.write_bytes(log.read_bytes().replace(b"sandbox_proved", b"sandbox_pruned"))
    collected = project.ramet("gc", *age)
    assert (folder / "work/1/tree/file").read_text() == "precious\n"
    assert why in collected.out + collected.err, collected
