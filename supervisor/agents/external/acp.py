"""A client of the Agent Client Protocol, version 1: JSON-RPC, one message a line."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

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
from ramet.supervisor.extensions import SERVER
from ramet.supervisor.log.events import Usage
from ramet.supervisor.models.usage import count_in

_VERSION = 1
_METHOD_NOT_FOUND = -32601
_STOPS = {
    "refusal": "its model refused",
    "max_tokens": "it ran out of tokens",
    "max_turn_requests": "it ran out of turns",
}


class Acp(AgentProtocol):
    """It offers no files and no terminal, so the agent uses its own tools, inside the sandbox."""

    lasting = True

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        self._numbers = itertools.count(1)
        self._asked: dict[int, str] = {}
        self._session: str | None = None
        self._waiting: str | None = None  # a prompt, until there is a session for it
        self._text: list[str] = []
        self._unannounced: dict[str, dict[str, Any]] = {}  # tool calls whose arguments are still to come
        self._ask(
            "initialize", protocolVersion=_VERSION, clientCapabilities={}, clientInfo={"name": "ramet", "version": "1"}
        )

    def prompt(self, text: str) -> None:
        self._waiting = text
        if self._session and not self._asked:
            self._ask("session/prompt", sessionId=self._session, prompt=[{"type": "text", "text": text}])
            self._waiting = None

    def cancel(self) -> bool:
        if prompting := "session/prompt" in self._asked.values():
            self._send(method="session/cancel", params={"sessionId": self._session})
        return prompting

    def hear(self, message: dict[str, Any]) -> Iterator[Report]:
        if "method" not in message:
            yield from self._answered(
                self._asked.pop(message["id"], "") if "error" in message else self._asked.pop(message["id"]), message
            )
        elif "id" in message:
            self._answer(message)
        # While a session loads, the agent tells its whole history again.
        elif message["method"] == "session/update" and "session/prompt" in self._asked.values():
            yield from self._update(message["params"]["update"])

    def _answered(self, method: str, message: dict[str, Any]) -> Iterator[Report]:
        result, opening = message.get("result") or {}, self._opening
        yield from self._flush()
        if error := message.get("error"):
            error = error if isinstance(error, dict) else {"message": error}
            details = error.get("data") and json.dumps(error["data"])
            yield Ended(" ".join(filter(None, [str(error.get("message")), details])))
        elif method == "initialize":
            bridge = opening.bridge
            servers = [{"name": SERVER, "command": bridge[0], "args": bridge[1:], "env": []}] if bridge else []
            if result.get("protocolVersion") != _VERSION:
                yield Ended(
                    f"it speaks version {result.get('protocolVersion')} of the protocol, and Ramet version {_VERSION}"
                )
            elif not opening.thread:
                self._ask("session/new", cwd=opening.folder, mcpServers=servers)
            elif result.get("agentCapabilities", {}).get("loadSession"):
                self._ask("session/load", sessionId=opening.thread, cwd=opening.folder, mcpServers=servers)
            else:
                yield Ended("it cannot load a conversation")
        elif method == "session/prompt":
            stop = str(result.get("stopReason"))
            yield Ended(
                None if stop == "end_turn" else _STOPS.get(stop, f"it stopped: {stop}"), _usage(result.get("usage"))
            )
        else:
            if not self._session:
                self._session = str(opening.thread or result["sessionId"])
                yield Opened(self._session)
                option = next(
                    (one for one in result.get("configOptions") or () if one.get("category") == "model"), None
                )
                if opening.model and option:
                    self._ask(
                        "session/set_config_option", sessionId=self._session, configId=option["id"], value=opening.model
                    )
                elif opening.model:
                    yield Ended("it offers no choice of model. Name the model in its args instead")
            if self._waiting is not None:
                self.prompt(self._waiting)

    def _answer(self, request: dict[str, Any]) -> None:
        """Its questions enforce nothing, since it could act without asking. The sandbox is what confines it."""
        if request["method"] != "session/request_permission":
            self._send(id=request["id"], error={"code": _METHOD_NOT_FOUND, "message": "Method not found"})
            return
        options = sorted(request["params"]["options"], key=lambda option: option["kind"] != "allow_once")
        chosen = next((option["optionId"] for option in options if option["kind"].startswith("allow")), None)
        outcome = {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
        self._send(id=request["id"], result={"outcome": outcome})

    def _update(self, update: dict[str, Any]) -> Iterator[Report]:
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            self._text.append(text_of(update["content"]))
        elif kind in ("tool_call", "tool_call_update"):
            name, status = str(update["toolCallId"]), update.get("status")
            yield from self._flush()
            if kind == "tool_call":
                self._unannounced[name] = {}
            if (known := self._unannounced.get(name)) is not None:
                known |= {key: value for key, value in update.items() if value}
                if status not in (None, "pending"):
                    del self._unannounced[name]
                    sort, title = known.get("kind", "other"), known.get("title", "")
                    yield Called(name, title if sort == "other" else sort, known.get("rawInput", {"title": title}))
            if status in ("completed", "failed"):
                yield Returned(
                    name, text_of(update.get("content")) or text_of(update.get("rawOutput")), status == "failed"
                )

    def _flush(self) -> Iterator[Said]:
        if text := "".join(self._text).strip():
            yield Said(text)
        self._text.clear()

    def _ask(self, method: str, **params: object) -> None:
        number = next(self._numbers)
        self._asked[number] = method
        self._send(id=number, method=method, params=params)

    def _send(self, **fields: object) -> None:
        self.outbox.append(json.dumps({"jsonrpc": "2.0", **fields}) + "\n")


def _usage(counts: object) -> Usage | None:
    """Agents differ on whether their count of input holds the cached tokens. Their total always does."""
    total, output, thought, cached = (
        count_in(counts, name) for name in ("totalTokens", "outputTokens", "thoughtTokens", "cachedReadTokens")
    )
    return Usage(max(total - output, 0), output + thought, cached) if total else None
