"""Turning the workspace of a check on the base into the session's warm layer."""

import json
import os
import time
from pathlib import Path, PurePosixPath

import msgspec
import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.build_inputs import file_that_names, find_inputs
from ramet.supervisor.worktrees.cache_setting import cache_entries
from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.snapshots import GIT_SECONDS
from ramet.supervisor.worktrees.warming import NOTES_FILE, BuildNotes
from ramet.supervisor.worktrees.workspace import Workspace, running_sandbox

_SECOND = 10**9
_CLOCK_TICK_SECONDS = 0.02  # the clock that dates files may lag by this much


async def keep_build(
    resources: WorkspaceResources, workspace: Workspace, started: e.CheckStarted, *, is_complete: bool
) -> None:
    """Make the warm layer of a check that has run to its end, if that is the base's and there is no layer yet."""
    warm = resources.warm
    runs_the_command = started.purpose == "warm" or (started.command == warm.command and not started.only)
    if not warm.is_possible or started.commit != resources.base or not runs_the_command:
        return
    if warm.exists or warm.is_being_made or not isinstance(workspace, LocalWorkspace):
        return
    warm.is_being_made = True
    try:
        if warm.has_caches:
            await _keep_with_caches(resources, workspace, is_complete=is_complete)
        else:
            await workspace.make_layer(warm.name, ())
    except (TaskFailure, GitError, OSError) as error:
        reason = one_line(str(error), 300)
        await resources.record(e.Noticed(f"Builds start cold, since the base's build could not be kept: {reason}"))
    finally:
        warm.is_being_made = False


async def _keep_with_caches(resources: WorkspaceResources, workspace: LocalWorkspace, *, is_complete: bool) -> None:
    warm = resources.warm
    settings = resources.settings
    request = m.SurveyBuild(cache_entries(settings), list(settings.dependencies), warm.base_time)
    survey = await running_sandbox(workspace).worker.ask(request, m.BuildSurveyed, within=GIT_SECONDS)
    await workspace.stop()
    # Some makes and some disks know only whole seconds, and an edit must be newer than the build for those too.
    built_time = (time.time_ns() // _SECOND + 1) * _SECOND

    tree = workspace.keep()
    paths = await _usable_paths(resources, tree, survey.caches)
    commands = (warm.command, settings.setup or "")
    notes = BuildNotes(
        base_time=warm.base_time,
        built_time=built_time,
        is_complete=is_complete,
        dependencies=warm.dependencies(Environment.of(tree.parent).layers),
        inputs=await run_sync(find_inputs, resources.repo, resources.base, commands, [tree / path for path in paths]),
        caches={path: (tree / path).stat().st_mtime_ns for path in paths},
        rewritten=survey.rewritten,
        digests=survey.digests,
        times=survey.times,
    )
    if paths:
        await trio.sleep(max(built_time - time.time_ns(), 0) / _SECOND + _CLOCK_TICK_SECONDS)
    if paths and not is_complete:
        notice = "The base's check may have failed in the middle of a build, so checks do not start from its caches."
        await resources.record(e.Noticed(notice))
    # The standard library's encoder also takes the names of files that are not UTF-8.
    await workspace.make_layer(warm.name, paths, {NOTES_FILE: json.dumps(msgspec.to_builtins(notes)).encode()})


async def _usable_paths(resources: WorkspaceResources, tree: Path, found: list[str]) -> tuple[str, ...]:
    """Return those of the `found` caches that can be handed on, and tell the user if there are none."""
    paths = tuple(path for path in found if _is_inside(tree, path))
    if not paths:
        notice = (
            f"Builds start cold, since the base's check left nothing that git ignores at "
            f"{listing(resources.settings.caches)}. Look at the setting caches and at .gitignore."
        )
        await resources.record(e.Noticed(notice))
        return ()
    if resources.backend.mounts:
        return paths
    if file := await run_sync(file_that_names, tree, [tree / path for path in paths]):
        notice = (
            f"Builds start cold, since {one_line(str(file.relative_to(tree)), 200)} holds the path at which it was "
            "built, and on this machine each worktree has another. A compiler cache such as ccache can help instead."
        )
        await resources.record(e.Noticed(notice))
        return ()
    return paths


def _is_inside(tree: Path, path: str) -> bool:
    """Return whether a path that the worker has named is in the tree, and is reached without a link."""
    parts = PurePosixPath(path).parts
    is_plain = bool(parts) and ".git" not in parts and os.path.realpath(tree / path) == f"{tree}/{path}"
    return is_plain and (tree / path).exists()
