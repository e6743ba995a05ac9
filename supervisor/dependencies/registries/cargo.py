"""Cargo's settings. Registries and their tokens become variables.

No variable can replace a source, so Cargo reads `[source]` from the user's own file, as the sandbox shows it.
"""

from pathlib import Path

from ramet.supervisor.dependencies import user_files
from ramet.supervisor.dependencies.documents import Table, table
from ramet.supervisor.dependencies.registries.handout import Handout, variable_name
from ramet.supervisor.dependencies.registries.tables import from_the_top, merged, read_toml, text_at

_CRATES_IO = ("https://index.crates.io", "https://static.crates.io")


def read(handout: Handout, checkout: Path) -> None:
    """Add Cargo's settings. The token for crates.io serves only to publish, and stays behind."""
    in_folders = [folder / ".cargo" / name for folder in from_the_top(checkout) for name in ("config.toml", "config")]
    settings = merged(*map(read_toml, [*user_files.cargo(), *in_folders, *user_files.cargo_credentials()]))

    registries = {}
    for name in table(settings, "registries"):
        for key in ("index", "token"):
            registries[variable_name(f"{name}.{key}")] = text_at(table(settings, "registries", name), key)
    registries |= handout.variables_with("CARGO_REGISTRIES_")

    _note_default_source(handout, table(settings, "source"))
    for key, index in registries.items():
        if key.endswith("_INDEX") and index:
            name = key.removesuffix("_INDEX")
            _add_registry(handout, name, index, token=registries.get(f"{name}_TOKEN", ""))

    authorities = handout.environment.get("CARGO_HTTP_CAINFO") or text_at(table(settings, "http"), "cainfo")
    if authorities:
        handout.set("CARGO_HTTP_CAINFO", handout.certificate(authorities, checkout))
    handout.variables |= {"CARGO_NET_RETRY": "1", "CARGO_TERM_PROGRESS_WHEN": "never"}


def _add_registry(handout: Handout, name: str, index: str, *, token: str) -> None:
    handout.needs(index)
    handout.set(f"CARGO_REGISTRIES_{name}_INDEX", handout.addresses(index))
    if handout.secret(token):
        handout.set(f"CARGO_REGISTRIES_{name}_TOKEN", token)
        handout.set(f"CARGO_REGISTRIES_{name}_CREDENTIAL_PROVIDER", "cargo:token")


def _note_default_source(handout: Handout, sources: Table) -> None:
    """Note the hosts of crates.io, or of the source that replaces it."""
    name = "crates-io"
    for _ in sources:  # a chain is no longer than this, unless it is a loop
        name = text_at(table(sources, name), "replace-with") or name
    if name == "crates-io":
        handout.needs(*_CRATES_IO)
    else:
        handout.needs(text_at(table(sources, name), "registry"))
