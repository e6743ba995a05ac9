"""Shell completion. A look-up that fails offers nothing."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository
from ramet.supervisor.errors import RametError

_WORDS = {
    "worktrees": "auto checkout overlay",
    "approvals": "on-request strict never",
    "observers": "on off",
    "agent": "ramet claude codex gemini opencode",
}


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, tasks and sessions.

    \b
    ~/.bashrc     eval "$(ramet completion bash)"
    ~/.zshrc      eval "$(ramet completion zsh)", after compinit
    config.fish   ramet completion fish | source
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind
    print(kind(context.find_root().command, {}, "ramet", "_RAMET_COMPLETE").source())


def teach(group: click.Group) -> None:
    """By the names of parameters, which are the same in every command."""
    for command in group.commands.values():
        for parameter in command.params:
            if source := _source(command.name or "", parameter.name or ""):
                parameter.shell_complete = _completer(source)  # type: ignore[method-assign,assignment]


def _source(command: str, name: str) -> Callable[[click.Context], Iterable[str]] | None:
    from ramet.supervisor.extensions.skills.library import discover
    from ramet.supervisor.log.store import list_sessions

    if name in ("task", "tasks", "needs") or (name == "name" and command in ("approve", "deny")):
        return lambda context: chosen_session(context.params.get("session")).read().tasks
    if name in ("session", "prefix") and (name, command) != ("prefix", "approve"):
        return lambda _: (folder.id for folder in list_sessions(current_repository().common))
    if name == "skills":
        return lambda _: discover(current_repository().root).skills
    return (lambda _: _WORDS[name].split()) if name in _WORDS else None


def _completer(source: Callable[[click.Context], Iterable[str]]) -> Callable[[click.Context, str], object]:
    from click.shell_completion import CompletionItem

    def complete(context: click.Context, start: str) -> list[CompletionItem]:
        with suppress(RametError, OSError):
            # The shell inserts a word as it is, and a model may have chosen a task's id.
            safe = (word for word in source(context) if all(c.isalnum() or c in "-_./:@" for c in word))
            return [CompletionItem(word) for word in safe if word.startswith(start)]
        return []

    return complete
