import pytest

from ramet.supervisor.agents import tools
from ramet.supervisor.agents.authorize import understand
from ramet.supervisor.errors import Denied
from ramet.supervisor.log.transcript import ToolCall


def test_the_tools_have_their_documented_names_and_arguments():
    signatures = {
        schema.name: [
            name + "?" * (name not in schema.parameters["required"]) for name in schema.parameters["properties"]
        ]
        for schema in map(tools.schema, tools.WORKER_TOOLS + tools.SUBAGENT_TOOLS)
    }
    assert signatures == {
        "shell": ["command", "timeout?"],
        "read_file": ["path", "offset?", "limit?"],
        "write_file": ["path", "content"],
        "edit_file": ["path", "old", "new"],
        "search": ["pattern", "path?"],
        "subagent_spawn": ["objective", "id?"],
        "subagent_status": [],
        "subagent_send_message": ["id", "text", "interrupt?"],
        "subagent_cancel": ["id"],
        "subagent_wait": ["ids?", "timeout?"],
        "subagent_read_result": ["id"],
    }


def test_nulls_and_quoted_numbers_are_forgiven():
    call = ToolCall("1", "read_file", '{"path": "a", "offset": "3", "limit": null}')
    assert understand(call, tools.WORKER_TOOLS) == tools.ReadFile("a", 3)


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("subagent_spawn", '{"objective": "x"}', "You have no tool"),
        ("shell", '{"command": "ec', "not a complete JSON object"),
        ("shell", "[]", "not a complete JSON object"),
        ("shell", '{"cmd": "ls"}', "shell takes command, timeout"),
        ("shell", '{"command": "ls", "timeout": -1}', "timeout"),
    ],
)
def test_a_bad_call_is_explained_to_the_model(name, arguments, why):
    with pytest.raises(Denied, match=why):
        understand(ToolCall("1", name, arguments), tools.WORKER_TOOLS)
