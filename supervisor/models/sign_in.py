"""Short-lived credentials from the clouds' own libraries, which are extras.

These libraries read files, run programs and make requests, and all of that blocks. So they run in a thread, which a
call that is cancelled or out of time leaves behind.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.log import keys
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.providers import AZURE, BEDROCK, VERTEX
from ramet.supervisor.models.wire import ModelError
from ramet.supervisor.text import one_line, span

SIGN_IN_SECONDS = 60
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """What one call is signed with. Only AWS has a key pair, and only Google a project."""

    token: str | None = field(repr=False)
    access_key: str = field(default="", repr=False)
    secret_key: str = field(default="", repr=False)
    project: str = ""


_Fetch = Callable[[], Credentials]


class SignIn:
    """Keeps the credentials of one endpoint fresh. The libraries renew them only when they are about to expire."""

    def __init__(self, endpoint: Endpoint) -> None:
        assert endpoint.provider
        self.latest: Credentials | None = None
        self._provider = endpoint.provider
        self._location = endpoint.location
        self._fetch: _Fetch | None = None
        self._one_at_a_time = trio.Lock()
        self._failure = ""
        self._failed_at = -math.inf

    async def fresh(self) -> Credentials:
        """Return credentials for a call. If there are none, the task pauses, so that the user can sign in."""
        asked_at = trio.current_time()
        async with self._one_at_a_time:
            # Calls that waited behind a failure share it, or a large session would take minutes to pause.
            if self._failed_at < asked_at and (credentials := await self._try()):
                self.latest = credentials
                return credentials
        reason = self._with_fix(self._failure)
        if self.latest:
            raise SignInLapsed(reason, transient=True)
        raise Unavailable(f"its model is not available: {reason}", cause=Cause.SETUP)

    def refused(self, error: ModelError) -> "SignInLapsed":
        """Forget credentials that the provider has refused, and return the error with which to try again.

        A library cannot tell when a token from a file or a variable expires, and never reads that file again.
        """
        self._fetch = None
        return SignInLapsed(self._with_fix(str(error)), transient=True)

    def _with_fix(self, failure: str) -> str:
        return f"signing in to {self._provider.name} failed: {failure.rstrip('.')}. {self._provider.sign_in_fix}"

    async def _try(self) -> Credentials | None:
        self._failure = f"there was no answer within {span(SIGN_IN_SECONDS)}"
        with trio.move_on_after(SIGN_IN_SECONDS):
            try:
                credentials = await trio.to_thread.run_sync(self._fetch_in_thread, abandon_on_cancel=True)
            except Exception as error:  # The libraries share no class of errors, and pass on those of many others.
                self._failure = one_line(str(error) or type(error).__name__, 300)
            else:
                keys.logins.update(secret for secret in (credentials.token, credentials.secret_key) if secret)
                return credentials
        # Starting afresh picks up a sign-in that the user has made since.
        self._fetch = None
        self._failed_at = trio.current_time()
        return None

    def _fetch_in_thread(self) -> Credentials:
        fetch = self._fetch  # Another call may be refused meanwhile, and forget it.
        if fetch is None:
            _quieten_libraries()
            fetch = _LIBRARIES[self._provider.name](self._location.region, self._location.project)
            self._fetch = fetch
        return fetch()


class SignInLapsed(ModelError):
    """Credentials were refused, or could not be renewed. The text already holds the fix."""


def _quieten_libraries() -> None:
    """Keep their warnings off the terminal, where Python would print them for want of a handler."""
    for name in ("azure", "msal", "botocore", "google"):
        logger = logging.getLogger(name)
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())


def _aws(region: str, _project: str) -> _Fetch:
    import boto3

    found = boto3.Session(region_name=region).get_credentials()
    if found is None:
        raise LookupError("no AWS credentials were found")

    def fetch() -> Credentials:
        frozen = found.get_frozen_credentials()
        return Credentials(token=frozen.token, access_key=frozen.access_key, secret_key=frozen.secret_key)

    return fetch


def _google(_region: str, project: str) -> _Fetch:
    import google.auth
    from google.auth.transport.requests import Request

    found, own_project = google.auth.default(scopes=[_GOOGLE_SCOPE])
    project = project or own_project or found.quota_project_id
    if not project:
        raise LookupError("the credentials name no project, and GOOGLE_CLOUD_PROJECT is not set")

    def fetch() -> Credentials:
        if not found.valid:
            found.refresh(Request())
        return Credentials(token=found.token, project=project)

    return fetch


def _azure(_region: str, _project: str) -> _Fetch:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    get_token = get_bearer_token_provider(DefaultAzureCredential(), _AZURE_SCOPE)
    return lambda: Credentials(token=get_token())


_LIBRARIES: dict[str, Callable[[str, str], _Fetch]] = {BEDROCK.name: _aws, VERTEX.name: _google, AZURE.name: _azure}
