"""A call goes where the vendor's own SDK would send it, with the same headers and the same body."""

import json
import os
import subprocess
import sys
from functools import partial

import anthropic
import httpx2
import openai
import pytest

from ramet.supervisor.models import addresses, envelopes
from ramet.supervisor.models.endpoint import resolve

KEY = "dummy"
ENVIRONMENT = {
    "ANTHROPIC_API_KEY": KEY,
    "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a:b\nno header\nAnthropic-Beta: one, two",
    "AWS_BEARER_TOKEN_BEDROCK": KEY,
    "AWS_REGION": "eu-west-3",
    "AZURE_OPENAI_API_KEY": KEY,
    "AZURE_OPENAI_ENDPOINT": "http://127.0.0.1",
    "CLAUDE_CODE_USE_MANTLE": "1",
    "GOOGLE_CLOUD_PROJECT": "p",
    "GOOGLE_OAUTH_ACCESS_TOKEN": KEY,
    "OPENAI_API_KEY": KEY,
    "OPENAI_CUSTOM_HEADERS": "X-Team: a",
    "OPENAI_ORG_ID": "org",
    "OPENAI_PROJECT_ID": "project",
}
SDKS = {
    "anthropic/claude": anthropic.Anthropic,
    "azure/claude": partial(anthropic.AnthropicFoundry, api_key=KEY),
    "bedrock/anthropic.claude": partial(anthropic.AnthropicBedrockMantle, api_key=KEY),
    "bedrock/arn:aws:bedrock:eu-west-3:1:application-inference-profile/a": anthropic.AnthropicBedrock,
    "vertex/claude@20260101": partial(anthropic.AnthropicVertex, region="global", project_id="p", access_token=KEY),
    "openai/gpt": openai.OpenAI,
}
OF_ANY_CLIENT = ("x-stainless", "user-agent", "host", "accept", "connection", "content-")


def without_version(fields):
    """Return the fields with any version made the same, since a newer SDK may name a newer one."""
    return {name: "a date" if name.endswith("version") else value for name, value in fields.items()}


@pytest.mark.parametrize("model", SDKS)
def test_a_call_is_the_one_that_the_sdk_makes(model, monkeypatch):
    monkeypatch.setattr(os, "environ", ENVIRONMENT.copy())
    endpoint = resolve(model, None)
    body = {"model": endpoint.model, "stream": True, "max_tokens": 1}
    calls = []

    def answer(request):
        calls.append(request)
        return httpx2.Response(200, json={})

    with SDKS[model](base_url=endpoint.url, http_client=httpx2.Client(transport=httpx2.MockTransport(answer))) as sdk:
        sdk.post("/v1/messages" if endpoint.api == "messages" else "/responses", body=body, cast_to=object)
    (theirs,) = calls
    ours = envelopes.wrap(endpoint, json.dumps(body).encode(), None)
    headers = {name: value for name, value in theirs.headers.items() if not name.startswith(OF_ANY_CLIENT)}
    assert addresses.joined(endpoint.url, ours.path) == str(theirs.url)
    assert without_version(ours.headers) == without_version(headers)
    assert without_version(json.loads(ours.body)) == without_version(json.loads(theirs.content))


def test_no_client_imports_an_sdk():
    program = "import sys; from ramet.supervisor.models import chat, gateway, messages, responses; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"anthropic", "openai", "botocore", "pydantic"} & set(imported)
