"""`go test`. A test's name is its package and its own name, as in `example.com/shop/cart TestTotal/empty`.

Go writes no report beside its output, so Ramet reads the output. It cannot leave out a test of one package only, so
known failures run too.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from trio.to_thread import run_sync

from ramet.supervisor.approvals.words import Word
from ramet.supervisor.merge.suites.chain import Stage, spelled
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.go_output import failed_tests
from ramet.supervisor.merge.suites.launchers import Call
from ramet.supervisor.merge.suites.runner import (
    NOTHING_TO_RUN,
    Failure,
    Report,
    Runner,
    Step,
    batches,
    regex_literal,
)

_WITH_VALUE = frozenset({
    "C", "asmflags", "bench", "benchtime", "blockprofile", "blockprofilerate", "buildmode", "compiler", "count",
    "covermode", "coverpkg", "coverprofile", "cpu", "cpuprofile", "exec", "fuzz", "fuzzminimizetime", "fuzztime",
    "gccgoflags", "gcflags", "installsuffix", "ldflags", "list", "memprofile", "memprofilerate", "mod", "modfile",
    "mutexprofile", "mutexprofilefraction", "o", "outputdir", "overlay", "p", "parallel", "pgo", "pkgdir", "run",
    "shuffle", "skip", "tags", "timeout", "toolexec", "trace", "vet",
})  # fmt: skip
_SWITCHES = frozenset({
    "a", "asan", "benchmem", "buildvcs", "cover", "failfast", "fullpath", "json", "linkshared", "modcacherw", "msan",
    "race", "short", "trimpath", "v", "work", "x",
})  # fmt: skip
# These run only if no test has failed.
_AFTER_TESTS = ("bench", "fuzz")
_NO_PACKAGE = (
    r"(?m)^(?:no required module provides package {0};|package {0} is not in |cannot find module providing package {0}:"
    r"|package {0}: (?:no Go files|build constraints exclude all)|no Go files in )"
)


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    if call.arguments and call.arguments[0].text == "test":
        return Go(call)
    return None


class Go(Runner):
    """A stage that runs `go test`."""

    family = "go"
    reads_output = True

    def __init__(self, call: Call) -> None:
        self._head = (*call.head, call.arguments[0])
        rest = call.arguments[1:]
        end = next((index for index, word in enumerate(rest) if _flag(word) in ("args", "")), len(rest))
        self._arguments = rest[:end]
        self._for_binary = rest[end:]

    def owns(self, name: str) -> bool:
        return bool(re.fullmatch(r"\S+ (?:Test|Example|Fuzz)\S*", name))

    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        options = ["-failfast=false"] if skipped else []
        return Step(self._command(self._arguments, *options))

    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        flags = self._flags()
        if flags is None:
            return [self.whole(scratch, names)]
        return [Step(self._command(flags, "-failfast=false", *_selection(group)), group) for group in _groups(names)]

    def rerun(self, names: Sequence[str]) -> str | None:
        flags = self._flags()
        # Go gives this name to a package that was named by its files.
        if flags is None or any(name.startswith(("command-line-arguments ", "_/", "-")) for name in names):
            return None
        return " && ".join(self._command(flags, *_selection(group)) for group in _groups(names))

    async def explain(self, failure: Failure) -> Report | None:
        if failure.code != 1:
            return None
        if failure.step.names:
            package = failure.step.names[0].partition(" ")[0]
            if re.search(_NO_PACKAGE.format(re.escape(package)), failure.output):
                return NOTHING_TO_RUN
        failed = await run_sync(failed_tests, failure.output)
        if not failed:
            return None
        complete = bool(failure.step.names) or not any(_flag(word) in _AFTER_TESTS for word in self._arguments)
        return Report(failed, complete, doubt="Go runs no benchmark and no fuzzing after a failure")

    def _command(self, arguments: Sequence[Word], *more: str) -> str:
        return f"{spelled([*self._head, *arguments], *more)} {spelled(self._for_binary)}".rstrip()

    def _flags(self) -> list[Word] | None:
        """Return the arguments without those that choose tests, or None if packages cannot be told from the rest."""
        kept: list[Word] = []
        words = iter(self._arguments)
        for word in words:
            flag = _flag(word)
            if flag is None:
                if word.could_hide_flag and not word.text.startswith("$(go list "):
                    return None
                continue
            if flag not in _WITH_VALUE and flag not in _SWITCHES:
                return None
            whole = [word]
            if flag in _WITH_VALUE and "=" not in word.text:
                whole.append(next(words, word))
            if flag not in ("run", *_AFTER_TESTS):
                kept += whole
        return kept


def _flag(word: Word) -> str | None:
    if not word.text.startswith("-"):
        return None
    return word.text.lstrip("-").partition("=")[0].removeprefix("test.")


def _groups(names: Sequence[str]) -> list[list[str]]:
    """Return the names that each call is to run. A call has one package, since `-run` holds for all of its packages."""
    by_package = defaultdict(list)
    for name in names:
        by_package[name.partition(" ")[0]].append(name)
    return [batch for its_names in by_package.values() for batch in batches(its_names)]


def _selection(names: Sequence[str]) -> list[str]:
    """Return the arguments that select these tests of one package. `-run` takes a pattern for each level of a name."""
    patterns = []
    for name in names:
        levels = name.partition(" ")[2].split("/")
        patterns.append("/".join(f"^{regex_literal(level)}$" for level in levels))
    return ["-run", "|".join(patterns), names[0].partition(" ")[0]]
