"""A project that pip installs, from requirements files or from a package's own metadata.

No lock file says what such an environment holds, and users add tools to theirs by hand. So the install begins with a
copy of the user's, takes out what the base declares and this tree does not, and then lets pip fill in the rest.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from posixpath import join

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.documents import string, strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tools import optional, pip_commands, pyproject, requirements
from ramet.supervisor.dependencies.tools.pyproject import requirement_name
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_MAIN_FILE = re.compile(r"(.*/)?(requirements|base|common|main)\.txt")
_MAX_FILES = 100
_PIN = re.compile(r"==\s*([^\s;,]+)\s*$")
_NAME_IN = {
    "setup.cfg": re.compile(r"^name *= *([\w.-]+)", re.MULTILINE),
    "setup.py": re.compile(r"""\bname *= *['"]([\w.-]+)['"]"""),
}


class _Wanted(Struct, frozen=True):
    """What one tree asks pip to install."""

    files: list[str]
    required: requirements.Requirements  # by those files
    listed: list[str]  # the requirements in `pyproject.toml`
    editable: str | None  # the project itself, such as `.[test]`

    @property
    def named(self) -> list[str]:
        return [*self.required.named, *self.listed]

    @property
    def is_empty(self) -> bool:
        required = self.required
        return not (self.listed or self.editable or required.remote or required.has_local or required.unreadable)


class _Part(Struct, frozen=True):
    """A folder whose dependencies go into the environment."""

    folder: str
    wanted: _Wanted
    before: _Wanted  # in the base


def project(tree: Tree, user: UserSetup, home: str, subfolders: Sequence[str]) -> Project:
    """Return the one project for the environment in `home`, which `subfolders` share since they have none."""
    environment = user.environment(home)
    parts = [
        _Part(folder, _wanted(tree, user, folder, environment), _wanted(user.base, user, folder, environment))
        for folder in (home, *subfolders)
    ]
    chosen = _chosen_parts(tree, user, home, parts)
    inputs = Inputs(tree, "pip", home)
    for part in chosen:
        _add_inputs(inputs, tree, part.folder, part.wanted)
    is_needed = any(not part.wanted.is_empty or part.before.named for part in chosen)
    return inputs.project(
        steps=_steps(tree, user, home, chosen) if is_needed else (),
        outputs=[environment or join(home, ".venv")],
        starts_from_checkout=environment is not None,
    )


def _chosen_parts(tree: Tree, user: UserSetup, home: str, parts: Sequence[_Part]) -> list[_Part]:
    """Return the parts that the user has installed, and those that have changed. Of two pins, the later one holds."""
    environment = user.environment(home)
    unused, unchanged, changed = [], [], []
    for part in parts:
        is_used = part.folder == home or (environment is not None and _is_installed(part, user, environment))
        if _key(tree, part.folder, part.wanted) == _key(user.base, part.folder, part.before):
            if is_used:
                unchanged.append(part)
        elif is_used or environment is None or part.before.is_empty:
            changed.append(part)
        else:
            unused.append(part)
    return [*unused, *unchanged, *changed]


def _is_installed(part: _Part, user: UserSetup, environment: str) -> bool:
    # A user's environment is often a little behind, and a requirement with a marker may not be meant for it.
    needed = _names(line for line in part.before.named if ";" not in line)
    present = needed & user.packages(environment)
    return part.folder in user.local_packages(environment) or 2 * len(present) > len(needed)


def _steps(tree: Tree, user: UserSetup, home: str, parts: Sequence[_Part]) -> list[Step]:
    environment = user.environment(home)
    place = paths.relative(environment or join(home, ".venv"), home)
    python, tool = _installer(user, home, home)
    lines = {line for part in parts for line in part.wanted.named}
    lines_before = {line for part in parts for line in part.before.named}
    kept = _names(lines)
    if environment is None:
        first_steps = [pip_commands.inherit(place)]
        last_steps = pip_commands.hide(python, _names(lines_before) - kept, kept)
    else:
        # A requirement that has changed goes too, so that pip chooses its version as a fresh install would.
        dropped = _names(lines_before - lines)
        stale = {path for part in parts for path in part.before.required.local}
        stale |= {part.folder for part in parts if part.before.editable and _rebuilds(tree, user, home, part)}
        dropped |= {name for path, name in user.local_packages(environment).items() if path in stale}
        first_steps = pip_commands.prune(python, tool, dropped, kept)
        last_steps = []
    installs = [step for part in parts for step in _install_part(tree, user, home, part)]
    # No step gets credentials after one that runs the tree's code.
    installs.sort(key=lambda step: not step.gets_credentials)
    return [*first_steps, *installs, *last_steps]


def _install_part(tree: Tree, user: UserSetup, home: str, part: _Part) -> list[Step]:
    folder, wanted = part.folder, part.wanted
    python, tool = _installer(user, home, folder)
    downloads, builds = pip_commands.install_required(tool, folder, wanted.files, wanted.required, wanted.listed)
    packages = list(wanted.required.local)
    if wanted.editable and _rebuilds(tree, user, home, part) and folder not in packages:
        builds.append(shlex.join(["-e", wanted.editable]))
        packages.append(folder)
    steps = [*downloads, *pip_commands.install_local(tool, builds, _backends(tree, packages))]
    if steps and folder not in packages and (name := _own_name(tree, folder)):
        steps += pip_commands.replace_release(python, tool, name, _backends(tree, [folder]))
    if folder == home:
        return steps
    enter = f"cd {shlex.quote(paths.relative(folder, home))} || exit; "
    return [replace(step, command=enter + step.command) for step in steps]


def _installer(user: UserSetup, home: str, folder: str) -> tuple[str, pip_commands.Installer]:
    """Return the quoted Python and the installer of the environment in `home`, for commands that run in `folder`."""
    environment = user.environment(home)
    python = shlex.quote(paths.relative(join(environment or join(home, ".venv"), "bin/python"), folder))
    if environment is None:
        return python, pip_commands.installer(python, has_pip=True, is_made_by_uv=False)
    has_pip = "pip" in user.packages(environment)
    return python, pip_commands.installer(python, has_pip=has_pip, is_made_by_uv=user.is_made_by_uv(environment))


def _rebuilds(tree: Tree, user: UserSetup, home: str, part: _Part) -> bool:
    """A build may need the network, so the user's editable install stays for as long as it fits."""
    environment = user.environment(home)
    if environment is None or _package_key(tree, part.folder) != _package_key(user.base, part.folder):
        return True
    # A tool in the requirements may pin a release of the project itself, which pip then puts in the tree's place.
    own_names = {_own_name(tree, part.folder), user.local_packages(environment).get(part.folder)}
    return not own_names.isdisjoint(_names(part.wanted.required.named))


def _own_name(tree: Tree, folder: str) -> str | None:
    """Return the name of the package in a folder, if that can be told without a build."""
    manifest = tree.document(join(folder, "pyproject.toml"))
    if name := string(manifest, "project", "name") or string(manifest, "tool", "poetry", "name"):
        return requirement_name(name)
    for file, pattern in _NAME_IN.items():
        if found := pattern.search(tree.text(join(folder, file)) or ""):
            return requirement_name(found[1])
    return None


def _backends(tree: Tree, packages: Iterable[str]) -> list[str]:
    manifests = [tree.document(join(package, "pyproject.toml")) for package in packages]
    return [name for manifest in manifests for name in pyproject.build_requirements(manifest)]


def _names(lines: Iterable[str]) -> set[str]:
    return {name for line in lines if (name := requirement_name(line))}


def _wanted(tree: Tree, user: UserSetup, folder: str, environment: str | None) -> _Wanted:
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

    editable = None
    if _is_editable(tree, user, folder, environment, has_requirements=bool(files)):
        selection = ",".join(name for name in chosen_extras if requirement_name(name))
        editable = f".[{selection}]" if selection else "."
    return _Wanted(files, required, list(dict.fromkeys(listed)), editable)


def _is_editable(tree: Tree, user: UserSetup, folder: str, environment: str | None, *, has_requirements: bool) -> bool:
    """Return whether the package in `folder` is itself to be installed."""
    manifest = tree.document(join(folder, "pyproject.toml"))
    has_metadata = bool(table(manifest, "project"))
    is_built = tree.has(join(folder, "setup.py")) or bool(table(manifest, "build-system"))
    if environment and folder in user.local_packages(environment):
        return is_built or has_metadata
    # Only a build can tell what such a package needs.
    is_dynamic = "dependencies" in strings(manifest, "project", "dynamic") or not has_metadata
    return not has_requirements and is_built and (is_dynamic or environment is None)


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


def _key(tree: Tree, folder: str, wanted: _Wanted) -> str:
    inputs = Inputs(tree, "pip", folder)
    _add_inputs(inputs, tree, folder, wanted)
    return inputs.project(steps=()).key


def _add_inputs(inputs: Inputs, tree: Tree, folder: str, wanted: _Wanted) -> None:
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


def _package_key(tree: Tree, folder: str) -> str:
    inputs = Inputs(tree, "pip", folder)
    pyproject.add_package(inputs, tree, folder)
    return inputs.project(steps=()).key
