"""Commands that work on stored sessions."""

import dataclasses
import json
import sys

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository, repository_of
from ramet.supervisor.cli.options import json_option, session_option
from ramet.supervisor.cli.printing import print_json
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.text import count, one_line, plain, size


@click.command()
@click.option("--redacted", is_flag=True, help="Strip keys, tokens, passwords and other secrets.")
@click.option("--schema", is_flag=True, help="Print the document's JSON Schema instead.")
@session_option
@json_option
def export(redacted: bool, schema: bool, session: str | None, as_json: bool) -> None:
    """Print a whole session as one JSON document."""
    from ramet.supervisor.views import export as document

    if schema:
        text = document.schema()
    else:
        folder = chosen_session(session)
        try:
            repo = repository_of(folder)
        except BadInput:
            repo = None
        text = document.export(folder, repo, redacted=redacted)
    sys.stdout.buffer.write((plain(text) if sys.stdout.isatty() else text).encode())


@click.command()
@session_option
@json_option
def replay(session: str | None, as_json: bool) -> int:
    """Rebuild every model request from the log, and verify it. Nothing is sent or run."""
    from ramet.supervisor.views.replay import replay as rebuild

    result = rebuild(chosen_session(session))
    if as_json:
        print_json({"ok": not result.difference, **dataclasses.asdict(result)})
    elif found := result.difference:
        print(
            plain(
                f"After {count(result.identical, 'identical request')}, one of {found.task} differs: "
                f"{found.file}, record {found.record}"
            )
        )
        print(f"  sent     sha256 {found.sent_sha256}\n  rebuilt  sha256 {found.rebuilt_sha256}")
        print("It is built from these records, beyond those of the request before:")
        for record in found.since_last_match:
            print(f"  {one_line(json.dumps(record), 300)}")
    else:
        print(f"Rebuilt {count(result.identical, 'model request')}. Each is byte-identical to the one that was sent.")
    return Exit.INCOMPLETE if result.difference else Exit.OK


@click.command()
@click.option(
    "--older-than", metavar="DURATION", help="Remove sessions idle for this long. Default: 14d, or 0 with --session."
)
@click.option("--force", is_flag=True, help="Remove them even if they are unfinished or hold unmerged work.")
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@click.option("--session", metavar="ID", help="Only this session.")
@json_option
def gc(older_than: str | None, force: bool, dry_run: bool, session: str | None, as_json: bool) -> None:
    """Remove what dead sessions left.

    Worktrees are saved first. Old logs and refs go only if they hold no unmerged work.
    """
    from ramet.supervisor.session.gc import Policy, collect
    from ramet.supervisor.settings.values import parse_duration

    age = parse_duration(older_than or ("0" if session else "14d"))
    if age is None:
        raise BadInput(f'--older-than must be a duration such as "12h" or "30d", not "{older_than}".')
    outcomes = collect(current_repository(), chosen_session(session) if session else None, Policy(age, force, dry_run))
    freed = sum(outcome.freed_bytes for outcome in outcomes)
    if as_json:
        print_json({"dry_run": dry_run, "freed_bytes": freed, "sessions": list(map(dataclasses.asdict, outcomes))})
        return
    for outcome in outcomes:
        trees = f"{count(outcome.worktrees, 'worktree')} saved and removed; " if outcome.worktrees else ""
        fate = "removed" if outcome.removed else f"kept, because {outcome.kept_because}"
        print(plain(f"{outcome.session}  {size(outcome.bytes):>9}  {trees}{fate}"))
    print(f"Nothing was changed. This would free {size(freed)}." if dry_run else f"Freed {size(freed)}.")
