"""Showing a pull request at a terminal before anything is pushed, and letting the user edit it."""

import os
import subprocess
from dataclasses import replace

import click

from ramet.supervisor.cli.printing import print_aside
from ramet.supervisor.client.lookup import repository_of
from ramet.supervisor.client.outcomes import show_proposals
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.environment import without_repository_variables
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.publish import edits
from ramet.supervisor.publish.proposals import Prepared, Proposal
from ramet.supervisor.textfile import read_text

_ANSWERS = {"s": "send", "y": "send", "yes": "send", "e": "edit", "c": "cancel", "n": "cancel", "no": "cancel"}


def confirm(folder: SessionFolder, prepared: Prepared) -> Prepared:
    """Return the proposals as the user wants them sent. Raise if the user cancels one, so that none is pushed."""
    proposals = [_confirm(folder, proposal, prepared.destination) for proposal in prepared.proposals]
    return replace(prepared, proposals=tuple(proposals))


def _confirm(folder: SessionFolder, proposal: Proposal, destination: str) -> Proposal:
    if not proposal.title:
        return proposal  # it is only pushed
    while True:
        print_aside(f"\n{show_proposals([proposal])}\n\n{destination}")
        answer = _ask()
        if answer == "cancel":
            is_edited = edits.edit_path(folder, proposal.branch).exists()
            raise RametError("Nothing was pushed." + (" Your edit is kept for the next time." if is_edited else ""))
        try:
            if answer == "edit":
                proposal = _edit(folder, proposal)
            edits.require_acceptable(proposal)
        except BadInput as error:
            print_aside(str(error))
            continue
        if answer == "send":
            return proposal


def _ask() -> str:
    """Return `send`, `edit` or `cancel`. There is no default, so that a key pressed too early sends nothing."""
    while True:
        try:
            typed = str(click.prompt("[s]end, [e]dit or [c]ancel", err=True)).strip().lower()
        except click.Abort:
            return "cancel"
        answer = _ANSWERS.get(typed, typed)
        if answer in _ANSWERS.values():
            return answer


def _edit(folder: SessionFolder, proposal: Proposal) -> Proposal:
    """Open the title and the body in the editor that git would use, and return the proposal with what was saved."""
    repo = repository_of(folder)
    editor = repo.git("var", "GIT_EDITOR", check=False).text
    if not editor:
        raise BadInput("Git knows no editor. Set one: git config --global core.editor nano")
    was_edited = edits.edit_path(folder, proposal.branch).exists()
    path = edits.save_edit(folder, proposal)
    before = read_text(path)
    # As in git, the editor is a shell command, which may have arguments.
    command = ["sh", "-c", f'{editor} "$@"', editor, str(path)]
    try:
        code = subprocess.call(command, cwd=repo.root, env=without_repository_variables(os.environ))
    finally:
        text = read_text(path)
        if text == before and not was_edited:
            path.unlink()
    if code:
        print_aside(f"The editor, {editor}, ended with exit code {code}.")
    return edits.with_text(proposal, text)
