"""The queue of approvals, and flagged work. tests/supervisor/approvals has how lines are judged."""

import pytest

from support.project import until
from support.standin import WAIT, call, shell, spawn

RISKY = "touch before && git reset --hard"


def waiting(project, count):
    return until(lambda: len(found := project.ramet("approvals", "--json").json["approvals"]) == count and found)


def test_a_forbidden_stage_stops_the_whole_line_and_allowed_stages_ask_nothing(project, model):
    model.script("Work", shell("touch a; echo $(env git -C . tag v1)"), shell("touch b | wc -l && git status"), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, approvals="strict", rules={"deny": ["git tag"], "allow": ["touch"]})
    assert project.files(done.json["commit"]) == {"b"}
    assert "git -C . tag v1" in model.requests[1].news
    (decided,) = project.events(done.json["session"], "approval_decided")
    assert decided["allowed"] is False
    assert decided["by"] == "rule"


def test_a_grandchild_with_nobody_attached_is_denied_at_once_and_the_summary_says_so(project, model):
    model.script("Lead", spawn("child"), WAIT, "Done.")
    model.script("child", spawn("grandchild"), WAIT, "Done.")
    model.script("grandchild", shell(RISKY), "Refused.")
    done = project.ramet("run", "Lead", "--json")
    assert set(done.states.values()) == {"unchanged"}
    assert "nobody is attached" in model.seen("grandchild")[-1].news
    assert "--wait-for-approval" in done.tasks["grandchild"]["denied"][0]
    assert "Denied, for grandchild" in done.err


def test_never_runs_what_is_only_dangerous_and_keeps_the_rules(project, model):
    model.script("Work", shell(RISKY), shell("touch asked; git tag v1"), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, "--approvals", "never", rules={"ask": ["git tag"]})
    assert project.files(done.json["commit"]) == {"before"}
    assert "request_access" not in model.requests[0].tools


def test_one_queue_serves_the_tree_while_siblings_carry_on(project, model):
    for name in "abc":
        model.script(name, shell(f"touch {name}; git reset --hard"), shell("git reset --hard"), "Done.")
    model.script("d", shell("touch d; git push"), "Done.")
    model.script("e", shell("touch e; git clean -fn; git stash clear"), shell("git stash clear"), "Done.")
    tasks = {**{name: {"prompt": name} for name in "abcde"}, "free": "touch free"}
    running = project.start_batch(tasks, "--wait-for-approval", "--jobs", "1")
    running.reach("free", "merged")
    queue = {row["id"]: row for row in waiting(project, 5)}
    assert queue["d"]["line"] == "touch d; git push"
    assert queue["d"]["stages"][0]["stage"] == "git push"
    assert "d asks for\n  | touch d; git push" in project.ramet("ps").out
    assert project.ramet("approve").code == 2
    assert "has no approval 70. `ramet approvals` lists them." in project.ramet("approve", "70").err

    assert len(project.ramet("approve", "a", "--always", "--json").json["approvals"]) == 3
    assert project.ramet("deny", str(queue["d"]["approval"]), "--reason", "Not today").code == 0
    assert "was answered by user" in project.ramet("approve", str(queue["d"]["approval"])).err
    assert project.ramet("approve", "e").code == 0
    until(lambda: len(project.events(running.session, "approval_asked")) == 6)
    assert project.ramet("send", "e", "Leave it", "--interrupt").code == 0
    done = running.finish()
    assert project.files(done.json["commit"]) == {"a", "b", "c", "e", "free"}
    assert "denied by the user: Not today" in model.seen("d")[-1].news
    by = [event["by"].split()[0] for event in project.events(running.session, "approval_decided")]
    assert by == ["user"] * 5 + ["interrupting"]

    later = project.batch({"a": {"prompt": "a"}})
    assert later.states == {"a": "merged"}
    assert later.tasks["a"]["denied"] == []
    assert project.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("answered", ["while stopped", "after resuming"])
def test_a_waiting_approval_survives_a_crash(project, model, answered):
    model.script("Work", shell("mkdir -p x; echo ran >> x/once"), shell("mkdir y"), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}}, "--wait-for-approval", approvals="strict")
    running.reach("a", "waiting")
    running.process.kill()
    running.finish()
    if answered == "while stopped":
        assert "ramet resume" in project.ramet("approve", "--prefix", "mkdir").err
    resumed = project.start("resume", "--json")
    if answered == "after resuming":
        resumed.reach("a", "waiting")
        assert project.ramet("approve", "--prefix", "rmdir").code == 2
        assert project.ramet("approve", "--prefix", "mkdir").code == 0
    done = resumed.finish()
    assert project.show(done.json["commit"], "x/once") == "ran"
    assert len(project.events(running.session, "approval_asked")) == 1
    assert project.ramet("replay").code == 0


def test_an_agent_cannot_ask_for_what_no_setting_could_give(project, model):
    asks = [call("request_access", reason="Need", writable=[str(path)]) for path in (project.root, project.top)]
    model.script("Work", *asks, call("request_access", reason="Need", network=["all"]), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, "--wait-for-approval")
    assert [request.news[:7] for request in model.requests[1:]] == ["Error: "] * 3
    assert not project.events(done.json["session"], "approval_asked")


def test_work_that_changes_what_runs_outside_is_flagged_before_it_lands(project):
    project.git("config", "core.hooksPath", "tools/hooks")
    paths = {
        "ci": ".github/workflows/t.yml",
        "own": ".ramet/config.toml",
        "hook": "tools/hooks/pre-push",
        "more": "deploy/x",
    }
    tasks = {name: f"mkdir -p $(dirname {path}); touch {path}" for name, path in (paths | {"plain": "tools/x"}).items()}
    done = project.batch(tasks, "--apply", protected=["./deploy/"])
    assert done.code == 1
    assert "--apply did nothing, since tools/hooks/pre-push" in done.err
    assert {name: row["flagged"] for name, row in done.tasks.items()} == {
        "plain": [],
        **{n: [p] for n, p in paths.items()},
    }
    order = [line["type"] for line in done.lines if line.get("id") == "ci" and line.get("state", "merged") == "merged"]
    assert order == ["flagged", "task"]

    held = project.batch({"ci": tasks["ci"], "plain": tasks["plain"]}, approvals="strict")
    assert held.code == 4
    assert held.states == {"ci": "review", "plain": "merged"}
    assert project.ramet("merge", "ci").code == 0
    assert paths["ci"] in project.ramet("apply").err
