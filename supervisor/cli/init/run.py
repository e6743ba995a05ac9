"""The steps of `ramet init`: read the project, ask about its registries, try the commands, and write the file."""

import os
import sys
from pathlib import Path

import click

from ramet.supervisor.cli.init import report
from ramet.supervisor.cli.init.config_file import config_text
from ramet.supervisor.cli.init.proposal import Proposal
from ramet.supervisor.cli.init.trials import run_trials
from ramet.supervisor.cli.lookups import current_repository
from ramet.supervisor.cli.printing import answer, print_aside
from ramet.supervisor.detection.dependency_folders import installed_folders
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.installs import hosts_for, projects_to_install
from ramet.supervisor.detection.ranking import rank_checks
from ramet.supervisor.detection.version_files import version_files
from ramet.supervisor.errors import BadInput, NoSandbox
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.load import from_file, repository_file
from ramet.supervisor.text import encodable, plain


def run_init(*, force: bool, with_trial: bool, allow_registries: bool, as_json: bool) -> None:
    """Write the settings of the current repository. An interrupted run leaves the old file as it was."""
    repo = current_repository()
    path = repository_file(repo.root)
    if os.path.lexists(path) and not force:
        raise BadInput(f"{path} exists, and was left as it is. --force replaces it.")

    folders = installed_folders(repo)
    files = ProjectFiles.of(repo, folders)
    projects = projects_to_install(repo, folders)
    hosts = hosts_for(projects, repo.root)
    proposal = Proposal(dependencies=folders, ranking=rank_checks(files), projects=projects, hosts=hosts)
    proposal.version_files = version_files(files)
    if hosts and allow_registries:
        print_aside(f"Installs may reach {', '.join(hosts)}.")
        proposal.hosts_allowed = True
    elif hosts and not as_json:
        proposal.hosts_allowed = _ask_about(hosts)

    proposal.why_untried = _try(files, proposal) if with_trial else "--no-trial was given."
    _write(path, config_text(proposal))
    if proposal.hosts_allowed:
        # The hosts are all that the file has to be trusted for, and the user has just allowed them.
        trust.remember(path, trust.digest(repo.root, path, from_file(path)))
    answer(as_json, report.as_data(path, proposal), report.as_text(path, proposal))


def _ask_about(hosts: tuple[str, ...]) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    question = f"May installs of dependencies reach {', '.join(hosts)}? Children and checks stay offline."
    return click.confirm(plain(question), default=False, err=True)


def _try(files: ProjectFiles, proposal: Proposal) -> str | None:
    """Run the trials. Return why the check was not tried, if it was not."""
    if not proposal.ranking.main:
        return "No check was found."
    if files.repo.in_place:
        return "Outside a git repository, it would run on your own files."
    try:
        run_trials(files, proposal)
    except (BadInput, NoSandbox) as error:
        if not proposal.tried:
            return str(error)
        print_aside(f"  It could not be tried. {error}")
    return None


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(encodable(text), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Make {path.parent} a writable folder.") from None
