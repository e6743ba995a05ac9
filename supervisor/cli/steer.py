"""Commands that steer a live session from another terminal."""

import os
from typing import Any

import click

from ramet.supervisor.cli.lookups import chosen_session
from ramet.supervisor.cli.options import attempt_option, image_option, json_option, session_option
from ramet.supervisor.cli.printing import answer, print_aside, print_json, report_tasks
from ramet.supervisor.cli.review import run_decision
from ramet.supervisor.errors import Exit
from ramet.supervisor.text import encodable, one_line, plain


@click.command()
@click.argument("task", metavar="ID")
@click.argument("text")
@click.option("--interrupt", is_flag=True, help="Stop its current command or reply, so that it reads this now.")
@click.option("--reopen", is_flag=True, help="For an agent that has ended or is held. Waits for the outcome.")
@image_option
@session_option
@json_option
def send(
    task: str, text: str, interrupt: bool, reopen: bool, images: tuple[str, ...], session: str | None, as_json: bool
) -> int:
    """Send an agent a message, which it reads before its next step."""
    from ramet.supervisor.client.attaching import attach
    from ramet.supervisor.client.blocking import BlockingClient
    from ramet.supervisor.control.client import NotRunning
    from ramet.supervisor.control.protocol import Reopen
    from ramet.supervisor.log.states import State

    folder = chosen_session(session)
    if reopen and text.strip():
        recipient = folder.read().task(task)
        if recipient.ending or recipient.state is State.REVIEW:
            return run_decision(folder, Reopen(task, text, attach(folder, images)), as_json)
    try:
        BlockingClient(folder).send(task, text, interrupt=interrupt, images=images)
    except NotRunning:
        found = folder.read().tasks.get(task)
        if found and found.ending and found.spec.prompt:
            raise NotRunning(
                f'Session {folder.id} is not running, and "{task}" has ended. Add --reopen to give it more to do.'
            ) from None
        raise
    answer(as_json, {"session": folder.id, "id": task}, f"Sent to {task}.", aside=True)
    return Exit.OK


@click.command("answer")
@click.argument("task", metavar="ID")
@click.argument("text")
@attempt_option
@session_option
@json_option
def answer_question(task: str, text: str, attempt: int | None, session: str | None, as_json: bool) -> None:
    """Answer an agent's question, in words or with the number of an option. `ramet ps` shows the questions."""
    from ramet.supervisor.client import questions

    folder = chosen_session(session)
    sent = questions.give_answer(folder, task, text, attempt, if_stopped=questions.record)
    answer(as_json, {"session": folder.id, "id": task, "answer": sent}, f"Answered {task}: {one_line(sent, 300)}")
    if not folder.is_live():
        print_aside(f"Next: ramet resume --session {folder.id}")


@click.command()
@click.argument("tasks", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Cancel every task. The session then exits 1.")
@session_option
@json_option
def cancel(tasks: tuple[str, ...], everything: bool, session: str | None, as_json: bool) -> int:
    """Kill tasks and their children. Their work is saved, but not merged."""
    from ramet.supervisor.client import decisions

    if bool(tasks) == everything:
        raise click.UsageError("Name the tasks to cancel, or pass --all.")
    folder = chosen_session(session)
    cancelled = decisions.cancel(folder, None if everything else tasks, if_stopped=decisions.carry_out)
    too_late = [task for task in tasks if task not in cancelled]
    if as_json:
        print_json({"session": folder.id, "cancelled": cancelled, "already_ended": too_late})
    else:
        for task in cancelled:
            print(f"{plain(task)}: cancelled")
    for task in too_late:
        print_aside(f'ramet: "{task}" had already ended, so it was not cancelled.')
    return Exit.INCOMPLETE if too_late else Exit.OK


@click.command()
@click.argument("prompt", required=False)
@click.option("--command", metavar="CMD", help="Run a shell command instead of an agent.")
@click.option("--id", metavar="ID", help="The new task's name. Default: made from its text.")
@click.option("--needs", metavar="ID", multiple=True, help="Start after this task has landed, from its work.")
@click.option("--race", metavar="N", type=int, help="Make this many attempts at once, of which one lands.")
@click.option("--check", metavar="CMD", help="Must pass on this task's work alone.")
@click.option("--until", metavar="CMD", help="Run the task again on its landed work until this passes.")
@click.option("--max-rounds", metavar="N", type=click.IntRange(min=1), help="The most rounds for --until. Default: 5.")
@click.option("--review", is_flag=True, help="Hold its work for `ramet merge` or `discard`.")
@click.option("--read-only", is_flag=True, help="It can change nothing, and its answer is the result.")
@click.option("--on-tip", is_flag=True, help="Start from all that is merged so far, and not from the base.")
@click.option("--agent", metavar="NAME", help="Default: the session's.")
@click.option("--model", metavar="NAME", help="Default: the session's.")
@click.option("--effort", type=click.Choice(["low", "medium", "high"]), help="Default: the session's.")
@click.option("--role", metavar="NAME", help="One of those that `ramet roles` lists.")
@click.option("--timeout", metavar="DURATION", help="Default: the session's.")
@image_option
@session_option
@json_option
def spawn(session: str | None, as_json: bool, **fields: Any) -> None:
    """Add a task to a running session, and print its id."""
    from ramet.supervisor.client.blocking import BlockingClient

    if bool(fields["prompt"]) == bool(fields["command"]):
        raise click.UsageError("Give a PROMPT for an agent, or --command CMD.")
    client = BlockingClient(chosen_session(session), typed_in=encodable(os.getcwd()))
    task = client.spawn(**{key: value for key, value in fields.items() if value})
    answer(as_json, {"session": client.id, "id": task}, task)


@click.command()
@click.argument("tasks", metavar="[ID...]", nargs=-1)
@session_option
@json_option
def wait(tasks: tuple[str, ...], session: str | None, as_json: bool) -> int:
    """Wait for tasks to end, or for the whole session.

    Exits 0 if they landed or were cancelled by name. Without ids, it exits as the session does.
    """
    from ramet.supervisor.client.waiting import wait_for_endings, wait_for_stop

    folder = chosen_session(session)
    if tasks:
        snapshot = wait_for_endings(folder, tasks)
        return report_tasks(snapshot.session, snapshot.tasks, as_json)
    state = wait_for_stop(folder)
    return report_tasks(state, list(state.tasks.values()), as_json, state.exit)


@click.command()
@click.argument("task", metavar="ID")
@click.option("--command", "-c", metavar="CMD", help="Run this instead of an interactive shell, and exit as it does.")
@attempt_option
@session_option
def shell(task: str, command: str | None, attempt: int | None, session: str | None) -> int:
    """Open a shell in a running child's sandbox. What you change there becomes part of its work."""
    from ramet.supervisor.client.shell import run_shell

    return run_shell(chosen_session(session), task, attempt, command)
