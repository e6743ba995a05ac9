"""Commands that hand a session's work to the user."""

import dataclasses
import re
import sys
from functools import partial
from typing import Any

import click

from ramet.supervisor.cli.lookups import current_repository, repository_of, session_in_git
from ramet.supervisor.cli.options import attempt_option, json_option, session_option
from ramet.supervisor.cli.printing import answer
from ramet.supervisor.errors import BadInput, Exit, RametError
from ramet.supervisor.text import count, listing, plain


@click.command()
@session_option
@json_option
def apply(session: str | None, as_json: bool) -> int:
    """Bring a session's result into your current branch."""
    from ramet.supervisor.client.decisions import sync_and_apply
    from ramet.supervisor.views.summary import describe_applied

    state, applied = sync_and_apply(current_repository(), session_in_git(session), partial(print, file=sys.stderr))
    if flagged := sorted({path for one in state.attempts.values() for path in one.flagged} & set(applied.files)):
        print(
            plain(f"Read {listing(flagged, 20)} before you commit or push: it runs outside any sandbox."),
            file=sys.stderr,
        )
    if state.unfinished:
        left = count(len(state.unfinished), "task")
        print(f"This is only part of the result: session {state.id} has {left} unfinished.", file=sys.stderr)
    answer(as_json, dataclasses.asdict(applied), describe_applied(applied))
    return Exit.OK


@click.command()
@click.option("--title", metavar="TEXT", help="Default: made from the objective or the tasks.")
@click.option("--base", metavar="BRANCH", help="The branch to merge into. Default: the one on which the session began.")
@click.option("--remote", metavar="NAME", help="Default: that branch's remote, or origin.")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@click.option("--push-only", is_flag=True, help="Push, and open nothing.")
@click.option("--allow-flagged", "flagged", is_flag=True, help="Push although workflows or hooks are changed.")
@session_option
@json_option
def pr(session: str | None, as_json: bool, **options: Any) -> None:
    """Push the result branch, and open a pull request through gh."""
    from ramet.supervisor.publish.result import PullRequestOptions, publish

    folder = session_in_git(session)
    state = folder.read()
    done = publish(repository_of(folder), state, PullRequestOptions(**options))
    if state.unfinished:
        print(f"This is only part of the result: {count(len(state.unfinished), 'task')} unfinished.", file=sys.stderr)
    said = (
        f"Pushed {done.branch} to {done.remote}."
        if done.remote
        else "The result changes nothing, so nothing was pushed."
    )
    print(plain(said), file=sys.stderr)
    if as_json or done.url:
        answer(as_json, dataclasses.asdict(done), done.url or "")


@click.command()
@click.argument("task", metavar="ID")
@click.argument("name", required=False)
@attempt_option
@session_option
@json_option
def branch(task: str, name: str | None, attempt: int | None, session: str | None, as_json: bool) -> None:
    """Make an ordinary branch of a task's saved work."""
    from ramet.supervisor.views.status import UNSAVED

    repo, folder = current_repository(), session_in_git(session)
    state = folder.read()
    work = state.task(task).attempt_in(attempt)
    if work is None or work.commit is None:
        later = "`ramet diff` shows a running task's edits" if folder.is_live() or state.stop else UNSAVED
        raise RametError(f'"{task}" has no saved work: {later}.')
    label = re.sub(r"[^A-Za-z0-9_]+", "-", f"{task} {attempt or ''}").strip("-")[:80] or work.number
    name = name or f"ramet/{state.id}-{label}"
    if repo.resolve(f"refs/heads/{name}") != work.commit:
        made = repo.git("branch", "--no-track", "--", name, work.commit, check=False)
        if made.code:
            raise BadInput(f"{made.errors.removeprefix('fatal: ')}. Give another NAME.")
    answer(as_json, {"session": state.id, "id": task, "branch": name, "commit": work.commit}, name)
