"""Reading which versions a lock file holds."""

import re
from collections.abc import Callable

from ramet.supervisor.dependencies.documents import decode, items, parse_json, parse_toml, string, table

_Versions = set[tuple[str, str]]

_MAX_BYTES = 32 << 20
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
# The entries are `name@1.0.0` since version 9 of the format, `/name@1.0.0` in 6, and `/name/1.0.0` before.
_PNPM_ENTRY = re.compile(r"^  ['\"]?/?((?:@[^/\s]+/)?[^@/\s'\"]+)[@/](\d[^\s:('\"_]*)\S*:(?: \{\})?$", re.MULTILINE)
_YARN_ENTRY = re.compile(r'^"?(@?[^@\s"]+)@.*:\n(?:  .*\n){0,3}?  version:? "?([^"\s]+)', re.MULTILINE)
_GO_ENTRY = re.compile(r"^(\S+) (v[^\s/]+) h1:", re.MULTILINE)


def locked_versions(tool: str, lock_text: bytes) -> frozenset[tuple[str, str]] | None:
    """Return the name and the version of each package in a tool's lock file, or None if that cannot be read."""
    read = _READERS.get(tool)
    if read is None or len(lock_text) > _MAX_BYTES:
        return None
    text = decode(lock_text)
    versions = None if _CONFLICT.search(text) else read(text)
    return None if versions is None else frozenset(versions)


def _toml(text: str) -> _Versions | None:
    lock = parse_toml(text)
    if lock is None:
        return None
    return {(string(package, "name"), string(package, "version")) for package in items(lock, "package")}


def _npm(text: str) -> _Versions | None:
    lock = parse_json(text)
    if lock is None:
        return None
    versions = set()
    for path, package in table(lock, "packages").items():
        if "node_modules/" in path and string(package, "version"):
            versions.add((path.rpartition("node_modules/")[2], string(package, "version")))
    nested = [] if "packages" in lock else [lock]  # the format of npm 6
    for parent in nested:
        for name, package in table(parent, "dependencies").items():
            versions.add((name, string(package, "version")))
            nested.append(package)
    return versions


def _pnpm(text: str) -> _Versions | None:
    return set(_PNPM_ENTRY.findall(text)) if "lockfileVersion" in text else None


def _yarn(text: str) -> _Versions | None:
    return set(_YARN_ENTRY.findall(text)) if "yarn lockfile v1" in text or "__metadata:" in text else None


def _go(text: str) -> _Versions:
    return set(_GO_ENTRY.findall(text))


_READERS: dict[str, Callable[[str], _Versions | None]] = {
    "uv": _toml,
    "poetry": _toml,
    "cargo": _toml,
    "npm": _npm,
    "pnpm": _pnpm,
    "yarn": _yarn,
    "go": _go,
}
