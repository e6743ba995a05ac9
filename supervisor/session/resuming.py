"""What `resume` asks of a supervisor."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.agents import requirements
from ramet.supervisor.agents.child_menu import about_choices
from ramet.supervisor.checkpoint.restoring import arrival
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.models import pacing
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.artifacts.copying import require_usable_folder
from ramet.supervisor.session.instructions import Instructions
from ramet.supervisor.session.stale_file import notices_about_file, notices_about_settings
from ramet.supervisor.settings.load import from_flags, with_current_restrictions
from ramet.supervisor.views.reports import anchored
from ramet.supervisor.worktrees.preflight import require_ray


def resumption(
    repo: Repository,
    state: Session,
    flags: Mapping[str, object],
    *,
    retry: bool = False,
    interactive: bool = False,
    moved_to: Repository | None = None,
) -> Instructions:
    """Return the instructions that continue a stored session, with the settings that `flags` change.

    `moved_to` is the repository into which a checkpoint of the session has been restored, if one has.
    """
    given = from_flags(flags)
    recheck = "check" in given
    if recheck and not given["check"]:
        raise BadInput("--check is empty. Give the command that is to judge the work. `true` lets all of it pass.")
    if recheck and retry:
        raise BadInput(
            "--check judges the saved work and calls no model, so it cannot go with --retry. "
            "Run `ramet resume --check CMD` first, and then `ramet resume --retry` for what it refuses."
        )
    given["limit"] = pacing.next_limit(state, given.get("limit"))
    root = moved_to.root if moved_to else Path(state.repository)
    settings = replace(state.settings, **given)
    settings = with_current_restrictions(settings, root)
    # The paths that the session has stored are anchored already.
    settings = anchored(settings, root, in_place=state.start.in_place, names=given)
    require_usable_folder(settings, root, in_place=state.start.in_place)
    require_ray(settings)

    reopened = decisions.retry(state) if retry else []
    tasks = [*state.unfinished, *(state.tasks[event.task] for event in reopened)]
    with_agents = [] if recheck else [task.spec for task in tasks if task.needs_a_model]
    # Whoever restores a checkpoint has asked for the session as it was, and may have made the file afresh.
    about_file = notices_about_file(repo, state, {event.task for event in reopened}, may_refuse=not moved_to)
    about_settings = [] if moved_to else notices_about_settings(root, state)
    about_agents = dict.fromkeys([*requirements.require(settings, with_agents), *about_choices(settings)])
    notices = [text for text in about_agents if text not in state.notices]
    new_notices = [e.Noticed(text) for text in (*notices, *about_file, *about_settings)]
    moves = arrival(moved_to, state) if moved_to else ()
    resumed = e.SessionResumed(settings, retry=retry, interactive=interactive, recheck=recheck)
    return Instructions([*moves, *new_notices, *reopened], resumed=resumed)
