"""The gate of the `plan` skill. Until the user approves a plan, its author can neither write nor spawn."""

import re
import tomllib
from contextlib import suppress

from trio.to_thread import run_sync

from ramet.supervisor.agents import requirements
from ramet.supervisor.approvals.judge import Verdict, judge_line
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.taskfiles.workflow import expand
from ramet.supervisor.text import count, encodable

_FENCE = re.compile(r"(?m)^`{3,}[ \t]*$")


async def plan_is_approved(services: Services, attempt: Attempt) -> Refusal | None:
    if not attempt.planning:
        return None
    journal, call = services.journal, f"plan:{attempt.number}"
    approval = next((one for one in attempt.task.approvals if one.asked.call == call), None)
    if approval and approval.decided and not approval.decided.allowed:
        if reason := approval.decided.reason:
            return Refusal(State.REJECTED, f"the user wants the plan changed: {reason}", again=Again.REVISE)
        return Refusal(State.DISCARDED, "the user turned its plan down")
    found = _task_file_in(attempt.result or "")
    try:
        if not found:
            raise BadInput("its reply holds no task file in a ```toml block.")
        # Once it is shown, the user may edit it.
        if approval is None or not services.workspaces.session.plan(attempt).exists():
            services.workspaces.session.plan(attempt).write_text(encodable(found), encoding="utf-8")
        specs = await run_sync(_tasks, services, attempt, call)
    except BadInput as error:
        return Refusal(State.FAILED, f"its plan cannot be run: {error}", again=Again.ANSWER)
    if approval is None:
        saved = services.workspaces.session.plan(attempt)
        why = (
            f"it runs {count(len(specs), 'task')}, and its commands need no further approval. You can edit it "
            f"first: {saved}"
        )
        question = e.Question(f"the plan of attempt {attempt.number}", why)
        number = len(journal.state.approvals) + 1
        journal.append(e.ApprovalAsked(number, attempt.number, call, found.strip(), (question,), True, plan=True))
    if not (approval and approval.decided):
        return Refusal(State.REVIEW, "its plan waits for `ramet approve` or `ramet deny`")
    if services.queues.lines.tip(attempt.own_line) != attempt.tip and not any(
        one.added.call == call for one in attempt.task.children
    ):
        await services.queues.lines.move(attempt.own_line, attempt.tip, green=None)
    new = [spec for spec in specs if spec.id not in journal.state.tasks]
    await services.scheduler.commit([e.TaskAdded(spec, attempt.own_line, call=call) for spec in new])
    return Refusal(State.UNCHANGED, "its plan was approved", again=Again.PLAN)


def _task_file_in(reply: str) -> str | None:
    """A prompt inside it may hold a fence too, so it ends at the first one before which it is whole."""
    text = re.split(r"(?m)^`{3,}toml[ \t]*\n", reply, maxsplit=1)[1:]
    candidates = [rest[: fence.start()] for rest in text for fence in _FENCE.finditer(rest)]
    for candidate in candidates:
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            tomllib.loads(candidate)
            return candidate
    return next(iter(candidates), None)


def _tasks(services: Services, attempt: Attempt, call: str) -> list[TaskSpec]:
    state, path = services.journal.state, services.workspaces.session.plan(attempt)
    others = [task for task in list(state.tasks.values()) if task.added.call != call]
    try:
        file = read_task_file(path)
        specs = expand(file.tasks, lambda: services.workspaces.repo.paths(attempt.tip), [task.id for task in others])
    except BadInput as error:
        raise BadInput(str(error).replace(f"{path}: ", "")) from None
    if file.settings:
        raise BadInput(f"a plan cannot change the session's settings. Remove {', '.join(file.settings)}.")
    if len(specs) + sum(task.parent is not None for task in others) > state.settings.max_children:
        raise BadInput(f"it would take the session past {state.settings.max_children} children (max_children).")
    if outside := {need for spec in specs for need in spec.needs} - {spec.id for spec in specs}:
        raise BadInput(f"it needs {', '.join(sorted(outside))}, which is not one of its own tasks.")
    if state.settings.review and any(spec.review is False for spec in specs):
        raise BadInput('the user reviews all work. Remove "review".')
    for line in {line for spec in specs for line in (spec.command, spec.check) if line}:
        for finding in judge_line(line, services.approval_queue.policy):
            if finding.verdict is Verdict.DENY:
                raise BadInput(f"`{finding.subject}` may not be run: {finding.why}.")
    requirements.require(state.settings, specs)
    return specs
