"""Where a provider serves a model, by the user's environment. Nothing is called, and no SDK is imported."""

import configparser
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.models import addresses
from ramet.supervisor.models.providers import (
    ANTHROPIC_BEARER_VARIABLE,
    AZURE,
    BEDROCK,
    GOOGLE,
    OLLAMA,
    VERTEX,
    Api,
    Provider,
    first_set,
)
from ramet.supervisor.textfile import read_start

_MAX_AWS_CONFIG_BYTES = 4 << 20
_OLLAMA_PORT = 11434
# Azure's dated API versions have the Responses API from this one on.
_FIRST_AZURE_VERSION_WITH_RESPONSES = "2025-03"
_VERTEX_REGION_PREFIX = "VERTEX_REGION_CLAUDE_"


class Location(Struct, frozen=True, kw_only=True):
    """The address at which a model is served, and what else its provider must be told."""

    api: Api
    url: str  # the base URL, which may have a query
    url_variable: str | None = None  # the variable that gave it
    key_variables: tuple[str, ...]
    region: str = ""
    project: str = ""
    is_mantle: bool = False  # Bedrock's second endpoint, which speaks each vendor's own API
    is_behind_gateway: bool = False  # which signs in to the cloud for the user


def locate(provider: Provider, model: str, api: Api) -> Location:
    """Return where the provider serves the model. Raise BadInput if the environment does not say enough."""
    if special := _SPECIAL.get(provider.name):
        return special(model, api)
    variable, url = _address_in(provider.url_variables)
    return Location(api=api, url=url or provider.usual_url, url_variable=variable, key_variables=provider.key_variables)


def is_switched_on(variable: str) -> bool:
    """Return whether a variable is on, as Claude Code reads its switches."""
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def _value_in(variables: Sequence[str]) -> tuple[str | None, str]:
    """Return the first of the variables that is set, and its value."""
    variable = first_set(variables)
    return variable, os.environ[variable].strip() if variable else ""


def _address_in(variables: Sequence[str]) -> tuple[str | None, str]:
    variable, url = _value_in(variables)
    return variable, addresses.checked(variable, url) if variable else ""


def _name_in(variables: Sequence[str], what: str, example: str, pattern: str = r"[a-z0-9-]+") -> str:
    """Return a name that becomes part of an address, and so must not be able to lead elsewhere."""
    variable, name = _value_in(variables)
    if variable and not re.fullmatch(pattern, name):
        raise BadInput(f"{variable} does not hold the name of {what}. Set it to one such as {example}.")
    return name


def _at_google(_: str, api: Api) -> Location:
    variable, url = _address_in(GOOGLE.url_variables)
    url = url or GOOGLE.usual_url
    root = re.sub(r"/v1(beta)?(/openai)?\Z", "", addresses.base_of(url))
    url = addresses.with_base(url, f"{root}/v1beta/openai")
    return Location(api=api, url=url, url_variable=variable, key_variables=GOOGLE.key_variables)


def _at_ollama(_: str, api: Api) -> Location:
    """Read OLLAMA_HOST as Ollama's own client does: the scheme, the host and the port are each optional."""
    variable, url = _value_in(OLLAMA.url_variables)
    if variable and "://" not in url:
        host, slash, path = url.partition("/")
        if host.count(":") > 1 and "[" not in host:
            host = f"[{host}]"
        if not re.search(r":\d+\Z", host):
            host = f"{host}:{_OLLAMA_PORT}"
        if host.startswith(":"):
            host = f"127.0.0.1{host}"
        url = f"http://{host}{slash}{path}"
    url = addresses.checked(variable, url) if variable else OLLAMA.usual_url
    # The same variable tells the server to listen on every interface.
    url = url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")
    root = re.sub(r"/(v1|api)\Z", "", addresses.base_of(url))
    return Location(
        api=api, url=addresses.with_base(url, root), url_variable=variable, key_variables=OLLAMA.key_variables
    )


def _at_bedrock(model: str, api: Api) -> Location:
    if model.startswith("arn:") and "application-inference-profile/" in model:
        api = "messages"  # The name does not say which model it stands for, and Claude is the likeliest.
    # A name with a version or a geography is one of the runtime endpoint's, whatever the switch says.
    suits_mantle = not re.search(r"\A(arn:|(global|us|us-gov|eu|apac|jp|au|ca)\.)|-v\d|:\d", model)
    is_mantle = api == "responses" or (suits_mantle and is_switched_on("CLAUDE_CODE_USE_MANTLE"))
    region = _aws_region(model)
    variable, url = _bedrock_address(api, region, is_mantle=is_mantle)
    skips = is_switched_on("CLAUDE_CODE_SKIP_MANTLE_AUTH" if is_mantle else "CLAUDE_CODE_SKIP_BEDROCK_AUTH")
    is_behind_gateway = skips and variable is not None
    if not region and not is_behind_gateway:
        raise BadInput(f"The model bedrock/{model} needs a region. Set AWS_REGION, for example to us-east-1.")
    return Location(
        api=api,
        url=url,
        url_variable=variable,
        key_variables=(ANTHROPIC_BEARER_VARIABLE,) if is_behind_gateway else BEDROCK.key_variables,
        region=region,
        is_mantle=is_mantle,
        is_behind_gateway=is_behind_gateway,
    )


def _bedrock_address(api: Api, region: str, *, is_mantle: bool) -> tuple[str | None, str]:
    if api != "messages":
        variable, url = _address_in(["AWS_BEDROCK_BASE_URL"])
        if url:
            return variable, url
    if is_mantle:
        variable, url = _address_in(["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"])
        url = url or f"https://bedrock-mantle.{region}.api.aws/anthropic"
    else:
        variable, url = _address_in(BEDROCK.url_variables)
        url = url or f"https://bedrock-runtime.{region}.amazonaws.com"
    if api != "messages":
        root = addresses.base_of(url).removesuffix("/anthropic")
        url = addresses.with_base(url, f"{root}/openai/v1")
    return variable, url


def _aws_region(model: str) -> str:
    if in_name := re.match(r"arn:[\w-]+:bedrock:([a-z0-9-]+):", model):
        return in_name[1]
    region = _name_in(["AWS_REGION", "AWS_DEFAULT_REGION"], "a region", "us-east-1", r"[a-z]{2,8}(-[a-z0-9]+)+-\d+")
    return region or _region_of_aws_profile()


def _region_of_aws_profile() -> str:
    """Read the region without boto3, since `[restrict]` needs the host before anything heavy is imported."""
    profile = _value_in(["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])[1] or "default"
    file = Path(os.path.expanduser(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config"))
    config = configparser.RawConfigParser(strict=False)
    with suppress(OSError, BadInput, configparser.Error):
        config.read_string(read_start(file, _MAX_AWS_CONFIG_BYTES).decode(errors="replace"))
    for section in (f"profile {profile}", profile):
        region = config.get(section, "region", fallback="")
        if re.fullmatch(r"[a-z0-9-]+", region):
            return region
    return ""


def _at_vertex(model: str, api: Api) -> Location:
    region_variables = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]
    project_variables = ["GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"]
    if api == "messages":
        region_variables = [*_region_variables_of_claude(model), "CLOUD_ML_REGION", *region_variables]
        project_variables = ["ANTHROPIC_VERTEX_PROJECT_ID", *project_variables]
    region = _name_in(region_variables, "a region", "global or us-east5") or "global"
    project = _name_in(project_variables, "a project", "my-project-123", r"[\w-][\w.:-]*")
    variable, url = _address_in(VERTEX.url_variables)
    is_behind_gateway = is_switched_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") and variable is not None
    if not project and (is_behind_gateway or first_set(VERTEX.key_variables)):
        raise BadInput(f"The model vertex/{model} needs a project. Set {project_variables[0]}.")
    return Location(
        api=api,
        url=url or f"https://{_vertex_host(region)}/v1",
        url_variable=variable,
        key_variables=(ANTHROPIC_BEARER_VARIABLE,) if is_behind_gateway else VERTEX.key_variables,
        region=region,
        project=project,
        is_behind_gateway=is_behind_gateway,
    )


def _vertex_host(region: str) -> str:
    if region == "global":
        return "aiplatform.googleapis.com"
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return f"{region}-aiplatform.googleapis.com"


def _region_variables_of_claude(model: str) -> list[str]:
    """Return Claude Code's variables for one model's region. Some name the family first, and some the version."""
    name = model.partition("@")[0]
    family = re.search(r"claude-[\d-]*([a-z]+)", name)
    numbers = re.findall(r"\b\d{1,2}\b", name)
    if not family or not numbers:
        return []
    versions = ["_".join(numbers)]
    if len(numbers) == 1:
        versions.append(f"{numbers[0]}_0")
    word = family[1].upper()
    endings = [ending for version in versions for ending in (f"{word}_{version}", f"{version}_{word}")]
    return [_VERTEX_REGION_PREFIX + ending for ending in endings]


def _at_azure(model: str, api: Api) -> Location:
    if api == "messages":
        return _claude_at_azure(model)
    variable, url = _address_in(AZURE.url_variables)
    if not url:
        raise BadInput(
            f"The model azure/{model} needs the address of its resource. "
            "Set AZURE_OPENAI_ENDPOINT, for example to https://NAME.openai.azure.com."
        )
    query = addresses.query_of(url)
    version = query.get("api-version")
    if not version and "/openai/v1" not in url:
        version = _name_in(["AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"], "a version", "2025-04-01-preview")
    base = f"{_azure_root(url)}/openai"
    if not version or not version[0].isdigit():
        base += "/v1"
    elif version < _FIRST_AZURE_VERSION_WITH_RESPONSES:
        api = "chat"
    url = addresses.with_base(url, base)
    if "api-version" not in query:
        url = addresses.joined(url, f"?api-version={version or 'v1'}")
    return Location(api=api, url=url, url_variable=variable, key_variables=AZURE.key_variables)


def _claude_at_azure(model: str) -> Location:
    key_variables: tuple[str, ...] = ("ANTHROPIC_FOUNDRY_API_KEY",)
    variable, url = _address_in(["ANTHROPIC_FOUNDRY_BASE_URL"])
    is_behind_gateway = is_switched_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") and variable is not None
    if not url and (resource := _name_in(["ANTHROPIC_FOUNDRY_RESOURCE"], "a resource", "my-resource", r"[\w-]+")):
        variable = "ANTHROPIC_FOUNDRY_RESOURCE"
        url = f"https://{resource}.services.ai.azure.com/anthropic"
    if not url:
        # One resource serves both vendors' models with the same key, under two host names.
        variable, url = _address_in(AZURE.url_variables)
        key_variables = (*AZURE.key_variables, *key_variables)
        if not url:
            raise BadInput(f"The model azure/{model} needs the name of its resource. Set ANTHROPIC_FOUNDRY_RESOURCE.")
        root = re.sub(r"\.(openai|cognitiveservices)\.azure\.com\Z", ".services.ai.azure.com", _azure_root(url))
        url = f"{root}/anthropic"
    return Location(
        api="messages", url=url, url_variable=variable, key_variables=key_variables, is_behind_gateway=is_behind_gateway
    )


def _azure_root(url: str) -> str:
    """Return the address of the resource, from any of the longer ones that Azure's portal shows."""
    parts = urlsplit(url)
    path = re.split(r"/(?:openai|anthropic|api/projects)(?:/|\Z)", parts.path, maxsplit=1)[0]
    return f"{parts.scheme}://{parts.netloc}{path.rstrip('/')}"


_SPECIAL: dict[str, Callable[[str, Api], Location]] = {
    AZURE.name: _at_azure,
    BEDROCK.name: _at_bedrock,
    GOOGLE.name: _at_google,
    OLLAMA.name: _at_ollama,
    VERTEX.name: _at_vertex,
}
