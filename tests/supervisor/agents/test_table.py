"""The table of tools: one file adds a tool, and its entry leaves nothing to a default."""

import re
import shutil
from pathlib import Path

import msgspec
import pytest

import ramet.supervisor
from ramet.supervisor.agents.tools.definition import Tool
from ramet.supervisor.agents.tools.table import all_tools
from support.standin import call

MANUAL = Path(__file__).parents[3] / "docs" / "architecture.md"


def test_no_field_of_an_entry_has_a_default():
    for field in msgspec.structs.fields(Tool):
        assert field.default is msgspec.NODEFAULT
        assert field.default_factory is msgspec.NODEFAULT


def test_only_commands_and_requests_for_access_need_approval():
    assert [tool.arguments.name for tool in all_tools() if tool.approval] == [
        "shell",
        "subagent_spawn",
        "request_access",
    ]


@pytest.mark.slow
def test_the_manuals_one_file_adds_a_tool_which_only_agents_that_may_write_can_call(project, model):
    example = re.search(r"### A tool.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    copy = project.top / "copy" / "ramet" / "supervisor"
    shutil.copytree(Path(ramet.supervisor.__file__).parent, copy)
    (copy / "agents" / "tools" / "touch.py").write_text(example)
    project.env["PYTHONPATH"] = str(project.top / "copy")
    project.real = True
    model.script("Write", call("touch", path="touched"), "Done.")
    model.script("Read", call("touch", path="refused"), "Done.")
    done = project.batch({"writer": {"prompt": "Write"}, "reader": {"prompt": "Read", "read_only": True}})
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"touched"}
    assert "your task is read-only" in model.seen("Read")[1].news


def test_a_deny_rule_stops_a_tool_that_needs_no_approval(project, model):
    model.script("Work", call("subagent_spawn", objective="Help"), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, rules={"deny": ["subagent_spawn"]})
    assert list(done.states) == ["a"]
    assert "Not run" in model.seen("Work")[1].news
