"""A project of Poetry 1 or 2."""

import shlex
from posixpath import join

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.documents import Table, at, pick, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tools import optional, pyproject
from ramet.supervisor.dependencies.tools.commands import build, fetch
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

# Poetry 1 upgrades everything unless it gets `--no-update`, which Poetry 2 refuses.
_RELOCK = "poetry check --lock >/dev/null 2>&1 || poetry lock $(poetry lock --help | grep -m1 -o -e --no-update)"


def project(tree: Tree, user: UserSetup, folder: str) -> Project:
    inputs = Inputs(tree, "poetry", folder)
    inputs.add_lock("poetry.lock")
    inputs.add_config(join(folder, "poetry.toml"))
    # Every command of Poetry runs the code in this folder.
    for plugin_file in tree.files_in(join(folder, ".poetry/plugins")):
        inputs.add_config(plugin_file)
    path = join(folder, "pyproject.toml")
    manifest, in_base = tree.document(path), user.base.document(path)
    inputs.add_config_part(path, pick(table(manifest, "tool", "poetry"), ("source", "requires-plugins")))
    packages = pyproject.add_package(inputs, tree, folder)
    # Poetry builds a local dependency to learn what that needs, unless its manifest says so.
    resolves_safely = all(_is_static(tree, package) for package in packages if package != folder)

    users_environment = user.environment(folder)
    environment = users_environment or join(folder, ".venv")
    installed = user.packages(users_environment) if users_environment else None
    extras = optional.choose(pyproject.extras(manifest), pyproject.extras(in_base), installed)
    groups = optional.choose(_optional_groups(manifest), _optional_groups(in_base), installed)
    options = [f"--extras={name}" for name in extras] + [f"--with={name}" for name in groups]

    # Poetry's own environment is usually outside the project. The new one gets its interpreter.
    interpreter = user.interpreter(users_environment) if users_environment else None
    find_python = shlex.quote(interpreter) if interpreter else '"$(poetry env info --executable)"'
    place = shlex.quote(paths.relative(environment, folder))
    create = f'python={find_python}; [ -x "$python" ] || python=python3; "$python" -I -m venv --without-pip {place}'
    # Without these, Poetry may prefer an environment that `poetry env use` once chose.
    settings = f'VIRTUAL_ENV="$PWD"/{place} POETRY_VIRTUALENVS_CREATE=false POETRY_VIRTUALENVS_PATH={place}'
    install = f"{settings} {shlex.join(['poetry', 'install', '--no-interaction', *options])}"
    is_safe = resolves_safely or inputs.is_locked
    has_archive = any(tree.has(package) and not package.endswith(".whl") for package in packages)
    download = Step(f"{install} --no-root --no-directory", gets_credentials=is_safe and not has_archive)
    return inputs.project(
        steps=[fetch(create), download, build(install)],
        relock=Step(_RELOCK, gets_credentials=resolves_safely),
        outputs=[environment],
    )


def _is_static(tree: Tree, package: str) -> bool:
    manifest = tree.document(join(package, "pyproject.toml"))
    return bool(at(manifest, "tool", "poetry", "name")) or pyproject.is_static(tree, package)


def _optional_groups(manifest: Table | None) -> dict[str, list[str]]:
    standard = pyproject.groups(manifest)
    return {
        name: [*table(group, "dependencies"), *standard.get(name, ())]
        for name, group in table(manifest, "tool", "poetry", "group").items()
        if at(group, "optional") is True
    }
