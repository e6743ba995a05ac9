"""Each provider's preset, through its real sign-in library, against a front door that checks the call."""

import hashlib
import json
import os
import socket
import sys
import threading
from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput, TaskFailure, Unavailable
from ramet.supervisor.log import keys
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.records import Reader
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.models import sign_in
from ramet.supervisor.models.endpoint import resolve
from ramet.supervisor.models.gateway import Gateway, TooLong
from ramet.supervisor.models.wire import REVISION, build_request
from ramet.supervisor.session.model_trial import try_model
from ramet.supervisor.settings.models import ModelTable
from ramet.supervisor.settings.schema import Settings
from support.clouds import AWS_KEY_ID, AWS_SECRET, AWS_TOKEN, GOOGLE_TOKEN, PROJECT
from support.metering import meter_for, start_journal
from support.standin import KEY, Refuse, Reply

pytestmark = pytest.mark.slow

TOOL = t.ToolSchema("shell", "Run a command.", {"type": "object", "properties": {"command": {"type": "string"}}})
CLAUDE = "bedrock/eu.anthropic.claude-sonnet-5-5"
ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
CHAT = {"reasoning_effort": "high"}
NESTED = {"reasoning": {"effort": "high"}}


@pytest.fixture
def env(clouds, monkeypatch):
    """An environment that leads every provider to the front door. OpenAI's variables must reach none of them."""
    variables = clouds.addresses | {
        "OPENAI_API_KEY": "meant-for-openai",
        "OPENAI_ORG_ID": "meant-for-openai",
        "OPENAI_CUSTOM_HEADERS": "x-team: meant-for-openai",
        "ANTHROPIC_API_KEY": "meant-for-anthropic",
    }
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(keys, "logins", set())
    return variables


class Talk:
    """One conversation with a model, in a session of its own."""

    def __init__(self, gateway, endpoint, folder, effort):
        self._gateway = gateway
        self._endpoint = endpoint
        self._meter = meter_for(start_journal(folder / "session"), gateway.limiter)
        self._reader = lambda: Reader(folder / "log", t.Step, Blobs(folder / "blobs"))
        self.transcript = Transcript(Writer(self._reader()), t.Conversation())
        start = t.AgentStarted(
            api=endpoint.api,
            model=endpoint.model,
            max_reply_tokens=32_000,
            system="System.",
            tools=(TOOL,),
            effort=effort,
            revision=REVISION,
            provider=endpoint.provider_name,
            context=endpoint.context_to_ask_for,
        )
        self.transcript.append(start)

    async def say(self, text):
        self.transcript.append(t.UserSaid(text))
        return await self._gateway.ask(self._endpoint, self.transcript, self._meter)

    def require_replay(self):
        conversation = t.Conversation()
        for entry in self._reader().new_entries():
            if isinstance(entry.event, t.ModelCalled):
                assert hashlib.sha256(build_request(conversation)).hexdigest() == entry.event.sha256
            conversation.apply(entry.event)


@pytest.fixture
def talking(env, tmp_path):
    @asynccontextmanager
    async def talk(model, *, effort="high", base_url=None, retries=0, **facts):
        gateway = Gateway(stall=60, retries=retries)
        try:
            yield Talk(gateway, resolve(model, base_url, {"*": ModelTable(**facts)}), tmp_path, effort)
        finally:
            await gateway.aclose()

    return talk


def credentials(clouds, given):
    """Return the variables for a list of names: of the front door's sign-ins, of keys, or NAME=value."""
    variables = {}
    for word in given.split():
        name, has_value, value = word.partition("=")
        if name.islower():
            variables |= getattr(clouds, name)()
        else:
            variables[name] = value if has_value else KEY
    return variables


@pytest.mark.parametrize(
    ("model", "given", "path", "effort"),
    [
        (CLAUDE, "aws_keys", "/bedrock/model/eu.anthropic.claude-sonnet-5-5/invoke-with-response-stream", ADAPTIVE),
        (CLAUDE, "AWS_BEARER_TOKEN_BEDROCK", "-5-5/invoke-with-response-stream", ADAPTIVE),
        (CLAUDE, "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 ANTHROPIC_AUTH_TOKEN", "/invoke-with-response-stream", ADAPTIVE),
        (
            "bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0",
            "aws_keys CLAUDE_CODE_USE_MANTLE=1",
            "-v1:0/invoke-with-response-stream",
            {"thinking": {"type": "enabled", "budget_tokens": 16_384}},
        ),
        (
            "bedrock/arn:aws:bedrock:eu-west-3:1:application-inference-profile/abc",
            "aws_keys AWS_REGION=us-east-1",
            "application-inference-profile%2Fabc/invoke-with-response-stream",
            ADAPTIVE,
        ),
        (
            "bedrock/anthropic.claude-sonnet-5-5",
            "aws_keys CLAUDE_CODE_USE_MANTLE=1",
            "/anthropic/v1/messages",
            ADAPTIVE,
        ),
        ("bedrock/openai.gpt-oss-120b-1:0", "aws_keys", "/bedrock/openai/v1/chat/completions", CHAT),
        ("bedrock/qwen.qwen3-coder-next", "AWS_BEARER_TOKEN_BEDROCK", "/bedrock/openai/v1/chat/completions", CHAT),
        ("bedrock/openai.gpt-5.5", "aws_keys", "/mantle/openai/v1/responses", NESTED),
        (
            "vertex/claude-sonnet-5-5",
            "google_account",
            f"/{PROJECT}/locations/us-east5/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict",
            ADAPTIVE,
        ),
        (
            "vertex/claude-opus-4-6@20260101",
            f"GOOGLE_OAUTH_ACCESS_TOKEN ANTHROPIC_VERTEX_PROJECT_ID={PROJECT} VERTEX_REGION_CLAUDE_4_6_OPUS=eu",
            "/locations/eu/publishers/anthropic/models/claude-opus-4-6@20260101:streamRawPredict",
            ADAPTIVE,
        ),
        (
            "vertex/gemini-3.8-flash",
            "google_account GOOGLE_CLOUD_LOCATION=global",
            "/locations/global/endpoints/openapi/chat/completions",
            CHAT,
        ),
        ("azure/team", "AZURE_OPENAI_API_KEY", "/azure/openai/v1/responses", NESTED),
        ("azure/team", "azure_cli OPENAI_API_VERSION=2025-04-01-preview", "/azure/openai/responses", NESTED),
        (
            "azure/team",
            "AZURE_OPENAI_API_KEY OPENAI_API_VERSION=2024-10-21",
            "/deployments/team/chat/completions",
            CHAT,
        ),
        ("azure/claude-sonnet-5-5", "AZURE_OPENAI_API_KEY", "/azure/anthropic/v1/messages", ADAPTIVE),
        ("azure/our-opus", "azure_cli", "/azure/anthropic/v1/messages", ADAPTIVE),
        ("google/gemini-3.8-flash", "GOOGLE_API_KEY", "/google/v1beta/openai/chat/completions", CHAT),
        ("openrouter/qwen/qwen3-coder", "OPENROUTER_API_KEY", "/openrouter/api/v1/chat/completions", NESTED),
        ("meta/muse-spark-1.3", "MODEL_API_KEY", "/meta/v1/responses", NESTED),
        ("ollama/qwen3", "", "/api/chat", {"think": "high"}),
    ],
)
async def test_a_tool_call_goes_there_and_back(clouds, standin, env, talking, model, given, path, effort):
    env |= credentials(clouds, given)
    standin.script("Hi", Reply("On\u2028it.", [("shell", {"command": "é"})], thinking="Hmm."), "Bye.")
    async with talking(model) as talk:
        reply = await talk.say("Hi \udcff")
        assert reply.text == "On\u2028it."
        assert json.loads(reply.calls[0].arguments) == {"command": "é"}
        assert reply.usage.input_tokens == 100
        talk.transcript.append(t.ToolFinished(reply.calls[0].id, "out"))
        assert (await talk.say("More.")).text == "Bye."
        talk.require_replay()
    last = clouds.calls[-1]
    assert last.path.endswith(path)
    assert effort.items() <= last.body.items()
    assert "meant-for" not in str(last.headers)


async def test_a_token_is_kept_until_it_is_about_to_expire_and_is_never_logged(clouds, standin, env, talking):
    env |= clouds.google_account()
    standin.script("Hi", "OK")
    clouds.token_seconds = 30
    async with talking("vertex/claude-sonnet-5-5") as talk:
        await talk.say("Hi")
        clouds.token_seconds = 3600
        await talk.say("Again.")
        await talk.say("Once more.")
    assert clouds.tokens_issued == 2
    assert keys.without_keys(t.UserSaid(f"{GOOGLE_TOKEN}-2")).text == "[key]"


async def test_a_refused_token_pauses_the_task_and_a_renewed_file_is_read_again(standin, env, talking, tmp_path):
    file = tmp_path / "credentials"
    env["AWS_SHARED_CREDENTIALS_FILE"] = str(file)
    profile = f"[default]\naws_access_key_id={AWS_KEY_ID}\naws_secret_access_key={AWS_SECRET}\naws_session_token="
    file.write_text(profile + "an-expired-token")
    standin.script("Hi", "OK")
    async with talking(CLAUDE) as talk:
        with pytest.raises(Unavailable, match=r"security token.*aws sso login") as paused:
            await talk.say("Hi")
        assert not paused.value.over()
        file.write_text(profile + AWS_TOKEN)
        assert (await talk.say("Again.")).text == "OK"
        assert paused.value.over()


async def test_a_token_that_is_revoked_is_replaced_at_the_next_try(clouds, standin, env, talking):
    env |= clouds.google_account()
    standin.script("Hi", "OK")
    async with talking("vertex/claude-sonnet-5-5", retries=1) as talk:
        await talk.say("Hi")
        clouds.tokens_issued += 1  # Only the latest token is accepted.
        assert (await talk.say("Again.")).text == "OK"


async def test_a_sign_in_that_may_not_use_the_model_fails_the_task_at_once(clouds, env, talking):
    env |= clouds.google_account() | {"GOOGLE_CLOUD_PROJECT": "other"}
    async with talking("vertex/claude-sonnet-5-5", retries=1) as talk:
        with pytest.raises(TaskFailure, match="no access to this model") as failed:
            await talk.say("Hi")
    assert not isinstance(failed.value, Unavailable)
    assert clouds.tokens_issued == 1


async def test_a_sign_in_that_hangs_holds_up_nothing_and_pauses_the_task(talking, monkeypatch):
    released = threading.Event()
    entered = trio.Event()

    def hang(*_):
        trio.from_thread.run_sync(entered.set)
        released.wait()
        raise LookupError

    monkeypatch.setitem(sign_in._LIBRARIES, "bedrock", hang)
    try:
        async with talking(CLAUDE) as talk:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(talk.say, "Hi")
                await entered.wait()
                nursery.cancel_scope.cancel()
            monkeypatch.setattr(sign_in, "SIGN_IN_SECONDS", 0.01)
            with pytest.raises(Unavailable, match=r"no answer within.*aws sso login"):
                await talk.say("Hi")
    finally:
        released.set()


async def test_throttling_in_bedrocks_stream_is_waited_out(clouds, standin, env, talking):
    env |= clouds.aws_keys()

    def throttle_once(_):
        is_first = len(standin.requests) == 1
        clouds.stream_fault = ("throttlingException", "Too many requests, please wait.") if is_first else None
        return "OK"

    standin.script("Hi", throttle_once)
    async with talking(CLAUDE) as talk:
        assert (await talk.say("Hi")).text == "OK"
    assert len(standin.requests) == 2


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
        "Unrecognized request argument supplied: reasoning_effort",
        "output_config.effort: Extra inputs are not permitted",
        '"smol" does not support thinking',
    ],
)
async def test_a_model_that_refuses_an_effort_gets_a_lower_one_and_then_none(standin, env, talking, message):
    env["GEMINI_API_KEY"] = KEY
    standin.script("Hi", lambda request: Refuse(400, message) if "reasoning_effort" in request.body else "OK")
    async with talking("google/plain", effort="max") as talk:
        assert (await talk.say("Hi")).text == "OK"
        await talk.say("Again.")
        talk.require_replay()
    assert [request.body.get("reasoning_effort") for request in standin.requests] == ["max", "high", None, None]


@pytest.mark.parametrize(
    "message", ["The requested operation is unsupported.", "Encrypted content is not supported with this model."]
)
async def test_an_azure_deployment_without_responses_gets_chat_completions(clouds, standin, env, talking, message):
    env["AZURE_OPENAI_API_KEY"] = KEY
    unsupported = Refuse(400, message)
    standin.script("Hi", lambda request: unsupported if "input" in request.body else "OK")
    async with talking("azure/deepseek") as talk:
        assert (await talk.say("Hi")).text == "OK"
    assert clouds.calls[-1].path == "/azure/openai/v1/chat/completions"


@pytest.mark.parametrize(
    ("model", "variable", "path"),
    [
        ("m", None, "/gateway/v1/"),
        ("m", None, "/gateway/v1/chat/completions"),
        ("openai/gpt-6-sol", "OPENAI_BASE_URL", "/gateway/v1"),
        ("anthropic/m", "ANTHROPIC_BASE_URL", "/gateway"),
    ],
)
async def test_a_base_url_keeps_its_query(clouds, standin, env, talking, model, variable, path):
    url = f"{clouds.url}{path}?api-version=2024-10-21"
    del env["ANTHROPIC_API_KEY"]
    env |= {"RAMET_API_KEY": KEY, "OPENAI_API_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": KEY, variable or "UNUSED": url}
    standin.script("Hi", "OK")
    async with talking(model, base_url=None if variable else url) as talk:
        assert (await talk.say("Hi")).text == "OK"
    (call,) = clouds.calls
    assert call.query == {"api-version": ["2024-10-21"]}
    assert "x-api-key" not in call.headers


async def test_ollama_is_asked_for_a_window_and_refuses_what_does_not_fit(standin, talking):
    standin.script("Hi", "OK")
    async with talking("ollama/qwen3") as talk:
        reply = await talk.say("Hi " + "word " * 10_000)
        assert reply.usage.cost_usd == 0
        with pytest.raises(TooLong):
            await talk.say("word " * 20_000)


async def test_an_ollama_that_would_cut_a_prompt_is_not_used(clouds, talking):
    clouds.ollama_version = "0.11.4"
    async with talking("ollama/qwen3") as talk:
        with pytest.raises(Unavailable, match=r"Update it to 0\.13"):
            await talk.say("Hi")


async def test_a_reply_of_ollamas_compatible_api_to_a_cut_prompt_is_not_used(clouds, standin, talking):
    standin.script("Hi", "OK")
    async with talking("qwen3", base_url=f"{clouds.url}/v1") as talk:
        assert (await talk.say("Hi")).text == "OK"
        with pytest.raises(Unavailable, match=r"4,096 tokens.*--model ollama/qwen3"):
            await talk.say("word " * 4000)
        clouds.ollama_window = 16_384
        with pytest.raises(TooLong):
            await talk.say("word " * 10_000)


def fault_of(model):
    with pytest.raises(BadInput) as raised:
        try_model(Settings(model=model), call=True)
    assert KEY not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("model", "given", "fix"),
    [
        ("openrouter/a/b", "", "needs a key. Set OPENROUTER_API_KEY."),
        ("meta/m", "MODEL_API_KEY=wrong", "Check MODEL_API_KEY."),
        ("meta/m", "META_API_KEY META_BASE_URL=api.meta.ai", "META_BASE_URL does not hold an address"),
        (CLAUDE, "", "no AWS credentials were found. Run `aws sso login`"),
        (CLAUDE, "AWS_PROFILE=gone", "(gone) could not be found"),
        (CLAUDE, "aws_keys AWS_SECRET_ACCESS_KEY=wrong", "signature you provided. Run `aws sso login`"),
        (CLAUDE, "AWS_BEARER_TOKEN_BEDROCK=wrong", "Check AWS_BEARER_TOKEN_BEDROCK."),
        (CLAUDE, "AWS_REGION=", "needs a region. Set AWS_REGION"),
        (CLAUDE, "AWS_REGION=Paris", "AWS_REGION does not hold the name of a region"),
        ("vertex/gemini", "GOOGLE_APPLICATION_CREDENTIALS=/gone", "Run `gcloud auth application-default login`"),
        ("vertex/gemini", "google_account GOOGLE_CLOUD_PROJECT=other", "no access to this model"),
        ("azure/team", "AZURE_OPENAI_API_KEY=wrong", "Check AZURE_OPENAI_API_KEY."),
        ("azure/team", "PATH=/gone", "Run `az login`"),
        ("azure/team", "AZURE_OPENAI_ENDPOINT=", "Set AZURE_OPENAI_ENDPOINT"),
    ],
)
def test_doctor_names_a_fault_of_the_setup(clouds, env, model, given, fix):
    env |= credentials(clouds, given)
    assert fix in fault_of(model)


@pytest.mark.parametrize(
    ("model", "status", "message", "fix"),
    [
        (CLAUDE, 403, "You don't have access to the model with the specified model ID.", "no access to this model in"),
        (CLAUDE, 400, "The provided model identifier is invalid.", "may not be offered in the region eu-west-3"),
        ("bedrock/anthropic.claude-x", 400, "with on-demand throughput isn't supported", "global.anthropic.claude-x"),
        ("bedrock/amazon.nova-pro-v1:0", 404, "The model does not exist", "only the Converse API"),
        (CLAUDE, 429, "Too many tokens per day.", "quota for this model in the region eu-west-3 is used up"),
        ("vertex/claude-x", 400, "Publisher Model is not servable in region us-east5.", "CLOUD_ML_REGION chooses"),
        ("azure/team", 404, "The API deployment for this resource does not exist.", 'none called "team"'),
        ("google/g", 400, "API key not valid. Please pass a valid API key.", "Check GEMINI_API_KEY."),
        ("openrouter/a/b", 402, "Insufficient credits.", "credit or quota is used up"),
        ("openrouter/a/b", 404, "No endpoints found that support tool use.", "a model that can call tools"),
        ("ollama/m", 400, "registry.ollama.ai/library/m:latest does not support tools", "a model that can call tools"),
        ("ollama/m", 404, "model 'm' not found", "Run `ollama pull m`"),
    ],
)
def test_doctor_names_what_a_refusal_means(clouds, env, model, status, message, fix):
    env |= credentials(
        clouds,
        "AWS_BEARER_TOKEN_BEDROCK GOOGLE_OAUTH_ACCESS_TOKEN AZURE_OPENAI_API_KEY GEMINI_API_KEY OPENROUTER_API_KEY "
        f"GOOGLE_CLOUD_PROJECT={PROJECT}",
    )
    clouds.refusal = (status, {"error": {"message": message}})
    assert fix in fault_of(model)
    assert len([call for call in clouds.calls if call.raw]) == 1


def test_doctor_says_that_the_server_is_not_running(env):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        env["OLLAMA_HOST"] = f"0.0.0.0:{unused.getsockname()[1]}"
        assert "Start it with `ollama serve`" in fault_of("ollama/qwen3")


@pytest.mark.parametrize(
    ("model", "module"), [(CLAUDE, "boto3"), ("vertex/gemini", "google.auth"), ("azure/team", "azure.identity")]
)
def test_a_missing_extra_is_named_with_the_command_that_installs_it(env, monkeypatch, model, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{model.partition('/')[0]}]'" in fault_of(model)


def test_doctor_says_that_an_effort_is_refused_and_can_leave_the_call_out(clouds, standin, env):
    settings = Settings(model="google/plain", effort="low")
    env["GEMINI_API_KEY"] = KEY
    assert try_model(settings, call=False) == f"plain would be called at {clouds.url}/google/v1beta/openai"
    assert clouds.calls == []
    refusal = Refuse(400, "Thinking is not supported by this model.")
    standin.script("Say OK", lambda request: refusal if "reasoning_effort" in request.body else "OK")
    assert try_model(settings, call=True) == "plain answered. It refuses the effort low, so it gets none."


async def test_a_proxy_in_place_of_openai_is_not_held_to_openais_limit_on_tools(clouds, standin, env, talking):
    env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{clouds.url}/gateway/v1"}
    standin.script("Hi", "OK")
    async with talking("openai/qwen3", api="chat") as talk:
        tools = tuple(replace(TOOL, name=f"t{number}") for number in range(140))
        talk.transcript.append(replace(talk.transcript.conversation.start, tools=tools))
        assert (await talk.say("Hi")).text == "OK"
