"""What is gathered for an install. Every secret passes through here, so that it is both known and can be withheld."""

import base64
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote, urlsplit

from ramet.sandbox.policy import credential_paths, within
from ramet.supervisor.dependencies.secret_files import URL_LOGIN, without_logins
from ramet.supervisor.dependencies.user_files import text_of
from ramet.supervisor.log import keys

# A shorter secret is handed out but not looked for, since ordinary text would hold it by chance.
_SHORTEST_SECRET = 8
# Some registries take the token as the user's name, with one of these as the password.
_NO_PASSWORD = ("", "x-oauth-basic")
# npm writes `${NAME?}` for a variable that may be unset, and Yarn `${NAME:-fallback}` or `${NAME-fallback}`.
_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?:\?|:?-(?P<fallback>[^}]*))?\}")
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:]+")


class Handout:
    """The variables and files for an install, with the hosts that they name and the secrets that they could hold."""

    def __init__(self, folder: Path, *, credentials: bool) -> None:
        self.folder = folder
        self.credentials = credentials
        self.variables: dict[str, str] = {}
        self.files: dict[str, str] = {}
        self.hosts: dict[str, None] = {}  # in order
        self.secrets: set[str] = set()
        self.logins: dict[str, tuple[str, str]] = {}  # a user and a password for each host, for the netrc file
        provider_keys = {os.environ.get(name, "").strip() for name in keys.KEY_VARIABLES} | keys.logins
        self._provider_keys = {key for key in provider_keys if len(key) >= keys.SHORTEST_SECRET}
        # The user's variables, without any that holds a model provider's key.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name not in keys.KEY_VARIABLES and not self._holds_provider_key(value)
        }

    def secret(self, value: str) -> str:
        """Note a secret. Return it if it may be handed out, and otherwise nothing."""
        if self._holds_provider_key(value + from_base64(value)):
            return ""
        for form in (value, value.removeprefix("Bearer ").removeprefix("Basic ")):
            if len(form) >= _SHORTEST_SECRET:
                self.secrets |= {form, quote(form, safe=""), quote_plus(form), to_base64(form)}
        return value if self.credentials else ""

    def login(self, user: str, password: str) -> bool:
        """Note a user's name and password, and return whether they may be handed out."""
        if self._holds_provider_key(f"{user}:{password}"):
            return False
        if password not in _NO_PASSWORD:
            self.secret(password)
        elif re.search(r"\d", user):  # a name such as `oauth` or `__token__` is no secret
            self.secret(user)
        self.secret(to_base64(f"{user}:{password}"))
        return self.credentials

    def addresses(self, text: str) -> str:
        """Note the logins in the addresses of a text. Return it with them if they may be handed out, or without."""
        allowed = True
        for match in URL_LOGIN.finditer(text):
            user, _, password = match["login"].partition(":")
            allowed &= self.login(unquote(user), unquote(password))
            if password not in _NO_PASSWORD:
                self.secret(password)  # as the user encoded it
        return text if allowed else without_logins(text)

    def needs(self, *addresses: str) -> None:
        """Note the hosts of the registries at these addresses. One that is not on the web is skipped."""
        for address in addresses:
            try:
                parts = urlsplit(without_logins(address.strip()))
                host, port = parts.hostname or "", parts.port
            except ValueError:
                continue
            if parts.scheme.rpartition("+")[2] in ("http", "https") and _HOST.fullmatch(host):
                name = f"[{host}]" if ":" in host else host
                self.hosts[name if port in (None, 80, 443) else f"{name}:{port}"] = None

    def file(self, name: str, text: str) -> str:
        """Add a file, and return the path at which the install finds it."""
        self.files[name] = text
        return str(self.folder / name)

    def certificate(self, path: str, relative_to: Path) -> str:
        """Add a copy of a file of certificates, since the sandbox may hide it. Return the path to use, or nothing.

        A client's private key is a secret. What is no readable file, such as a folder, keeps its path.
        """
        source = relative_to / os.path.expanduser(path)
        text = text_of(source)
        if "-----BEGIN" not in text:
            return path
        if "PRIVATE KEY-----" in text:
            # A project's file could name any key, such as one in ~/.ssh.
            is_unrelated = within(source.resolve(), credential_paths())
            if is_unrelated or not self.private_key(text):
                return ""
        return self.file(f"certificate-{len(self.files)}.pem", text)

    def private_key(self, text: str) -> str:
        """Note the keys in a text in PEM format. Return it if it may be handed out, and otherwise nothing."""
        for body in re.findall(r"BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END", text.replace("\\n", "\n"), re.DOTALL):
            # The first line is much the same in all keys of a kind.
            self.secrets.update(re.findall(r"[A-Za-z0-9+/]{64}", body)[1:2])
        return text if self.credentials else ""

    def set(self, name: str, value: str) -> None:
        """Set a variable, unless the value is empty."""
        if value:
            self.variables[name] = value

    def expand(self, text: str) -> str:
        """Return a setting with each `${NAME}` replaced by the user's variable."""
        return _VARIABLE.sub(lambda match: self.environment.get(match["name"]) or match["fallback"] or "", text)

    def pass_variables_in(self, setting: str, *, is_secret: bool) -> None:
        """Pass on the variables that a setting of the project names, since the tool reads the tree's own copy of it.

        A secret that is withheld is set to nothing, because Yarn and pnpm refuse a file that names an unset variable.
        """
        self.addresses(self.expand(setting))
        logins = " ".join(match["login"] for match in URL_LOGIN.finditer(setting))
        for match in _VARIABLE.finditer(setting):
            name = match["name"]
            if name not in self.environment:
                continue
            value = self.environment[name]
            is_users_name = f"{match[0]}:$" in logins
            if is_secret or (match[0] in logins and not is_users_name):
                self.variables[name] = self.secret(value)
            elif is_users_name:
                self.variables[name] = value if self.credentials else ""
            else:
                self.variables.setdefault(name, self.addresses(value))

    def variables_with(self, prefix: str) -> Mapping[str, str]:
        """Return the user's variables that begin with `prefix` and are not empty, by the rest of their names."""
        return {
            name[len(prefix) :]: value
            for name, value in self.environment.items()
            if name.upper().startswith(prefix) and value
        }

    def _holds_provider_key(self, text: str) -> bool:
        return any(key in text for key in self._provider_keys)


def to_base64(text: str) -> str:
    """Return a text as HTTP's basic authentication encodes it."""
    return base64.b64encode(text.encode(errors="replace")).decode()


def from_base64(text: str) -> str:
    """Return the text that was encoded, or nothing if this is not base64."""
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return ""


def variable_name(name: str) -> str:
    """Return a registry's name as uv, Poetry and Cargo write it in the name of a variable."""
    return re.sub(r"[^A-Z0-9]", "_", name.upper())
