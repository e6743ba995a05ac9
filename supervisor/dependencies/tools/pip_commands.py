"""The commands that install into a virtual environment, with whichever installer that has."""

import shlex
from collections.abc import Collection, Sequence
from importlib import resources

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.project import Step
from ramet.supervisor.dependencies.tools.commands import BACKENDS, build, fetch, offline_first
from ramet.supervisor.dependencies.tools.pyproject import is_from_registry
from ramet.supervisor.dependencies.tools.requirements import Requirements

# Linux takes no argument or variable that is longer than 128 KiB.
_MAX_VARIABLE_BYTES = 120_000
# A package from a registry has an installer's name, and no record of a path or an address.
_IS_RELEASE = """\
import importlib.metadata, sys
package = importlib.metadata.distribution(sys.argv[1])
sys.exit(not package.read_text("INSTALLER") or bool(package.read_text("direct_url.json")))
"""


class Installer(Struct, frozen=True):
    """The beginnings of an installer's commands."""

    install: str
    uninstall: str
    download: str  # keeps packages, so that a later step can use them
    offline: str  # the options with which `install` uses only those


def installer(python: str, *, has_pip: bool, is_made_by_uv: bool) -> Installer:
    """Return the installer for the environment of `python`, which is quoted."""
    if is_made_by_uv and not has_pip:
        install = f"uv pip install --python {python} --link-mode=copy"
        return Installer(install, f"uv pip uninstall --python {python}", f"{install} --target {BACKENDS}", "--offline")
    # With -I, a file in the tree cannot pass for pip.
    pip = f"{python} -I -m pip"
    if not has_pip:
        # `python3` would be the environment's own, which comes first on the PATH.
        pip = f'"$(readlink -f {python})" -I -m pip --python {python}'
    return Installer(
        install=f"{pip} install",
        uninstall=f"{pip} uninstall --yes",
        download=f"{pip} download --dest {BACKENDS}",
        offline=f"--no-index --find-links {BACKENDS}",
    )


def inherit(environment: str) -> Step:
    """Return the step that makes an environment for a user who has none in the project."""
    return _script_step("python3", "inherit", shlex.quote(environment))


def prune(python: str, tool: Installer, dropped: Collection[str], kept: Collection[str]) -> list[Step]:
    """Return the steps that uninstall the `dropped` packages, and what only they need."""
    return _prune(python, dropped, kept, f" -- {tool.uninstall}")


def hide(python: str, dropped: Collection[str], kept: Collection[str]) -> list[Step]:
    """Return the steps that make the `dropped` packages fail to import, although the environment inherits them."""
    return _prune(python, dropped, kept, "")


def install_required(
    tool: Installer, folder: str, files: Sequence[str], required: Requirements, listed: Sequence[str]
) -> tuple[list[Step], list[str]]:
    """Return the steps that download, and the arguments of each `install` that is left, since it builds local code."""
    options = [shlex.join(["-r", paths.relative(path, folder)]) for path in files]
    remote = [shlex.quote(line) for line in listed if is_from_registry(line) or "https://" in line]
    # Once one requirement has a hash, pip demands one of all that it is given.
    batches = [*options, " ".join(remote)] if required.has_hashes else [" ".join([*options, *remote])]
    batches = [arguments for arguments in batches if arguments]
    if not required.has_local:
        return [fetch(f"{tool.install} {arguments}") for arguments in batches], []

    lines = "\n".join(required.remote).replace("\0", "")
    if not (lines or remote) or len(lines.encode()) > _MAX_VARIABLE_BYTES:
        return [], batches
    constraints = [shlex.join(["-c", paths.relative(path, folder)]) for path in required.constraints]
    file = '"${TMPDIR:-/tmp}/requirements.txt"'
    command = " ".join([f"printenv REQUIREMENTS > {file} && {tool.install} -r {file}", *constraints, *remote])
    return [Step(command, gets_credentials=True, variables=(("REQUIREMENTS", lines),))], batches


def install_local(tool: Installer, batches: Sequence[str], backends: Sequence[str]) -> list[Step]:
    """Return the steps that build and install the tree's own packages, with these build backends."""
    if not batches:
        return []
    # Older versions of setuptools ask for `wheel` only once they run.
    download = fetch(f"{tool.download} --quiet {shlex.join(sorted({*backends, 'wheel'}))} 2>/dev/null || true")
    return [download, *(build(offline_first(f"{tool.install} {arguments}", tool.offline)) for arguments in batches)]


def replace_release(python: str, tool: Installer, name: str, backends: Sequence[str]) -> list[Step]:
    """Return the steps that put the tree's package in the place of a release of it, if a requirement brought one."""
    is_release = f'{python} -I -c "$IS_RELEASE" {shlex.quote(name)} 2>/dev/null'
    return [
        replace(step, command=f"if {is_release}; then {step.command}; fi", variables=(("IS_RELEASE", _IS_RELEASE),))
        for step in install_local(tool, ["--no-deps -e ."], backends)
    ]


def _prune(python: str, dropped: Collection[str], kept: Collection[str], ending: str) -> list[Step]:
    if not dropped:
        return []
    step = _script_step(python, "prune", shlex.join(sorted(dropped)) + ending)
    return [replace(step, variables=(*step.variables, ("KEPT", " ".join(sorted(kept))[:_MAX_VARIABLE_BYTES])))]


def _script_step(python: str, name: str, arguments: str) -> Step:
    source = resources.files("ramet.supervisor.dependencies.scripts").joinpath(f"{name}.py").read_text()
    variable = name.upper()
    # It runs none of the tree's code. After a step that gets no credentials, the download would get none either.
    return Step(f'{python} -I -c "${variable}" {arguments}', gets_credentials=True, variables=((variable, source),))
