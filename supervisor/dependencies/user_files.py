"""Where each package manager keeps the user's settings. Each list runs from the weakest file to the strongest."""

import os
import shutil
from pathlib import Path


def npm() -> list[Path]:
    """Return npm's global file and the user's, which pnpm and Yarn 1 read too."""
    files = []
    if global_file := _npm_variable("globalconfig"):
        files.append(Path(global_file))
    elif node := shutil.which("node"):
        prefix = _npm_variable("prefix") or Path(node).resolve().parent.parent
        files.append(Path(prefix, "etc/npmrc"))
    return [*files, Path(_npm_variable("userconfig") or Path.home() / ".npmrc")]


def pnpm() -> list[Path]:
    """Return pnpm's own files in npm's format."""
    folders = [Path.home() / "Library/Preferences/pnpm", _config_home() / "pnpm"]
    return [folder / name for folder in folders for name in ("rc", "auth.ini")]


def pip() -> list[Path]:
    """Return pip's files, apart from that of a virtual environment."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    system = [Path("/Library/Application Support"), *config_dirs()]
    files = [*(folder / "pip/pip.conf" for folder in system), Path("/etc/pip.conf")]
    if chosen and os.path.exists(chosen):
        return [*files, Path(chosen)]
    return [*files, *usual_pip()]


def usual_pip() -> list[Path]:
    """Return the user's files that pip reads if no variable names another."""
    folders = [Path.home() / ".pip", _config_home() / "pip", Path.home() / "Library/Application Support/pip"]
    return [folder / "pip.conf" for folder in folders]


def uv() -> list[Path]:
    """Return uv's files."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    return usual_uv()


def usual_uv() -> list[Path]:
    """Return the files that uv reads if no variable names another. Of the system's, only the first one counts."""
    system = [folder / "uv/uv.toml" for folder in (*config_dirs(), Path("/etc"))]
    existing = [path for path in system if os.path.exists(path)]
    return [*existing[:1], _config_home() / "uv/uv.toml"]


def uv_credentials() -> Path:
    """Return the file that `uv auth login` writes."""
    data_home = _named_by("XDG_DATA_HOME", ".local/share")
    return Path(os.environ.get("UV_CREDENTIALS_DIR") or data_home / "uv/credentials", "credentials.toml")


def poetry() -> list[Path]:
    """Return Poetry's files."""
    folders = [Path.home() / "Library/Application Support/pypoetry", _config_home() / "pypoetry"]
    if chosen := os.environ.get("POETRY_CONFIG_DIR") or os.environ.get("POETRY_HOME"):
        folders.append(Path(chosen))
    return [folder / name for folder in folders for name in ("config.toml", "auth.toml")]


def cargo() -> list[Path]:
    """Return the files of settings in Cargo's home."""
    return [_named_by("CARGO_HOME", ".cargo") / name for name in ("config.toml", "config")]


def cargo_credentials() -> list[Path]:
    """Return the files that `cargo login` writes."""
    return [_named_by("CARGO_HOME", ".cargo") / name for name in ("credentials.toml", "credentials")]


def go() -> list[Path]:
    """Return the files that `go env -w` writes."""
    chosen = os.environ.get("GOENV")
    if chosen == "off":
        return []
    if chosen:
        return [Path(chosen)]
    return [Path.home() / "Library/Application Support/go/env", _config_home() / "go/env"]


def netrc() -> Path:
    """Return the file of logins that pip, uv, Poetry and Go share."""
    return _named_by("NETRC", ".netrc")


def config_dirs() -> list[Path]:
    """Return the system's folders of settings."""
    return [Path(name) for name in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep) if name]


def text_of(path: Path) -> str:
    """Return a file's text, or nothing if it is no regular file or cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except (OSError, ValueError):
        return ""


def _config_home() -> Path:
    return _named_by("XDG_CONFIG_HOME", ".config")


def _named_by(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _npm_variable(name: str) -> str | None:
    return os.environ.get(f"npm_config_{name}") or os.environ.get(f"NPM_CONFIG_{name.upper()}")
