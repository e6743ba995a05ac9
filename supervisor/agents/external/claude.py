"""Claude Code, through its own JSON stream."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ramet.supervisor.agents.external.adapter import TOOL_SECONDS, Adapter, Gateway, Login, Recipe, read_login
from ramet.supervisor.agents.external.protocol import (
    AgentProtocol,
    Called,
    Ended,
    Opened,
    Opening,
    Report,
    Returned,
    Said,
    text_of,
)
from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions import SERVER
from ramet.supervisor.models.providers import ANTHROPIC
from ramet.supervisor.models.usage import read_usage

_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_HOSTS = ("api.anthropic.com:443",)
# Ramet does the fanning out and makes the worktrees, and nobody is there to be asked or woken later.
_LEFT_OUT = "Agent,Task,Workflow,EnterWorktree,ExitWorktree,AskUserQuestion,ScheduleWakeup,CronCreate"


class ClaudeStream(AgentProtocol):
    def hear(self, message: dict[str, Any]) -> Iterator[Report]:
        kind = message["type"]
        if kind == "system" and message.get("subtype") == "init":
            yield Opened(message["session_id"])
        elif kind in ("assistant", "user") and not message.get("error"):
            for block in message["message"]["content"]:
                if block["type"] == "tool_use":
                    yield Called(block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    yield Returned(block["tool_use_id"], text_of(block.get("content")), bool(block.get("is_error")))
                elif block["type"] == "text" and kind == "assistant":
                    yield Said(block["text"])
        elif kind == "result":
            error = message.get("result") or text_of(message.get("errors")) or message["subtype"]
            yield Ended(error if message.get("is_error") else None, read_usage(message.get("usage")))


class Claude(Adapter):
    protocol = ClaudeStream
    package = "@anthropic-ai/claude-code"
    sign_in = f"run `claude setup-token` and put what it prints in {_TOKEN}"
    apis = (ANTHROPIC,)

    def login(self, model: str | None) -> Login | None:
        if token := os.environ.get(_TOKEN, "").strip():
            return Login(_TOKEN, _HOSTS, {_TOKEN: token})
        file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", ".credentials.json")
        # Only the access token: a child that refreshed the login would log the user out.
        stored = read_login(file).get("claudeAiOauth")
        if isinstance(stored, dict) and isinstance(token := stored.get("accessToken", ""), str) and token:
            if isinstance(ends := stored.get("expiresAt"), int | float) and ends / 1000 < time.time():
                raise BadInput(f"The login in {file} has expired. Run `claude` once to renew it, or {self.sign_in}.")
            advice = f"That login lasts a few hours. For one that lasts a year, {self.sign_in}."
            return Login(str(file), _HOSTS, {_TOKEN: token}, advice=advice)
        return None

    def recipe(self, home: Path, opening: Opening, model: str | None, gateway: Gateway | None) -> Recipe:
        servers = {SERVER: {"command": opening.bridge[0], "args": opening.bridge[1:]}} if opening.bridge else {}
        args = ["--print", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions"]
        args += [f"--disallowedTools={_LEFT_OUT}", "--settings", json.dumps({"sandbox": {"enabled": False}})]
        args += ["--strict-mcp-config", f"--mcp-config={home / 'mcp.json'}"]
        args += [f"--model={model}"] * bool(model) + [f"--resume={opening.thread}"] * bool(opening.thread)
        env = {
            "CLAUDE_CONFIG_DIR": str(home),
            "IS_SANDBOX": "1",  # or it refuses to skip its prompts for root
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_TOOL_SEARCH": "false",  # or it hides the subagent tools until it searches for them
            "MCP_TOOL_TIMEOUT": str(TOOL_SECONDS * 1000),
        }
        env |= {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_API_KEY": gateway.key} if gateway else {}
        return Recipe(args, env, {"mcp.json": json.dumps({"mcpServers": servers})})
