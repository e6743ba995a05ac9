"""Signs that a runner which Ramet does not know has stopped at a failure, and left other work undone.

A JUnit report lists only the tests that ran, so it cannot tell. The signs are looked for in the command, in the scripts
that it names, in the usual files of options, and in the output.
"""

import glob
import itertools
import posixpath
import re

from ramet.supervisor.merge.suites.chain import Stage
from ramet.supervisor.merge.suites.launchers import Call, find_call
from ramet.supervisor.merge.suites.runner import Failure

_OPTION = re.compile(
    r"\b(?:fail[-_]?fast|bail|exitfirst|maxfail|max-failures|skipAfterFailureCount|(?:stop|break)[-_]?on[-_]?"
    r"(?:first[-_]?)?(?:failure|error|defect|fail))\b(?![\"']?\s*[=:]\s*[\"']?(?:false|0)\b)(?<!no-fail-fast)",
    re.IGNORECASE,
)
_SHORT_OPTION = re.compile(r"-[qvs]*x[qvs]*")
_OTHER_MEANING_OF_X = ("bash", "sh", "gradle", "gradlew")
_OPTION_FILES = (".rspec", "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml", ".mocharc*", ".mvn/maven.config")
_IN_OUTPUT = re.compile(
    r"stopping after \d+ fail|^Bail out!|^\[INFO\] .* SKIPPED$|forked VM terminated|error in the forked process"
    r"|timeout in the fork|finished with non-zero exit value|occurred outside of examples"
    r"|Failed to execute goal (?!\S*surefire)\S+|^Execution failed for task \S+(?=\n> (?!There were failing tests))",
    re.MULTILINE,
)
# Maven goes through these after its tests, and not once a test has failed.
_AFTER_MAVEN_TESTS = ("package", "verify", "install", "deploy", "integration-test")
_WITH_VALUE = ("-pl", "-P", "-f", "-s", "-rf", "-C")
_MAX_SCRIPT_BYTES = 20_000


async def reason_to_doubt(stage: Stage, failure: Failure) -> str | None:
    """Return why the failed tests of a stage may not be all that is wrong with it, if there is a reason."""
    call = find_call(stage.words)
    if not call:
        return "the stage that wrote the report is no simple command, so Ramet cannot tell what else it left undone"
    if reason := _unfinished_build(call):
        return reason
    if sign := _IN_OUTPUT.search(failure.output):
        return f'the runner\'s output says "{sign[0]}"'
    named = [glob.escape(word.text) for word in call.words if word.literal and not word.text.startswith(("-", "/"))]
    patterns = [posixpath.join(glob.escape(failure.folder), name) for name in (*_OPTION_FILES, *named)]
    texts = {"the check": stage.text}
    for path, content in (await failure.files.matching(*patterns)).items():
        # A large file is the runner itself, which mentions all of its options.
        if len(content) <= _MAX_SCRIPT_BYTES:
            texts[posixpath.basename(path)] = content.decode(errors="replace")
    for place, text in texts.items():
        if sign := _OPTION.search(text):
            return f'with "{sign[0]}" in {place}, the runner may have stopped before the other tests'
    if call.program not in _OTHER_MEANING_OF_X and any(_SHORT_OPTION.fullmatch(word.text) for word in call.arguments):
        return "with -x, the runner may have stopped before the other tests"
    return None


def _unfinished_build(call: Call) -> str | None:
    texts = [word.text for word in call.arguments]
    goals = [
        text
        for before, text in itertools.pairwise(["", *texts])
        if before not in _WITH_VALUE and re.fullmatch(r"[a-z][\w:-]*", text)
    ]
    if call.program in ("mvn", "mvnw"):
        if "test" in goals[:-1] or any(goal in _AFTER_MAVEN_TESTS for goal in goals):
            return "Maven goes no further after a failed test. Make `mvn test` a stage of its own"
        if call.has("-q", "--quiet"):
            return "with -q, Maven does not say whether it skipped modules. Leave that option out"
    if call.program in ("gradle", "gradlew") and not call.has("--continue"):
        return "Gradle stops at the first task that fails. Add --continue"
    if call.program == "make" and len(goals) > 1:
        return "make stops at the first target that fails. Make each target a stage of its own"
    return None
