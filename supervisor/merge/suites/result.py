"""How a run of a check ended."""

from msgspec import Struct

from ramet.supervisor.log.events import FailedTest


class SuiteRun(Struct, frozen=True):
    """How a run of a check ended."""

    code: int  # 0 means that it passed
    output: str
    timed_out: bool = False
    failed: tuple[FailedTest, ...] = ()  # empty unless these tests account for the failure
    rerun: str | None = None  # the command with which a person runs only those, if they can be run alone
    whole: str = ""  # more of a failure's output, if `output` lacks its middle
