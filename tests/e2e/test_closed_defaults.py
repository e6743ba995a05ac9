"""What is flagged, asked about or bounded although no setting says so."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.standin import call, shell

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
INSTRUCT = [
    "AGENTS.md", "web/AGENTS.override.md", "a/b/CLAUDE.md", "GEMINI.md", ".agents/skills/x/run.sh",
    ".claude/rules/x.md", "web/.cursor/rules/x.mdc", ".windsurfrules", ".clinerules/x.md",
    ".github/copilot-instructions.md", ".vscode/launch.json", "web/.npmrc", "docs/rules.txt",
]  # fmt: skip
RUN = [
    ".envrc", "web/.envrc", ".mcp.json", ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json",
    "opencode.json", ".opencode/plugins/x.js", ".cursor/hooks.json", ".clinerules/hooks/TaskStart",
    ".github/hooks/x.json", ".aider.conf.yml", ".vscode/tasks.json", ".devcontainer/devcontainer.json",
    "web/mise.toml", ".cursor/rules/.envrc", "web/.vscode", "tools/x.sh",
]  # fmt: skip
ORDINARY = ["README.md", "docs/myagents.md", "src/mise/main.py", "promise.toml", ".github/CODEOWNERS", ".env.example"]


def writing(paths):
    return "; ".join(f"mkdir -p {Path(path).parent}; echo new > {path}" for path in paths)


@pytest.mark.parametrize("runs", [[], RUN], ids=["instructions", "commands"])
def test_files_that_steer_other_tools_are_flagged_and_those_that_run_are_not_applied(project, runs):
    (project.root / "CLAUDE.md").symlink_to("docs/rules.txt")
    (project.root / ".claude").mkdir()
    (project.root / ".claude/hooks").symlink_to("../tools")
    project.commit({"docs/rules.txt": "old", "tools/x.sh": "old"})
    done = project.batch({"a": writing(INSTRUCT + runs + ORDINARY)}, "--apply")
    assert sorted(done.tasks["a"]["flagged"]) == sorted(INSTRUCT + runs)
    assert done.code == (1 if runs else 0), done
    assert (project.root / "AGENTS.md").exists() == (not runs)


def test_each_file_of_commands_is_known_to_run(tmp_path):
    from ramet.supervisor.merge.steering_files import run_unasked

    assert run_unasked(tmp_path, INSTRUCT + RUN + ORDINARY) == RUN[:-1]


def test_an_interpreter_is_no_prefix_even_if_it_was_saved(project, model):
    saved = Path(project.env["HOME"], ".config/ramet/approved.toml")
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(f'["{project.root}"]\nprefix = ["python3"]\n')
    model.script("Work", shell("python3 -m platform --terse"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}}, "--wait-for-approval", approvals="strict")
    running.reach("a", "waiting")
    refused = project.ramet("approve", "--prefix", "python3 -m")
    assert refused.code == 2
    assert "--prefix 'python3 -m platform'" in refused.err
    assert project.ramet("approve", "--prefix", "python3 -m platform").code == 0
    assert running.finish().code == 0


@pytest.mark.slow
def test_an_mcp_tool_is_asked_about_unless_its_hints_clear_it_and_its_answer_is_bounded(project, model):
    steps = [call("mcp__n__unmarked"), call("mcp__n__half_marked")]
    steps += [call("mcp__n__repeat", count=count) for count in (17 << 20, 2)]
    model.script("Work", *steps, "Done.")
    project.batch({"a": {"prompt": "Work"}}, mcp_servers={"n": {"command": sys.executable, "args": [SERVER]}})
    unmarked, half_marked, huge, small = (request.news for request in model.requests[1:])
    assert "does not say that it is harmless" in unmarked
    assert "does not say that it is harmless" in half_marked
    assert "Its MCP server failed" in huge
    assert small == "xx"


@pytest.mark.slow
def test_an_answer_over_http_is_bounded(project, model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = subprocess.Popen(
            [sys.executable, SERVER, str(listener.fileno()), "json"], pass_fds=[listener.fileno()]
        )
    try:
        model.script("Work", call("mcp__n__repeat", count=17 << 20), "Done.")
        project.batch({"a": {"prompt": "Work"}}, mcp_servers={"n": {"url": url}})
        assert "limit of 32 MiB" in model.requests[-1].news
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
def test_what_a_server_logs_is_bounded(project, model):
    server = {"command": "sh", "args": ["-c", "head -c 20000000 /dev/zero | tr '\\0' x >&2"]}
    done = project.batch({"a": {"prompt": "Work"}}, mcp_servers={"n": server})
    assert (project.folder(done.json["session"]) / "mcp-n.log").stat().st_size == 16 << 20
    assert len(done.tasks["a"]["reason"]) < 10_000


def test_a_hook_that_prints_too_much_is_ended(project):
    hook = {"on": "child_start", "command": "truncate -s 65M /dev/stdout; sleep 20"}
    assert "printed more than 64 MiB" in project.batch({"a": "true"}, hooks=[hook]).tasks["a"]["reason"]


def test_huge_instructions_are_not_read_whole(project, model):
    project.commit({"AGENTS.md": "Use tabs.\n" * 500_000})
    model.script("Work", "Done.")
    project.batch({"a": {"prompt": "Work", "read_only": True}})
    assert "too large to show" in str(model.requests[0].body)


@pytest.mark.slow
def test_a_stopped_supervisor_is_named_and_not_awaited_for_ever(project):
    running = project.start_batch({"a": "echo begun; sleep 600", "b": "sleep 600"})
    running.prints("begun")
    os.kill(running.process.pid, signal.SIGSTOP)
    try:
        cure = f"kill -CONT {running.process.pid}"
        abandoned = project.ramet("cancel", "a")
        assert abandoned.code == 1
        assert cure in abandoned.err
        assert "may still be carried out" in abandoned.err
        patient = project.start("cancel", "b", stderr=subprocess.PIPE)
        assert cure in patient.process.stderr.readline().decode()
    finally:
        os.kill(running.process.pid, signal.SIGCONT)
    assert patient.finish().code == 0
    assert running.finish().states == {"a": "cancelled", "b": "cancelled"}


def test_a_file_that_instructions_import_is_flagged(project):
    files = {
        "CLAUDE.md": "Follow @docs/rules.md, and write to team@notes.md.",
        "docs/rules.md": "@../style/new.txt\n@rules.md",
        "web/AGENTS.md": "See @./guide.md.",
    }
    project.commit(files)
    imported = ["docs/rules.md", "style/new.txt", "web/guide.md"]
    done = project.batch({"a": writing([*imported, "notes.md", "guide.md"])})
    assert done.tasks["a"]["flagged"] == imported
