"""A project that pip installs, from requirements files or from a package's own metadata.

No lock file says what such an environment holds, and users add tools to theirs by hand. So the install begins with a
copy of the user's, takes out what the base declares and this tree does not, and then lets pip fill in the rest.
"""

import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from posixpath import join

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.documents import strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tools import optional, pip_commands, pyproject, requirements
from ramet.supervisor.dependencies.tools.pyproject import requirement_name
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_MAIN_FILE = re.compile(r"(.*/)?(requirements|base|common|main)\.txt")
_MAX_FILES = 100
_PIN = re.compile(r"==\s*([^\s;,]+)\s*$")


@dataclass(frozen=True)
class _Wanted:
    """What one tree asks pip to install."""

    files: list[str]
    required: requirements.Requirements  # by those files
    listed: list[str]  # the requirements in `pyproject.toml`
    editable: str | None  # the project itself, such as `.[test]`

    @property
    def named(self) -> list[str]:
        return [*self.required.named, *self.listed]


def project(tree: Tree, user: UserSetup, folder: str) -> Project:
    users_environment = user.environment(folder)
    wanted = _wanted(tree, user, folder)
    required = wanted.required
    is_empty = not (wanted.listed or wanted.editable or required.remote or required.has_local or required.unreadable)
    is_needed = not is_empty or bool(_wanted(user.base, user, folder).named)
    return _inputs(tree, folder, wanted).project(
        steps=_steps(tree, user, folder, wanted) if is_needed else (),
        outputs=[users_environment or join(folder, ".venv")],
        starts_from_checkout=users_environment is not None,
    )


def _steps(tree: Tree, user: UserSetup, folder: str, wanted: _Wanted) -> list[Step]:
    environment = user.environment(folder)
    place = paths.relative(environment or join(folder, ".venv"), folder)
    python = shlex.quote(f"{place}/bin/python")
    # A build may need the network, so the user's editable install stays for as long as it fits.
    rebuilds = environment is None or _package_key(tree, folder) != _package_key(user.base, folder)
    # A tool in the requirements may pin a release of the project itself, which pip then puts in the tree's place.
    own_names = _names(strings(tree.document(join(folder, "pyproject.toml")), "project", "name"))
    if environment:
        own_names |= {name for path, name in user.local_packages(environment).items() if path == folder}
    rebuilds = rebuilds or not own_names.isdisjoint(_names(wanted.required.named))
    before = _wanted(user.base, user, folder)
    kept = _names(wanted.named)
    if environment is None:
        tool = pip_commands.installer(python, has_pip=True, is_made_by_uv=False)
        steps = [pip_commands.inherit(place)]
        last_steps = pip_commands.hide(python, _names(before.named) - kept, kept)
    else:
        has_pip = "pip" in user.packages(environment)
        tool = pip_commands.installer(python, has_pip=has_pip, is_made_by_uv=user.is_made_by_uv(environment))
        # A requirement that has changed goes too, so that pip chooses its version as a fresh install would.
        dropped = _names(set(before.named) - set(wanted.named))
        stale = {*before.required.local, *([folder] if rebuilds and before.editable else [])}
        dropped |= {name for path, name in user.local_packages(environment).items() if path in stale}
        steps = pip_commands.prune(python, tool, dropped, kept)
        last_steps = []

    downloads, builds = pip_commands.install_required(tool, folder, wanted.files, wanted.required, wanted.listed)
    packages = list(wanted.required.local)
    if wanted.editable and rebuilds and folder not in packages:
        builds.append(shlex.join(["-e", wanted.editable]))
        packages.append(folder)
    manifests = [tree.document(join(package, "pyproject.toml")) for package in packages]
    backends = [name for manifest in manifests for name in pyproject.build_requirements(manifest)]
    return [*steps, *downloads, *pip_commands.install_local(tool, builds, backends), *last_steps]


def _names(lines: Iterable[str]) -> set[str]:
    return {name for line in lines if (name := requirement_name(line))}


def _wanted(tree: Tree, user: UserSetup, folder: str) -> _Wanted:
    environment = user.environment(folder)
    installed = user.packages(environment) if environment else None
    files = _chosen_files(tree, user.base, folder, installed)
    required = requirements.read(tree, folder, files)

    path = join(folder, "pyproject.toml")
    manifest, in_base = tree.document(path), user.base.document(path)
    listed = strings(manifest, "project", "dependencies")
    extras, groups = pyproject.extras(manifest), pyproject.groups(manifest)
    chosen_extras = optional.choose(extras, pyproject.extras(in_base), installed)
    listed += [line for name in chosen_extras for line in extras[name]]
    listed += [line for name in optional.choose(groups, pyproject.groups(in_base), installed) for line in groups[name]]
    own_name = requirement_name("".join(strings(manifest, "project", "name")))
    listed = [line for line in listed if requirement_name(line) not in (None, own_name)]

    has_setup = tree.has(join(folder, "setup.py"))
    is_package = has_setup or bool(table(manifest, "build-system")) or bool(table(manifest, "project"))
    if environment and folder in user.local_packages(environment):
        is_editable = is_package
    else:
        # Only a build can tell what such a package needs.
        is_dynamic = "dependencies" in strings(manifest, "project", "dynamic") or not table(manifest, "project")
        is_built = has_setup or bool(table(manifest, "build-system"))
        is_editable = not files and is_built and (is_dynamic or environment is None)
    selection = ",".join(name for name in chosen_extras if requirement_name(name))
    editable = f".[{selection}]" if selection else "."
    return _Wanted(files, required, list(dict.fromkeys(listed)), editable if is_editable else None)


def _chosen_files(tree: Tree, base: Tree, folder: str, installed: Collection[str] | None) -> list[str]:
    """Return the requirements files to install. Of two whose pins conflict in the base, the first one is taken."""

    def lists(source: Tree) -> dict[str, list[str]]:
        files = [path for path in source.declarations if names.requirements_owner(path) == folder][:_MAX_FILES]
        constraints = requirements.read(source, folder, files).constraints
        return {
            paths.relative(path, folder): requirements.read(source, folder, [path]).named
            for path in files
            if _MAIN_FILE.fullmatch(path) or (path not in constraints and "constraints" not in path)
        }

    declared, in_base = lists(tree), lists(base)
    main = [name for name in declared if _MAIN_FILE.fullmatch(name)]
    others = sorted(optional.choose(declared, in_base, installed), key=lambda name: not optional.is_for_checks(name))
    chosen = []
    pins: dict[str | None, str] = {}
    for name in dict.fromkeys([*main, *others] or declared):
        its_pins = {requirement_name(line): pin[1] for line in in_base.get(name, ()) if (pin := _PIN.search(line))}
        if all(pins.get(package, version) == version for package, version in its_pins.items()):
            pins |= its_pins
            chosen.append(join(folder, name.removeprefix("./")))
    return chosen


def _inputs(tree: Tree, folder: str, wanted: _Wanted) -> Inputs:
    inputs = Inputs(tree, "pip", folder)
    for path, lines in wanted.required.lines.items():
        inputs.add_meaning(path, sorted(lines))
        # These say where pip looks, and which variables it sends there.
        addresses = [line for line in lines if "${" in line or re.match("-[if]|--(?!requirem|constr|edit)", line)]
        inputs.add_config_part(path, {"addresses": addresses} if addresses else {})
    for path in wanted.required.unreadable:
        inputs.add_file(path)
    for path, is_editable in wanted.required.local.items():
        if not is_editable:
            inputs.add_copied(path)
        pyproject.add_package(inputs, tree, path)
    if wanted.editable:
        pyproject.add_package(inputs, tree, folder)
    elif folder not in wanted.required.local and tree.has(path := join(folder, "pyproject.toml")):
        inputs.add_manifest(path, lambda _: sorted(wanted.listed) or None)
    return inputs


def _package_key(tree: Tree, folder: str) -> str:
    inputs = Inputs(tree, "pip", folder)
    pyproject.add_package(inputs, tree, folder)
    return inputs.project(steps=()).key
