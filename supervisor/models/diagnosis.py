"""From a failed call to what is wrong with the user's setup, and how to fix it.

The clouds give one status to several faults. Bedrock, for one, answers 403 both to a bad key and to a model that the
account may not use. So this goes by the provider's wording as well.
"""

import re

from ramet.supervisor.log.keys import without_key
from ramet.supervisor.models import addresses
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.provider_errors import OUT_OF_CREDIT, RATE_LIMITED
from ramet.supervisor.models.providers import BEDROCK, OLLAMA, OWN_SERVER, VERTEX
from ramet.supervisor.models.sign_in import SignInLapsed
from ramet.supervisor.models.tool_limit import FEWER_TOOLS
from ramet.supervisor.models.wire import ModelError

_BAD_REQUEST = (400, 422)
_NO_SUCH_CALL = (404, 405, 501)

_BAD_KEY = (
    r"(?i)api[ _-]?key|security token|signature we calculated|token (is |has )?expired|authentication"
    r"|subscription key"
)
_NO_ACCESS = (
    r"(?i)(n't|not) have access|not authorized to|permission|use case details|has not been used in project"
    r"|not allowed|organization policy"
)
_UNKNOWN_MODEL = (
    r"(?i)model identifier is invalid|not a valid model|(invalid|unknown) model|model.{0,80}(not found|not exist)"
)
_NEEDS_PROFILE = r"(?i)on-demand throughput"
_WRONG_REGION = r"(?i)not (servable|available|supported) in (this |your |the )?(region|location)|location is not"
_NO_TOOLS = (
    r"(?i)(n't|not) support (tool|function)|that support tool use|enable-auto-tool-choice|tools param requires"
    r"|(tools?|tool use|(tool|function) calling).{0,12}not (supported|enabled)"
)
_NO_EFFORT = (
    r"(?i)reasoning[._ ]?effort|output_config|\beffort\b|adaptive|thinking\.type|think value|invalid think"
    r"|(n't|not) support (thinking|reasoning)|thinking([ _](level|budget))? is not (supported|enabled)"
    r"|(parameter|argument|field)s?:? .?(reasoning|thinking)\b"
)
_NOT_REACHED = r"(?i)connect(ion )?(error|timeout|attempts)|attempts to connect|not known|name resolution|certificate"
# An Azure deployment may be named after a model that reasons, and hold one that has no encrypted reasoning to give.
_NO_RESPONSES = (
    r"(?i)operation is unsupported|model (is )?not supported|not support.{0,30}responses"
    r"|encrypted content is not supported"
)
_TOO_MANY_TOOLS = r"(?i)'tools': array too long|at most \d+ function declarations|more than \d+ tools"


def lacks_responses(error: ModelError, endpoint: Endpoint) -> bool:
    """Return whether the error shows a proxy or a deployment that knows only Chat Completions."""
    if not endpoint.may_lack_responses or "deployment for this resource does not exist" in str(error):
        return False
    return error.status in _NO_SUCH_CALL or (
        error.status in _BAD_REQUEST and bool(re.search(_NO_RESPONSES, str(error)))
    )


def refuses_effort(error: ModelError) -> bool:
    """Return whether the model has no control for its effort, or not the level that was asked for."""
    return error.status in _BAD_REQUEST and bool(re.search(_NO_EFFORT, str(error)))


def refuses_credentials(error: ModelError) -> bool:
    """Return whether the key or token is bad or has expired, as opposed to a good one that may not use the model."""
    text = str(error)
    if re.search(_WRONG_REGION, text):
        return False
    if re.search(_BAD_KEY, text):
        return error.status in (400, 401, 403)
    return error.status in (401, 403) and not re.search(_NO_ACCESS, text)


def explain(error: ModelError, endpoint: Endpoint) -> str:
    """Return the error's reason without the key, and with what the user should do."""
    reason = without_key(str(error), endpoint.key)
    fix = _fix(error, endpoint)
    return f"{reason.rstrip('.')}. {fix}" if fix else reason


def about_limit(error: ModelError, endpoint: Endpoint) -> str:
    """Return the advice for a rate limit that `doctor` meets. A session just waits for one to pass."""
    if error.status != RATE_LIMITED:
        return ""
    return (
        f"The rate limit or the quota for this model{_in_region(endpoint)} is used up. Wait, or ask for a higher one."
    )


def _fix(error: ModelError, endpoint: Endpoint) -> str:
    provider = endpoint.provider or OWN_SERVER
    status = error.status
    text = str(error)
    if isinstance(error, SignInLapsed):
        return ""
    if status is None:
        return _about_connection(endpoint, text)
    if status == OUT_OF_CREDIT:
        return "The account's credit or quota is used up. Add to it, or choose another model."
    if status not in (*_BAD_REQUEST, 401, 403, 404):
        return ""
    if re.search(_TOO_MANY_TOOLS, text):
        return FEWER_TOOLS
    if re.search(_NO_TOOLS, text):
        return "Ramet's agent needs a model that can call tools. Choose another, or turn tool calls on in the server."
    if re.search(_WRONG_REGION, text):
        return f"The model is not offered{_in_region(endpoint) or ' where you are'}. {provider.region_fix}".rstrip()
    if re.search(_NEEDS_PROFILE, text):
        return f"Name its inference profile, such as bedrock/global.{endpoint.model} or bedrock/us.{endpoint.model}."
    if refuses_credentials(error):
        return provider.sign_in_fix if endpoint.signs_in else f"Check {endpoint.key_variable}."
    if status in (401, 403):
        return f"The account has no access to this model{_in_region(endpoint)}. {provider.access_fix}"
    if status == 404 or re.search(_UNKNOWN_MODEL, text):
        return _about_name(endpoint)
    return ""


def _about_name(endpoint: Endpoint) -> str:
    provider = endpoint.provider
    if provider is None:
        return "Check the model's name and the base URL."
    fix = provider.name_fix.format(model=endpoint.model)
    if provider in (BEDROCK, VERTEX) and endpoint.location.region:
        fix += f" It may not be offered{_in_region(endpoint)}. {provider.region_fix}"
    if provider is BEDROCK and endpoint.api != "messages":
        fix += " Models that have only the Converse API, such as Nova and Llama, cannot be used."
    if variable := endpoint.location.url_variable:
        fix += f" If the name is right, check {variable}."
    return fix


def _about_connection(endpoint: Endpoint, text: str) -> str:
    url = addresses.shown(endpoint.url)
    if endpoint.provider is None:
        return f"Is a server running at {url}?"
    if not re.search(_NOT_REACHED, text):
        return ""  # The server was reached, and its reply broke off.
    if endpoint.provider is OLLAMA:
        return f"Is Ollama running at {url}? Start it with `ollama serve`, or set OLLAMA_HOST."
    if variable := endpoint.location.url_variable:
        return f"Is a server running at {url}? Check {variable}."
    if region := endpoint.location.region:
        return (
            f"{url} cannot be reached. Check the network, and that {region} is a region. {endpoint.provider.region_fix}"
        )
    return f"{url} cannot be reached. Check the network and https_proxy."


def _in_region(endpoint: Endpoint) -> str:
    region = endpoint.location.region
    return f" in the region {region}" if region else ""
