"""Running the proposed commands in the sandbox, and saying so as it happens."""

from collections.abc import Sequence

import msgspec

from ramet.supervisor.cli.init.proposal import Proposal, Tried
from ramet.supervisor.cli.init.wording import ending, full_command
from ramet.supervisor.cli.printing import print_aside
from ramet.supervisor.detection.build_folders import (
    as_setting,
    builds_incrementally,
    is_file,
    is_ignored,
    possible_caches,
    worth_keeping,
)
from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.dependency_folders import names_to_lend
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.git import checkout
from ramet.supervisor.session.check_trial import try_check
from ramet.supervisor.session.origin import base_commit
from ramet.supervisor.session.prepare import check_access
from ramet.supervisor.session.trial_caches import NO_SEARCH, CacheSearch
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing, one_line

_MAX_TRIALS = 3


def run_trials(files: ProjectFiles, proposal: Proposal) -> None:
    """Try the checks and then the install on HEAD, and add what came of it to `proposal`."""
    repo = files.repo
    settings = _settings(proposal)
    check_access(repo, settings)
    base = base_commit(repo, Settings())
    print_aside("Trying the check in the sandbox. This may take minutes, and --no-trial skips it.")
    uncommitted = checkout.uncommitted(repo, proposal.dependencies)
    changes = [path for path in uncommitted if not path.startswith(".ramet/")]
    if changes:
        print_aside(f"As in a session, uncommitted changes are left out: {listing(changes, 3)}")
    folders = possible_caches(files)

    def run(candidate: Candidate, *, install: bool) -> Tried:
        given = msgspec.structs.replace(settings, check=candidate.check, setup=candidate.setup or settings.setup)
        search = NO_SEARCH if install else _cache_search(candidate, folders)
        tried = Tried(candidate, given, try_check(repo, given, base, install=install, search=search))
        print_aside(f"  It {ending(tried.trial)}.")
        return tried

    while candidate := _next_candidate(proposal.ranking.main, proposal.tried):
        print_aside(f"Running `{one_line(full_command(candidate), 300)}`, from {one_line(candidate.source)}")
        proposal.tried += (run(candidate, install=False),)

    best = proposal.best
    assert best
    if best.passed:
        ignored = [folder for folder in best.trial.caches if is_ignored(files, folder)]
        proposal.caches = as_setting(worth_keeping(files, ignored))
        proposal.unignored = tuple(path for path in worth_keeping(files, best.trial.caches) if path not in ignored)
    may_reach_registries = settings.install_network or settings.network or not proposal.hosts
    if proposal.projects and may_reach_registries and settings.install is None:
        tools = listing(list(dict.fromkeys(project.tool for project in proposal.projects)))
        print_aside(f"Installing the dependencies afresh with {tools}, and running the check on them")
        proposal.fresh = run(best.candidate, install=True)


def _settings(proposal: Proposal) -> Settings:
    """Return the user's own settings, with those that the new file will have in any case."""
    own = load_settings(None, {})
    return msgspec.structs.replace(
        own,
        dependencies=names_to_lend(proposal.dependencies),
        install_network=proposal.hosts if proposal.hosts_allowed else own.install_network,
        copy=proposal.copy or own.copy,
        caches=(),
    )


def _cache_search(candidate: Candidate, paths: list[str]) -> CacheSearch:
    return CacheSearch(
        folders=[path for path in paths if not is_file(path)],
        files=[path for path in paths if is_file(path)],
        run_twice=not builds_incrementally(candidate.check),
        on_second_run=lambda: print_aside("  Running it again, to see whether it can start from its own build"),
    )


def _next_candidate(candidates: Sequence[Candidate], tried: Sequence[Tried]) -> Candidate | None:
    if len(tried) >= _MAX_TRIALS:
        return None
    if any(earlier.passed or (earlier.trial.run and earlier.trial.run.timed_out) for earlier in tried):
        return None
    done = [earlier.candidate for earlier in tried]
    left = [candidate for candidate in candidates if candidate not in done]
    # Another command may pass only because it misses the tests that failed. CI alone may say that those do not count.
    if any(earlier.names_failed_tests for earlier in tried):
        left = [candidate for candidate in left if candidate.from_ci]
    return left[0] if left else None
