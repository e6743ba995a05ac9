"""Finding the projects of npm, pnpm and Yarn, and what their installs depend on."""

import re
from collections.abc import Iterator
from posixpath import join
from urllib.parse import unquote

from msgspec.structs import replace

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.documents import Table, pick, string, strings, table
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools import node_commands
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_LOCK_FILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "npm": ("npm-shrinkwrap.json", "package-lock.json"),
}
_SIGNS = {**_LOCK_FILES, "bun": ("bun.lock", "bun.lockb")}
_CONFIG_FILES = {
    "pnpm": (".npmrc", ".pnpmfile.cjs", ".pnpmfile.mjs"),
    "yarn": (".npmrc", ".yarnrc", ".yarnrc.yml"),
    "npm": (".npmrc",),
}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_OTHER_FIELDS = (
    "peerDependenciesMeta",
    "dependenciesMeta",
    "bundleDependencies",
    "bundledDependencies",
    "overrides",
    "resolutions",
    "workspaces",
    "packageManager",
    "installConfig",
    "allowScripts",
    "pnpm",
)
_FIELDS_OF_BUN = ("catalog", "catalogs", "patchedDependencies", "trustedDependencies")
_LINKED_FIELDS = ("name", "version", "bin")  # they matter in a package that others link to
_LIFECYCLE = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_PNP_FILES = (".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json")
_BERRY_FILES = (".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
_LOCAL = re.compile(r"(?P<protocol>file:|link:|portal:|(?=\.\.?/))(?P<path>.*)")
_SCRIPT_FILE = re.compile(r"[\w./-]{1,200}\.(?:[cm]?[jt]s|sh)\b")


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    folders = tree.folders_with("package.json")
    taken: set[str] = set()
    read: set[str] = set()  # a new package that another links to is installed with that one
    for folder in folders:
        is_locked = any(tree.has(join(folder, name)) for locks in _SIGNS.values() for name in locks)
        is_installed = join(folder, "node_modules") in user.installed
        manifest = join(folder, "package.json")
        is_new = not user.base.has(manifest) and manifest not in read
        if folder in taken or not user.counts(folder, is_locked=is_locked, is_installed=is_installed, is_new=is_new):
            continue
        tool = _tool(tree, user, folder)
        members = paths.members(folder, _member_patterns(tree, folder, tool), folders)
        taken.update(members)
        if tool in _LOCK_FILES:
            project = _project(tree, user, tool, folder, members)
            read.update(project.files)
            yield project
        elif lent := _lent_folders(user, folder, members):
            yield _inputs_of_other_tool(tree, tool, folder, members).project_without_commands(lent)


def declared_part(manifest: Table) -> Table:
    """Return what a `package.json` says about its install."""
    return pick(manifest, _DEPENDENCIES + _OTHER_FIELDS) | pick(table(manifest, "scripts"), _LIFECYCLE)


def _linked_part(manifest: Table) -> Table:
    return declared_part(manifest) | pick(manifest, _LINKED_FIELDS)


def _tool(tree: Tree, user: UserSetup, folder: str) -> str:
    named = string(tree.document(join(folder, "package.json")), "packageManager").partition("@")[0]
    if named:
        return named
    for has in (tree.has, user.has_untracked):
        for tool, locks in _SIGNS.items():
            if any(has(join(folder, name)) for name in locks):
                return tool
    if tree.has(join(folder, "pnpm-workspace.yaml")):
        return "pnpm"
    return "yarn" if tree.has(join(folder, ".yarnrc.yml")) else "npm"


def _member_patterns(tree: Tree, folder: str, tool: str) -> list[str]:
    if tool == "pnpm":
        return strings(tree.document(join(folder, "pnpm-workspace.yaml")), "packages")
    manifest = tree.document(join(folder, "package.json"))
    return strings(manifest, "workspaces") or strings(manifest, "workspaces", "packages")


def _is_berry(tree: Tree, folder: str) -> bool:
    """Return whether a project is for Yarn 2 or later."""
    if named := string(tree.document(join(folder, "package.json")), "packageManager"):
        return not named.startswith("yarn@1.")
    return tree.has(join(folder, ".yarnrc.yml")) or "\n__metadata:" in (tree.text(join(folder, "yarn.lock")) or "")


def _project(tree: Tree, user: UserSetup, tool: str, folder: str, members: list[str]) -> Project:
    inputs = Inputs(tree, tool, folder)
    for name in _LOCK_FILES[tool]:
        inputs.add_lock(name)
    for member in members:
        if tool == "pnpm":  # a workspace may have a lock file for each member
            inputs.add_lock(join(member, "pnpm-lock.yaml").removeprefix(f"{folder}/"))
    _add_config(inputs, tree, tool, folder)
    tree.load([join(member, "package.json") for member in members])
    inputs.add_manifest(join(folder, "package.json"), declared_part)
    for member in members:
        inputs.add_manifest(join(member, "package.json"), _linked_part)
    for package in (folder, *members):
        _add_referred_files(inputs, tree, tool, package)

    root = tree.document(join(folder, "package.json"))
    outputs = [join(package, "node_modules") for package in (folder, *members)]
    if tool == "npm":
        linked = [path for path in inputs.manifests if path != join(folder, "package.json")]
        scripts = {name for path in linked for name in table(tree.document(path), "scripts")}
        has_scripts = not scripts.union(table(root, "scripts")).isdisjoint(_LIFECYCLE)
        commands = node_commands.npm(inputs.is_locked, has_scripts=has_scripts, prepares_links="prepare" in scripts)
    elif tool == "pnpm":
        commands = node_commands.pnpm(inputs.is_locked)
    elif _is_berry(tree, folder):
        commands = node_commands.berry(inputs.is_locked)
        outputs = _berry_outputs(tree, folder, outputs)
    else:
        commands = node_commands.yarn(inputs.is_locked)
    # A user who has installed something needs an install that takes it away.
    is_empty = root is not None and not members and not declared_part(root).keys() - {"packageManager"}
    is_needed = not is_empty or join(folder, "node_modules") in user.installed
    project = inputs.project(steps=commands.steps if is_needed else (), relock=commands.relock, outputs=outputs)
    # The user's file for Plug'n'Play is in no dependency folder, and finds Yarn's cache from where it lies.
    loader = join(folder, ".pnp.cjs")
    return replace(project, is_lendable=not (loader in outputs and user.has_untracked(loader)))


def _lent_folders(user: UserSetup, folder: str, members: list[str]) -> list[str]:
    """Return the user's folders in which a project's code would find its packages."""
    own = [join(package, "node_modules") for package in (folder, *members)]
    above = [join(parent, "node_modules") for parent in paths.with_parents(folder)]
    return own if any(path in user.installed for path in (*own, *above)) else []


def _inputs_of_other_tool(tree: Tree, tool: str, folder: str, members: list[str]) -> Inputs:
    # Any other name is a child's text.
    inputs = Inputs(tree, "bun" if tool == "bun" else "node", folder)
    for name in ("bun.lock", "bun.lockb", "bunfig.toml", "deno.lock", ".npmrc"):
        inputs.add_file(join(folder, name))
    for package in (folder, *members):
        inputs.add_manifest(join(package, "package.json"), _part_for_bun)
    for patch in table(tree.document(join(folder, "package.json")), "patchedDependencies").values():
        if isinstance(patch, str) and (path := paths.resolve(folder, patch)):
            inputs.add_file(path)
    return inputs


def _part_for_bun(manifest: Table) -> Table:
    return declared_part(manifest) | pick(manifest, _FIELDS_OF_BUN)


def _berry_outputs(tree: Tree, folder: str, module_folders: list[str]) -> list[str]:
    linker = string(tree.document(join(folder, ".yarnrc.yml")), "nodeLinker") or "pnp"
    own = [join(folder, name) for name in _BERRY_FILES + (_PNP_FILES if linker == "pnp" else ())]
    untracked = [path for path in own if not tree.has(path) and not tree.files_in(path)]
    return [*module_folders, *untracked]


def _add_config(inputs: Inputs, tree: Tree, tool: str, folder: str) -> None:
    for name in _CONFIG_FILES[tool]:
        inputs.add_config(join(folder, name))
    manifest = join(folder, "package.json")
    inputs.add_config_part(manifest, pick(tree.document(manifest) or {}, ["packageManager"]))
    if tool == "pnpm":
        path = join(folder, "pnpm-workspace.yaml")
        inputs.add_manifest(path, lambda workspace: workspace)
        workspace = tree.document(path) or {}
        settings = [name for name in workspace if not re.match("packages|catalog|overrides|patchedDep", name)]
        inputs.add_config_part(path, pick(workspace, settings))
    if tool == "yarn":
        # These are the programs that Yarn runs as itself.
        settings_file = tree.document(join(folder, ".yarnrc.yml"))
        programs = [path for name in ("releases", "plugins") for path in tree.files_in(join(folder, ".yarn", name))]
        for name in (*strings(settings_file, "yarnPath"), *strings(settings_file, "plugins")):
            programs.append(paths.resolve(folder, name) or join(folder, ".yarnrc.yml"))
        for program in programs:
            inputs.add_config(program)


def _add_referred_files(inputs: Inputs, tree: Tree, tool: str, folder: str) -> None:
    """Add the local packages, patches and install scripts that one package refers to."""
    manifest = tree.document(join(folder, "package.json")) or {}
    workspace = tree.document(join(folder, "pnpm-workspace.yaml"))
    tables = [table(manifest, name) for name in (*_DEPENDENCIES, "overrides", "resolutions")]
    tables += [table(manifest, "pnpm", "overrides"), table(workspace, "overrides")]
    files = []
    for version in (value for entries in tables for value in entries.values() if isinstance(value, str)):
        if version.startswith("patch:"):
            files += [unquote(name).removeprefix("~/") for name in re.split("[#&]|::", version)[1:]]
        elif (local := _LOCAL.match(version)) and (path := paths.resolve(folder, local["path"])) is not None:
            # npm links to a folder, where the others copy it.
            is_linked = tool == "npm" or local["protocol"] in ("link:", "portal:")
            if not is_linked or tree.has(path):
                inputs.add_copied(path)
            else:
                inputs.add_manifest(join(path, "package.json"), _linked_part)
    for patches in (table(manifest, "pnpm", "patchedDependencies"), table(workspace, "patchedDependencies")):
        files += [name for name in patches.values() if isinstance(name, str)]
    scripts = " ".join(string(manifest, "scripts", name) for name in _LIFECYCLE)
    files += [word for word in scripts.split() if _SCRIPT_FILE.fullmatch(word)]
    if "patch-package" in scripts:
        inputs.add_copied(join(folder, "patches"))
    for name in files:
        if path := paths.resolve(folder, name):
            inputs.add_file(path)
