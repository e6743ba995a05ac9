"""The modules and workspaces of Go. An install only fills Go's cache, and the check then builds offline."""

import shlex
from collections.abc import Iterator
from posixpath import join

from msgspec.structs import replace

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.inputs import Inputs
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools.commands import fetch
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_INDIRECT = "//indirect"
# This loads all that the tests import, and compiles nothing. With -e, a broken source file is left to the check.
_LIST = "go list {}-deps -test ./... >/dev/null"

_Directive = list[str]  # such as ["require", "example.com/a", "v1.0.0"]


def find(tree: Tree, user: UserSetup) -> Iterator[Project]:
    taken: set[str] = set()
    for name in ("go.work", "go.mod"):
        for folder in tree.folders_with(name):
            # `go.mod` names exact versions, so it is a lock file too.
            if folder in taken or not user.counts(folder, is_locked=True, is_installed=False):
                continue
            modules = _local_paths(tree, join(folder, name), "use") if name == "go.work" else [folder]
            taken.update([folder, *modules])
            yield _project(tree, folder, modules, is_workspace=name == "go.work")


def _project(tree: Tree, folder: str, modules: list[str], *, is_workspace: bool) -> Project:
    inputs = Inputs(tree, "go", folder)
    manifests = [join(module, "go.mod") for module in modules]
    files = [*manifests, join(folder, "go.work")] if is_workspace else manifests
    replacements = [join(local, "go.mod") for path in files for local in _local_paths(tree, path, "replace")]
    for path in (*files, *replacements):
        if tree.text(path) is None:
            inputs.add_file(path)
        else:
            inputs.add_meaning(path, sorted(_without_mark(directive) for directive in _directives(tree, path)))
    # Go's checksums are always committed, so a module that gets its first dependency gets the file too.
    for module in modules:
        inputs.add_lock(paths.relative(join(module, "go.sum"), folder), may_be_missing=True)
    inputs.add_lock("go.work.sum", may_be_missing=is_workspace)

    directives = [directive for path in files for directive in _directives(tree, path)]
    has_requirements = any(directive[0] in ("require", "toolchain") for directive in directives)
    if not has_requirements or tree.has(join(folder, "vendor/modules.txt")):
        return inputs.project(steps=())
    download = _download(folder, modules)
    add_checksums = _adding_checksums(tree, folder, modules, directives)
    if is_workspace:
        # A module that needs the workspace cannot be loaded alone. Go then notes its checksums in `go.work.sum`.
        relock = "; ".join([*add_checksums, download])
    else:
        relock = " && ".join([*add_checksums, _LIST.format("-mod=mod -e ")])
    project = inputs.project(steps=[fetch(download)], relock=fetch(relock))
    return replace(project, relock_edits=tuple(manifests))


def _download(folder: str, modules: list[str]) -> str:
    """Return the command that downloads what the modules need."""
    # Offline, `go mod download` fails for want of files that no build needs. A strict listing then decides.
    strict = " && ".join(_in(module, folder, _LIST.format("")) for module in modules)
    # The lenient listing fetches what an old `go.mod` leaves unnamed.
    lenient = " && ".join(_in(module, folder, _LIST.format("-e ")) for module in modules)
    return f"if go mod download; then {lenient}; else {strict}; fi"


def _adding_checksums(tree: Tree, folder: str, modules: list[str], directives: list[_Directive]) -> list[str]:
    """Return a command for each module whose `go.sum` lacks a requirement. `directives` are the whole project's."""
    own = {words[-1] for words in directives if words[0] == "module"}
    replaced = {words[1] for words in directives if words[0] == "replace" and len(words) > 1}
    commands = []
    for module in modules:
        if missing := _without_checksum(tree, module, skipped=own | replaced):
            command = shlex.join(["GOWORK=off", "go", "mod", "download", "--", *missing])
            commands.append(_in(module, folder, command))
    return commands


def _in(module: str, folder: str, command: str) -> str:
    """Return a command that runs in a module's folder."""
    return command if module == folder else f"(cd {shlex.quote(paths.relative(module, folder))} && {command})"


def _without_checksum(tree: Tree, module: str, skipped: set[str]) -> list[str]:
    """Return the direct requirements that `go.sum` lacks.

    They are added even if nothing imports them yet. `go mod tidy` would remove them before a later task could.
    """
    summed = {tuple(line.split()[:2]) for line in (tree.text(join(module, "go.sum")) or "").split("\n")}
    directives = _directives(tree, join(module, "go.mod"))
    direct = [(words[1], words[2]) for words in directives if words[0] == "require" and len(words) == 3]
    return [name for name, version in direct if (name, version) not in summed and name not in skipped]


def _local_paths(tree: Tree, path: str, verb: str) -> list[str]:
    """Return the folders in the tree that a file's `use` or `replace` directives name."""
    folder = path.rpartition("/")[0]
    targets = [words[-1] for words in _directives(tree, path) if words[0] == verb]
    resolved = [paths.resolve(folder, target) for target in targets if verb == "use" or target.startswith(".")]
    return list(dict.fromkeys(target for target in resolved if target is not None))


def _without_mark(directive: _Directive) -> _Directive:
    return [word for word in directive if word != _INDIRECT]


def _directives(tree: Tree, path: str) -> list[_Directive]:
    """Return the directives of a `go.mod` or `go.work`. Each line of a block begins with the block's verb."""
    directives = []
    block: list[str] = []
    for line in (tree.text(path) or "").split("\n"):
        code, _, comment = line.partition("//")
        words = [word.strip('"`') for word in code.replace("(", " ( ").split()]
        if words[-1:] == ["("]:
            block = words[:1]
        elif words == [")"]:
            block = []
        elif words:
            mark = [_INDIRECT] if comment.strip().startswith("indirect") else []
            directives.append([*block, *words, *mark])
    return directives
