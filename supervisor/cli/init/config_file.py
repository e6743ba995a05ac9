"""The text of the .ramet/config.toml that `ramet init` writes."""

import json

import tomli_w

from ramet.supervisor.cli.init.proposal import Proposal
from ramet.supervisor.cli.init.wording import ending, install_lines
from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.dependency_folders import names_to_lend
from ramet.supervisor.text import one_line


def config_text(proposal: Proposal) -> str:
    """Return the whole file. A command that did not pass, or was not tried, has a comment that says so."""
    paragraphs = [
        _check(proposal),
        _alternatives(proposal),
        [
            "# Untracked folders with these names, at any depth, are lent to each child.",
            _list_setting("dependencies", names_to_lend(proposal.dependencies)),
        ],
        _copy(proposal),
        _caches(proposal),
        _install(proposal),
        _install_network(proposal),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _check(proposal: Proposal) -> list[str]:
    lines = ["# Must pass on the merged result before the result branch moves. It runs in a sandbox with no network."]
    if proposal.chosen is None:
        return [*lines, '# check = "make test"']
    if proposal.best is None:
        lines.append("# NOT TRIED. To try it: ramet doctor --run-check")
    elif not proposal.best.passed:
        lines.append(f"# DID NOT PASS: it {ending(proposal.best.trial)}. To try it again: ramet doctor --run-check")
    return lines + _commands(proposal.chosen)


def _alternatives(proposal: Proposal) -> list[str]:
    endings = {tried.candidate: f"It {ending(tried.trial)}." for tried in proposal.tried}
    lines = []
    for candidate in (*proposal.ranking.main, *proposal.ranking.others):
        if candidate == proposal.chosen:
            continue
        kind = "Another way" if candidate in proposal.ranking.main else "For another part of the project"
        lines.append(_comment(f"{kind}, from {candidate.source}. {endings.get(candidate, 'It was not tried.')}"))
        lines += map(_comment, _commands(candidate))
    return lines


def _commands(candidate: Candidate) -> list[str]:
    commands = {"setup": candidate.setup, "check": candidate.check}
    return [tomli_w.dumps({name: command}).rstrip("\n") for name, command in commands.items() if command]


def _copy(proposal: Proposal) -> list[str]:
    if not proposal.copy:
        return []
    return ["# These ignored files are copied from your checkout to each child.", _list_setting("copy", proposal.copy)]


def _caches(proposal: Proposal) -> list[str]:
    if not proposal.caches:
        return []
    return [
        "# Children and checks start with these folders as the base's check left them.",
        _list_setting("caches", proposal.caches),
    ]


def _install(proposal: Proposal) -> list[str]:
    if not proposal.projects:
        return []
    return [
        "# Work that changes the declared dependencies is checked after this install, which Ramet detects each time:",
        *(f"#   {line}" for project in proposal.projects for line in install_lines(project)),
        "# " + _INSTALL_ENDINGS[proposal.install_verdict] + " The setting `install` replaces it.",
    ]


def _install_network(proposal: Proposal) -> list[str]:
    if not proposal.hosts:
        return []
    setting = _list_setting("install_network", proposal.hosts)
    if proposal.hosts_allowed:
        return ["# Only installs may reach these hosts. After any edit of this file, run `ramet trust`.", setting]
    return ["# To let installs reach these hosts, remove the next line's # and run `ramet trust`.", _comment(setting)]


def _list_setting(name: str, values: tuple[str, ...]) -> str:
    """Return a setting on one line, where tomli-w would give each value a line of its own."""
    return f"{name} = {json.dumps(values, ensure_ascii=False)}"


def _comment(text: str) -> str:
    """Return a comment that no name from the repository can end early."""
    return f"# {one_line(text, 1000)}"


_INSTALL_ENDINGS = {
    "passed": "It worked when it was tried.",
    "failed": "It FAILED when it was tried.",
    "not_run": "It COULD NOT RUN when it was tried.",
    "not_tried": "It was not tried.",
}
