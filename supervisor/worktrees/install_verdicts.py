"""Telling whose fault it is that an installer failed, and what would cure it."""

import re
from collections.abc import Sequence
from pathlib import Path

from ramet.ipc import messages as m
from ramet.supervisor.dependencies.failures import UNREACHABLE, obstacle_in
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.registries import registry_hosts
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing, one_line, span, tail
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallCure, InstallFailed

_OUTPUT_LINES = 80
_OUTPUT_LINES_OF_A_PAUSE = 12
# The file has gone with the install's sandbox.
_LOG_FILE = re.compile(r"^npm .{0,10}A complete log of this run.*\n?", re.MULTILINE)


def subject(project: Project) -> str:
    """Return the words for a project's dependencies."""
    kind = "the dependencies" if project.tool == "install" else f"the {project.tool} dependencies"
    return f"{kind} of {one_line(project.folder, 200)}" if project.folder else kind


def error_for(
    project: Project,
    step: Step,
    exited: m.Exited,
    *,
    settings: Settings,
    checkout: Path,
    is_relock: bool,
    denials: Sequence[Denial],
    credentials_withheld: bool,
) -> InstallFailed | CannotInstall:
    """Return the error for a step that failed."""
    refused = [denial.host for denial in denials if denial.host]
    obstacle = obstacle_in(exited.output, exited.code)
    is_offline = not (settings.install_network or settings.network or settings.host_ports or settings.no_sandbox)
    cures: tuple[InstallCure, ...] = (InstallCure.DO_WITHOUT,)
    if exited.timed_out:
        sentences = [f"It timed out after {span(settings.install_timeout)}."]
        cures = (InstallCure.ALLOW_MORE_TIME, *cures)
    elif refused or (is_offline and obstacle == UNREACHABLE):
        # With no proxy, a host is only a guess from the output, where it may be that of a link to the tool's manual.
        is_known = not is_offline or project.tool == "install"
        return _for_closed_network(project, settings, checkout, refused if is_known else [])
    elif obstacle:
        sentences = [obstacle.what, obstacle.cure]
        if credentials_withheld:
            sentences.append("It got no credentials, because the work changes the tool's configuration or scripts.")
    else:
        what = f"{subject(project)} {'cannot be resolved' if is_relock else 'do not install'}"
        output = tail(_LOG_FILE.sub("", exited.output), _OUTPUT_LINES) or f"[exit code {exited.code}]"
        return InstallFailed(what, "\n".join([f"$ {one_line(step.command, 300)}", output, *map(str, denials)]))
    problem = " ".join([f"{subject(project)} cannot be installed here.", *sentences])
    output = tail(exited.output, _OUTPUT_LINES_OF_A_PAUSE)
    return CannotInstall(problem, project.files, cures=cures, output=output)


def for_unknown_tool(project: Project) -> CannotInstall:
    """Return the error for a project whose tool Ramet has no commands for."""
    problem = f"{subject(project)} differ from those of your checkout, and Ramet has no command that installs them."
    return CannotInstall(problem, project.files, cures=(InstallCure.GIVE_COMMAND, InstallCure.DO_WITHOUT))


def failing_without_the_work(project: Project, commit: str, failure: InstallFailed) -> CannotInstall:
    """Return the error for declarations that fail to install on a commit for which no task answers."""
    problem = f"{subject(project)} cannot be installed even on {commit[:12]}, without any task's work."
    cures = (InstallCure.MEND_COMMIT, InstallCure.DO_WITHOUT)
    return CannotInstall(problem, project.files, cures=cures, output=failure.output)


def _for_closed_network(project: Project, settings: Settings, checkout: Path, refused: list[str]) -> CannotInstall:
    """Say how to open the hosts that an install needs. The flag replaces the setting, so it names the open ones too."""
    already_open = () if isinstance(settings.install_network, str) else settings.install_network
    usual = () if already_open else registry_hosts(project.tool, checkout)
    if project.tool == "install" and refused and set(refused).isdisjoint(usual):
        # The command runs another tool, such as Maven, which needs none of those registries.
        usual = ()
    hosts = tuple(dict.fromkeys([*already_open, *usual, *refused])) or ("all",)
    closed = listing(refused) or "the registry"
    problem = f"{subject(project)} cannot be installed, since the install may not reach {closed}."
    return CannotInstall(problem, project.files, cures=(InstallCure.OPEN_HOSTS, InstallCure.DO_WITHOUT), hosts=hosts)
