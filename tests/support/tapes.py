"""What the real agents printed in one turn: a command that passes, one that fails, a subagent tool, and a reply."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "recordings"
# Long catalogues, and whatever describes the machine.
_DROPPED = {
    "availableCommands",
    "availableModels",
    "availableModes",
    "options",
    "authMethods",
    "slash_commands",
    "skills",
    "capabilities",
    "modelUsage",
    "agents",
    "tools",
    "plugins",
    "memory_paths",
    "messaging_socket_path",
    "terminal_slash_commands",
}


def store(agent, text, top):
    def trim(table):
        return {key: value for key, value in table.items() if key not in _DROPPED}

    lines = (json.loads(line, object_hook=trim) for line in text.replace(str(top), "/project").splitlines())
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{agent}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def assert_told(records, *, served):
    """Ramet logs its own tool when it has `served` it, and never from the agent's report."""
    calls = [call for record in records for call in record.get("calls", ())]
    results = [record for record in records if record["type"] == "tool_finished"]
    assert [call["id"] for call in calls] == [result["call"] for result in results]
    assert [call["name"] for call in calls[2:]] == (["subagent_status"] if served else [])
    assert "echo good" in calls[0]["arguments"]
    assert "exit 3" in calls[1]["arguments"]
    assert "good" in results[0]["output"]
    assert "bad" in results[1]["output"]
    assert results[0].get("failed") is None
    assert [record["reply"] for record in records if record["type"] == "turn_ended"] == ["All done."]
