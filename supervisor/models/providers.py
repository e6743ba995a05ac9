"""The one table of providers. Each way in which they differ is a column, whose default suits a compatible server."""

import os
import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from ramet.supervisor.errors import BadInput

Api = Literal["messages", "chat", "responses", "ollama"]
Schemas = Literal["whole", "flat", "openapi"]  # all of JSON Schema, that without references, or a part of OpenAPI

OWN_SERVER_KEY_VARIABLE = "RAMET_API_KEY"
ANTHROPIC_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
AZURE_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"

_NO_CALL = re.compile(r"(?!)")
_NO_NAME = re.compile(r"(?!)")
_CHAT_CALL = re.compile(r"POST /v1/chat/completions")


class Provider(Struct, frozen=True, kw_only=True):
    """A vendor of models, as the built-in agent and external agents reach it."""

    # These columns say how it is reached.
    name: str  # with which the names of its models begin
    api: Api = "chat"
    serves_claude: bool = False  # through the Messages API, whichever API its other models have
    key_variables: tuple[str, ...] = ()  # the first that is set holds the key
    url_variables: tuple[str, ...] = ()  # the first that is set replaces the usual address
    usual_url: str = ""  # empty if it depends on the user's account
    responses_models: tuple[str, ...] = ()  # the patterns of models that have the Responses API in place of `api`
    needs_key: bool = True
    sign_in_modules: tuple[str, ...] = ()  # that sign in if there is no key. Its extra, which has its name, has them
    sign_in_secrets: tuple[str, ...] = ()  # the variables in which those look for secrets

    # These columns say what its models cost, and what it does with prompts.
    price_list: str | None = None  # its id in genai-prices
    training_models: tuple[str, ...] = ()  # the patterns of models whose terms let it train on prompts

    # These columns are for people.
    needs: str = ""  # what must be set, in the list of choices
    suggested_model: str | None = None  # which has a list price, so that a budget in dollars is exact
    chosen_by: str | None = None  # the switch with which Claude Code is told to use it
    name_fix: str = "Check the model's name."
    access_fix: str = "Check the key's permissions, or choose another model."
    region_fix: str = ""
    sign_in_fix: str = ""

    # These columns say how requests to it are built, and how its replies are read. A change to how a request is
    # built needs a new `wire.REVISION`. A pattern of models is searched for in the model's name, in lower case.
    hosts: re.Pattern[str] = _NO_NAME  # by which it is known in a base URL
    takes_stream_options: bool = True
    most_tools: int | None = None  # in Chat Completions. It also holds for the models that it makes
    nests_effort: bool = False  # Chat Completions takes it as `reasoning.effort`, and not as `reasoning_effort`
    reports_cost: bool = False  # in dollars, with the usage
    wants_reasoning_content: bool = False  # in every reply that goes back, even one that had none
    cache_marks_for: re.Pattern[str] = _NO_NAME  # the models that cache only what is marked, in Chat Completions
    signs_calls_of: re.Pattern[str] = _NO_NAME  # the models whose tool calls must go back with a thought signature
    must_ask_reasoning_of: re.Pattern[str] = _NO_NAME  # the models whose encrypted reasoning comes only on request

    # These columns hold for the models that it makes, whoever serves them.
    makes: re.Pattern[str] = _NO_NAME
    call_ids: re.Pattern[str] = re.compile(r"(?s).+")
    alternates_roles: bool = False  # a user's message must follow a reply, and not a tool's result or another message
    schemas: Schemas = "whole"  # of tools' arguments

    # These columns say how an external agent's calls are passed on to it.
    path_prefix: str = "/v1"  # the part of each path that the base URL ends with
    key_header: str = "authorization"
    clients_skip_comments: bool = True  # in a stream of events, where a proxy may put them to keep it alive
    model_calls: re.Pattern[str] = _NO_CALL  # the requests that generate
    free_calls: re.Pattern[str] = _NO_CALL  # the others that an agent needs. The key opens nothing else

    @property
    def url_override(self) -> str | None:
        """The address that the user's environment gives in place of the usual one."""
        variable = first_set(self.url_variables)
        return os.environ[variable].strip() if variable else None

    @property
    def can_be_relayed(self) -> bool:
        return self.model_calls is not _NO_CALL

    @property
    def url(self) -> str:
        return self.url_override or self.usual_url


ANTHROPIC = Provider(
    name="anthropic",
    api="messages",
    key_variables=("ANTHROPIC_API_KEY", ANTHROPIC_BEARER_VARIABLE),
    url_variables=("ANTHROPIC_BASE_URL",),
    usual_url="https://api.anthropic.com",
    price_list="anthropic",
    needs="with ANTHROPIC_API_KEY set",
    suggested_model="claude-sonnet-5-5",
    path_prefix="",
    key_header="x-api-key",
    model_calls=re.compile(r"POST /v1/messages"),
    free_calls=re.compile(r"POST /v1/messages/count_tokens|GET /v1/models"),
)
OPENAI = Provider(
    name="openai",
    api="responses",
    key_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
    url_variables=("OPENAI_BASE_URL",),
    usual_url="https://api.openai.com/v1",
    price_list="openai",
    needs="with OPENAI_API_KEY set",
    suggested_model="gpt-6.2-sol",
    most_tools=128,
    model_calls=re.compile(r"POST /v1/(responses|responses/compact|chat/completions)"),
    free_calls=re.compile(r"GET /v1/models"),
)
BEDROCK = Provider(
    name="bedrock",
    serves_claude=True,
    key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
    url_variables=("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    responses_models=("openai.gpt-[0-9]*",),
    needs_key=False,
    sign_in_modules=("boto3",),
    sign_in_secrets=(
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_SECURITY_TOKEN",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    ),
    price_list="aws",
    needs="with AWS_REGION set, and AWS credentials or AWS_BEARER_TOKEN_BEDROCK",
    suggested_model="global.anthropic.claude-sonnet-5-5",
    chosen_by="CLAUDE_CODE_USE_BEDROCK",
    name_fix="Check the model's id, which `aws bedrock list-inference-profiles` shows.",
    access_fix="Allow bedrock:InvokeModelWithResponseStream for it in IAM, and get access in the Bedrock console.",
    region_fix="AWS_REGION chooses the region.",
    sign_in_fix="Run `aws sso login`, or check AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
)
VERTEX = Provider(
    name="vertex",
    serves_claude=True,
    key_variables=("GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
    url_variables=("ANTHROPIC_VERTEX_BASE_URL",),
    needs_key=False,
    sign_in_modules=("google.auth", "requests"),
    price_list="google",
    needs="with GOOGLE_CLOUD_PROJECT set, and Google Cloud's default credentials",
    suggested_model="claude-sonnet-5-5",
    chosen_by="CLAUDE_CODE_USE_VERTEX",
    name_fix="Check the model's name, and that it is enabled in the project's Model Garden.",
    access_fix="Check the project, enable the Vertex AI API in it, and give the account roles/aiplatform.user.",
    region_fix="CLOUD_ML_REGION chooses the region for Claude, and GOOGLE_CLOUD_LOCATION for other models.",
    sign_in_fix="Run `gcloud auth application-default login`, or check GOOGLE_APPLICATION_CREDENTIALS.",
    hosts=re.compile(r"([\w-]+-)?aiplatform\.googleapis\.com"),
    signs_calls_of=re.compile(r"gemini"),
)
AZURE = Provider(
    name="azure",
    api="responses",
    serves_claude=True,
    key_variables=("AZURE_OPENAI_API_KEY", AZURE_TOKEN_VARIABLE),
    url_variables=("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL"),
    needs_key=False,
    sign_in_modules=("azure.identity",),
    sign_in_secrets=("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD"),
    price_list="azure",
    needs="for a deployment, with AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY set",
    name_fix='The name must be that of a deployment, and the resource seems to have none called "{model}".',
    access_fix="Give the account the role Cognitive Services User on the resource, and check its firewall.",
    sign_in_fix="Run `az login`, or set AZURE_OPENAI_API_KEY (for Claude, ANTHROPIC_FOUNDRY_API_KEY).",
    most_tools=128,
    must_ask_reasoning_of=re.compile(r"gpt-[5-9]|^o\d"),
)
GOOGLE = Provider(
    name="google",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    usual_url="https://generativelanguage.googleapis.com",
    price_list="google",
    needs="with GEMINI_API_KEY set",
    suggested_model="gemini-3.8-flash",
    hosts=re.compile(r"generativelanguage\.googleapis\.com"),
    signs_calls_of=re.compile(r"gemini"),
    makes=re.compile(r"gemini"),
    schemas="openapi",
    most_tools=512,
    path_prefix="",
    key_header="x-goog-api-key",
    clients_skip_comments=False,
    model_calls=re.compile(r"POST /v1(?:beta)?/models/(?P<model>[\w.-]+):(generateContent|streamGenerateContent)"),
    free_calls=re.compile(r"POST /v1(beta)?/models/[\w.-]+:countTokens|GET /v1(beta)?/models"),
)
OPENROUTER = Provider(
    name="openrouter",
    key_variables=("OPENROUTER_API_KEY",),
    url_variables=("OPENROUTER_BASE_URL",),
    usual_url="https://openrouter.ai/api/v1",
    price_list="openrouter",
    training_models=("*:free", "meta/*-contributor"),
    needs="with OPENROUTER_API_KEY set",
    suggested_model="anthropic/claude-sonnet-5.5",
    name_fix="Check the model's name, which begins with its maker's, as in openrouter/anthropic/claude-sonnet-5.5.",
    nests_effort=True,
    model_calls=_CHAT_CALL,
    hosts=re.compile(r"(\w+\.)?openrouter\.ai"),
    reports_cost=True,
    cache_marks_for=re.compile(r"claude"),
)
META = Provider(
    name="meta",
    api="responses",
    key_variables=("META_API_KEY", "MODEL_API_KEY"),
    url_variables=("META_BASE_URL", "META_API_BASE"),
    usual_url="https://api.meta.ai/v1",
    price_list="meta",
    training_models=("*-contributor",),
    needs="with META_API_KEY set",
    suggested_model="muse-spark-1.3",
    model_calls=_CHAT_CALL,
    hosts=re.compile(r"api\.meta\.ai"),
    must_ask_reasoning_of=re.compile(r"muse"),
    makes=re.compile(r"muse-spark"),
    schemas="flat",
)
OLLAMA = Provider(
    name="ollama",
    api="ollama",
    key_variables=("OLLAMA_API_KEY",),
    url_variables=("OLLAMA_HOST",),
    usual_url="http://127.0.0.1:11434",
    needs_key=False,
    needs="with Ollama running, at OLLAMA_HOST if that is set",
    name_fix="Run `ollama pull {model}`, or choose a model from `ollama list`.",
    schemas="flat",
)
PROVIDERS = {
    provider.name: provider
    for provider in (ANTHROPIC, OPENAI, BEDROCK, VERTEX, AZURE, GOOGLE, OPENROUTER, META, OLLAMA)
}
# The providers whose own APIs external agents speak.
RELAYED = {provider.name: provider for provider in (ANTHROPIC, OPENAI, GOOGLE)}
# Any server that the user names by its address.
OWN_SERVER = Provider(name="", key_variables=(OWN_SERVER_KEY_VARIABLE,))
# These have no preset, and are reached by their base URL.
_MISTRAL = Provider(
    name="mistral",
    hosts=re.compile(r"(api|codestral)\.mistral\.ai"),
    takes_stream_options=False,
    makes=re.compile(r"(mi|mini|magi|code|dev)stral|[mp]ixtral"),
    call_ids=re.compile(r"[A-Za-z0-9]{9}"),
    alternates_roles=True,
)
_DEEPSEEK = Provider(
    name="deepseek", hosts=re.compile(r"api\.deepseek\.com"), most_tools=128, wants_reasoning_content=True
)
_MOONSHOT = Provider(
    name="moonshot", hosts=re.compile(r"api\.(moonshot\.(ai|cn)|kimi\.com)"), wants_reasoning_content=True
)
_ROWS = {row.name: row for row in (*PROVIDERS.values(), _MISTRAL, _DEEPSEEK, _MOONSHOT)}


def provider_named(name: str | None) -> Provider:
    """Return the row for the provider's name in a log, which has none for a server that is not known."""
    return _ROWS.get(name or "", OWN_SERVER)


def provider_at(base_url: str) -> Provider:
    """Return the row whose rules hold for the server at a base URL. It says nothing about which key that gets."""
    host = urlsplit(base_url).hostname or ""
    return next((row for row in _ROWS.values() if row.hosts.fullmatch(host)), OWN_SERVER)


def maker_of(model: str, server: str | None) -> Provider:
    """Return the row of the model's maker. If its name tells of none, return that of its server."""
    return next((row for row in _ROWS.values() if row.makes.search(model.lower())), provider_named(server))


def first_set(variables: Iterable[str]) -> str | None:
    """Return the name of the first environment variable that holds anything."""
    return next((variable for variable in variables if key_in(variable)), None)


def key_in(variable: str) -> str:
    """Return the key in an environment variable, or an empty string."""
    return os.environ.get(variable, "").strip()


def check_key(source: str, key: str) -> None:
    """Refuse a key that cannot go into a header, since an HTTP library would quote it in its error."""
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"The key in {source} has a line break or another character that no key has. Set it again.")
