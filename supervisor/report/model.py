"""What the page shows. Its texts still hold their secrets, which `page.py` masks all at once."""

from msgspec import Struct


class Part(Struct, array_like=True):
    """A part of the page. It is stored without its field names, so that masking cannot alter them."""


class Fact(Part):
    label: str
    text: str = ""
    is_wrong: bool = False


class Link(Part):
    """A task's name, and its place on the page. A task that is left out has no place."""

    name: str
    number: int | None


class Need(Part):
    """One thing that needs a person."""

    label: str
    tasks: list[Link]
    more_tasks: int
    text: str
    step: str
    pull_request: str = ""


class FileChange(Part):
    """The change to one file. `gutter` has the sign and the two line numbers for each line of `body`."""

    name: str
    status: str
    added: int
    removed: int
    note: str
    body: str
    gutter: list[tuple[str, int | None, int | None]]


class Changes(Part):
    """A task's diff. The note says what is missing from it."""

    files: list[FileChange] = []
    note: str = ""
    is_cut: bool = False


class TaskEntry(Part, kw_only=True):
    number: int
    name: str
    parent: Link | None
    state: str
    tone: str
    needs_person: bool
    time: str
    cost: str
    note: str
    pull_request: str
    step: str
    facts: list[Fact]
    failed_tests: list[Fact]
    changes: Changes
    is_cut: bool


class Bar(Part):
    """A stretch of the timeline, in percent of the whole."""

    start: float
    width: float
    tone: str
    title: str
    number: int | None = None  # the task to which it leads


class Track(Part):
    """One row of the timeline."""

    label: str
    bars: list[Bar]


class Timeline(Part):
    tasks: list[Track]
    checks: list[Track]
    gaps: list[Track]  # one row, if idle time is drawn shorter than it was
    ticks: list[str]
    is_packed: bool  # tasks share rows
    left_out: int


class CheckEntry(Part, kw_only=True):
    number: int
    subject: str
    outcome: str
    tone: str
    began: str
    time: str
    command: str
    output: str


class Share(Part):
    """What one task or observer has cost."""

    task: Link
    cost: str
    percent: float


class Cost(Part):
    totals: list[Fact]
    shares: list[Share]


class Verdict(Part, kw_only=True):
    word: str
    tone: str
    summary: str
    facts: list[Fact]
    next_command: str


class Page(Part, kw_only=True):
    session: str
    title: str
    began: str
    verdict: Verdict
    needs: list[Need]
    need_count: int
    timeline: Timeline
    checks: list[CheckEntry]
    check_count: int
    cost: Cost
    tasks: list[TaskEntry]
    states: list[tuple[str, int]]
    cuts: list[str]
