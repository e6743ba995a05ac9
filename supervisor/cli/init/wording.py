"""The phrases that the progress, the report and the file share."""

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.detection.candidate import Candidate, change_to
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.text import count, span


def full_command(candidate: Candidate) -> str:
    """Return all that a trial of the candidate runs, for a person to read."""
    return f"{candidate.setup}; {candidate.check}" if candidate.setup else candidate.check


def install_command(project: Project) -> str:
    """Return the steps of a project's install as one line."""
    steps = [step.command for step in project.steps]
    if project.folder:
        steps.insert(0, change_to(project.folder))
    return " && ".join(steps)


def ending(trial: Trial) -> str:
    """Return how a trial ended, as the rest of a sentence that begins with "It"."""
    run = trial.run
    if run is None:
        is_installed = all(install.outcome == "done" for install in trial.install)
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
