"""Yarn's settings. Version 1 reads `.npmrc` and `.yarnrc`, and later versions read only `.yarnrc.yml`.

The later ones refuse a `YARN_*` variable that they do not know, so version 1 gets its settings under npm's names.
"""

import json
import os
import re
from pathlib import Path

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.documents import Table, table
from ramet.supervisor.dependencies.registries import npm
from ramet.supervisor.dependencies.registries.handout import Handout, from_base64
from ramet.supervisor.dependencies.registries.tables import from_the_top, merged, read_assignments, read_yaml, text_at

_PUBLIC_REGISTRY = "https://registry.yarnpkg.com"
_SECRETS = ("npmAuthToken", "npmAuthIdent")
_FILES = ("caFilePath", "httpsCaFilePath", "httpsCertFilePath", "httpsKeyFilePath")
_PLAIN = (*_SECRETS, *_FILES, "npmRegistryServer", "npmAlwaysAuth", "enableStrictSsl", "unsafeHttpWhitelist")
# Each of these holds plain settings for several scopes or hosts. No variable can set them.
_NESTED = ("npmScopes", "npmRegistries", "networkSettings")
# Version managers look in the home folder, unless these say where else.
_VERSION_MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_CONFIG_DIR": ".config/mise",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}


def read(handout: Handout, checkout: Path) -> None:
    """Add the settings of the Yarn that the project uses."""
    handout.variables |= {"YARN_ENABLE_TELEMETRY": "false", "YARN_HTTP_RETRY": "1"}
    is_modern = _is_modern(checkout)
    _read_classic(handout, checkout, public=() if is_modern else (_PUBLIC_REGISTRY, npm.PUBLIC_REGISTRY))
    if is_modern:
        _read_modern(handout, checkout)


def _is_modern(checkout: Path) -> bool:
    return (
        os.path.exists(checkout / ".yarnrc.yml")
        or "\n__metadata:" in user_files.text_of(checkout / "yarn.lock")
        or bool(re.search(r'"packageManager"\s*:\s*"yarn@(?!1\.)', user_files.text_of(checkout / "package.json")))
    )


def _read_classic(handout: Handout, checkout: Path, public: tuple[str, ...]) -> None:
    user = npm.read_files(user_files.npm()) | _read_yarnrc(Path.home() / ".yarnrc")
    project: npm.Settings = {}
    for folder in from_the_top(checkout):
        if folder != Path.home():
            project |= npm.read_files([folder / ".npmrc"]) | _read_yarnrc(folder / ".yarnrc")
    registry = handout.environment.get("YARN_REGISTRY")
    if registry:
        project["registry"] = registry
    npm.hand_out(handout, checkout, user=user, project=project, public=public)
    if registry:
        handout.set("npm_config_registry", handout.addresses(registry))
    with_no_update_check = handout.files["npmrc"] + "disable-self-update-check=true\n"
    handout.file("npmrc", with_no_update_check)


def _read_yarnrc(path: Path) -> npm.Settings:
    lines = re.findall(r'^("[^"\n]+"|[^\s#"]+)[ \t]+(\S.*?)\s*$', user_files.text_of(path), re.MULTILINE)
    return {npm.unquoted(key): npm.unquoted(value) for key, value in lines}


def _read_modern(handout: Handout, checkout: Path) -> None:
    for name, value in read_assignments(checkout / ".env.yarn").items():
        handout.environment.setdefault(name, npm.unquoted(value))
    folders = [Path.home(), *(folder for folder in from_the_top(checkout) if folder != Path.home())]
    files = [read_yaml(folder / ".yarnrc.yml") for folder in folders]
    for file in files[1:]:
        for group in _groups(file):
            for key in _PLAIN:
                handout.pass_variables_in(text_at(group, key), is_secret=key in _SECRETS)

    in_files = merged(*files)
    in_variables = {key: handout.environment.get(_variable(key), "") for key in _PLAIN}
    from_files = _allowed(handout, in_files, checkout)
    from_variables = _allowed(handout, in_variables, checkout)
    if "npmRegistryServer" not in from_files | from_variables:
        handout.needs(_PUBLIC_REGISTRY)
    for key in _NESTED:
        for name in table(in_files, key):
            if group := _allowed(handout, table(in_files, key, name), checkout):
                from_files.setdefault(key, {})[handout.expand(name)] = group

    handout.variables |= {_variable(key): value for key, value in from_variables.items()}
    if from_files:
        _move_home(handout, from_files)


def _groups(file: Table) -> list[Table]:
    """Return each table of plain settings in a file."""
    return [file, *(table(file, key, name) for key in _NESTED for name in table(file, key))]


def _allowed(handout: Handout, group: Table, checkout: Path) -> Table:
    """Return the plain settings of a table, as the install may have them."""
    allowed: Table = {}
    for key in _PLAIN:
        value = handout.expand(text_at(group, key))
        if not value:
            continue
        if key == "npmAuthIdent":
            user, _, password = (value if ":" in value else from_base64(value)).partition(":")
            handout.login(user, password)
        if key == "npmRegistryServer":
            handout.needs(value)

        if key in _SECRETS:
            allowed[key] = handout.secret(value)
        elif key in _FILES:
            allowed[key] = handout.certificate(value, checkout)
        else:
            allowed[key] = handout.addresses(value)
    if isinstance(group.get("unsafeHttpWhitelist"), list):
        allowed["unsafeHttpWhitelist"] = [host for host in group["unsafeHttpWhitelist"] if isinstance(host, str)]
    return {key: value for key, value in allowed.items() if value}


def _move_home(handout: Handout, settings: Table) -> None:
    """Give Yarn a home folder with these settings, as no variable names the user's file without hiding the tree's."""
    handout.file(".yarnrc.yml", json.dumps(settings, indent=2))
    handout.set("HOME", str(handout.folder))
    for name, usual in _VERSION_MANAGERS.items():
        place = handout.environment.get(name) or str(Path.home() / usual)
        if os.path.isdir(place):
            handout.set(name, place)


def _variable(key: str) -> str:
    return "YARN_" + re.sub(r"(?=[A-Z])", "_", key).upper()
