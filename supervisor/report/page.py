"""Turning a session into one HTML page that holds no secret and fetches nothing."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files

import jinja2
import msgspec

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.fingerprints import Remembered, secrets_in_environment
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import SHORTEST, redact
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.report.changes import ChangeReader
from ramet.supervisor.report.contents import contents
from ramet.supervisor.report.model import FileChange, Page
from ramet.supervisor.text import argument, count, one_line, plain
from ramet.supervisor.views.patches import shown_line

_SECONDS_FOR_DIFFS = 60
# A CI runner kills a job a few seconds after it has asked it to stop, and masking is slow for a large page.
_SECONDS_FOR_DIFFS_IN_A_HURRY = 2
_PORTION_IN_A_HURRY = 0.2
_COMMAND = re.compile(r"`(ramet [^`]*)`")


def html_page(
    session: Session,
    folder: SessionFolder,
    repo: Repository | None,
    *,
    live: bool = False,
    applied: Applied | None = None,
    in_a_hurry: bool = False,
) -> bytes:
    """Return the session's page. Without `repo`, it has no diffs. This blocks."""
    reader = ChangeReader(repo, _SECONDS_FOR_DIFFS_IN_A_HURRY if in_a_hurry else _SECONDS_FOR_DIFFS)
    page = contents(session, reader, live=live, applied=applied, portion=_PORTION_IN_A_HURRY if in_a_hurry else 1)
    return _render(_without_secrets(page, session, folder))


def _without_secrets(page: Page, session: Session, folder: SessionFolder) -> Page:
    # The variables are not shown, but a secret that is recognised in one of them is masked wherever it stands.
    env = session.settings.env
    assignments = [f"{name}={value}" for name, value in env.items()] if isinstance(env, dict) else env
    document = [msgspec.to_builtins(page), [*assignments, *_texts_that_views_shorten(session)]]
    known = secrets_in_environment(SHORTEST)
    masked, _ = redact(document, known, Remembered(folder, known).find, keep_lines=True)
    return msgspec.convert(masked, Page)


def _texts_that_views_shorten(session: Session) -> list[str]:
    """Return these texts whole. What a cut leaves of a secret is masked only if all of it is seen somewhere."""
    texts = [*session.known_failures, *session.flaky]
    for line in session.lines.values():
        texts += {name for move in line.moves for name in move.known_failures}
    for task in session.tasks.values():
        for question in task.open_questions:
            texts += [question.asked.text, *question.asked.options]
    return [plain(text) for text in texts]


def _render(page: Page) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(argument=argument, count=count, one_line=one_line, plain=plain)
    environment.filters.update(around_commands=_around_commands, diff_lines=_diff_lines)
    style = _template_file("page.css")
    script = _template_file("page.js")
    policy = (
        f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    template = environment.from_string(_template_file("page.html"))
    html = template.render(page=page, style=style, script=script, policy=policy)
    # The page may be printed into a CI job's log, where a runner looks for commands after these two signs.
    return html.replace("##", "#&#35;").encode(errors="replace") + b"\n"


def _template_file(name: str) -> str:
    return files("ramet.supervisor.report").joinpath("templates", name).read_text(encoding="utf-8")


def _hash_source(text: str) -> str:
    """Return the words with which a Content-Security-Policy allows this one inline style or script."""
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return f"'sha256-{digest}'"


def _around_commands(text: str) -> list[str]:
    """Split a sentence so that every second piece is a command. One with any other backticks is left whole."""
    pieces = _COMMAND.split(text)
    return [text] if any("`" in piece for piece in pieces) else pieces


def _diff_lines(file: FileChange) -> Iterator[tuple[str, int | None, str]]:
    """Yield the sign, the number and the text of each line. A line that was removed has its old number."""
    for (sign, old, new), text in zip(file.gutter, file.body.split("\n"), strict=True):
        yield sign, new or old, shown_line(text)
