"""The families of tools that Ramet knows."""

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.tools import cargo, custom, go, node, others, python
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_setup import UserSetup

_FAMILIES = (node.find, python.find, cargo.find, go.find, others.find)


def find_projects(tree: Tree, user: UserSetup, install: str | None) -> tuple[Project, ...]:
    """Return a tree's projects. `install` is the user's own command, if they have set one."""
    detected = [project for find in _FAMILIES for project in find(tree, user)]
    if install is None:
        return tuple(detected)
    return custom.projects(tree, user, install, [project for project in detected if not project.needs_command])
