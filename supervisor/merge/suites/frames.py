"""Taking a test runner's own frames out of a stack trace.

Jest, Vitest and JUnit hide these frames on a terminal, but their reports have them all. They come after the failed
assertion, and so would push it out of the few last lines that an agent or a person is shown.
"""

import re

_JAVASCRIPT = (
    r"node_modules/(jest-[\w-]+|@jest|vitest|@vitest|mocha)/",
    r"\bnode:(internal|async_hooks)\b",
    r"\(<anonymous>\)$",
)
_JAVA = (
    r"org\.(junit|testng|gradle|apache\.maven\.surefire)\.",
    r"junit\.framework\.",
    r"(jdk\.internal|java\.lang|sun)\.reflect\.",
)
_FRAME = re.compile(r"[ \t]+at ")
_OF_A_RUNNER = re.compile("|".join([*_JAVASCRIPT, *_JAVA]))


def without_runner_frames(output: str) -> str:
    """Return a failed test's output with only the frames of the project and of the libraries that it calls."""
    lines = output.split("\n")
    return "\n".join(line for line in lines if not (_FRAME.match(line) and _OF_A_RUNNER.search(line)))
