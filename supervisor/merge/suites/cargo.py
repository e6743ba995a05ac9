"""`cargo test`. A test's name is its own and that of its target, as in `cart::tests::total (-p shop --lib)`.

Cargo writes no report beside its output, so Ramet reads the output. It cannot leave out a test of one target only, so
known failures run too, with `--no-fail-fast`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from ramet.supervisor.approvals.words import Word
from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.chain import Stage, spelled
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.launchers import Call, option_name
from ramet.supervisor.merge.suites.runner import (
    NOTHING_TO_RUN,
    Failure,
    Namesakes,
    Report,
    Runner,
    Step,
    asked_for,
    batches,
    without_number,
)

_FAILED_CODE = 101
_PACKAGE_OPTIONS = ("-p", "--package", "--workspace", "--all", "--exclude")
_TARGET_OPTIONS = (
    "--lib", "--doc", "--bin", "--bins", "--test", "--tests", "--example", "--examples", "--bench", "--benches",
    "--all-targets",
)  # fmt: skip
# These are cargo's own, and then those of the test harness.
_WITH_VALUE = (
    "-p", "--package", "--exclude", "--bin", "--test", "--example", "--bench", "-F", "--features", "--target",
    "--target-dir", "--manifest-path", "--profile", "-j", "--jobs", "--color", "--message-format", "--config", "-Z",
    "--test-threads", "--skip", "--format", "--logfile", "--shuffle-seed",
)  # fmt: skip

_TARGET = r"(?:-p \w[\w-]* )?--(?:lib|doc|(?:bin|test|example|bench) \w[\w.-]*)"
_NAME = re.compile(rf"(.+) \(({_TARGET})\)", re.DOTALL)
_TARGET_FAILED = re.compile(r"^error: (?:doc)?test failed, to rerun pass `(.*)`\n(\nCaused by:)?", re.MULTILINE)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)++)\ntest result: FAILED\. \d+ passed; (\d{1,9}) failed;.*", re.M)
_PRINTED = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_ALL_TARGETS_RAN = re.compile(r"^error: (\d{1,9}) targets? failed:\n(?:    `.*`\n)+\Z", re.MULTILINE)
# The line of a doctest moves whenever the code above it changes.
_DOCTEST_LINE = re.compile(r"(?: -)? \(line (\d{1,9})\).*")
_NOT_FAILED = re.compile(r"^test (.+) \.\.\. (?:ok|ignored)\b", re.MULTILINE)
_NO_TARGET = re.compile(
    r"^error: (?:no \w+ target named |no library targets found|package ID specification .* did not match any)", re.M
)


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    for index, word in enumerate(call.arguments):
        if word.text in ("test", "t"):
            return Cargo((*call.head, *call.arguments[: index + 1]), call.arguments[index + 1 :])
        if not word.text.startswith(("+", "-")):
            break
    return None


class Cargo(Runner):
    """A stage that runs `cargo test`."""

    family = "cargo"
    reads_output = True

    def __init__(self, head: Sequence[Word], arguments: Sequence[Word]) -> None:
        self._head = head
        self._arguments = arguments
        end = next((index for index, word in enumerate(arguments) if word.text == "--"), len(arguments))
        self._for_cargo = arguments[:end]
        self._for_harness = arguments[end + 1 :]

    def owns(self, name: str) -> bool:
        return bool(_NAME.fullmatch(without_number(name)))

    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        goes_on = any(word.text == "--no-fail-fast" for word in self._for_cargo)
        options = ["--no-fail-fast"] if skipped and not goes_on else []
        return Step(f"{spelled(self._head, *options)} {spelled(self._arguments)}".rstrip())

    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        return [Step(self._command(target, group), group) for target, group in _groups(names)]

    def rerun(self, names: Sequence[str]) -> str | None:
        if any(word.could_hide_flag for word in self._arguments) or any(name.startswith("-") for name in names):
            return None
        return " && ".join(self._command(target, group) for target, group in _groups(names))

    async def explain(self, failure: Failure) -> Report | None:
        if failure.code != _FAILED_CODE:
            return None
        ends = list(_TARGET_FAILED.finditer(failure.output))
        if not ends:
            return NOTHING_TO_RUN if failure.step.names and _NO_TARGET.search(failure.output) else None
        failed = []
        start = 0
        for end in ends:
            target, crashed = end.groups()
            its_tests = _failed_tests(failure.output[start : end.start()], target)
            if crashed or not its_tests:
                return None
            failed += its_tests
            start = end.end()
        counted = _ALL_TARGETS_RAN.search(failure.output, start)
        complete = bool(failure.step.names) or bool(counted and int(counted[1]) == len(ends))
        return Report(asked_for(failure.step, failed), complete)

    def _command(self, target: str, names: Sequence[str]) -> str:
        replaced = _TARGET_OPTIONS + _PACKAGE_OPTIONS if target.startswith("-p") else _TARGET_OPTIONS
        cargo = spelled([*self._head, *_options(self._for_cargo, without=replaced)], *target.split(), "--")
        tests = [without_number(name).removesuffix(f" ({target})") for name in names]
        filters = ["--exact", *tests]
        if target.endswith("--doc"):
            # rustdoc cuts each filter at its spaces, so doctests can be chosen only by a part of their names.
            filters = sorted({test.rpartition(" - ")[2] for test in tests})
        return f"{cargo} {spelled(_options(self._for_harness, without=('--exact', '--skip')), *filters)}"


def _options(arguments: Sequence[Word], without: Collection[str]) -> list[Word]:
    """Return the options among the arguments, with their values, apart from some."""
    kept = []
    words = iter(arguments)
    for word in words:
        whole = [word, next(words, word)] if word.text in _WITH_VALUE else [word]
        if word.text.startswith("-") and option_name(word) not in without:
            kept += whole
    return kept


def _groups(names: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Return the target and the names of each call."""
    by_target = defaultdict(list)
    for name in names:
        if found := _NAME.fullmatch(without_number(name)):
            by_target[found[2]].append(name)
    return [(target, batch) for target, its_names in by_target.items() for batch in batches(its_names)]


def _failed_tests(output: str, target: str) -> list[FailedTest]:
    """Return the failed tests of the target whose output ends this text, or none if it did not run to its end."""
    lists = list(_FAILURES.finditer(output))
    is_doc = target.endswith("--doc")
    # Doctests may run in several groups. Anywhere else, an earlier list is something that a test has printed.
    if not is_doc:
        lists = [found for found in lists[-1:] if not output[found.end() :].strip()]
    failed = []
    start = 0
    for found in lists:
        names = [line.removeprefix("    ") for line in found[1].split("\n")[:-1]]
        if len(names) != int(found[2]):
            return []
        pieces = _PRINTED.split(output[start : found.start()])
        printed = dict(zip(pieces[1::2], pieces[2::2], strict=True))
        start = found.end()
        failed += [FailedTest(name, printed.get(name, "")) for name in names]
    if is_doc:
        return _named_by_place(failed, output, target)
    return [FailedTest(f"{test.name} ({target})", test.output) for test in failed]


def _named_by_place(failed: Sequence[FailedTest], output: str, target: str) -> list[FailedTest]:
    """Return the failed doctests, each named by its place among the examples of its item, and not by its line."""
    others = _NOT_FAILED.findall(output.rpartition("   Doc-tests ")[2])
    tests: list[tuple[str, FailedTest | None]] = [(name, None) for name in others]
    tests += [(test.name, test) for test in failed]
    namesakes = Namesakes()
    named = []
    for name, failure in sorted(tests, key=lambda test: _line_of(test[0])):
        stable = namesakes.number(f"{_DOCTEST_LINE.sub('', name)} ({target})")
        if failure:
            named.append(FailedTest(stable, failure.output))
    return named


def _line_of(doctest: str) -> int:
    found = _DOCTEST_LINE.search(doctest)
    return int(found[1]) if found else 0
