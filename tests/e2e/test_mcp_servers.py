"""MCP servers whose sessions expire, or whose tools have schemas that a provider would refuse."""

import json

import pytest

from support.plain_mcp_server import plain_mcp_server
from support.standin import call

pytestmark = [pytest.mark.slow, pytest.mark.any_worktree]


@pytest.mark.parametrize("status", [404, 400])
def test_an_expired_session_is_reopened_and_no_call_is_sent_twice(project, model, status):
    steps = [{"then": "expire"}, {"then": "expire"}, {"then": "vanish"}, {"last": True}]
    model.script("Work", *(call("mcp__n__send", **step) for step in steps), "Done.")
    with plain_mcp_server([{"name": "send", "inputSchema": {"type": "object"}}], status) as server:
        done = project.batch(
            {"a": {"prompt": "Work"}},
            mcp_servers={"n": {"url": server.url}},
            rules={"allow": ["mcp__n__send"]},
            restarts=0,
        )
    assert done.code == 0, done
    assert server.calls == steps
    assert server.opened == 4
    first, second, lost, last = (request.news for request in model.requests[1:])
    assert first == second == last == "made"
    assert "It was not sent again" in lost


def test_no_tools_schema_stops_the_server_or_the_requests(project, model):
    either = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("filter[id]", "url")]
    tools = [
        {"name": "either", "inputSchema": {"anyOf": either}, "outputSchema": {"description": "no type"}},
        {"name": "bare"},
    ]
    model.script("Work", call("mcp__n__either", filter_id_="7"), "Done.")
    with plain_mcp_server(tools) as server:
        done = project.batch(
            {"a": {"prompt": "Work"}}, mcp_servers={"n": {"url": server.url}}, rules={"allow": ["mcp__n__either"]}
        )
    assert done.code == 0, done
    assert server.calls == [{"filter[id]": "7"}]
    assert "mcp__n__bare" in model.requests[0].tools
    sent = json.dumps(json.loads(model.requests[0].raw)["tools"])
    assert "anyOf" not in sent
    assert "Give one of these sets of arguments: (filter_id_) or (url)." in sent


def test_a_server_that_refuses_is_named_with_the_status_and_the_fix(project, model):
    project.env["DOCS_TOKEN"] = "a-wrong-token"
    with plain_mcp_server([]) as locked, plain_mcp_server([]) as missing:
        locked.refusal = 401
        missing.refusal = 404
        servers = {
            "wrong": {"url": locked.url, "token_variable": "DOCS_TOKEN"},
            "none": {"url": locked.url},
            "moved": {"url": missing.url},
            "absent": {"command": "issues-mcp --stdio"},
        }
        done = project.batch({"a": {"prompt": "Work"}}, mcp_servers=servers)
    assert done.states == {"a": "failed"}, done
    reason = done.tasks["a"]["reason"]
    assert '"wrong" could not be started: it refused the token with HTTP 401. Check DOCS_TOKEN.' in reason
    assert '"none" could not be started: it asks for a login with HTTP 401' in reason
    assert '"moved" could not be started: HTTP 404' in reason
    assert '"absent" could not be started: there is no program "issues-mcp --stdio". Install it' in reason
    assert model.requests == []
