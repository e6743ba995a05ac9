"""Finding the test commands among the steps of a project's CI.

No step is taken as it stands. A command is proposed only if it calls a known test runner, or a test script of the
project, and has nothing but plain words. It is then spelled anew for the user's checkout.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.ci_files import CiStep, ci_steps
from ramet.supervisor.detection.ci_runners import SHIPS, recognize
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language
from ramet.supervisor.merge.suites.chain import Stage, is_assignment, parse_chain
from ramet.supervisor.merge.suites.launchers import find_call

# The expressions of GitHub and of CircleCI have no value outside CI.
_EXPRESSION = re.compile(r"\$\{\{|<<\s*(?:parameters|pipeline|matrix)\.")
_PLAIN_WORD = re.compile(r"[\w@%+=:,./ -]{1,200}", re.ASCII)
_MAX_SCRIPT_LENGTH = 5000
_MAX_WORDS = 30
# A step that has one of these words shows that CI tests that language, even if the step is not proposed.
_SIGNS = {
    Language.PYTHON: re.compile(r"\b(?:pytest|tox|nox|unittest|runtests\.py|manage\.py test)\b"),
    Language.JAVASCRIPT: re.compile(r"\b(?:(?:npm|pnpm|yarn|bun) (?:run )?test|jest|vitest|mocha)\b"),
    Language.RUST: re.compile(r"\bcargo (?:\+\S+ )?(?:test|nextest)\b"),
    Language.GO: re.compile(r"\b(?:go test|gotestsum)\b"),
    Language.JAVA: re.compile(r"\b(?:mvnw?|gradlew?)\b"),
    Language.C: re.compile(r"\b(?:ctest|meson test)\b"),
    Language.RUBY: re.compile(r"\b(?:rspec|rake)\b"),
    Language.PHP: re.compile(r"\bphpunit\b"),
    Language.ELIXIR: re.compile(r"\bmix test\b"),
    Language.SWIFT: re.compile(r"\bswift test\b"),
}


@dataclass
class CiFindings:
    """What a project's CI says about its tests."""

    whole: list[Candidate] = field(default_factory=list)  # these seem to run all tests of their language
    partial: list[Candidate] = field(default_factory=list)  # these may leave some out
    languages: set[Language] = field(default_factory=set)  # those that it tests
    programs: set[str] = field(default_factory=set)  # of `cmake`, `meson`, `mvn` and `gradle`, those that it calls


def read_ci(files: ProjectFiles) -> CiFindings:
    """Return what the CI files of the checkout say."""
    findings = CiFindings()
    for step in dict.fromkeys(ci_steps(files)):
        if len(step.script) > _MAX_SCRIPT_LENGTH:
            continue
        findings.languages |= {language for language, sign in _SIGNS.items() if sign.search(step.script)}
        findings.programs |= set(re.findall(r"\b(cmake|meson|mvn|gradle)w?\b", step.script))
        for candidate, is_whole in _test_commands(files, step):
            (findings.whole if is_whole else findings.partial).append(candidate)
    return findings


def _test_commands(files: ProjectFiles, step: CiStep) -> Iterator[tuple[Candidate, bool]]:
    """Yield each test command of a step, and whether it seems to run all the tests."""
    if _EXPRESSION.search(step.script) or SHIPS.search(step.script):
        return
    for stage in parse_chain(step.script, posixpath.normpath(step.folder)).stages():
        call = find_call(stage.words)
        if call is None or stage.folder is None or not _is_plain(stage):
            continue
        folder = "" if stage.folder == "." else stage.folder
        if folder and not _PLAIN_WORD.fullmatch(folder):
            continue
        # A folder outside the checkout, or one that CI makes, has no files.
        inside = files.inside(folder)
        found = recognize(call, inside) if inside.paths else None
        if found is None:
            continue
        assignments = [word.text.split("=", 1) for word in call.head if is_assignment(word)]
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in assignments)
        candidate = Candidate(check=variables + found.command, language=found.language, source=step.file, from_ci=True)
        # A variable often chooses one part of a matrix.
        yield candidate.in_folder(folder), found.is_whole and not assignments


def _is_plain(stage: Stage) -> bool:
    return len(stage.words) <= _MAX_WORDS and all(
        word.literal and _PLAIN_WORD.fullmatch(word.text) for word in stage.words
    )
