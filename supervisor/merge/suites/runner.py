"""What Ramet needs from a test runner. Each runner has a file of its own, and `table.py` lists them."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.files import Files

# Linux allows 128 KiB in one argument. A launcher may quote all the names again, and pass them on as one.
_BATCH_BYTES = 24_000


@dataclass(frozen=True)
class Step:
    """One call of a runner."""

    command: str
    names: Sequence[str] = ()  # the tests that it is meant to run, if not all
    files: Mapping[str, str] = field(default_factory=dict)  # what it needs in its scratch folder, by name
    noise: Sequence[re.Pattern[str]] = ()  # what Ramet's additions make it print
    report: str = ""  # where it writes its report, if each step has its own


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A step that has ended with a code other than 0."""

    step: Step
    code: int
    output: str  # all of it and without colours, for a runner that `reads_output`. Earlier stages' comes first.
    scratch: str  # the step's scratch folder
    folder: str  # the real path of the folder in which it ran
    marker: str  # a file that was written just before it began
    files: Files


@dataclass(frozen=True)
class Report:
    """The tests that account for a step's failure."""

    failed: Sequence[FailedTest]
    # All the tests ran and nothing else went wrong, so the step would have passed without these.
    complete: bool = False
    doubt: str = "the runner may have stopped before the other tests"  # why it is not complete


# The step failed only because the tests that it was to run do not exist on this tree.
NOTHING_TO_RUN = Report((), complete=True)


class Disturbed(Exception):
    """The runner cannot work with what Ramet would add, so the check must run as it was written."""


class Runner(ABC):
    """One stage of a check that runs tests."""

    # Two stages of one family could give two tests the same name. Those without a family share their names.
    family: str | None
    deselects = False  # it leaves known failures out, so they print nothing
    reads_output = False
    reads_times = False  # it tells a new report from an old one by the time of the step's marker

    @abstractmethod
    def owns(self, name: str) -> bool:
        """Return whether this stage is the one to run a test, going by the form of its name."""

    @abstractmethod
    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        """Return the step that runs all of the stage. It leaves out the `skipped` tests if it can do so exactly."""

    @abstractmethod
    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        """Return the steps that run just these tests. They share the scratch folder."""

    @abstractmethod
    async def explain(self, failure: Failure) -> Report | None:
        """Return the tests that made a step fail, or None if anything else did."""

    @abstractmethod
    def rerun(self, names: Sequence[str]) -> str | None:
        """Return the stage as a person would run it for these tests, which `explain` has named, if that can be done."""


def batches(names: Iterable[str]) -> Iterator[list[str]]:
    """Yield the names in groups that each fit in one argument."""
    batch: list[str] = []
    size = 0
    for name in names:
        cost = len(name.encode()) + 8
        if batch and size + cost > _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
        batch.append(name)
        size += cost
    if batch:
        yield batch


class Namesakes:
    """Tells tests with one name apart, so that a known failure of one does not excuse another.

    It must be given the tests that passed too. Otherwise a test's number would depend on which others failed.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def number(self, name: str) -> str:
        """Return `name` the first time, and then `name (duplicate 2)` and so on."""
        self._seen[name] += 1
        if self._seen[name] == 1:
            return name
        return f"{name} (duplicate {self._seen[name]})"


def without_number(name: str) -> str:
    """Take off what `Namesakes` may have added."""
    return re.sub(r" \(duplicate \d+\)\Z", "", name)


def asked_for(step: Step, failed: Sequence[FailedTest]) -> Sequence[FailedTest]:
    """Return the failures of the tests that a step was meant to run, for a runner whose filters let others through."""
    if not step.names:
        return failed
    wanted = set(map(without_number, step.names))
    return [test for test in failed if without_number(test.name) in wanted]


def regex_literal(text: str) -> str:
    """Return a pattern of one line that matches `text`, in JavaScript and in Go."""
    escaped = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
    return re.sub(r"[\0-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", escaped)
