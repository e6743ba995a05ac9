"""What `ramet init` prints when it has written the file, as text and as JSON."""

from pathlib import Path
from typing import Any

from ramet.supervisor.cli.init.cures import FOR_INIT
from ramet.supervisor.cli.init.proposal import Proposal, Tried
from ramet.supervisor.cli.init.wording import ending, full_command, install_command, install_lines
from ramet.supervisor.session import check_findings
from ramet.supervisor.text import listing, one_line

_WIDTH = 300
_MAX_INSTALLS = 5
_INSTALL_ENDINGS = {"passed": "worked", "failed": "FAILED", "not_run": "COULD NOT RUN", "not_tried": "not tried"}


def as_data(path: Path, proposal: Proposal) -> dict[str, Any]:
    """Return the answer for a script."""
    chosen = proposal.chosen
    return {
        "file": str(path),
        "check": chosen.check if chosen else None,
        "setup": chosen.setup if chosen else None,
        "dependencies": proposal.dependencies,
        "copy": list(proposal.copy),
        "caches": list(proposal.caches),
        "verdict": proposal.verdict,
        "why_not_tried": proposal.why_untried,
        "trials": [_trial_row(tried) for tried in proposal.tried],
        "install": {
            "commands": [command for project in proposal.projects if (command := install_command(project))],
            "projects": [
                {"tool": project.tool, "folder": project.folder, "files": list(project.files)}
                for project in proposal.projects
            ],
            "hosts": list(proposal.hosts),
            "hosts_allowed": proposal.hosts_allowed,
            "verdict": proposal.install_verdict,
            "trial": _trial_row(proposal.fresh) if proposal.fresh else None,
        },
    }


def _trial_row(tried: Tried) -> dict[str, Any]:
    row = check_findings.row(tried.trial, tried.settings, FOR_INIT)
    return {**row, "setup": tried.settings.setup, "source": tried.candidate.source}


def as_text(path: Path, proposal: Proposal) -> str:
    """Return the answer for a person: the evidence of each failure, then the settings, then what to do next."""
    failures = [tried for tried in proposal.tried if not tried.passed]
    # A check that fails both before and after a good install is shown once.
    is_repeat = proposal.verdict != "passed" and proposal.install_verdict == "passed"
    if proposal.fresh and not proposal.fresh.passed and not is_repeat:
        failures.append(proposal.fresh)
    evidence = [check_findings.describe(tried.trial, tried.settings, FOR_INIT) for tried in failures]
    summary = "\n".join([f"Wrote {path}", *(f"  {line}" for line in _settings(proposal))])
    return "\n\n".join([*evidence, summary, *_advice(proposal)])


def _settings(proposal: Proposal) -> list[str]:
    chosen = proposal.chosen
    lines = []
    if chosen is None:
        lines.append("check: none was found, so set it there")
    else:
        if chosen.setup:
            lines.append(f"setup: {one_line(chosen.setup, _WIDTH)}")
        outcome = f"it {ending(proposal.best.trial)}" if proposal.best else "not tried"
        lines.append(f"check: {one_line(chosen.check, _WIDTH)} ({outcome})")
    lines.append(f"dependency folders: {listing(proposal.dependencies, 10) or 'none are installed'}")
    if proposal.copy:
        lines.append(f"copy: {listing(proposal.copy, 10)}")
    if proposal.caches:
        lines.append(f"caches: {listing(proposal.caches, 10)}")
    if proposal.projects:
        lines.append(f"install, as detected ({_INSTALL_ENDINGS[proposal.install_verdict]}):")
        lines += [f"  {line}" for project in proposal.projects[:_MAX_INSTALLS] for line in install_lines(project)]
        if len(proposal.projects) > _MAX_INSTALLS:
            lines.append(f"  and {len(proposal.projects) - _MAX_INSTALLS} more, which the file lists")
    if proposal.hosts_allowed:
        lines.append(f"install_network: {', '.join(proposal.hosts)}")
    return lines


def _advice(proposal: Proposal) -> list[str]:
    advice = []
    if proposal.chosen and proposal.why_untried:
        advice.append(f"The check was not tried. {proposal.why_untried}\nTo try it: ramet doctor --run-check")
    if proposal.best and not proposal.best.passed:
        advice.append(_about_a_failed_check(proposal))
    elif proposal.install_verdict == "passed" and proposal.fresh and not proposal.fresh.passed:
        advice.append(
            "The check passes on your dependency folders, but not after a fresh install. It may use a package that "
            "the project does not declare. Until that is mended, work that changes the dependencies cannot land."
        )
    if proposal.verdict == "passed" and len(proposal.tried) > 1:
        advice.append(
            f"The first choice, `{one_line(proposal.tried[0].candidate.check, _WIDTH)}`, did not pass. If it tests "
            "more than the check that was written, mend it and run: ramet init --force"
        )
    if proposal.unignored:
        advice.append(
            f"The check builds in {listing(proposal.unignored)}, which git does not ignore. To keep builds warm, "
            "add that to .gitignore, commit, and run: ramet init --force"
        )
    if proposal.hosts and not proposal.hosts_allowed and not proposal.fresh:
        advice.append(
            f"Work that changes the dependencies needs an install, which must reach {', '.join(proposal.hosts)}.\n"
            "To allow that and try it: ramet init --force --allow-registries"
        )
    if proposal.ranking.others:
        commands = [f"`{one_line(full_command(other), _WIDTH)}`" for other in proposal.ranking.others]
        advice.append(f"Other parts of the project have tests too: {listing(commands, 3)}. The file lists them.")
    return advice


def _about_a_failed_check(proposal: Proposal) -> str:
    verdict = "No check passed. The likeliest was written, and no work can land until it passes."
    if proposal.fresh and proposal.fresh.passed:
        return f"{verdict}\nIt does pass after a fresh install, so install the dependencies in your checkout."
    if proposal.projects and not proposal.fresh:
        verdict += "\nIf the dependencies are not installed in your checkout, install them there first."
    return f"{verdict}\nTo try it again: ramet doctor --run-check"
