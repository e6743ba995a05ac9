"""A batch from start to result branch."""

import os
import subprocess

import pytest

from support.standin import write


def test_work_lands_on_the_branch_and_the_checkout_is_untouched(project):
    project.real = True
    project.write({"README.md": "stashed\n"})
    project.git("stash")
    project.write({"staged.txt": "s", "README.md": "unstaged\n", "untracked.txt": "u"})
    project.git("add", "staged.txt")
    before = project.fingerprint()

    done = project.batch({"a": "echo $RAMET_TASK > a.txt; echo said", "b": "echo b > b.txt", "idle": "git stash list"})

    assert done.code == 0, done
    assert project.fingerprint() == before
    assert done.states == {"a": "merged", "b": "merged", "idle": "unchanged"}
    assert done.lines[0] == {"type": "session_started", "session": done.json["session"]}
    assert done.json | {"tasks": None} == {
        "type": "summary",
        "session": done.json["session"],
        "ok": True,
        "branch": f"ramet/{done.json['session']}",
        "commit": project.git("rev-parse", done.json["branch"]),
        "verified": False,
        "reason": None,
        "known_failures": [],
        "flaky": [],
        "tasks": None,
        "usage": {"input_tokens": 0, "output_tokens": 0, "cost_usd": None},
    }
    assert project.files(done.json["branch"]) == {"a.txt", "b.txt"}
    assert project.show(done.tasks["a"]["commit"], "a.txt") == "a"
    assert done.tasks["a"]["result"] == "said\n"
    assert done.tasks["idle"]["result"] == ""
    assert done.tasks["idle"]["commit"] is None
    assert "were left out" in done.err
    assert not (project.folder(done.json["session"]) / "work").exists()


def test_command_and_prompt_tasks_mix(project, model):
    model.script("Write p", write("p.txt", "p"), "Wrote it.")
    done = project.batch({"c": "touch c.txt", "p": {"prompt": "Write p"}})
    assert done.states == {"c": "merged", "p": "merged"}
    assert done.tasks["p"]["result"] == "Wrote it."
    assert (
        done.json["usage"] == done.tasks["p"]["usage"] == {"input_tokens": 200, "output_tokens": 20, "cost_usd": None}
    )


def test_a_conflict_ends_one_task_and_the_rest_land(project, model):
    for name in "xy":
        model.script(name, write("README.md", f"{name}\n"), "Done.")
    done = project.batch({"x": {"prompt": "x"}, "y": {"prompt": "y"}, "z": "touch z"}, repairs=0)
    assert done.code == 1
    assert sorted(done.states.values()) == ["conflict", "merged", "merged"]
    loser = next(row for row in done.tasks.values() if row["state"] == "conflict")
    assert "README.md" in loser["reason"]
    assert loser["id"] in project.show(loser["ref"], "README.md")
    assert project.show(done.json["branch"], "README.md") in {"x", "y"} - {loser["id"]}


def test_a_failed_command_keeps_its_work_and_output(project):
    done = project.batch({"bad": "touch half; echo broke >&2; exit 7", "good": "touch whole"})
    assert done.code == 1
    assert done.states == {"bad": "failed", "good": "merged"}
    assert done.tasks["bad"]["reason"] == "exit code 7: broke"
    assert done.tasks["bad"]["result"] == "broke\n"
    assert project.files(done.tasks["bad"]["ref"]) == {"half"}
    assert project.files(done.json["branch"]) == {"whole"}


def test_a_running_child_has_a_locked_detached_worktree(project):
    running = project.start_batch({"a": "hold a"})
    running.prints("holding a")
    entry = project.git("worktree", "list", "--porcelain").split("\n\n")[1]
    assert "\ndetached\nlocked" in entry
    assert str(project.state) in entry
    project.git("gc", "--prune=now")
    project.release("a")
    assert running.finish().code == 0
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_jobs_limits_children_and_they_start_in_order(project):
    running = project.start_batch({name: f"hold {name}" for name in "abcd"}, "--jobs", "2")
    running.prints("holding a")
    running.prints("holding b")
    assert project.ramet("ps", "--json").states == {"a": "running", "b": "running", "c": "queued", "d": "queued"}
    project.release("a")
    running.prints("holding c")
    for name in "bcd":
        project.release(name)
    assert running.finish().code == 0
    assert [event["task"] for event in project.events(running.session, "attempt_started")] == list("abcd")


def test_base_and_branch_can_be_chosen(project):
    first = project.git("rev-parse", "HEAD")
    project.commit({"later": ""})
    done = project.batch({"a": "touch a"}, "--base", first, "--branch", "feature/x")
    assert done.json["branch"] == "feature/x"
    assert project.files("feature/x") == {"a"}


def test_a_result_branch_that_the_user_checks_out_is_not_moved(project):
    running = project.start_batch({"first": "touch first", "a": "hold a; touch a"}, "--branch", "result")
    running.reach("first", "merged")
    project.git("checkout", "-q", "result")
    project.release("a")
    done = running.finish()
    assert done.code == 1
    assert project.git("status", "--porcelain") == ""
    assert "could not be moved" in done.json["reason"]
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"first", "a"}


def test_hooks_signing_and_a_missing_identity_are_no_obstacle(project):
    for hook in ("pre-commit", "reference-transaction", "post-checkout", "post-merge"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project.top}/hook-ran\nexit 1\n"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    (project.home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[user]\nuseConfigOnly = true\n")
    done = project.batch({"a": "touch a", "b": "touch b; git add b; git commit -m 'Own message'"}, "--apply")
    assert done.code == 0, done
    assert not (project.top / "hook-ran").exists()
    assert "Own message" in project.git("log", "--format=%s")


@pytest.mark.slow
def test_two_sessions_share_a_repository(project):
    both = [project.start_batch({f"{side}{n}": f"touch {side}{n}" for n in range(32)}, jobs=32) for side in "lr"]
    for running in both:
        done = running.finish()
        assert done.code == 0, done
        assert len(project.files(done.json["branch"])) == 32
    project.git("fsck", "--strict")


@pytest.mark.parametrize("kind", ["shallow", "borrowed", "worktree", "sparse", "symlinked"])
def test_unusual_clones_work(project, kind):
    project.commit({"deep/file": "x"})
    origin, clone = project.root, project.top / "a clone, odd: name"
    if kind == "shallow":
        project.git("clone", "-q", "--depth=1", origin.as_uri(), clone)
    elif kind == "borrowed":
        project.git("clone", "-q", "--shared", origin, project.top / "middle")
        project.git("clone", "-q", "--shared", project.top / "middle", clone)
    elif kind == "worktree":
        project.git("worktree", "add", "-q", "--detach", clone)
    elif kind == "sparse":
        project.git("clone", "-q", "--sparse", "-c", "index.version=4", origin, clone)
    else:
        clone.symlink_to(origin)
    project.root = clone
    project.git("checkout", "-q", "--detach")
    done = project.batch(
        {"a": "git log --format=%s -- deep && git blame -s HEAD -- deep/file >/dev/null && touch a"}, "--apply"
    )
    assert done.code == 0, done
    assert done.tasks["a"]["result"] == "A change by the user\n"
    assert project.files("HEAD") == {"deep/file", "a"}


def test_a_sha256_repository_works(empty):
    empty.init("--object-format=sha256")
    done = empty.batch({"a": "touch a"})
    assert done.code == 0
    assert len(done.json["commit"]) == 64


def test_a_closed_output_pipe_does_not_stop_the_session(project):
    file = project.task_file({"a": "hold a; touch a"})
    running = project.start("batch", file, "--json", "--branch", "out", stdout=subprocess.PIPE)
    running.process.stdout.readline()
    running.process.stdout.close()
    project.release("a")
    assert running.finish().code == 0
    assert project.files("out") == {"a"}


def test_plain_output_ends_with_the_next_command_and_holds_no_escapes(project):
    nasty = r"printf '\033]0;title\007[bold]x[/bold]\n::error::y'; touch a; exit 1"
    done = project.ramet("batch", project.task_file({"[red]a": nasty, "b": "touch b"}))
    shown = done.out + done.err + project.ramet("logs", "[red]a").out + project.ramet("ps").out
    assert "\x1b" not in shown
    assert "[bold]x[/bold]" in shown
    assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    assert "[red]a  failed" in done.out
    assert done.out.splitlines()[-1].startswith("Next: ramet apply --session ")


def test_a_terminal_gets_a_live_table(project):
    ours, theirs = os.openpty()
    project.env["TERM"] = "xterm"
    running = project.start("batch", project.task_file({"a": "hold a; touch a"}), stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        while b"command: hold a" not in screen:
            screen += terminal.read(4096)
        project.release("a")
        while b"Next: ramet apply" not in screen:
            screen += terminal.read(4096)
        assert running.finish().code == 0
    assert b"WAITING ON" in screen
    assert b"\x1b[?25h" in screen  # the cursor is given back


def test_a_dry_run_starts_nothing(project):
    done = project.batch({"a": "touch a", "p": {"prompt": "Think"}}, "--dry-run", check="true")
    assert done.code == 0
    assert [task["id"] for task in done.json["tasks"]] == ["a", "p"]
    assert done.json["settings"]["check"] == "true"
    assert not project.state.exists()


def test_a_dry_run_says_what_would_stop_a_real_one(project, model):
    tasks = {"p": {"prompt": "Think"}}
    assert "would be refused" not in project.batch(tasks, "--dry-run").err
    project.commit({".ramet/config.toml": '[restrict]\nmodels = ["anthropic/*"]\n'})
    done = project.batch(tasks, "--dry-run")
    assert done.code == 0
    assert "would be refused: This repository may not be sent to the model" in done.err


def test_it_says_when_a_header_is_only_assumed(project):
    project.commit({"rows.csv": "requests\nflask\n"})
    unnamed, named = (
        project.batch({"a": {"for_each": {"file": "rows.csv"}, "command": command}})
        for command in ("echo {item}", "echo {item.requests}")
    )
    assert "first row of rows.csv is taken for a header" in unnamed.err
    assert "header" not in named.err
