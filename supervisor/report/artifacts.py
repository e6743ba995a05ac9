"""What the page says about artifacts. It names the files, and holds none of them."""

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.report.model import Fact
from ramet.supervisor.text import count, size

_MAX_LISTED = 100


def of_session(session: Session) -> list[Fact]:
    """Say how much was kept of all tasks, and where it is."""
    files = [file for task in session.tasks.values() if (kept := task.artifacts) for file in kept.files]
    if not files:
        return []
    amount = f"{count(len(files), 'file')} ({size(sum(file.size for file in files))})"
    if folder := session.settings.artifacts_dir:
        return [Fact("Artifacts", f"{amount}, for the folder {folder}")]
    return [Fact("Artifacts", f"{amount}, stored with the session")]


def of_task(task: Task) -> list[Fact]:
    """List the task's files, and say why others were not kept."""
    kept = task.artifacts
    if kept is None:
        return []
    lines = [f"{file.path} ({size(file.size)})" for file in kept.files[:_MAX_LISTED]]
    if more := len(kept.files) - len(lines):
        lines.append(f"and {count(more, 'more file')}")
    facts = [Fact("Artifacts", "\n".join(lines) or "No file was kept.")]
    if kept.left_out:
        reasons = list(kept.left_out)
        if kept.left_out_count > len(reasons):
            reasons.append(f"and {count(kept.left_out_count - len(reasons), 'more file')}")
        facts.append(Fact("Artifacts that were left out", "\n".join(reasons), is_wrong=True))
    return facts
