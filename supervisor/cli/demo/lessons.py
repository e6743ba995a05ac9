"""What the demo's session has shown. The figures, names and commits come from its log and its repository."""

from ramet.supervisor.cli.demo.features import FEATURES, PLANTED
from ramet.supervisor.cli.printing import print_aside
from ramet.supervisor.client.preparing import prepare_delivery
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import find_session
from ramet.supervisor.merge.apply import commits_between
from ramet.supervisor.text import count, listing, one_line


def lessons(repo: Repository, session: Session) -> list[str]:
    """Return the lines that explain a session which went as planned."""
    return [
        "",
        f"As planned: all six features landed, and the check kept {PLANTED} out.",
        "",
        f"Verdict  {PLANTED} said that all tests pass. Ramet ran them on the merged files, and these failed:",
        *(f"           {name}" for name in session.task(PLANTED).failed_tests),
        f"Queue    {_search(session)}",
        f"Repair   {_repairs(session)}",
        "History  Your branch has not moved. `ramet apply` adds one commit for each feature:",
        *(f"           {subject}" for subject in _subjects(repo, session)),
    ]


def _search(session: Session) -> str:
    finished = [check for check in session.checks.values() if check.finished]
    full_runs = count(sum(not check.started.only for check in finished), "time")
    return f"It reran the failed tests alone to find the culprit, and the whole suite ran {full_runs}."


def _repairs(session: Session) -> str:
    attempts = [attempt.task.id for attempt in session.attempts.values()]
    repaired = [name for name in FEATURES if attempts.count(name) > 1]
    if not repaired:
        return "No feature needed one this time."
    return f"{listing(repaired)} went back, started from the others' work, and then landed."


def _subjects(repo: Repository, session: Session) -> list[str]:
    """Return the subjects of the commits that an apply would add. This moves no branch."""
    folder = find_session(repo.common, session.id)
    base = session.start.base
    delivery = prepare_delivery(repo, folder, names=(), shape=Shape(history="tasks"), receiver=base, say=print_aside)
    return [one_line(commit.subject) for commit in commits_between(repo, base, delivery.commit)]
