"""What a sandboxed process may see and change, stated once for both back ends."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path

from ramet.sandbox.aliases import aliases
from ramet.sandbox.darwin import user_folders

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
    ".yarnrc", ".yarnrc.yml", ".bundle/config", ".composer/auth.json", ".s3cfg", ".boto", ".databrickscfg", ".pulumi",
    ".cache/huggingface/stored_tokens", ".local/share/uv/credentials", ".Xauthority", ".psql_history",
    ".ray", ".ollama/id_ed25519",
    "Library/Application Support/pypoetry/auth.toml", "Library/Application Support/sops",
)  # fmt: skip
# Relative to the configuration folder.
CONFIG_CREDENTIALS = (
    "anthropic", "chromium", "gcloud", "gh", "git/config", "git/credentials", "glab-cli", "google-chrome", "op",
    "opencode", "ramet", "rclone", "doctl", "github-copilot", "hub", "pypoetry/auth.toml", "sops",
    "containers/auth.json",
)  # fmt: skip
# Only root can read these, but then its children could too.
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private")
# Relative to the folder that each variable names, if it is set.
_MOVED_CREDENTIALS = {
    "CARGO_HOME": ("credentials", "credentials.toml"),
    "CLAUDE_CONFIG_DIR": (".",),
    "CODEX_HOME": (".",),
    "GEMINI_CLI_HOME": (".gemini",),
    "XDG_DATA_HOME": ("opencode",),
    "CLOUDSDK_CONFIG": (".",),
    "AZURE_CONFIG_DIR": (".",),
}
# Each names a file with which a cloud's library signs in.
_CREDENTIAL_FILE_VARIABLES = (
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CLIENT_CERTIFICATE_PATH",
    "AZURE_FEDERATED_TOKEN_FILE",
)  # fmt: skip

_PASSED_VARIABLES = frozenset({
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "CI", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT",
    "PYENV_VERSION", "NVM_DIR", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "JAVA_HOME", "DEVELOPER_DIR",
    "SDKROOT", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "PNPM_HOME", "PKG_CONFIG_PATH",
})  # fmt: skip
# Each is listed by its name, since a prefix such as MISE_ would also pass tokens.
_VERSION_MANAGER_VARIABLES = frozenset({
    "NVM_BIN", "NVM_INC", "FNM_DIR", "VOLTA_HOME", "VOLTA_FEATURE_PNPM", "COREPACK_HOME", "COREPACK_ENABLE_STRICT",
    "COREPACK_ENABLE_AUTO_PIN", "COREPACK_DEFAULT_TO_LATEST", "ASDF_DIR", "ASDF_DATA_DIR", "ASDF_CONFIG_FILE",
    "MISE_DATA_DIR", "MISE_CONFIG_DIR", "MISE_GLOBAL_CONFIG_FILE", "MISE_ENV", "RBENV_ROOT", "RBENV_VERSION",
    "GEM_HOME", "GEM_PATH", "SDKMAN_DIR", "SDKMAN_CANDIDATES_DIR", "MAVEN_HOME", "GRADLE_HOME", "RUSTUP_TOOLCHAIN",
    "MISE_STATE_DIR", "MISE_TRUSTED_CONFIG_PATHS", "GOTOOLCHAIN", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON",
    "UV_PYTHON_INSTALL_DIR",
})  # fmt: skip
_PASSED_PATTERN = re.compile(r"LC_.*|(ASDF|MISE)_\w+_VERSION")
# A tool's own variable, the general one from which it would work its folder out, and the folder's path in that one.
_XDG_FOLDERS = (
    ("MISE_DATA_DIR", "XDG_DATA_HOME", "mise"),
    ("MISE_CONFIG_DIR", "XDG_CONFIG_HOME", "mise"),
    ("MISE_STATE_DIR", "XDG_STATE_HOME", "mise"),
    ("UV_PYTHON_INSTALL_DIR", "XDG_DATA_HOME", "uv/python"),
)
# The programs in a `bin` beside one of these need the rest of that folder.
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta", "lib/node_modules")
_NOTHING_INTERACTIVE = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


class Access(Enum):
    """What a sandbox may do with the files of a mount."""

    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Mount:
    """A host path `source` that appears at `target`. A back end without mounts needs the two to be equal."""

    source: Path
    target: Path
    access: Access = Access.READ
    # An empty folder that takes the writes to a READ mount, where there is overlay support.
    layer: Path | None = None
    # A folder that takes those writes instead. Without `layer`, its files are shown and new writes are thrown away.
    upper: Path | None = None
    # With `layer`: read-only folders that lie over `source`, the lowest first.
    above: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Spec:
    """A command to run, and all that it may reach.

    What is neither mounted nor hidden is read-only, and by default there is no network.
    """

    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    mounts: tuple[Mount, ...]
    hidden: tuple[Path, ...] = ()
    frozen: tuple[Path, ...] = ()  # exceptions within writable folders, for a back end without mounts
    read_only: Path | None = None  # a mount that is read-only after all
    sockets: tuple[Path, ...] = ()  # where the host's Unix sockets may be used
    ports: tuple[int, ...] = ()  # loopback ports that lead out: to Ramet with mounts, and otherwise to the host
    whole_network: bool = False
    max_tasks: int | None = None  # processes and threads, past which no more can be made
    setup_fd: int | None = None  # set by `launch`: a back end with mounts reads a byte from it once they are all made


def credential_paths(passed_on: Collection[str] = ()) -> tuple[Path, ...]:
    """Return the files and folders on this machine that are known to hold the user's credentials.

    A file is not among them only because a variable names it that the user has `passed_on` to children.
    """
    home = Path.home()
    paths = [home / name for name in CREDENTIALS]
    for config in {home / ".config", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")}:
        paths += [config / name for name in CONFIG_CREDENTIALS]
    for variable, names in _MOVED_CREDENTIALS.items():
        if folder := os.environ.get(variable):
            paths += [Path(folder, name) for name in names]
    # Such a variable is often set to /dev/null, which must stay in reach.
    variables = [variable for variable in _CREDENTIAL_FILE_VARIABLES if variable not in passed_on]
    named_files = [os.path.expanduser(os.environ.get(variable, "")) for variable in variables]
    paths += [Path(name) for name in named_files if os.path.isfile(name)]
    paths += [Path(name) for name in SYSTEM_CREDENTIALS if os.access(name, os.R_OK)]
    return tuple(sorted({path.resolve() for path in paths if os.path.exists(path)}))


def shared_folders() -> tuple[Path, ...]:
    """Return where the host's programs keep their sockets and scratch files. No child sees these."""
    names = ("/run", "/var/run", "/tmp", "/var/tmp", tempfile.gettempdir())
    existing = {_real_path(name) for name in names if os.path.isdir(name)}
    return tuple(sorted({*existing, *user_folders()}))


@cache
def _real_path(system_folder: str) -> Path:
    return Path(system_folder).resolve()


def unseen_paths(hidden: Iterable[Path] = (), replaced: Iterable[Path] = ()) -> set[Path]:
    """Return all that a sandbox masks: the shared folders, the `hidden` paths, and every other path to either.

    A `replaced` folder has something else mounted over it, so only the other paths to it need a mask.
    """
    shared = shared_folders()
    secret = tuple(hidden)
    # Containers are often given their tools from a part of one of these, so such parts stay in view.
    return {*shared, *secret, *aliases(secret), *aliases([*shared, *replaced], parts=False)}


def search_path() -> list[str]:
    """Return the folders of the user's PATH. One that is reached by a link in a shared folder gets its real path.

    fnm puts such a link under /run or /tmp for each shell, and removes it later.
    """
    shared = shared_folders()
    return [os.path.realpath(entry) if within(Path(entry), shared) else entry for entry in os.get_exec_path()]


def tool_mounts() -> tuple[Mount, ...]:
    """Return mounts for the folders of the PATH, with their environments, that lie in a hidden shared folder."""
    shared = unseen_paths()
    found = set()
    for entry in map(Path, search_path()):
        in_environment = any(os.path.exists(entry.parent / marker) for marker in _ENVIRONMENT_MARKERS)
        folder = entry.parent if in_environment and entry.parent not in shared else entry
        if within(folder, shared) and folder not in shared and os.path.isdir(folder):
            found.add(folder)
    return tuple(Mount(folder, folder) for folder in sorted(found))


def resolver_mounts() -> tuple[Mount, ...]:
    """Return a mount for the file that names the DNS servers, if it is hidden. With systemd it links into /run."""
    real = Path("/etc/resolv.conf").resolve()
    if real.is_file() and within(real, unseen_paths()):
        return (Mount(real, real),)
    return ()


def environment(temp: Path) -> dict[str, str]:
    """Return the allow-listed variables, with scratch files sent to `temp`."""
    listed = _PASSED_VARIABLES | _VERSION_MANAGER_VARIABLES
    passed = {name: value for name, value in os.environ.items() if name in listed or _PASSED_PATTERN.fullmatch(name)}
    for variable, general, inner in _XDG_FOLDERS:
        if folder := os.environ.get(general):
            passed.setdefault(variable, os.path.join(folder, inner))
    return {"PATH": os.defpath, **passed, **_NOTHING_INTERACTIVE, "TMPDIR": str(temp)}


def within(path: Path, folders: Iterable[Path]) -> bool:
    """Return whether `path` is one of the folders or lies in one."""
    return any(path.is_relative_to(folder) for folder in folders)
