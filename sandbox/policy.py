"""What a sandboxed process may see and change, stated once for both back ends."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

# Where Ramet's own files appear, whatever covers their real place.
FIXED = Path("/run/ramet")

# Relative to the home folder.
CREDENTIALS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki", ".terraform.d",
    ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".vault-token", ".gem/credentials",
    ".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties",
    ".cache/huggingface/token", ".local/share/keyrings", ".local/share/opencode", ".mozilla",
    ".claude", ".claude.json", ".codex", ".gemini", ".gitconfig", ".bash_history", ".zsh_history",
    "Library/Keychains", "Library/Cookies", "Library/Application Support/Google", "Library/Application Support/Firefox",
)  # fmt: skip
# Relative to the configuration folder.
CONFIG_CREDENTIALS = (
    "anthropic", "chromium", "gcloud", "gh", "git/config", "git/credentials", "glab-cli", "google-chrome", "op",
    "opencode", "ramet", "rclone",
)  # fmt: skip

_PASSED_VARIABLES = frozenset({
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "CI", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT",
    "PYENV_VERSION", "NVM_DIR", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "JAVA_HOME", "DEVELOPER_DIR",
    "SDKROOT", "LD_LIBRARY_PATH",
})  # fmt: skip
_NOTHING_INTERACTIVE = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


class Access(Enum):
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Mount:
    """`source` appears at `target`. A back end without mounts needs the two to be equal."""

    source: Path
    target: Path
    access: Access = Access.READ
    layer: Path | None = None  # an empty folder that takes the writes to a READ mount, where there is overlay support


@dataclass(frozen=True)
class Spec:
    """A process and its world. What is neither mounted nor hidden is read-only, and there is no network."""

    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    mounts: tuple[Mount, ...]
    hidden: tuple[Path, ...] = ()
    frozen: tuple[Path, ...] = ()  # exceptions within writable folders, for a back end without mounts


def credential_paths() -> tuple[Path, ...]:
    home = Path.home()
    configs = {home / ".config", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")}
    paths = [*(home / name for name in CREDENTIALS), *(top / name for top in configs for name in CONFIG_CREDENTIALS)]
    return tuple(sorted({path.resolve() for path in paths if os.path.exists(path)}))


def shared_folders() -> tuple[Path, ...]:
    """Where the host's programs keep their sockets and scratch files. No child sees these."""
    names = ("/run", "/var/run", "/tmp", "/var/tmp", tempfile.gettempdir())
    return tuple(sorted({Path(name).resolve() for name in names if os.path.isdir(name)}))


def tool_mounts() -> tuple[Mount, ...]:
    """Folders of the PATH, with their environments, that hiding the shared folders would take away."""
    shared = shared_folders()
    found = set()
    for entry in map(Path, os.get_exec_path()):
        whole = any(os.path.exists(entry.parent / sign) for sign in ("pyvenv.cfg", "conda-meta"))
        folder = entry.parent if whole else entry
        if within(folder, shared) and folder not in shared and os.path.isdir(folder):
            found.add(folder)
    return tuple(Mount(folder, folder) for folder in sorted(found))


def environment(temp: Path) -> dict[str, str]:
    """The allow-listed variables, with caches and scratch files sent to `temp`."""
    passed = {name: value for name, value in os.environ.items() if name in _PASSED_VARIABLES or name.startswith("LC_")}
    cache = temp / ".cache"
    private = {"TMPDIR": str(temp), "XDG_CACHE_HOME": str(cache), "npm_config_cache": str(cache / "npm")}
    return {"PATH": os.defpath, **passed, **_NOTHING_INTERACTIVE, **private}


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
