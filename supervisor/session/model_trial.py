"""The one small call with which `ramet doctor` tries the model."""

import trio
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput, Unavailable
from ramet.supervisor.log.transcript import AgentStarted, Conversation, ToolSchema, UserSaid
from ramet.supervisor.models import addresses
from ramet.supervisor.models.diagnosis import about_limit, explain, lacks_responses, refuses_effort
from ramet.supervisor.models.effort import next_to_try
from ramet.supervisor.models.endpoint import Endpoint, resolve
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.restrictions import require_permitted
from ramet.supervisor.models.wire import REVISION, ModelError, Progress, build_request
from ramet.supervisor.settings.schema import Settings

_MODEL_SECONDS = 60
_REPLY_TOKENS = 16
# A model that cannot call tools is refused only if the request offers one.
_TOOL = ToolSchema(
    name="note",
    description="Keep a note. Do not call this.",
    parameters={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


def try_model(settings: Settings, *, call: bool) -> str:
    """Return what was found of the settings' model. Raise BadInput with the fault and its fix if it cannot work."""
    endpoint = resolve(settings.model, settings.base_url, settings.models)
    require_permitted(settings, settings.model, endpoint.places)
    if not call:
        return f"{endpoint.model} would be called at {addresses.shown(endpoint.url)}"
    wanted = settings.effort or endpoint.facts.effort
    effort = trio.run(_greet, endpoint, wanted)
    if effort == wanted:
        return f"{endpoint.model} answered"
    return f"{endpoint.model} answered. It refuses the effort {wanted}, so it gets {effort or 'none'}."


async def _greet(endpoint: Endpoint, effort: str | None) -> str | None:
    """Send the model one request of a few tokens, and return the effort that it took."""
    gateway = Gateway(_MODEL_SECONDS, retries=0)
    start = AgentStarted(
        api=endpoint.api,
        model=endpoint.model,
        max_reply_tokens=_REPLY_TOKENS,
        system="Answer in one word.",
        tools=(_TOOL,),
        effort=effort,
        revision=REVISION,
        provider=endpoint.provider_name,
        context=endpoint.context_to_ask_for,
    )
    try:
        client = await gateway.client(endpoint)
        await client.reply(build_request(Conversation(start, [UserSaid("Say OK.")])), Progress())
    except Unavailable as error:
        raise BadInput(f"{endpoint.model}: {error}") from None
    except ModelError as error:
        if lacks_responses(error, endpoint):
            return await _greet(replace(endpoint, api="chat"), effort)
        if effort and refuses_effort(error):
            return await _greet(endpoint, next_to_try(effort))
        reason = explain(error, endpoint)
        if advice := about_limit(error, endpoint):
            reason = f"{reason.rstrip('.')}. {advice}"
        raise BadInput(f"{endpoint.model}: {reason}") from None
    finally:
        await gateway.aclose()
    return effort
