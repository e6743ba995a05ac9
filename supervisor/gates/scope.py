"""The gate of the key `paths`."""

from trio.to_thread import run_sync

from ramet.supervisor.errors import Cause
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling import scope
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.installs import Installs


class ScopeGate:
    """Refuses work that changes other files than its task may."""

    def __init__(self, repo: Repository, installs: Installs) -> None:
        self._repo = repo
        self._installs = installs

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        task = attempt.task
        if not scope.limits(task) or attempt.tip == attempt.base:
            return None
        changed = await run_sync(self._repo.changed_files, attempt.base, attempt.tip)
        strays = scope.outside(task, changed)
        if strays:
            following = await self._files_that_follow(attempt, set(changed).difference(strays))
            strays = [path for path in strays if path not in following]
        if not strays:
            return None
        summary = f"it changes {one_line(listing(strays, 30), 3000)}, outside its paths"
        evidence = f"It may change only {scope.in_words(task)}."
        if task.spec.prompt:
            evidence += f" Every other file must be as it is in the commit {attempt.base[:12]}."
        return Refusal(State.REJECTED, summary, evidence=evidence, again=Again.FIX, cause=Cause.SCOPE)

    async def _files_that_follow(self, attempt: Attempt, allowed: set[str]) -> set[str]:
        """Return the files that Ramet makes again because of the `allowed` changes, as a lock file for a manifest."""
        projects = await self._installs.changed(attempt.base, attempt.tip)
        followed = [project for project in projects if not allowed.isdisjoint(project.files)]
        return {path for project in followed for path in (*project.lock_files, *project.relock_edits)}
