"""The gate of the key `paths`."""

from trio.to_thread import run_sync

from ramet.supervisor.errors import Cause
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.own_history import own_changes
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling import scope
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.installs import Installs


class ScopeGate:
    """Refuses work that changes other files than its task may."""

    def __init__(self, session: Session, repo: Repository, installs: Installs) -> None:
        self._session = session
        self._repo = repo
        self._installs = installs

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        task = attempt.task
        if not scope.limits(task) or attempt.tip == attempt.base:
            return None
        changed = await run_sync(own_changes, self._repo, attempt)
        strays = scope.outside(task, changed)
        if strays:
            allowed = set(changed).difference(strays)
            following = await self._lock_files(attempt, allowed) | self._generated_files(attempt, allowed, strays)
            strays = [path for path in strays if path not in following]
        if not strays:
            return None
        summary = f"it changes {one_line(listing(strays, 30), 3000)}, outside its paths"
        evidence = f"It may change only {scope.in_words(task)}."
        if task.spec.prompt:
            before = attempt.first_of_tending.start if attempt.tending else attempt.base
            evidence += f" Every other file must be as it is in the commit {before[:12]}."
        return Refusal(State.REJECTED, summary, evidence=evidence, again=Again.FIX, cause=Cause.SCOPE)

    def _generated_files(self, attempt: Attempt, allowed: set[str], strays: list[str]) -> set[str]:
        """Return the strays that Ramet may have generated, when it merged `allowed` changes of a parent's children."""
        if not attempt.task.children:
            return set()
        rules = [rule for rule in self._session.settings.generated if generated.matching_paths([rule], allowed)]
        return set(generated.matching_paths(rules, strays))

    async def _lock_files(self, attempt: Attempt, allowed: set[str]) -> set[str]:
        """Return the files that Ramet makes again because of `allowed` changes to a manifest."""
        projects = await self._installs.changed(attempt.base, attempt.tip)
        followed = [project for project in projects if not allowed.isdisjoint(project.files)]
        return {path for project in followed for path in (*project.lock_files, *project.relock_edits)}
