"""A title and a body as one text that the user edits. An edit is kept until its pull request is open."""

import hashlib
from dataclasses import replace
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.publish.proposals import Proposal
from ramet.supervisor.text import encodable

_MAX_TITLE = 256
_MAX_BODY = 65_536


def as_text(proposal: Proposal) -> str:
    """Return the title, an empty line, and the body."""
    return f"{proposal.title}\n\n{proposal.body.rstrip()}\n"


def with_text(proposal: Proposal, text: str) -> Proposal:
    """Return the proposal with the text's first line as its title, and the rest as its body."""
    title, _, body = text.strip().partition("\n")
    return replace(proposal, title=title.strip(), body=body.lstrip("\n") + "\n")


def require_acceptable(proposal: Proposal) -> None:
    """Raise unless GitHub would take the title and the body."""
    if not proposal.title.strip():
        raise BadInput("The pull request has no title. Give it one, on the first line.")
    for part, text, most in (("title", proposal.title, _MAX_TITLE), ("body", proposal.body, _MAX_BODY)):
        if len(text) > most:
            raise BadInput(f"The {part} has {len(text):,} characters, and GitHub takes {most:,}. Shorten it.")


def edit_path(folder: SessionFolder, branch: str) -> Path:
    """Return the file that holds the user's edit for this branch, if they have made one."""
    digest = hashlib.sha256(branch.encode(errors="replace")).hexdigest()[:8]
    return folder.path / f"pull-request-{digest}.md"


def save_edit(folder: SessionFolder, proposal: Proposal) -> Path:
    """Keep the proposal's title and body for the next `ramet pr`, and return the file."""
    path = edit_path(folder, proposal.branch)
    path.write_text(encodable(as_text(proposal)), encoding="utf-8")
    return path
