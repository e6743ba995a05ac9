"""pip's settings. They become variables, which outrank whichever of its files the sandbox shows."""

import configparser
import re
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.dependencies import names, user_files
from ramet.supervisor.dependencies.registries.handout import Handout

PYPI = ("https://pypi.org", "https://files.pythonhosted.org")
_ADDRESSES = ("INDEX_URL", "EXTRA_INDEX_URL", "FIND_LINKS")
_FILES = ("CERT", "CLIENT_CERT")
_OTHERS = ("TRUSTED_HOST", "NO_INDEX")
_INDEX_OPTION = re.compile(r"\s*(-i|--index-url|--extra-index-url|-f|--find-links)[\s=]+(\S+)")


def read(handout: Handout, checkout: Path) -> None:
    """Add pip's settings."""
    in_environments = [checkout / name / "pip.conf" for name in ("venv", ".venv")]
    settings = _read_files([*user_files.pip(), *in_environments]) | dict(handout.variables_with("PIP_"))
    for name in (*_ADDRESSES, *_OTHERS):
        handout.set(f"PIP_{name}", handout.addresses(" ".join(settings.get(name, "").split())))
    for name in _FILES:
        if name in settings:
            handout.set(f"PIP_{name}", handout.certificate(settings[name], checkout))
    handout.variables |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "PIP_RETRIES": "2"}

    options = _read_requirements(handout, checkout)
    if not settings.get("INDEX_URL") and not options & {"-i", "--index-url"}:
        handout.needs(*PYPI)
    for name in _ADDRESSES:
        handout.needs(*settings.get(name, "").split())


def _read_files(paths: list[Path]) -> dict[str, str]:
    """Return the settings for `pip install`, by the names that they have in variables."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in paths:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(user_files.text_of(path))
            for section in sections.keys() & parser.sections():
                for key, value in parser.items(section):
                    sections[section][key.removeprefix("--").replace("-", "_").upper()] = value
    return sections["global"] | sections["install"]


def _requirements_files(checkout: Path) -> list[Path]:
    """Return a project's requirements files, with those of the subfolders that may share its environment."""
    subfolders = [folder for folder in checkout.glob("[!.]*/") if not names.is_sample(folder.name)]
    patterns = ("*requirements*.txt", "requirements/*.txt")
    return sorted(path for folder in (checkout, *subfolders) for pattern in patterns for path in folder.glob(pattern))


def _read_requirements(handout: Handout, checkout: Path) -> set[str]:
    """Add the indexes and the variables that requirements files name, and return the options that named an index."""
    options = set()
    for path in _requirements_files(checkout):
        for line in user_files.text_of(path).splitlines():
            line = re.sub(r"(^|\s)#.*", "", line)
            option = _INDEX_OPTION.match(line)
            if option:
                options.add(option[1])
                handout.needs(handout.expand(option[2]))
            if "${" in line and (option or "://" in line):
                handout.pass_variables_in(line, is_secret=False)
    return options
