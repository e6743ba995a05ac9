"""What `ramet init` has found out, from which it writes the file and its report."""

from dataclasses import dataclass

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.ranking import Ranking
from ramet.supervisor.session import check_findings
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.settings.schema import Settings


@dataclass(frozen=True)
class Tried:
    """A candidate that was run, with the settings that it had."""

    candidate: Candidate
    settings: Settings
    trial: Trial

    @property
    def verdict(self) -> str:
        return check_findings.verdict(self.trial)

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def names_failed_tests(self) -> bool:
        return bool(self.trial.run and self.trial.run.failed)


@dataclass(kw_only=True)
class Proposal:
    """The findings so far. Each step of `ramet init` adds its own."""

    dependencies: list[str]  # the folders that are installed
    ranking: Ranking
    projects: list[Project]  # those that have something to install
    hosts: tuple[str, ...]  # the registries that their installs need
    version_files: tuple[str, ...] = ()  # as patterns for the setting `copy`
    hosts_allowed: bool = False  # the user has said that installs may reach them
    tried: tuple[Tried, ...] = ()
    why_untried: str | None = None
    fresh: Tried | None = None  # the chosen check, after an install from nothing
    caches: tuple[str, ...] = ()
    unignored: tuple[str, ...] = ()  # build folders that would be caches if git ignored them

    @property
    def copy(self) -> tuple[str, ...]:
        """The value to write for the setting `copy`, or nothing if its default will do."""
        return (*Settings().copy, *self.version_files) if self.version_files else ()

    @property
    def best(self) -> Tried | None:
        """The trial that passed, or else the first that got as far as naming tests, or else the first."""
        return max(self.tried, key=lambda tried: (tried.passed, tried.names_failed_tests), default=None)

    @property
    def chosen(self) -> Candidate | None:
        if self.best:
            return self.best.candidate
        return self.ranking.main[0] if self.ranking.main else None

    @property
    def verdict(self) -> str:
        return self.best.verdict if self.best else "not_tried"

    @property
    def install_verdict(self) -> str:
        """`passed`, `failed`, `not_run` or `not_tried`, as for a check."""
        if self.fresh is None:
            return "not_tried"
        outcomes = self.fresh.trial.installs
        if "failed" in outcomes:
            return "failed"
        return "passed" if outcomes and "not_run" not in outcomes else "not_run"
