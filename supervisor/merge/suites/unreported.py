"""Failures that a runner counts in its output, but that its JUnit report shows as passes.

Meson 1.0 writes a test that timed out or passed unexpectedly in that way. PHPUnit does so with a warning, even where
its options make that fail the run. Beside an old failure, the exit code would not tell either.
"""

import re

_MESON_COUNT = re.compile(r"^(?:Fail|Unexpected Pass|Timeout): +(\d{1,9}) *$", re.MULTILINE)
_PHPUNIT_SUMMARY = re.compile(r"^Tests: \d+, Assertions: \d+, .*", re.MULTILINE)
_PHPUNIT_COUNT = re.compile(r", (\w+): (\d{1,9})")
_ALWAYS_FAILING = ("Errors", "Failures")
_FAILING_BY_OPTION = ("Warnings", "Risky", "Incomplete", "Skipped", "Deprecations", "Notices")


def counted_failures(output: str, options: str) -> int:
    """Return how many failures the runner's closing summary counts, or 0 if Ramet does not know its form.

    `options` is the text of the command and of the runner's settings.
    """
    total = sum(int(number) for number in _MESON_COUNT.findall(output))
    for summary in _PHPUNIT_SUMMARY.findall(output):
        for kind, number in _PHPUNIT_COUNT.findall(summary):
            if _fails_phpunit(kind, options):
                total += int(number)
    return total


def _fails_phpunit(kind: str, options: str) -> bool:
    if kind not in _FAILING_BY_OPTION:
        return kind in _ALWAYS_FAILING
    word = kind.removesuffix("s")
    as_flag = rf"--fail-on-(?:{word}|all-issues)\b"
    as_attribute = rf"\bfailOn(?:{word}|AllIssues)\s*=\s*[\"']true"
    return bool(re.search(f"{as_flag}|{as_attribute}", options, re.IGNORECASE))
