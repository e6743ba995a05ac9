"""One run of a project's install, or of its relock, in a workspace of its own.

The tree is a child's work, so the registries' credentials are handled with care. A step gets them only if it runs
none of the tree's code, and only if the tree configures the tool as the user's own files do. What the tool might pick
up from the work unasked is left out until those steps are over. After each of them the sandbox is stopped, and whatever
the tool wrote of the credentials is overwritten.
"""

import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.dependencies import registries
from ramet.supervisor.dependencies.names import is_declaration
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.statuses import showing_statuses
from ramet.supervisor.errors import Shortage, TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.text import listing, tail
from ramet.supervisor.worktrees.disk import remove
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.install_verdicts import error_for, subject
from ramet.supervisor.worktrees.layers import Environment, Layer
from ramet.supervisor.worktrees.loans import lies_in_any
from ramet.supervisor.worktrees.local import LocalWorkspace, fixed
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.registry_access import SETTINGS_FOLDER, hand_in_settings, install_access
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.scrubbing import masked, overwrite_secrets
from ramet.supervisor.worktrees.workspace import Sandbox, WorkspaceOptions, running_sandbox

NAME_PREFIX = "install-"  # of the workspaces
# The worker enforces the timeout itself, and has this much longer to say so.
_GRACE_SECONDS = 60
_LOGGED_LINES = 100
# Python imports from the working folder, and from wherever an editable install points. The user's own command may
# run anything.
_RUN_FILES_OF_THE_TREE = ("pip", "poetry", "uv", "install")


class InstallRun:
    """Runs the steps of `project` on `commit`, once. Its methods raise `InstallFailed` or `CannotInstall`."""

    def __init__(self, resources: WorkspaceResources, project: Project, commit: str, *, own_config: bool) -> None:
        """`own_config` says whether the tree configures the tool as the user's own files do."""
        self._resources = resources
        self._project = project
        self._commit = commit
        self._checked_out = commit
        self._own_config = own_config
        self._name = f"{NAME_PREFIX}{os.urandom(4).hex()}"
        self._folder = resources.session.work / self._name
        self._checkout = resources.repo.root / project.folder
        self._machine = Machine(resources.session.path)
        self._secrets: set[str] = set()
        self._has_run_trees_code = False
        self._output = ""

    async def install(self, layer_name: str) -> Layer:
        """Install the dependencies, and keep them as the layer of this name."""
        project = self._project
        if project.starts_from_checkout:
            environment = Environment(copied=project.outputs, downloads=True)
        else:
            environment = Environment(omitted=project.outputs, downloads=True)
        async with self._after_steps("install", project.steps, environment) as workspace:
            return await workspace.make_layer(layer_name, project.outputs)

    async def relock(self) -> str:
        """Return the commit's tree with the project's lock files brought in line with its manifests."""
        project = self._project
        repo = self._resources.repo
        assert project.relock
        environment = Environment(omitted=() if project.starts_from_checkout else project.outputs, downloads=True)
        async with self._after_steps("relock", [project.relock], environment) as workspace:
            saved = await workspace.snapshot(m.Snapshot(self._checked_out, "Relock", advance=False, final=True))
        changed = await run_sync(repo.changed_files, self._checked_out, saved.commit)
        lock_files = [path for path in changed if path in (*project.lock_files, *project.relock_edits)]
        tree = await run_sync(repo.tree, self._commit)
        if not lock_files:
            return tree
        return await run_sync(repo.with_files, tree, saved.commit, lock_files)

    @asynccontextmanager
    async def _after_steps(
        self, purpose: Literal["install", "relock"], steps: Sequence[Step], environment: Environment
    ) -> AsyncIterator[LocalWorkspace]:
        """Give the workspace once all the steps have succeeded in it, and log the run."""
        resources = self._resources
        project = self._project
        commands = tuple(step.command for step in steps)
        workspace = LocalWorkspace(resources, self._name, WorkspaceOptions(runs_setup=False), fixed(environment))
        await resources.record(
            e.InstallStarted(self._name, purpose, project.tool, project.folder, self._commit, commands)
        )
        try:
            self._secrets = await run_sync(registries.secrets, self._checkout)
            if self._wants_credentials and self._own_config and steps[0].gets_credentials:
                self._checked_out = await run_sync(self._without_hidden_code)
            await workspace.create(self._checked_out, {}, install_access(resources.settings))
            for step in steps:
                await self._take_step(workspace, step, purpose)
            yield workspace
        except (TaskFailure, Shortage, OSError) as error:
            failure = self._explain(error)
            outcome: e.InstallOutcome = "failed" if isinstance(failure, InstallFailed) else "not_run"
            await resources.record(e.InstallFinished(self._name, outcome, self._account_of(failure)))
            raise failure from None
        else:
            await resources.record(e.InstallFinished(self._name, "done", tail(self._output, _LOGGED_LINES)))
        finally:
            with trio.CancelScope(shield=True):
                await patiently(workspace.destroy)

    async def _take_step(self, workspace: LocalWorkspace, step: Step, purpose: str) -> None:
        settings = self._resources.settings
        project = self._project
        if workspace.sandbox is None and not await workspace.reenter(install_access(settings)):
            raise InstallFailed(f"{subject(project)} cannot be installed", "A link took the place of a folder.")
        sandbox = running_sandbox(workspace)
        # What the tree's code has left running or lying about could pick them up in a later step.
        self._has_run_trees_code |= not step.gets_credentials
        if self._has_run_trees_code and self._checked_out != self._commit:
            await workspace.sync(self._checked_out, self._commit)
            self._checked_out = self._commit
        is_wanted = self._wants_credentials and not self._has_run_trees_code
        credentials = is_wanted and self._own_config
        started = await run_sync(self._now_on_disk)
        variables = await hand_in_settings(sandbox, project.tool, self._checkout, credentials=credentials)
        exited = await self._run_command(sandbox, step, variables)
        output = masked(exited.output, self._secrets)
        self._output += output
        if exited.code:
            if shortage := self._machine.shortage_in(output):
                raise shortage
            raise error_for(
                project,
                step,
                exited._replace(output=output),
                settings=settings,
                checkout=self._checkout,
                is_relock=purpose == "relock",
                denials=sandbox.denials(output),
                credentials_withheld=is_wanted and not credentials,
            )
        if credentials:
            await workspace.stop()
            await run_sync(self._remove_credentials, started)

    async def _run_command(self, sandbox: Sandbox, step: Step, variables: dict[str, str]) -> m.Exited:
        """Run a step's command. If it fails without saying what the registry answered, run it again to learn that."""
        timeout = self._resources.settings.install_timeout
        folder = shlex.quote(f"./{self._project.folder}")
        script = f"cd {folder} || exit\n{step.command}"
        request = m.RunCommand(script, variables | dict(step.variables), stream=False, timeout=timeout)
        first = await sandbox.worker.ask(request, m.Exited, within=timeout + _GRACE_SECONDS)
        verbose_script = showing_statuses(script, first.output, first.code)
        if verbose_script is None:
            return first
        request = request._replace(command=verbose_script)
        second = await sandbox.worker.ask(request, m.Exited, within=timeout + _GRACE_SECONDS)
        return second._replace(output=first.output + second.output)

    @property
    def _wants_credentials(self) -> bool:
        return bool(self._resources.settings.install_network) and bool(self._secrets)

    def _without_hidden_code(self) -> str:
        """Return a commit without those changes since the base that the tool could run although no step says so."""
        repo = self._resources.repo
        base = self._resources.base
        # The programs in these come first on the PATH.
        folders = {*self._resources.contents.dependencies, *self._project.outputs}
        left_out = []
        for path in repo.changed_files(base, self._commit):
            if path in self._project.files or is_declaration(path):
                continue
            if self._project.tool in _RUN_FILES_OF_THE_TREE or lies_in_any(path, folders):
                left_out.append(path)
        if not left_out:
            return self._commit
        return repo.commit(repo.with_files(repo.tree(self._commit), base, left_out), [base], "Only the declarations")

    def _now_on_disk(self) -> int:
        """Return the time as the disk stamps it, which lags the clock."""
        mark = self._folder / "step"
        mark.touch()
        return mark.stat().st_ctime_ns

    def _remove_credentials(self, since: int) -> None:
        remove(self._folder / "tmp" / SETTINGS_FOLDER)
        changed = overwrite_secrets(self._folder, self._secrets, since)
        if leaking := [path for path in self._project.lock_files if self._folder / "tree" / path in changed]:
            raise CannotInstall(
                f"{self._project.tool} wrote a registry's credentials into {listing(leaking)}, which would be "
                "committed. In your settings for it, keep them apart from the registry's address.",
                self._project.files,
            )

    def _account_of(self, failure: Exception) -> str:
        """Return what the log says of a failure. That of a closed network is told without the installer's noise."""
        if isinstance(failure, CannotInstall) and failure.hosts:
            return f"{failure}\n{tail(self._output, _LOGGED_LINES)}"
        return str(failure)

    def _explain(self, error: Exception) -> InstallFailed | CannotInstall | Shortage:
        """Return the error that stands for `error`. Only an installer's own refusal is the tree's fault."""
        if isinstance(error, InstallFailed | CannotInstall):
            return error
        if shortage := self._machine.shortage_behind(error):
            return shortage
        reason = masked(str(error), self._secrets)
        return CannotInstall(f"{subject(self._project)} could not be installed: {reason}", self._project.files)
