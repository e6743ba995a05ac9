"""Other agents as children: recordings of the real four, and a small ACP agent. tests/agents runs the real ones."""

import json
import shutil
from pathlib import Path

import pytest

from support import tapes
from support.project import marker, matching, processes_with, until
from support.standin import KEY, WAIT, Refuse, Reply, call, calls, shell, spawn

pytestmark = [pytest.mark.linux, pytest.mark.slow]
SUPPORT = Path(tapes.__file__).parent
AGENTS = ["claude", "codex", "gemini", "opencode"]
WORK = {"a": {"prompt": "Work"}}


def install(project, agent, tape=None):
    shutil.copy(SUPPORT / "player.py", project.bin)
    (project.bin / f"{agent}.jsonl").write_text(tape or (tapes.FOLDER / f"{agent}.jsonl").read_text())
    project.program(agent, f'#!/bin/sh\nexec python3 {project.bin}/player.py {project.bin}/{agent}.jsonl "$@"\n')


def given(project, done, task="a"):
    return json.loads(project.show(done.tasks[task]["ref"], "given.json"))


@pytest.fixture(autouse=True)
def no_agent_of_this_machine(project):
    for program in ("git", "bash", "sh", "cat", "sleep", "touch", "curl", "kill"):
        (project.bin / program).symlink_to(shutil.which(program) or "/bin/false")
    project.env["PATH"] = str(project.bin)


@pytest.fixture
def mine(project, vendors):
    shutil.copy(SUPPORT / "acp_agent.py", project.bin)
    (project.home / ".config/ramet").mkdir(parents=True)
    (project.home / ".config/ramet/config.toml").write_text(
        f'agent = "mine"\n[agents.mine]\ncommand = "python3"\nargs = ["{project.bin}/acp_agent.py"]\napi = "anthropic"'
    )
    return vendors


@pytest.mark.parametrize("agent", AGENTS)
def test_a_recording_is_logged_like_any_agent_and_the_key_stays_outside(project, vendors, agent):
    install(project, agent)
    done = project.batch(WORK, "--agent", agent)
    assert done.states == {"a": "merged"}, done
    assert done.tasks["a"]["result"] == "All done."
    tapes.assert_told(project.ramet("logs", "a", "--json").lines, served=False)
    got = given(project, done)
    assert KEY not in str(got)
    assert "http://127.0.0.1:" in str(got)
    assert got["env"]["PWD"] == str(project.root)
    assert "Work" in got["heard"][-1]


def test_with_a_login_a_child_gets_that_one_alone_and_cannot_renew_it(project):
    logins = {
        ".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "claude-access", "refreshToken": "REFRESH"}},
        ".codex/auth.json": {"tokens": {"access_token": "codex-access", "refresh_token": "REFRESH"}},
        ".gemini/oauth_creds.json": {"access_token": "gemini-access"},
        ".local/share/opencode/auth.json": {
            "openai": {"access": "opencode-access", "refresh": "REFRESH"},
            "x": {"key": "REFRESH"},
        },
    }
    for agent, (name, login) in zip(AGENTS, logins.items(), strict=True):
        install(project, agent)
        (project.home / name).parent.mkdir(parents=True)
        (project.home / name).write_text(json.dumps(login))
    done = project.batch({agent: {"prompt": "Work", "agent": agent} for agent in AGENTS}, "--review")
    for agent in AGENTS:
        got = str(given(project, done, agent))
        assert [other for other in AGENTS if f"{other}-access" in got] == [agent]
        assert "REFRESH" not in got
    assert [row["usage"]["input_tokens"] for row in done.json["tasks"]] == [400, 400, 400, 100]
    assert "claude gets the login in" in done.err
    assert "claude is on a login, so max_cost and max_task_cost do not limit it" in done.err
    assert not [path for path in project.state.rglob("*") if path.is_file() and b"-access" in path.read_bytes()]
    assert "claude setup-token" in project.ramet("doctor").out


@pytest.mark.parametrize(
    ("said", "code", "state"),
    [
        ("You've hit your limit, resets 3pm", 4, "paused"),
        ("401 OAuth token has expired", 4, "paused"),
        ("No.", 1, "failed"),
    ],
)
def test_a_subscriptions_limit_pauses(project, said, code, state):
    opening = (tapes.FOLDER / "claude.jsonl").read_text().splitlines()[0]
    install(project, "claude", f"{opening}\n{json.dumps({'type': 'result', 'is_error': True, 'result': said})}")
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = "a-dummy-token"
    done = project.batch(WORK, "--agent", "claude")
    assert done.code == code
    assert done.states == {"a": state}
    assert said in done.tasks["a"]["reason"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--agent", "gemini"], "npm install -g @google/gemini-cli"),
        (["--agent", "codex"], "not logged in. Set OPENAI_API_KEY, or run `codex login`"),
        (["--agent", "cluade"], 'Did you mean "claude"'),
        (["--agent", "claude", "--approvals", "strict"], "which Ramet cannot approve"),
    ],
)
def test_an_agent_that_cannot_work_is_reported_before_anything_starts(project, flags, complaint):
    for agent in ("claude", "codex"):
        install(project, agent)
    project.env["ANTHROPIC_API_KEY"] = KEY
    done = project.batch(WORK, *flags)
    assert done.code == 2, done
    assert done.out == ""
    assert complaint in done.err


def test_each_agent_gets_only_a_model_that_is_meant_for_it(project, vendors):
    for agent in ("claude", "codex"):
        install(project, agent)
    tasks = {"a": {"agent": "claude"}, "b": {"agent": "codex"}, "c": {"race": ["claude:haiku"]}}
    done = project.batch(
        {name: {"prompt": "Work", **rest} for name, rest in tasks.items()}, "--review", model="anthropic/big"
    )
    assert "--model=big" in given(project, done)["args"]
    assert "--model=haiku" in given(project, done, "c")["args"]
    assert "big" not in given(project, done, "b")["files"]["config.toml"]
    wrong = project.batch({"a": {"prompt": "Work", "agent": "codex", "model": "anthropic/big"}})
    assert wrong.code == 2
    assert "cannot use the model" in wrong.err


def test_it_reads_the_artifacts_of_its_needs_and_its_own_are_kept(project, mine):
    mine.script("Work", shell('cat "$RAMET_ARTIFACTS/build/built.log" > copy.log; echo a > a'), "Done.")
    tasks = {"build": "echo wheel > built.log", "a": {"prompt": "Work", "needs": ["build"]}}
    done = project.batch(tasks, "--artifacts", "out", artifacts=["*.log"])
    assert done.code == 0, done
    assert (project.root / "out/a/copy.log").read_text() == "wheel\n"
    assert 'folders of $RAMET_ARTIFACTS: "build"' in mine.seen("Work")[0].news


def test_it_leads_through_mcp_and_hears_a_message_while_it_waits(project, mine):
    mine.script(
        "Lead",
        calls(spawn("a", "Write a"), spawn("b", "Write b")),
        WAIT,
        "I will be woken.",
        shell("cat a b > both"),
        "Led.",
    )
    for name in "ab":
        mine.script(f"Write {name}", shell(f"hold {name}; echo {name} > {name}"), f"Wrote {name}.")
    running = project.start("run", "Lead", "--json", "--jobs", "1")
    running.reach("lead", "waiting")
    assert project.ramet("send", "lead", "Carry on.").code == 0
    until(lambda: len(mine.seen("Lead")) == 3)
    for name in "ab":
        project.release(name)
    done = running.finish()
    assert done.code == 0, done
    assert project.show(done.json["commit"], "both") == "a\nb"
    assert "Carry on." in mine.seen("Lead")[2].news
    assert "Wrote b." in mine.seen("Lead")[3].news
    assert done.json["usage"]["input_tokens"] == 100 * len(mine.requests)
    assert done.json["usage"]["cost_usd"] > 0


@pytest.mark.any_worktree
def test_it_asks_through_mcp_and_after_a_crash_waits_for_the_answer_before_its_next_turn(project, mine):
    mine.script("Work", call("ask", question="First?"), call("ask", question="Second?"))
    running = project.start_batch(WORK, "--wait-for-approval")
    running.reach("a", "waiting")
    assert project.ramet("answer", "a", "One").code == 0
    until(lambda: len(project.events(running.session, "question_asked")) == 2)
    running.process.kill()
    running.finish()
    mine.script("Work", "Done.")

    resumed = project.start("resume", "--json")
    resumed.reach("a", "waiting")
    assert project.ramet("answer", "a", "Two").code == 0

    assert resumed.finish().code == 0
    _, answered, after_crash = mine.seen("Work")
    assert 'in answer to: "First?"]\nOne' in answered.news
    assert 'in answer to: "Second?"]\nTwo' in after_crash.news


@pytest.mark.any_worktree
def test_a_question_outlasts_its_call_and_the_agent_hears_that_its_parent_ignored_it(project, mine):
    def ignore(_):
        project.release("asked")
        child_logs = "sessions/*/*/agents/1/2/*.jsonl"
        until(lambda: any("turn_ended" in log.read_text() for log in matching(project.state, child_logs)))
        return "Done."

    mine.script("Lead", spawn("a", "Work"), WAIT, ignore, "Done.")
    mine.script("Work", call("ask", question="Which?", give_up_after="hold asked"), "I will wait.", "I guessed.")

    done = project.ramet("run", "Lead", "--json")

    assert done.tasks["a"]["result"] == "I guessed.", done
    assert '"a" asks: Which?' in mine.seen("Lead")[2].news
    assert "You asked: Which?\nNobody will answer" in mine.seen("Work")[2].news


def test_it_is_interrupted_and_after_a_crash_is_told_all_that_it_cannot_load(project, mine):
    first, second = marker(), marker()
    mine.script("Work", lambda request: shell(f"sleep {first}"), shell(f"touch kept; sleep {second}"))
    running = project.start_batch(WORK)
    until(lambda: processes_with(first))
    project.ramet("send", "a", "Change of plan", "--interrupt")
    until(lambda: processes_with(second))
    running.process.kill()
    running.finish()
    mine.script("Work", "Done.")
    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"kept"}
    assert all(words in mine.requests[-1].news for words in ("Work", "Change of plan", "stopped in the middle"))


def test_the_gateway_passes_on_model_calls_alone_and_only_so_many(project, mine):
    knock = 'curl -s -o /dev/null -w "%{http_code} " -d {} -H'
    files = f'{knock} "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/files'
    mine.script("Work", shell(f'{files}; {knock} "x-api-key: guess" $ANTHROPIC_BASE_URL/v1/messages'))
    done = project.batch(WORK, max_steps=3)
    assert len(mine.requests) == 3
    assert mine.requests[-1].news == "404 401 "
    assert "did not finish in 3 model calls" in done.tasks["a"]["reason"]


@pytest.mark.parametrize(
    ("refusal", "state", "reason"),
    [
        (Refuse(400, "Your credit balance is too low"), "paused", "credit balance"),
        (Refuse(529, "Overloaded"), "paused", "Overloaded"),
        (Refuse(401, f"{KEY} is wrong"), "failed", "[key] is wrong. Check ANTHROPIC_API_KEY"),
    ],
)
def test_what_the_provider_refuses(project, mine, refusal, state, reason):
    mine.script("Work", refusal)
    done = project.batch(WORK)
    assert done.states == {"a": state}, done
    assert reason in done.tasks["a"]["reason"]


def test_an_agent_that_keeps_dying_fails_with_its_last_words(project, mine):
    mine.script("Work", shell("echo out of luck > /proc/$PPID/fd/2; kill -9 $PPID"))
    done = project.batch(WORK, restarts=1)
    assert len(mine.requests) == 2
    assert done.tasks["a"]["reason"] == "mine failed: it exited with code 137: out of luck"


@pytest.mark.parametrize(("agent", "limit"), [("mine", "--max-cost=0.0005"), ("ramet", "--max-tokens=200")])
def test_calls_count_against_the_sessions_budget(project, mine, agent, limit):
    mine.script("Work", shell("touch a"))
    done = project.batch(WORK, "--agent", agent, "--model", "anthropic/claude-sonnet-4-6", limit)
    assert done.code == 4, done
    assert len(mine.requests) == 2
    assert "all of its budget" in done.tasks["a"]["reason"]
    mine.script("Work", "Done.")
    assert project.ramet("resume", "--max-tokens=1000", "--max-cost=1", "--json").states == {"a": "merged"}


def test_a_server_that_counts_nothing_is_held_to_the_budget_by_estimate(project, mine):
    step = Reply(calls=shell("true").calls, tokens=0)
    mine.script("Work", *[step] * 9, Reply("Done.", tokens=0))
    done = project.batch(WORK, "--max-tokens=1000")
    assert done.code == 4, done
    assert "all of its budget" in done.tasks["a"]["reason"]
    assert len(mine.requests) < 10
    assert done.json["usage"]["output_tokens"] > 0


@pytest.mark.parametrize("ending", ["no usage", "input only", "crash"])
def test_what_an_agent_on_a_login_does_not_report_is_estimated(project, ending):
    *work, _ = (tapes.FOLDER / "claude.jsonl").read_text().splitlines()
    results = {
        "no usage": {"type": "result", "subtype": "success", "result": "All done."},
        "input only": {"type": "result", "subtype": "success", "result": "All done.", "usage": {"input_tokens": 12345}},
        "crash": {"type": "system"},
    }
    install(project, "claude", "\n".join([*work, json.dumps(results[ending])]))
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = "a-dummy-token"
    usage = project.batch(WORK, "--agent", "claude", restarts=0).json["usage"]
    assert usage["output_tokens"] > 0
    if ending == "input only":
        assert usage["input_tokens"] == 12345
    else:
        assert usage["input_tokens"] > 500


@pytest.mark.parametrize(
    "answer", [{"id": 3, "result": {"stopReason": "cancelled"}}, {"id": None, "error": "at cli.js:512"}]
)
def test_a_turn_that_ends_oddly_is_no_success(project, vendors, answer):
    opening = (tapes.FOLDER / "gemini.jsonl").read_text().splitlines()[:2]
    install(project, "gemini", "\n".join([*opening, json.dumps({"jsonrpc": "2.0", **answer})]))
    assert project.batch(WORK, "--agent", "gemini").states == {"a": "failed"}


def test_a_key_with_a_line_break_is_refused_and_not_shown(project, mine):
    project.env["ANTHROPIC_API_KEY"] = "sk-first-half\nsecond-half"
    done = project.batch(WORK)
    assert done.code == 2
    assert "line break" in done.err
    assert "half" not in done.err


@pytest.mark.any_worktree
def test_it_is_given_the_instructions_that_it_would_not_read(project, mine):
    project.commit({"CLAUDE.md": "@rules.md", "rules.md": "Use tabs.", "web/AGENTS.md": "Use pnpm."})
    mine.script("Work", "Done.")
    project.batch({"a": {"prompt": "Work", "read_only": True}})
    assert b"Use tabs." in mine.requests[0].raw
    assert b"web/AGENTS.md (for web/)" in mine.requests[0].raw


def test_it_describes_its_change_through_ramets_tool(project, mine):
    mine.script("Work", shell("touch a"), call("describe_change", subject="Add the file a"), "Done.")
    done = project.batch(WORK)
    assert "describe_change of the MCP server ramet" in mine.requests[0].raw.decode()
    assert project.git("log", "-1", "--format=%s", done.tasks["a"]["ref"]) == "Add the file a"


def test_observers_and_the_gates_of_plans_and_goals_work_with_it(project, mine):
    plan = "```toml\n[[task]]\nid = 'kid'\nprompt = 'Work'\n```"

    def lead(request):
        approved = "has approved your plan" in str(request.turns)
        return ([call("subagent_wait"), "Done."] if approved else [shell("touch early"), plan])[min(request.step, 1)]

    mine.script("Lead", lead)
    mine.script("Work", call("ask_scout", question="Where?"), shell("touch a"), "Done.")
    mine.script("You are the scout.", shell("touch scouted"), "Here.")
    mine.script("You are the reviewer.", "APPROVE")
    mine.script("You are the auditor.", "PASS")
    project.ramet("goal", "Lead", "--check=test -e a", "--agent=mine", "--skill=plan", "--observers=on")
    project.ramet("approve")
    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"a"}
    assert [row["id"] for row in done.json["observers"]] == ["@scout", "@reviewer", "@auditor"]
    assert "Read-only file system" in mine.seen("You are the scout.")[1].news
    assert "Here." in mine.seen("Work")[1].news


def test_a_repository_that_restricts_models_refuses_its_default_one(project, mine):
    done = project.batch(WORK, "--agent=mine", restrict={"models": ["anthropic/allowed"]})
    assert done.code == 2
    assert "default model" in done.err


@pytest.mark.any_worktree
def test_a_warning_of_an_overlap_costs_it_no_turn(project, mine):
    def finish_after_the_warning(_):
        project.release("command")
        until(lambda: project.events(running.session, "message_sent"))
        return "Done."

    mine.script("Work", shell("echo agent > README.md"), finish_after_the_warning)
    running = project.start_batch(WORK | {"command": "hold command; echo x >> README.md; hold never"})
    running.reach("a", "merged")
    assert len(mine.requests) == 2
