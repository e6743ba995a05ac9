"""The installs that a session would detect for the project, and the registries that they need."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ramet.supervisor.dependencies.declarations import Declarations
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.dependencies.registries import registry_hosts
from ramet.supervisor.git.repository import Repository


def projects_to_install(repo: Repository, dependencies: Sequence[str]) -> list[Project]:
    """Return the projects of HEAD that have an install. `dependencies` are the folders that are installed."""
    head = None if repo.in_place else repo.resolve("HEAD")
    if head is None:
        return []
    return [project for project in Declarations(repo, head, None, dependencies).of_commit(head) if project.steps]


def hosts_for(projects: Collection[Project], checkout: Path) -> tuple[str, ...]:
    """Return the value of `install_network` with which these projects can be installed."""
    tools = dict.fromkeys(project.tool for project in projects)
    return tuple(dict.fromkeys(host for tool in tools for host in registry_hosts(tool, checkout)))
