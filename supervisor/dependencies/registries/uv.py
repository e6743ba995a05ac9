"""uv's settings.

`UV_CONFIG_FILE` would switch off the tree's own settings, so the user's indexes become the system's file, which is the
weakest. A sandbox may show the same indexes without their logins, so the logins travel apart from them.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import tomli_w

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.documents import Table, items, table
from ramet.supervisor.dependencies.registries.handout import Handout, variable_name
from ramet.supervisor.dependencies.registries.pip import PYPI
from ramet.supervisor.dependencies.registries.tables import read_assignments, read_toml, tables_in, text_at
from ramet.supervisor.dependencies.secret_files import URL_LOGIN, without_logins

_ADDRESSES = ("index-url", "extra-index-url", "find-links")
_OTHERS = ("index-strategy", "no-index", "allow-insecure-host", "native-tls", "system-certs", "exclude-newer")
_ADDRESS_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_OTHER_VARIABLES = (
    "UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_EXCLUDE_NEWER", "UV_HTTP_TIMEOUT",
    "UV_PYTHON_INSTALL_MIRROR",
)  # fmt: skip


def read(handout: Handout, checkout: Path) -> None:
    """Add uv's settings."""
    user: Table = {}
    for path in user_files.uv():
        user = _combined(user, read_toml(path))
    project = _combined(table(read_toml(checkout / "pyproject.toml"), "tool", "uv"), read_toml(checkout / "uv.toml"))
    if user:
        handout.file("uv/uv.toml", without_logins(tomli_w.dumps(user)))
        handout.set("XDG_CONFIG_DIRS", os.pathsep.join(map(str, [handout.folder, *user_files.config_dirs()])))

    for name in (*_ADDRESS_VARIABLES, *_OTHER_VARIABLES):
        handout.set(name, handout.addresses(handout.environment.get(name, "")))
    if certificate := handout.environment.get("SSL_CLIENT_CERT"):
        handout.set("SSL_CLIENT_CERT", handout.certificate(certificate, checkout))
    handout.variables |= {"UV_HTTP_RETRIES": "1", "UV_NO_PROGRESS": "1"}

    indexes = _indexes(handout, _combined(user, project))
    if not any(index.get("default") for index in indexes):
        handout.needs(*PYPI)
    for index in indexes:
        handout.needs(text_at(index, "url"))
        _read_login(handout, index)
    _read_store(handout)


def made_environment(checkout: Path) -> bool:
    """Return whether uv made a virtual environment in the project's folder."""
    return any("uv" in read_assignments(path) for path in checkout.glob("*/pyvenv.cfg"))


def _combined(weaker: Table, stronger: Table) -> Table:
    """Return the settings of two files that concern indexes. As in uv, lists are joined, the stronger one first."""
    combined = dict(weaker)
    for key in ("index", *_ADDRESSES, *_OTHERS):
        if isinstance(stronger.get(key), list) and isinstance(weaker.get(key), list):
            combined[key] = stronger[key] + weaker[key]
        elif key in stronger:
            combined[key] = stronger[key]
    return combined


def _indexes(handout: Handout, settings: Table) -> list[Table]:
    """Return each index that the variables and the settings name, in the form of an `[[index]]` table."""
    indexes: list[Table] = []
    for variable in _ADDRESS_VARIABLES:
        for entry in re.findall(r"[^\s,]+", handout.environment.get(variable, "")):
            named = re.fullmatch(r"([\w.-]+)=(.*)", entry)
            name, address = named.groups() if named else ("", entry)
            indexes.append({"name": name, "url": address, "default": variable in _ADDRESS_VARIABLES[:2]})
    indexes += tables_in(settings.get("index"))
    for key in _ADDRESSES:
        for address in items(settings, key):
            indexes.append({"url": address, "default": key == "index-url"})
    return indexes


def _read_login(handout: Handout, index: Table) -> None:
    """Add an index's login, from the variables for its name or from its address."""
    address, name = text_at(index, "url"), text_at(index, "name")
    handout.addresses(address)
    user, password = "", ""
    if in_address := URL_LOGIN.search(address):
        user, _, password = map(unquote, in_address["login"].partition(":"))
    prefix = f"UV_INDEX_{variable_name(name)}"
    user = handout.environment.get(f"{prefix}_USERNAME", user)
    password = handout.environment.get(f"{prefix}_PASSWORD", password)
    if not (user or password) or not handout.login(user, password):
        return
    if name:
        handout.set(f"{prefix}_USERNAME", user)
        handout.set(f"{prefix}_PASSWORD", password)
    else:
        handout.logins.setdefault(_host(address), (user, password))


def _read_store(handout: Handout) -> None:
    """Add what `uv auth login` stored for the hosts of the indexes."""
    needed = {_host(f"//{host}") for host in handout.hosts}
    kept = []
    for entry in tables_in(read_toml(user_files.uv_credentials()).get("credential")):
        service = text_at(entry, "service")
        # A login for PyPI itself serves only to publish.
        if _host(service) not in needed or service.startswith(PYPI):
            continue
        if handout.login(text_at(entry, "username"), text_at(entry, "password") or text_at(entry, "token")):
            kept.append(entry)
    if kept:
        handout.file("credentials.toml", tomli_w.dumps({"credential": kept}))
        handout.set("UV_CREDENTIALS_DIR", str(handout.folder))


def _host(address: str) -> str:
    found = re.search(r"//([^/:]*)", without_logins(address))
    return found[1].lower() if found else ""
