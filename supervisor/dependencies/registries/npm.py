"""Settings in npm's format, which pnpm and Yarn 1 read too. They become one file, in place of `~/.npmrc`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.documents import table
from ramet.supervisor.dependencies.registries.handout import Handout, from_base64
from ramet.supervisor.dependencies.registries.tables import read_yaml, text_at

Settings = dict[str, str]

PUBLIC_REGISTRY = "https://registry.npmjs.org"
_SECRETS = ("_authToken", "_auth", "_password", "key")
_FILES = ("cafile", "certfile", "keyfile")
_OF_REGISTRIES = (*_SECRETS, *_FILES, "registry", "username", "email", "always-auth", "strict-ssl", "ca", "cert")
# These change what is installed or locked, so an install without them would differ from the user's own.
_OF_RESOLUTION = (
    "auto-install-peers", "before", "ignore-scripts", "legacy-peer-deps", "min-release-age", "minimum-release-age",
    "node-linker", "omit-lockfile-registry-resolved", "replace-registry-host", "shamefully-hoist",
    "strict-peer-dependencies",
)  # fmt: skip
# Install scripts download headers and binaries from these.
_MIRROR = re.compile(r"disturl|.*[-_](mirror|binary[-_]site|binary[-_]host)")
_UNATTENDED = {
    "audit": "false",
    "fund": "false",
    "update_notifier": "false",
    "fetch_retries": "1",
    "fetch_retry_mintimeout": "1000",
    "fetch_retry_maxtimeout": "2000",
}


def read(handout: Handout, checkout: Path) -> None:
    """Add npm's settings."""
    hand_out(handout, checkout, user=read_files(user_files.npm()), project=read_files([checkout / ".npmrc"]))


def read_for_pnpm(handout: Handout, checkout: Path) -> None:
    """Add pnpm's settings."""
    project = read_files([checkout / ".npmrc"])
    workspace = read_yaml(checkout / "pnpm-workspace.yaml")
    registries = {"default": text_at(workspace, "registry")} | table(workspace, "registries")
    for scope in registries:
        if address := text_at(registries, scope):
            project["registry" if scope == "default" else f"{scope}:registry"] = address
    hand_out(handout, checkout, user=read_files([*user_files.pnpm(), *user_files.npm()]), project=project)

    # From version 11, pnpm reads variables only under its own name.
    for name, value in list(handout.variables.items()):
        if name.startswith("npm_config_"):
            handout.set(f"p{name}", value)
    for name, value in handout.variables_with("PNPM_CONFIG_").items():
        if name.lower() == "registry":
            handout.set("pnpm_config_registry", handout.addresses(value))
            handout.needs(value)


def hand_out(
    handout: Handout, checkout: Path, *, user: Settings, project: Settings, public: Iterable[str] = (PUBLIC_REGISTRY,)
) -> None:
    """Add the user's settings and variables, and the registries of the project, whose file git may ignore."""
    of_project = {key: value for key, value in project.items() if _kind(key) in _OF_REGISTRIES}
    for key, value in of_project.items():
        handout.pass_variables_in(key, is_secret=False)
        handout.pass_variables_in(value, is_secret=_kind(key) in _SECRETS)

    from_variables = {_key_of(name): value for name, value in handout.variables_with("NPM_CONFIG_").items()}
    settings = {
        handout.expand(key): handout.expand(value)
        for key, value in (user | of_project | from_variables).items()
        if _kind(key) in (*_OF_REGISTRIES, *_OF_RESOLUTION) or _MIRROR.fullmatch(key)
    }
    if not settings.get("registry"):
        handout.needs(*public)
    handout.needs(*(value for key, value in settings.items() if _kind(key) == "registry" or _MIRROR.fullmatch(key)))

    allowed = {key: value for key in settings if (value := _allowed_value(handout, key, settings, checkout))}
    # pnpm and Yarn miss some ways of naming an authority, but not this one.
    if authorities := allowed.pop("ca", ""):
        allowed.setdefault("cafile", handout.file("npm-authorities.pem", authorities))
    handout.set("npm_config_cafile", allowed.get("cafile", ""))
    for key in allowed.keys() & from_variables.keys():
        # A variable outranks the tree's own file, which the user's file does not.
        if re.fullmatch(r"[a-z-]+", key):
            handout.set(f"npm_config_{key.replace('-', '_')}", allowed[key])
    lines = [f"{key}={json.dumps(value, ensure_ascii=False)}\n" for key, value in allowed.items()]
    # Under `install` all three tools add to this file.
    earlier = handout.files.get("npmrc", "")
    handout.set("npm_config_userconfig", handout.file("npmrc", "".join(lines) + earlier))
    handout.variables |= {f"npm_config_{name}": value for name, value in _UNATTENDED.items()}
    _read_for_corepack(handout)


def read_files(paths: Iterable[Path]) -> Settings:
    """Return the settings in files of npm's format, of which the last is the strongest."""
    settings: Settings = {}
    for path in paths:
        for line in user_files.text_of(path).splitlines():
            key, equals, value = (part.strip() for part in line.partition("="))
            if not equals or key.startswith(("#", ";")):
                continue
            if key == "ca[]":
                settings["ca"] = f"{settings.get('ca', '')}{unquoted(value)}\n"
            else:
                settings[unquoted(key)] = unquoted(value)
    return settings


def unquoted(value: str) -> str:
    """Return a value without its quotes, or without the comment that follows it."""
    if re.fullmatch(r"'.*'", value):
        return value[1:-1]
    if re.fullmatch(r'".*"', value):
        try:
            return str(json.loads(value))
        except ValueError:
            return value
    before_comment = re.split(r"(?<!\\)[;#]", value)[0]
    return re.sub(r"\\([;#\\])", r"\1", before_comment).strip()


def _allowed_value(handout: Handout, key: str, settings: Settings, checkout: Path) -> str:
    """Return a setting's value as the install may have it, or nothing."""
    kind, value = _kind(key), settings[key]
    if kind in _FILES:
        return handout.certificate(value, checkout)
    if kind == "key":
        return handout.private_key(value)
    if kind == "username":
        return value if handout.credentials else ""
    if kind == "_auth":
        user, _, password = from_base64(value).partition(":")
        handout.login(user, password)
    if kind == "_password":
        user = settings.get(key.removesuffix("_password") + "username", "")
        handout.login(user, from_base64(value))
    if kind in _SECRETS:
        return handout.secret(value)
    return handout.addresses(value)


def _read_for_corepack(handout: Handout) -> None:
    """Add the settings with which Corepack downloads the version of pnpm or Yarn that a project names."""
    given = handout.variables_with("COREPACK_NPM_")
    handout.set("COREPACK_NPM_REGISTRY", handout.addresses(given.get("REGISTRY", "")))
    handout.set("COREPACK_NPM_TOKEN", handout.secret(given.get("TOKEN", "")))
    if "PASSWORD" in given and handout.login(given.get("USERNAME", ""), given["PASSWORD"]):
        handout.set("COREPACK_NPM_USERNAME", given.get("USERNAME", ""))
        handout.set("COREPACK_NPM_PASSWORD", given["PASSWORD"])
    handout.variables |= {"COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}


def _kind(key: str) -> str:
    """Return a setting's name without the scope or the registry to which it applies."""
    return key.rpartition(":")[2]


def _key_of(name: str) -> str:
    """Return the setting that the variable `npm_config_<name>` stands for."""
    if name.startswith("//"):
        return name
    return re.sub(r"(?!^)_", "-", name).lower().replace("_authtoken", "_authToken")
