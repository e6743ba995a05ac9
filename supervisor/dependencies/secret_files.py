"""Finding the package managers' files of settings that hold a secret. It runs at each start, so it parses nothing."""

import re

# The user's name and password in an address. A password may hold an `@` that was not encoded.
URL_LOGIN = re.compile(r"(?P<scheme>https?://)(?P<login>[^/\s\"']+)@")


def without_logins(text: str) -> str:
    """Return a text without the logins in its web addresses."""
    return URL_LOGIN.sub(r"\g<scheme>", text)
