"""The phrases that the progress, the report and the file share."""

import posixpath
import re

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.detection.candidate import Candidate, change_to
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.text import count, listing, one_line, span

_WIDTH = 300
_MAX_FILES = 5
_MAX_COMMAND_LENGTH = 200
_SCRIPT = re.compile(r"[$;|\n]")


def full_command(candidate: Candidate) -> str:
    """Return all that a trial of the candidate runs, for a person to read."""
    return f"{candidate.setup}; {candidate.check}" if candidate.setup else candidate.check


def install_description(project: Project) -> str:
    """Return the tool of an install, its folder, and the files that it reads."""
    place = f" in {project.folder}" if project.folder else ""
    names = [posixpath.relpath(path, project.folder or ".") for path in project.files if path]
    sources = f", from {listing(names, _MAX_FILES)}" if names else ""
    return f"{project.tool}{place}{sources}"


def install_command(project: Project) -> str | None:
    """Return the steps of a project's install as one line, if that would work as the setting `install`."""
    # The steps for pip are made for one tree and for what the user's virtualenv holds today.
    if project.tool == "pip" or any(step.variables for step in project.steps):
        return None
    command = " && ".join(step.command for step in project.steps)
    if len(command) > _MAX_COMMAND_LENGTH or _SCRIPT.search(command):
        return None
    return f"{change_to(project.folder)} && {command}" if project.folder else command


def install_lines(project: Project) -> list[str]:
    """Return the description of an install, and then its command if a user could copy that."""
    lines = [one_line(install_description(project), _WIDTH)]
    command = install_command(project)
    if command and command == one_line(command, _WIDTH):
        lines.append(f"  {command}")
    return lines


def ending(trial: Trial) -> str:
    """Return how a trial ended, as the rest of a sentence that begins with "It"."""
    run = trial.run
    if run is None:
        is_installed = all(outcome == "done" for outcome in trial.installs)
        return "could not be run" if is_installed else "could not be run, since the install did not succeed"
    if run.timed_out:
        return f"timed out after {span(trial.seconds)}"
    if run.failed:
        return f"failed in {count(len(run.failed), 'test')}"
    if run.code:
        return f"failed with exit code {run.code}"
    if trial.known_failures:
        return f"passed in {span(trial.seconds)}, apart from {count(len(trial.known_failures), 'known failure')}"
    return f"passed in {span(trial.seconds)}"
