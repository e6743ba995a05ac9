"""The table of tools: one file adds a tool, and its entry leaves nothing to a default."""

import dataclasses
import shutil
from pathlib import Path

import ramet.supervisor
from ramet.supervisor.agents.tools.definition import Tool
from ramet.supervisor.agents.tools.table import all_tools
from support.standin import call

TRIAL_TOOL = '''
from ramet.supervisor.agents.tools.definition import Arguments, Repeat, Result, RunsIn, Tool, Writes, to_every_agent


class Stamp(Arguments, frozen=True):
    """Make an empty file."""

    name = "stamp"
    path: str


async def _stamp(context, stamp):
    output, failed = await context.in_worker("write_file", {"path": stamp.path, "content": ""})
    return Result(output, failed)


STAMP = Tool(
    arguments=Stamp,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.ALWAYS,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_stamp,
)
'''


def test_no_field_of_an_entry_has_a_default():
    for field in dataclasses.fields(Tool):
        assert field.default is dataclasses.MISSING
        assert field.default_factory is dataclasses.MISSING


def test_only_the_shell_and_requests_for_access_need_approval():
    assert [tool.arguments.name for tool in all_tools() if tool.approval] == ["shell", "request_access"]


def test_one_new_file_adds_a_tool_which_only_agents_that_may_write_can_call(project, model):
    copy = project.top / "copy" / "ramet" / "supervisor"
    shutil.copytree(Path(ramet.supervisor.__file__).parent, copy)
    (copy / "agents" / "tools" / "stamp.py").write_text(TRIAL_TOOL)
    project.env["PYTHONPATH"] = str(project.top / "copy")
    project.real = True
    model.script("Write", call("stamp", path="stamped"), "Done.")
    model.script("Read", call("stamp", path="refused"), "Done.")
    done = project.batch({"writer": {"prompt": "Write"}, "reader": {"prompt": "Read", "read_only": True}})
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"stamped"}
    assert "stamp" not in model.seen("Read")[0].tools
    assert b"You have no tool" in model.seen("Read")[1].raw
