"""The Python API, and `ramet mcp`, which is built on it."""

import asyncio
import inspect
import os
import subprocess
import sys

import mcp
import pytest
import trio

from ramet.supervisor import BadInput, BlockingClient, Client, Question, RametError, State
from ramet.supervisor.settings.schema import TaskSpec
from support.project import RAMET, marker, processes_with, until
from support.standin import call, shell, write


@pytest.fixture
def here(project, model, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project


def test_a_script_starts_spawns_messages_cancels_and_waits(here, model):
    model.script("Work", shell("hold a"), lambda request: write("a", request.news[-3:]), "Done.")
    with BlockingClient.start(here.root, check="true", jobs=4) as session:
        assert session.spawn("Work", id="a") == "a"
        slow = session.spawn(command="hold never")
        held = session.spawn(command="touch held", review=True)
        after = session.spawn(command="touch after", needs=[held])
        until(lambda: model.requests)
        session.send("a", "abc")
        here.release("a")
        assert session.cancel(slow) == [slow]
        assert [task.state for task in session.wait()] == [State.MERGED, State.CANCELLED, State.REVIEW, State.QUEUED]
        assert "+abc" in session.diff("a")
        assert [task.state for task in session.merge(held) + session.wait(after)] == [State.MERGED] * 2
        with pytest.raises(BadInput, match="no task"):
            session.wait("absent")
        session.spawn(command="cat a > copy", on_tip=True)
        summary = session.finish()
    assert summary.ok is True
    assert summary.verified is True
    assert here.files(summary.commit) == {"a", "held", "after", "copy"}
    events = list(BlockingClient.attach(repository=here.root).events())
    assert events[0].type == "session_started"
    assert events[-1].type == "session_stopped"
    assert events[-1].fields["exit"] == 0
    applied = session.apply(history="single")
    assert [commit.id for commit in applied.commits] == [here.git("rev-parse", "HEAD")]
    assert trio.run(Client(session).undo_apply).commits == applied.commits
    assert here.files("HEAD") == set()
    with pytest.raises(BadInput, match="merge, tasks, single"):
        session.apply(history="flat")
    with pytest.raises(BadInput, match='Did you mean "jobs"'):
        BlockingClient.start(here.root, job=1)


def test_the_async_client_streams_under_trio_and_asyncio(here):
    async def drive():
        async with await Client.start(here.root) as session:
            await session.spawn(command="touch a", artifacts=["a"], commit_message="APP-7 {subject}")
            async for event in session.events():
                if event.type == "task_ended":
                    return event.task
        return None

    async def give_up_waiting():
        with trio.move_on_after(60) as patience:
            async with await Client.start(here.root) as session:
                await session.spawn(command="hold never", id="a")
                patience.deadline = trio.current_time() + 0.2
                await session.wait()
        return (await session.tasks())[0].state

    task = asyncio.run(drive())
    assert task.state is State.MERGED
    assert task.artifacts == ("a",)
    assert here.git("log", "-1", "--format=%s", task.commit).startswith("APP-7 ")
    assert trio.run(give_up_waiting) is State.PAUSED


@pytest.mark.parametrize("client", [BlockingClient, Client])
def test_spawn_takes_every_key_of_a_task(client):
    keys = set(TaskSpec.__struct_fields__) - {"item"}
    assert keys <= set(inspect.signature(client.spawn).parameters)


def test_when_a_script_dies_its_work_is_saved_for_resume(here):
    word = marker()
    script = "import ramet.supervisor as r; s = r.BlockingClient.start()"
    script += f"; s.spawn(command='touch a; sleep {word}'); s.wait()"
    dying = subprocess.Popen([sys.executable, "-c", script], cwd=here.root)
    until(lambda: processes_with(word))
    dying.kill()
    dying.wait()
    until(lambda: here.ramet("ps", "--json").json["status"] == "interrupted")
    (task,) = BlockingClient.attach(None, here.root).tasks()
    assert here.files(task.commit) == {"a"}
    assert processes_with(word) == []


@pytest.mark.slow
async def test_any_mcp_client_can_be_the_lead(project, model):
    model.script("First", write("first", "1\n"), "Wrote the first.")
    model.script("Second", shell("cat first mine > second"), "Wrote the second.")
    model.script("Idle", shell("hold never"))
    server = mcp.StdioServerParameters(
        command=RAMET, args=["mcp", "--review", "--child-agents", "ramet"], env=project.env, cwd=project.root
    )
    async with mcp.Client(server) as lead:

        async def use(tool, **arguments):
            result = await lead.call_tool(f"subagent_{tool}", arguments)
            text = result.content[0].text
            return f"ERROR {text}" if result.is_error else text

        assert len((await lead.list_tools()).tools) == 11
        assert await use("status") == "You have no children."
        assert "has not allowed the model" in await use("spawn", objective="Idle", model="openai/gpt-5")
        assert "has not allowed the agent" in await use("spawn", objective="Idle", agent="absent")
        assert "The check may not run" in await use("spawn", objective="Idle", check="git push --force")
        assert 'no role "absent"' in await use("spawn", objective="Idle", role="absent")
        for name in ("First", "Idle"):
            await use("spawn", objective=name, id=name.lower())
        assert await use("wait", ids=["first"]) == '"first": review\nWrote the first.'
        assert "+1" in await use("diff", id="first")
        assert await use("send_message", id="idle", text="Hello") == 'Sent to "idle".'
        assert (await use("cancel", id="idle")).startswith('"idle": cancelled')
        assert await use("merge") == '"first": merged'
        project.commit({"mine": "2\n"})
        project.write({"draft": ""})
        assert "uncommitted changes to draft" in await use("spawn", objective="Second", id="second")
        await use("wait")
        await use("merge", ids=["second"])
        assert "Wrote the second." in await use("read_result", id="second")
        assert (await use("read_result", id="third")).startswith("ERROR ")
        assert not (project.root / "second").exists()
        assert "2 files changed: `first`, `second`" in await use("pr")
        assert "no remote to push to" in await use("pr", dry_run=False)
        assert "working files: 2 files changed" in await use("apply", uncommitted=True)
        assert "back out of your working files" in await use("apply", undo=True)
        assert "2 files changed" in await use("apply")
        assert (await use("drop", ids=["second"])).startswith('"second": discarded')
    assert (project.root / "second").read_text() == "1\n2\n"
    until(lambda: project.ramet("ps", "--json").json["status"] == "succeeded")


@pytest.mark.slow
@pytest.mark.any_worktree
async def test_an_mcp_lead_answers_questions_and_waits_for_the_first_child(project, model):
    model.script("Asker", call("ask", question="Which name?", options=["Ada", "Bob"]), "Named.")
    model.script("Idle", shell("hold never"))
    server = mcp.StdioServerParameters(command=RAMET, args=["mcp", "--jobs", "2"], env=project.env, cwd=project.root)
    async with mcp.Client(server) as lead:

        async def use(tool, **arguments):
            return (await lead.call_tool(f"subagent_{tool}", arguments)).content[0].text

        for name in ("Idle", "Asker"):
            await use("spawn", objective=name, id=name.lower())
        await trio.to_thread.run_sync(until, lambda: project.ramet("ps", "--json").json["questions"])
        assert "has just asked a question" in await use("send_message", id="asker", text="Be brief.")
        assert '"asker" asks: Which name?\n  1. Ada\n  2. Bob' in await use("wait", timeout=3600)
        assert "as the answer" in await use("send_message", id="asker", text="Bob")
        assert '"asker": unchanged\nNamed.' in await use("wait", any=True, timeout=3600)
        assert "(too slow)" in await use("cancel", id="idle", reason="too slow")
        assert "Named." not in await use("wait", any=True)
    assert 'in answer to: "Which name?"]\nBob' in model.seen("Asker")[1].news
    assert "[Message from the user]\nBe brief." in model.seen("Asker")[1].news


@pytest.mark.slow
@pytest.mark.any_worktree
def test_a_script_answers_a_question_while_its_session_runs_and_once_it_has_stopped(model, here):
    model.script("Work", call("ask", question="First?", options=["a", "b"]), call("ask", question="Second?"), "Done.")
    client = BlockingClient.start(here.root, wait_for_approval=True)
    try:
        client.spawn("Work", id="a")
        (task,) = client.wait()
        assert task.questions == (Question(question="First?", options=("a", "b"), to="user", attempt=1),)
        client.answer("a", "2")
        assert [one.question for one in client.wait()[0].questions] == ["Second?"]
    finally:
        client.stop()
    client.answer("a", "Later")
    with pytest.raises(RametError, match="no open question"):
        client.answer("a", "Again")

    assert here.ramet("resume").code == 0
    assert "]\nb" in model.seen("Work")[1].news
    assert "]\nLater" in model.seen("Work")[2].news
