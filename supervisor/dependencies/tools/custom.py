"""The user's own `install` command, which stands in for every tool's."""

import re
from collections.abc import Sequence
from posixpath import basename, dirname, join

from msgspec.structs import replace

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.documents import table
from ramet.supervisor.dependencies.inputs import digest
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tools import node
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

# Where the tools for which Ramet has no commands install to, by the name of their manifest.
_OUTPUTS = {"package.json": "node_modules", "composer.json": "vendor", "Gemfile": "vendor/bundle", "Pipfile": ".venv"}
_WORD = re.compile(r"""[^\s;&|<>()='"`]+""")


def projects(tree: Tree, user: UserSetup, command: str, detected: Sequence[Project]) -> tuple[Project, ...]:
    """Return one project for `command`, and after it the detected ones without their steps."""
    known = {path for project in detected for path in project.files}
    others = [path for path in tree.declarations if path not in known and not names.is_sample(dirname(path))]
    meanings = {path: _meaning(tree, path) for path in others}
    meanings |= {path: tree.blob(path) for path in _named_files(tree, command)}
    outputs = {*user.installed, *(path for project in detected for path in project.outputs)}
    for path in others:
        if basename(path) in _OUTPUTS:
            output = join(dirname(path), _OUTPUTS[basename(path)])
            if not tree.files_in(output):
                outputs.add(output)
    outermost = [path for path in sorted(outputs) if not any(path.startswith(f"{other}/") for other in outputs)]
    files = tuple(sorted({*known, *meanings}))
    configs = sorted({project.config_key for project in detected} - {digest({})})
    whole = Project(
        tool="install",
        folder="",
        key=digest([command, meanings, [project.key for project in detected]]),
        config_key=digest([configs, _code_among(tree, command, files)]),
        files=files,
        lock_files=(),
        steps=(Step(command, gets_credentials=True),),
        relock=None,
        outputs=tuple(outermost),
        # A command such as `pip install -r requirements.txt` expects the environment to be there.
        starts_from_checkout=True,
    )
    return (whole, *(_only_for_relocking(project, user) for project in detected))


def _only_for_relocking(project: Project, user: UserSetup) -> Project:
    """The command may reach the tool in a way of its own, such as `corepack pnpm`. Nothing is relocked then."""
    return replace(project, steps=(), relock=project.relock if user.has_program(project.tool) else None)


def _named_files(tree: Tree, command: str) -> list[str]:
    """Return the tracked files that a command names, from the root or from a folder that it also names."""
    quoted = [text for _, text in re.findall(r"""(['"])(.*?)\1""", command)]
    words = [*_WORD.findall(command), *quoted]
    from_root = [path for word in words if (path := paths.resolve("", word))]
    folders = ["", *(path for path in from_root if tree.files_in(path))]
    candidates = {paths.resolve(folder, word) for folder in folders for word in words}
    return [path for path in candidates if path and tree.has(path)]


def _code_among(tree: Tree, command: str, files: Sequence[str]) -> dict[str, object]:
    """Return what the command may run of these files. It has the tokens, so work that changes any of it gets none."""
    code: dict[str, object] = {}
    for path in files:
        name = basename(path)
        if name in ("package.json", "composer.json"):
            if scripts := table(tree.document(path), "scripts"):
                code[path] = scripts
        elif name in ("setup.py", "Makefile") or (name in command and not names.is_declaration(path)):
            code[path] = tree.blob(path)
    return code


def _meaning(tree: Tree, path: str) -> object:
    if basename(path) == "package.json" and (manifest := tree.document(path)) is not None:
        return node.declared_part(manifest)
    return tree.blob(path)
