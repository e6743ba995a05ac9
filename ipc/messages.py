"""What the supervisor may ask of a worker, and what a worker may answer."""

from ramet.ipc.lean import NamedTuple

# Past this many bytes of a command's output, only its tail is still streamed.
STREAM_LIMIT = 1 << 20


class Layout(NamedTuple):
    """What every worker of a session is told, in a JSON file, before its first request."""

    withheld: list[str]  # files and folders that were put into the worktree, and never enter a commit
    submodules: list[list[str]]  # each one's path, its git directory within the private one, and its borrowed objects
    large_files: str | None  # the user's Git LFS objects
    sparse: bool
    in_place: bool  # the folder is no repository
    max_output: int | None
    layered: bool  # the worktree has overlays in it


class Checkout(NamedTuple):
    """Make the worktree and HEAD match `commit`."""

    commit: str
    holding: str = "anything"  # or "copies" with new times, or the commit that it holds
    to_clean: list[str] | None = None  # folders in which an earlier task may have left files


class Sync(NamedTuple):
    """Move the worktree and HEAD from `old`, which was just saved, to `new`."""

    old: str
    new: str


class Snapshot(NamedTuple):
    """Commit the worktree as a descendant of `base`, and send the new objects."""

    base: str
    message: str
    advance: bool  # HEAD moves to the snapshot, so that later work builds on it
    final: bool  # background processes are ended first


class Withhold(NamedTuple):
    """Keep out of every snapshot whatever now differs from HEAD, unless it is changed again."""


class RunCommand(NamedTuple):
    command: str
    env: dict[str, str]
    stream: bool
    timeout: float | None


class RunTool(NamedTuple):
    """One call that the supervisor has permitted and logged."""

    name: str
    arguments: dict[str, object]


class Foresee(NamedTuple):
    """Without changing the file, give its fingerprint now and the one that this edit would leave."""

    path: str
    old: str
    new: str


class Watch(NamedTuple):
    """From now on, report which paths differ from `base`. `crowd` is the number of workers that share the machine."""

    base: str
    crowd: int


class StartProgram(NamedTuple):
    """Write `files`, then start another vendor's agent, which keeps running between requests."""

    argv: list[str]
    env: dict[str, str]
    files: dict[str, str]


class Talk(NamedTuple):
    """Send `text` to the program, and wait until it prints something or ends."""

    text: str
    close: bool  # its standard input, once all is sent


class StopProgram(NamedTuple):
    patience: float  # seconds in which it may end by itself


class OpenShell(NamedTuple):
    """Start a shell for the user on the named pipes `name`.in and .out in the temp folder. It has no answer."""

    name: str
    command: str | None
    terminal: list[str] | None  # its type, rows and columns


class Interrupt(NamedTuple):
    """Stop the running command, or stop waiting for the program. It has no answer, and an idle worker ignores it."""


class Done(NamedTuple):
    pass


class Failed(NamedTuple):
    reason: str


class Output(NamedTuple):
    text: str


class Exited(NamedTuple):
    code: int
    output: str
    timed_out: bool


class ToolResult(NamedTuple):
    output: str
    failed: bool


class Foreseen(NamedTuple):
    now: str | None  # None if the file cannot be read
    after: str | None  # None if the edit would fail


class Heard(NamedTuple):
    text: str
    code: int | None  # set once it has ended and all is heard
    errors: str  # then, its standard error


class Touched(NamedTuple):
    paths: list[str]


class PackChunk(NamedTuple):
    base64: str


class LargeFileChunk(NamedTuple):
    """Part of a new Git LFS object. An empty one ends it."""

    base64: str


class Saved(NamedTuple):
    commit: str
    extras: dict[str, str]  # stashes, side branches and abandoned commits: description to object id
    refusal: str | None  # why this work must not be merged


_OfPrograms = StartProgram | Talk | StopProgram
_AtAnyTime = Interrupt | OpenShell
Request = Checkout | Sync | Snapshot | Withhold | RunCommand | RunTool | Foresee | Watch | _OfPrograms | _AtAnyTime
Reply = Done | Failed | Output | Exited | ToolResult | Foreseen | Heard | Touched | PackChunk | LargeFileChunk | Saved

# The replies that each request allows, besides Failed. Anything else ends the child.
ALLOWED: dict[type, tuple[type, ...]] = {
    Checkout: (Done,),
    Sync: (Done,),
    Snapshot: (PackChunk, LargeFileChunk, Saved),
    Withhold: (Done,),
    RunCommand: (Output, Touched, Exited),
    RunTool: (Touched, ToolResult),
    Foresee: (Foreseen,),
    Watch: (Done,),
    StartProgram: (Done,),
    Talk: (Touched, Heard),
    StopProgram: (Done,),
}
