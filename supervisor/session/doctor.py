"""`ramet doctor`: each thing that a session needs, tried for real."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from ramet.supervisor.agents.external.resolution import installed, resolve_agent
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.transcript import AgentStarted, Conversation, UserSaid
from ramet.supervisor.models.endpoint import Endpoint, resolve
from ramet.supervisor.models.gateway import Gateway, explain, lacks_responses
from ramet.supervisor.models.wire import ModelError, Progress, build_request
from ramet.supervisor.session.origin import base_commit
from ramet.supervisor.settings.choice import BUILT_IN, Choice, choose
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.preflight import prove_sandbox

_MODEL_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    name: str
    status: str  # "ok", "note" or "fault"
    detail: str
    exit: int = 0


def examine(flags: Mapping[str, object]) -> list[Finding]:
    findings = [_try("git", lambda: Git(Path.cwd()).version())]
    root = None
    if not findings[0].exit:
        try:
            repo = Repository(Path.cwd())
            root = repo.root
            findings.append(_try("repository", lambda: f"{root} at {base_commit(repo, Settings())[:12]}"))
        except BadInput as error:
            findings.append(Finding("repository", "note", f"{error} Without one, children share this folder."))
    findings.append(_try("sandbox", _sandbox))
    try:
        settings = load_settings(root, flags)
    except BadInput as error:
        return [*findings, Finding("settings", "fault", str(error), error.exit)]
    return [*findings, _model(settings), *_agents(settings)]


def _model(settings: Settings) -> Finding:
    if choose(settings).is_external:
        return Finding("model", "note", f"It is called by {settings.agent}, and was not tried.")
    if settings.model:
        return _try("model", lambda: trio.run(_greet, resolve(settings.model, settings.base_url, settings.models)))
    advice = _try("model", lambda: str(resolve(None, None))).detail
    return Finding("model", "note", f"Command tasks need none. {advice}")


def _agents(settings: Settings) -> Iterator[Finding]:
    """The one that is chosen, and all that are installed. Only the first can be a fault."""
    for name in dict.fromkeys([*installed(settings), choose(settings).agent]):
        chosen = name == settings.agent
        if name != BUILT_IN:
            try:
                found = resolve_agent(settings, Choice(name, settings.model, False))
            except BadInput as error:
                yield Finding(name, "fault" if chosen else "note", str(error), error.exit * chosen)
            else:
                yield Finding(name, "ok", f"{found}. {getattr(found.access, 'advice', None) or ''}".rstrip())


def _try(name: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", trial())
    except RametError as error:
        return Finding(name, "fault", str(error), int(error.exit))


def _sandbox() -> str:
    backend = trio.run(prove_sandbox, Settings())
    return f"{backend.name} passed the live probe; dependency folders are " + (
        "copy-on-write"
        if backend.overlay
        else "read-only (bubblewrap 0.11 makes them writable)"
        if backend.mounts
        else "cloned"
    )


async def _greet(endpoint: Endpoint) -> str:
    gateway = Gateway(_MODEL_SECONDS, retries=0)
    try:
        client = await gateway.client(endpoint)
        start = AgentStarted(endpoint.api, endpoint.model, 16, "Answer in one word.", ())
        await client.reply(build_request(Conversation(start, [UserSaid("Say OK.")])), Progress())
    except ModelError as error:
        if lacks_responses(error, endpoint):
            return await _greet(replace(endpoint, api="chat"))
        raise BadInput(f"{endpoint.model}: {explain(error, endpoint)}") from None
    finally:
        await gateway.aclose()
    return f"{endpoint.model} answered"
