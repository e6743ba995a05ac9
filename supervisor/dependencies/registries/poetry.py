"""Poetry's settings. A project names its own sources, and the user's files add a login and certificates to each."""

from pathlib import Path

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.documents import Table, table
from ramet.supervisor.dependencies.registries.handout import Handout, variable_name
from ramet.supervisor.dependencies.registries.pip import PYPI
from ramet.supervisor.dependencies.registries.tables import merged, read_toml, tables_in, text_at


def read(handout: Handout, checkout: Path) -> None:
    """Add the settings of the project's sources. Those of other repositories serve only to publish."""
    settings = merged(*map(read_toml, [*user_files.poetry(), checkout / "poetry.toml"]))
    sources = tables_in(table(read_toml(checkout / "pyproject.toml"), "tool", "poetry").get("source"))
    has_primary = any(source.get("priority", "primary") in ("primary", "default") for source in sources)
    if not has_primary or any("url" not in source for source in sources):
        handout.needs(*PYPI)
    for source in sources:
        if address := text_at(source, "url"):
            handout.needs(address)
            _read_source(handout, text_at(source, "name"), settings, checkout)
    # A sandbox cannot reach the keyring, and Poetry would wait for it.
    handout.variables |= {"POETRY_KEYRING_ENABLED": "false", "POETRY_NO_INTERACTION": "1"}


def _read_source(handout: Handout, name: str, settings: Table, checkout: Path) -> None:
    def variable(section: str, key: str) -> str:
        return variable_name(f"poetry.{section}.{name}.{key}")

    def value(section: str, key: str) -> str:
        return handout.environment.get(variable(section, key)) or text_at(table(settings, section, name), key)

    user, password = value("http-basic", "username"), value("http-basic", "password")
    if (user or password) and handout.login(user, password):
        handout.variables[variable("http-basic", "username")] = user
        handout.variables[variable("http-basic", "password")] = password
    for key in ("cert", "client-cert"):
        if path := value("certificates", key):
            handout.set(variable("certificates", key), handout.certificate(path, checkout))
