"""What `doctor --run-check` says about a trial of the check: the verdict, the evidence and the cure."""

from dataclasses import dataclass
from typing import Any

from ramet.supervisor.merge.suites.result import SuiteRun
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import count, in_margin, one_line, span, tail
from ramet.supervisor.views.status import name_tests
from ramet.supervisor.worktrees.install_errors import CannotInstall, WordCure, as_flag_of_resume

_NOT_FOUND = 127  # the shell's exit code for a command that does not exist
_OUTPUT_LINES = 20


@dataclass(frozen=True, kw_only=True)
class Cures:
    """The parts of a cure that depend on the command that ran the trial."""

    another_check: str
    allow_known_failures: str
    failed_install: str
    word_install_cure: WordCure


_FOR_DOCTOR = Cures(
    another_check="To try another check: ramet doctor --run-check --check CMD",
    allow_known_failures="pass --known-failures allow",
    failed_install=(
        "Mend that first. There is no session to resume yet, so use the setting of the same name as the flag."
    ),
    word_install_cure=as_flag_of_resume,
)


def verdict(trial: Trial) -> str:
    """Return `passed`, `failed`, or `not_run` if something kept the check from running."""
    if trial.run is None:
        return "not_run"
    return "failed" if trial.run.code else "passed"


def row(trial: Trial, settings: Settings, cures: Cures = _FOR_DOCTOR) -> dict[str, Any]:
    """Return the trial as JSON."""
    return {
        "command": settings.check,
        "commit": trial.base,
        "verdict": verdict(trial),
        "seconds": round(trial.seconds, 3),
        "failed_tests": [test.name for test in trial.run.failed] if trial.run else [],
        "known_failures": list(trial.known_failures),
        "denied": [str(denial) for denial in trial.denials],
        "output": trial.run.output if trial.run else _obstacle(trial, cures),
        "hint": _cure(trial, settings, cures),
    }


def describe(trial: Trial, settings: Settings, cures: Cures = _FOR_DOCTOR) -> str:
    """Return the trial as lines of text."""
    subject = f"`{one_line(settings.check or '', 200)}`"
    run = trial.run
    if run is None:
        lines = [f"{subject} could not be run on {trial.base[:12]}: {_obstacle(trial, cures)}"]
    else:
        lines = [f"{subject} {_outcome(run)} on {trial.base[:12]} in {span(trial.seconds)}{_apart_from(trial)}."]
        if trial.known_failures:
            lines.append(f"Known failures: {name_tests(trial.known_failures)}")
        if run.code and run.output.strip():
            lines.append(in_margin(tail(run.output, _OUTPUT_LINES)))
        if run.failed:
            lines.append(f"Failed tests: {name_tests([test.name for test in run.failed])}")
    lines += [str(denial) for denial in trial.denials]
    if cure := _cure(trial, settings, cures):
        lines.append(cure)
    return "\n".join(lines)


def _obstacle(trial: Trial, cures: Cures) -> str:
    if isinstance(trial.obstacle, CannotInstall):
        return trial.obstacle.describe(cures.word_install_cure)
    return str(trial.obstacle)


def _outcome(run: SuiteRun) -> str:
    if run.timed_out:
        return "timed out"
    return f"failed with exit code {run.code}" if run.code else "passed"


def _apart_from(trial: Trial) -> str:
    return f", apart from {count(len(trial.known_failures), 'known failure')}" if trial.known_failures else ""


def _cure(trial: Trial, settings: Settings, cures: Cures) -> str | None:
    run = trial.run
    if trial.installs and trial.installs[-1] != "done":
        return cures.failed_install
    if run is None:
        return "Mend that first. The setting `setup` runs before every check and every task."
    if not run.code:
        return None
    if run.timed_out:
        return f"Raise the setting check_timeout, which is {span(settings.check_timeout)}, or choose a quicker check."
    if trial.denials:
        return "If the check needs what was blocked, add that setting to .ramet/config.toml."
    if trial.known_failures:
        return f"It fails without the known failures too, so no result could pass. Mend that. {cures.another_check}"
    if run.failed:
        return (
            f"Mend those tests, or {cures.allow_known_failures}, with which tests that fail on the base do not count."
        )
    if run.code == _NOT_FOUND:
        cure = "A program was not found. Correct its name, or install it where the sandbox can see it."
        return f"{cure} {cures.another_check}"
    return (
        "Ramet can name no failed test that accounts for this, so a session could not tell good work from bad. "
        "Mend the base or the check. If it passes in your checkout, a file may be missing: the sandbox has only the "
        "committed files and the dependency folders. `copy` adds ignored files of yours, such as a generated "
        f"_version.py, and `setup` can make the rest. {_about_reports(settings)}{cures.another_check}"
    )


def _about_reports(settings: Settings) -> str:
    if settings.check_report:
        return f"If tests failed, make sure that the check writes their JUnit report to {settings.check_report}. "
    return (
        "If tests failed in a runner that Ramet does not know, have it write a JUnit report and set `check_report`. "
        "Old failures can then be allowed. "
    )
