"""Hooks, MCP servers, and the trust that a repository needs to configure them."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import marker, processes_with, until
from support.standin import call, shell, write

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
MOMENTS = [
    *("session_start", "child_start", "before_tool", "after_tool"),
    *("before_merge", "after_merge", "child_end", "session_end"),
]


def hooks(**commands):
    return [{"on": moment, "command": command} for moment, command in commands.items()]


def test_each_hook_gets_json_in_order_outside_the_sandbox(project, model):
    model.script("Work", write("a", "$(touch pwned)"), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, hooks=hooks(**dict.fromkeys(MOMENTS, "cat >> ../heard")))
    heard = {line["hook"]: line for line in map(json.loads, (project.top / "heard").read_text().splitlines())}
    assert list(heard) == MOMENTS
    assert {line["session"] for line in heard.values()} == {done.json["session"]}
    assert heard["before_tool"]["arguments"] == {"path": "a", "content": "$(touch pwned)"}
    assert heard["before_merge"]["files"] == ["a"]
    assert heard["child_end"]["state"] == "merged"
    assert heard["session_end"]["exit"] == 0
    assert len(project.events(done.json["session"], "hook_finished")) == len(MOMENTS)


def test_hooks_veto(project, model):
    def veto(word):
        return f"if grep -q {word}; then echo no {word}; exit 2; fi"

    model.script(
        "Work",
        write("forbidden", ""),
        shell("echo lea''ked"),
        write("ugly", ""),
        "Done.",
        shell("mv ugl* nice"),
        "Done.",
    )
    vetoes = hooks(
        before_tool=veto("forbidden"),
        after_tool=veto("leaked"),
        before_merge=veto("ugly"),
        child_start=veto("banned"),
        child_end="false",
    )
    done = project.batch({"a": {"prompt": "Work"}, "banned": "touch x"}, hooks=vetoes)
    assert done.states == {"a": "merged", "banned": "failed"}
    assert project.files(done.json["commit"]) == {"nice"}
    news = [request.news for request in model.requests]
    assert "no forbidden" in news[1]
    assert "result is withheld" in news[2]
    assert "no ugly" in news[4]
    assert "For a, the child_end hook `false` said: exit code 1" in done.err

    stopped = project.batch({"a": "touch a"}, hooks=hooks(session_start="echo frozen; false"))
    assert stopped.code == 1
    assert stopped.states == {"a": "queued"}
    assert "frozen" in stopped.json["reason"]


def test_a_hook_ends_at_its_timeout_and_with_the_supervisor_and_none_that_finished_runs_again(project):
    word = marker()
    slow = [{"on": "child_start", "command": f"sleep {word} & wait", "timeout": "0.2s"}]
    assert "did not finish in 0.2s" in project.batch({"a": "true"}, hooks=slow).tasks["a"]["reason"]
    until(lambda: not processes_with(word))

    both = hooks(before_merge="echo ran >> ../ran", after_merge=f"test -e ../again || sleep {word}; touch ../told")
    running = project.start_batch({"a": "touch a"}, hooks=both)
    until(lambda: processes_with(word))
    running.process.kill()
    running.finish()
    until(lambda: not processes_with(word))
    (project.top / "again").touch()
    assert project.ramet("resume").code == 0
    assert (project.top / "ran").read_text() == "ran\n"
    assert (project.top / "told").exists()


@pytest.mark.slow
def test_an_mcp_server_gives_agents_its_tools(project, model):
    notes = project.top / "notes"
    steps = [
        call("mcp__n__notes_add", text="hi"),
        call("mcp__n__notes_add"),
        call("mcp__n__wipe"),
        call("mcp__n__crash"),
        call("mcp__n__notes_add", text="\ud800"),
        call("mcp__n__notes_add", text="again"),
    ]
    model.script("Work", *steps, "Done.")
    server = {"command": sys.executable, "args": [SERVER], "env": {"NOTES": str(notes)}}
    done = project.batch({"a": {"prompt": "Work"}}, mcp_servers={"n": server})
    news = [request.news for request in model.requests[1:]]
    assert done.code == 0, done
    assert news[0] == "noted hi", done
    assert notes.read_text() == "hi\nagain\n", done
    assert [text[:7] for text in news[1:]] == ["Error: "] * 4 + ["noted a"]
    assert '"n" has died, and is being started again' in done.err
    assert str(notes) not in project.ramet("export", "--redacted").out
    assert "its server calls it destructive" in news[2]
    assert project.ramet("replay").code == 0


@pytest.mark.slow
def test_an_mcp_server_over_http_and_one_that_does_not_start(project, model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd, env = listener.getsockname()[1], listener.fileno(), {"NOTES": str(project.top / "notes")}
        server = subprocess.Popen([sys.executable, SERVER, str(fd)], env=env, pass_fds=[fd])
    try:
        broken = project.batch(
            {"a": {"prompt": "Work"}}, mcp_servers={"n": {"command": "sh", "args": ["-c", "echo oops >&2"]}}
        )
        assert broken.code == 1
        assert model.requests == []
        assert 'server "n" could not be started' in broken.tasks["a"]["reason"]
        assert "oops" in broken.tasks["a"]["reason"]

        model.script("Work", call("mcp__n__notes_add", text="far"), "Done.")
        project.batch({"a": {"prompt": "Work"}}, mcp_servers={"n": {"url": f"http://127.0.0.1:{port}/mcp"}})
        assert model.requests[-1].news == "noted far"
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
def test_a_repositorys_hooks_run_only_while_that_exact_content_is_trusted(project):
    config = '[[hooks]]\non = "session_start"\ncommand = "sh $PWD/hook.sh | tee ran.log"\n'
    project.commit({".ramet/config.toml": config, "hook.sh": "echo ran >> ../ran"})

    def runs(*flags):
        (project.top / "ran").unlink(missing_ok=True)
        done = project.batch({"a": "true"}, *flags)
        assert done.code == 0 or (done.code == 2 and "ramet trust" in done.err)
        return (project.top / "ran").exists()

    assert runs() is False
    assert runs("--trust-repo") is True
    assert runs() is False
    for change in ({"hook.sh": "echo other >> ../ran"}, {".ramet/config.toml": f"{config}timeout = 9"}):
        assert "Read these too: hook.sh\n" in project.ramet("trust").out
        assert runs() is True
        assert runs() is True
        project.commit(change)
        assert not runs()
    project.ramet("trust")
    project.ramet("trust", "--revoke")
    assert not runs()


@pytest.mark.parametrize("path", ["tasks.toml", ".ramet/workflows/tasks.toml"])
def test_a_task_file_that_came_with_the_repository_needs_trust_too(project, path):
    project.write({path: 'network = "all"\n[[task]]\ncommand = "true"'})
    assert project.ramet("batch", "tasks.toml", "--dry-run").code == (0 if path == "tasks.toml" else 2)
    project.git("add", path)
    assert "sets network" in project.ramet("batch", "tasks.toml").err
    assert project.ramet("trust", "tasks.toml", "--json").json["settings"] == {"network": "all"}
    assert project.ramet("batch", "tasks.toml").code == 0


def test_settings_are_never_read_from_a_childs_tree(project):
    config = f'[[hooks]]\non = "after_merge"\ncommand = "touch {project.top}/ran"'
    plant = f"mkdir .ramet; echo '{config}' > .ramet/config.toml"
    done = project.batch(
        {"plant": plant, "next": {"command": "touch x", "needs": ["plant"]}}, "--trust-repo", "--apply"
    )
    assert done.code == 0
    assert project.ramet("resume").code == 0
    assert not (project.top / "ran").exists()
    assert project.batch({"a": "true"}).code == 2


def test_a_script_that_changes_under_a_session_does_not_run_until_it_is_trusted(project):
    project.commit({"tools/hook.sh": "true"})
    held = project.batch({"a": "touch a"}, "--review", hooks=hooks(session_start="cd tools && sh hook.sh"))
    project.commit({"tools/hook.sh": "touch ../../ran"})
    assert held.code == 4
    assert "has changed since" in project.ramet("resume").out
    assert not (project.top / "ran").exists()
    assert project.ramet("trust", "tools/hook.sh").code == 0
    assert project.ramet("merge", "a").code == 0
    assert (project.top / "ran").exists()


def test_no_repair_is_spent_on_a_hook_whose_program_is_missing(project, model):
    model.script("Work", shell("touch a"), "Done.")
    refused = project.batch({"a": {"prompt": "Work"}}, hooks=hooks(before_merge="scan-for-secrets"))
    assert refused.states == {"a": "rejected"}
    assert "scan-for-secrets: command not found" in refused.tasks["a"]["reason"]
    assert len(model.requests) == 2

    project.program("scan-for-secrets", "#!/bin/sh\n")
    assert project.ramet("resume", "--retry", "--json").states == {"a": "merged"}


def test_no_repair_is_spent_on_a_hook_that_waits_for_trust(project, model):
    project.commit({"hook.sh": "false"})
    model.script("Work", shell("touch a"), "Done.")
    paused = project.batch({"a": {"prompt": "Work"}}, "--max-calls=1", hooks=hooks(before_merge="sh hook.sh"))
    assert paused.code == 4

    project.commit({"hook.sh": "true"})
    refused = project.ramet("resume", "--max-calls=10", "--json")
    assert "ramet trust hook.sh" in refused.tasks["a"]["reason"]
    assert len(model.requests) == 2

    assert project.ramet("trust", "hook.sh").code == 0
    assert project.ramet("resume", "--retry", "--json").states == {"a": "merged"}


@pytest.mark.parametrize("text", ['model = "openai/other"', 'race = ["claude"]', "review = false"])
def test_a_tracked_task_cannot_redirect_itself_or_skip_review(project, text):
    project.env |= {"RAMET_MODEL": "anthropic/mine", "RAMET_REVIEW": "1"}
    project.commit({"tasks.toml": f'[[task]]\nprompt = "Work"\n{text}'})
    assert "you have not trusted it" in project.ramet("batch", "tasks.toml", "--dry-run").err
