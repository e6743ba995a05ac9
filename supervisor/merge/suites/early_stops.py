"""Signs that a runner which Ramet does not know has stopped at a failure, and left other work undone.

A JUnit report lists only the tests that ran, so it cannot tell. The signs are looked for in the command, in the scripts
that it names, in the usual files of options, and in the output.
"""

import glob
import itertools
import json
import posixpath
import re

import msgspec

from ramet.supervisor.merge.suites.chain import Stage
from ramet.supervisor.merge.suites.launchers import Call, find_call
from ramet.supervisor.merge.suites.runner import Failure
from ramet.supervisor.merge.suites.unreported import counted_failures

_OPTION = re.compile(
    r"\b(?:fail[-_]?fast|bail|exitfirst|maxfail|max-failures|skipAfterFailureCount|(?:stop|break)[-_]?on[-_]?"
    r"(?:first[-_]?)?(?:failure|error|defect|fail))\b(?![\"']?\s*[=:]\s*[\"']?(?:false|0)\b)(?<!no-fail-fast)"
    r"|\bmocha(?: [^\s&;|]+){0,30}? -b\b",
    re.IGNORECASE,
)
_SHORT_OPTION = re.compile(r"-[qvs]*x[qvs]*")
_OTHER_MEANING_OF_X = ("bash", "sh", "gradle", "gradlew")
_OPTION_FILES = (".rspec", "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml", ".mocharc*", ".mvn/maven.config")
# These programs take the runner's command from a file that the check does not name.
_RECIPE_FILES = {"make": "Makefile", "rake": "Rakefile"}
# These take it, or their options, from a manifest. Only the parts of it that the check uses count.
_MANIFESTS = {
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
    "mocha": "package.json",
    "composer": "composer.json",
}
_SCRIPT_NAME = re.compile(r"[\w:.-]+")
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


class _Manifest(msgspec.Struct):
    scripts: dict[str, object] = {}
    mocha: object = None


async def reason_to_doubt(stage: Stage, failure: Failure, reported: int) -> str | None:
    """Return why a stage's `reported` failed tests may not be all that is wrong with it, if there is a reason."""
    call = find_call(stage.words)
    if not call:
        return "the stage that wrote the report is no simple command, so Ramet cannot tell what else it left undone"
    if reason := _unfinished_build(call):
        return reason
    if sign := _IN_OUTPUT.search(failure.output):
        return f'the runner\'s output says "{sign[0]}"'
    texts = {"the check": stage.text, **await _files_with_options(call, failure)}
    for place, text in texts.items():
        if sign := _OPTION.search(text):
            return f'with "{sign[0]}" in {place}, the runner may have stopped before the other tests'
    if call.program not in _OTHER_MEANING_OF_X and any(_SHORT_OPTION.fullmatch(word.text) for word in call.arguments):
        return "with -x, the runner may have stopped before the other tests"
    counted = counted_failures(failure.output, "\n".join(texts.values()))
    if counted > reported:
        return f"the runner's output counts {counted} failures, and its report has only {reported}"
    return None


async def _files_with_options(call: Call, failure: Failure) -> dict[str, str]:
    """Return the texts from which the runner may take options, by the name of their file."""
    programs = [word.basename for word in call.words]
    named = [glob.escape(word.text) for word in call.words if word.literal and not word.text.startswith(("-", "/"))]
    named += [name for program, name in _RECIPE_FILES.items() if program in programs]
    patterns = [posixpath.join(glob.escape(failure.folder), name) for name in (*_OPTION_FILES, *named)]
    texts = {}
    for path, content in (await failure.files.matching(*patterns)).items():
        # A large file is the runner itself, which mentions all of its options.
        if len(content) <= _MAX_SCRIPT_BYTES:
            texts[posixpath.basename(path)] = content.decode(errors="replace")
    if name := _MANIFESTS.get(call.program):
        manifest = await failure.files.read(posixpath.join(failure.folder, name))
        texts[name] = _used_parts(manifest or b"", call)
    return texts


def _used_parts(content: bytes, call: Call) -> str:
    """Return a manifest's options for Mocha, and the scripts that the call runs, also through other scripts."""
    try:
        manifest = msgspec.json.decode(content, type=_Manifest)
    except (ValueError, RecursionError):
        return ""
    parts = [json.dumps(manifest.mocha)]
    wanted = [word.text for word in call.arguments]
    if "t" in wanted:  # `npm t` is short for `npm test`.
        wanted.append("test")
    while wanted:
        if script := manifest.scripts.pop(wanted.pop(), None):
            parts.append(json.dumps(script))
            wanted += _SCRIPT_NAME.findall(parts[-1])
    return "\n".join(parts)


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
