"""Where each provider wants a call, and with which headers. The tests compare this with what the vendors' SDKs send.

The SDKs themselves take seconds to import, and longer to decode a reply than all else that a call needs.
"""

import json
import os
import re
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.models import addresses
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.json_text import serialise
from ramet.supervisor.models.providers import AZURE, AZURE_TOKEN_VARIABLE, OPENAI, VERTEX
from ramet.supervisor.models.sign_in import Credentials

_ANTHROPIC_VERSION = "2026-10-21"
# Claude gets this from a user who has no key, since a gateway signs in for them.
_NO_KEY = "none"
_OPENAI_PATHS = {"chat": "/chat/completions", "responses": "/responses"}
_OPENAI_ACCOUNT_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_HEADER = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]+:[\t -~]*")


class Envelope(Struct, frozen=True):
    """A call as it is sent, apart from AWS's signature."""

    path: str  # under the endpoint's base URL
    headers: dict[str, str]  # with names in lower case
    body: bytes


def wrap(endpoint: Endpoint, request: bytes, signed_in: Credentials | None) -> Envelope:
    """Return the call that takes this request to the endpoint."""
    token = (signed_in.token or "") if signed_in else endpoint.key
    if endpoint.api != "messages":
        return Envelope(_openai_path(endpoint, signed_in), _openai_headers(endpoint, token), request)
    headers = _claude_headers(endpoint, token or _NO_KEY)
    if endpoint.provider is VERTEX:
        return _for_claude_on_vertex(_vertex_place(endpoint, signed_in), headers, json.loads(request))
    if endpoint.uses_invoke_model:
        return _for_invoke_model(headers, json.loads(request))
    return Envelope("/v1/messages", {"anthropic-version": _ANTHROPIC_VERSION} | headers, request)


def _claude_headers(endpoint: Endpoint, token: str) -> dict[str, str]:
    custom = _headers_in("ANTHROPIC_CUSTOM_HEADERS")
    if _has_azure_key(endpoint):
        return custom | {"x-api-key": token, "api-key": token}
    if endpoint.provider is AZURE or endpoint.uses_invoke_model:
        return custom | _bearer(token)
    return _bearer(token) | custom


def _for_claude_on_vertex(place: str, headers: dict[str, str], body: dict[str, Any]) -> Envelope:
    model = quote(body.pop("model"), safe="@:")
    body["anthropic_version"] = _ANTHROPIC_VERSION
    return Envelope(f"{place}/publishers/anthropic/models/{model}:streamRawPredict", headers, serialise(body))


def _for_invoke_model(headers: dict[str, str], body: dict[str, Any]) -> Envelope:
    """Return the call to Bedrock's runtime, which reads in the body what Anthropic reads in headers."""
    model = quote(body.pop("model"), safe=":;")
    del body["stream"]
    body["anthropic_version"] = _ANTHROPIC_VERSION
    betas = [beta.strip() for beta in headers.pop("anthropic-beta", "").split(",") if beta.strip()]
    if betas:
        body["anthropic_beta"] = list(dict.fromkeys(betas))
    if profile := headers.pop("anthropic-user-profile-id", None):
        body["user_profile_id"] = profile
    return Envelope(f"/model/{model}/invoke-with-response-stream", headers, serialise(body))


def _openai_path(endpoint: Endpoint, signed_in: Credentials | None) -> str:
    path = _OPENAI_PATHS[endpoint.api]
    if endpoint.provider is VERTEX:
        return f"{_vertex_place(endpoint, signed_in)}/endpoints/openapi{path}"
    is_dated_azure = endpoint.provider is AZURE and not addresses.base_of(endpoint.url).endswith("/v1")
    if is_dated_azure and endpoint.api == "chat":
        return f"/deployments/{quote(endpoint.model, safe='')}{path}"
    return path


def _openai_headers(endpoint: Endpoint, token: str) -> dict[str, str]:
    if _has_azure_key(endpoint):
        return {"api-key": token}
    headers = {}
    # These variables are meant for OpenAI alone.
    if endpoint.provider is OPENAI:
        for name, variable in _OPENAI_ACCOUNT_VARIABLES.items():
            if variable in os.environ:
                headers[name] = os.environ[variable]
        headers |= _headers_in("OPENAI_CUSTOM_HEADERS")
    if token:
        headers |= _bearer(token)
    return headers


def _vertex_place(endpoint: Endpoint, signed_in: Credentials | None) -> str:
    project = signed_in.project if signed_in else endpoint.location.project
    return f"/projects/{quote(project, safe=':')}/locations/{endpoint.location.region}"


def _has_azure_key(endpoint: Endpoint) -> bool:
    """Return whether the endpoint is called with a resource's key, which is no bearer token."""
    return endpoint.provider is AZURE and not endpoint.signs_in and endpoint.key_variable != AZURE_TOKEN_VARIABLE


def _bearer(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}


def _headers_in(variable: str) -> dict[str, str]:
    """Return the headers that a variable holds, one to a line. Raise Unavailable if one cannot be sent."""
    lines = [line.partition(":") for line in os.environ.get(variable, "").split("\n")]
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    # The HTTP library's own error would quote the value, which may be a secret.
    if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
        raise Unavailable(
            f"a header in {variable} cannot be sent. Write each as `Name: value` on a line of its own, "
            "in plain ASCII and with no space in the name.",
            cause=Cause.SETUP,
        )
    return headers
