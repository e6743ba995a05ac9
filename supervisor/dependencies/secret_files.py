"""Finding the package managers' files of settings that hold a secret. It runs at each start, so it parses nothing."""

import os
import re
from pathlib import Path

from ramet.supervisor.dependencies import user_files

# The user's name and password in an address. A password may hold an `@` that was not encoded.
URL_LOGIN = re.compile(r"(?P<scheme>https?://)(?P<login>[^/\s\"']+)@")
_PROXY_LOGIN = re.compile(r"(proxy[ \t]*[=:][ \t]*[\"']?)[^/\s\"']+@")
# A value that only names a variable is no secret.
_NPM_SECRET = re.compile(
    r"^.*(?<![\w-])(_authToken|_auth|_password|npmAuthToken|npmAuthIdent)[\"']?[ \t]*[=: ][ \t]*"
    r"(?![ \t=]|[\"']?\$\{\w+\??\}[\"']?\s*$)\S.*$|^[ \t]*key[ \t]*=.*PRIVATE KEY.*$",
    re.MULTILINE,
)
_TOML_SECRET = re.compile(
    r"""((?<![\w-])(?:token|password|secret-key)["']?[ \t]*=[ \t]*)"""
    r'''(?:"""[\s\S]+?"""|\'\'\'[\s\S]+?\'\'\'|"(?:[^"\\\n]|\\.)+"|'[^'\n]+')'''
)
# Yarn, pnpm and Cargo also read these in the folders above a project.
_IN_PARENTS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", ".cargo/config", "uv.toml")


def files_with_secrets(root: Path) -> dict[Path, str | None]:
    """Return the real path of each such file outside the repository, with the text that a sandbox may see instead.

    A tool still needs the rest of its settings: without its mirror, Cargo does not find the crates in its own cache.
    The text is None for a file that holds nothing but logins.
    """
    settings = [
        *user_files.npm(),
        *user_files.pnpm(),
        *user_files.pip(),
        *user_files.usual_pip(),
        *user_files.uv(),
        *user_files.usual_uv(),
        *user_files.cargo(),
        *user_files.go(),
        *(folder / name for folder in root.parents for name in _IN_PARENTS),
    ]
    found: dict[Path, str | None] = {}
    for path in set(settings):
        text = user_files.text_of(path)
        if text and (cleaned := without_secrets(text)) != text:
            found[path.resolve()] = cleaned

    of_poetry = [path for path in user_files.poetry() if re.search("http-basic|pypi-token", user_files.text_of(path))]
    for path in (user_files.netrc(), user_files.uv_credentials(), *of_poetry):
        if os.path.isfile(path):
            found[path.resolve()] = None
    return {path: found[path] for path in sorted(found) if not path.is_relative_to(root)}


def without_secrets(text: str) -> str:
    """Return the text of a file of settings without its tokens and logins."""
    text = _NPM_SECRET.sub("", text)
    text = _TOML_SECRET.sub(r'\1""', text)
    return _PROXY_LOGIN.sub(r"\1", without_logins(text))


def without_logins(text: str) -> str:
    """Return a text without the logins in its web addresses."""
    return URL_LOGIN.sub(r"\g<scheme>", text)
