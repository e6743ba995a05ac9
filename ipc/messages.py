"""What the supervisor may ask of a worker, and what a worker may answer."""

from ramet.ipc.lean import NamedTuple

# Of longer output, half this many bytes from each end are shown.
SHOWN_OUTPUT = 32_000
# Of a failed check's output, half this many bytes from each end are kept for its repair.
WHOLE_OUTPUT = 2 << 20
# Past this many bytes of a command's output, only its tail is still streamed.
STREAM_LIMIT = 1 << 20
# The most bytes, and the most files, that one `ReadFiles` may bring.
MAX_READ = 32 << 20
MAX_READ_FILES = 20_000
# The most files that are kept as one attempt's artifacts.
MAX_ARTIFACTS = 5_000

# The worker's tool that reads a file as an image, whatever it holds.
READ_IMAGE = "read_image"

# What a worktree may hold before a checkout, if that is not a known commit.
HOLDS_ANYTHING = "anything"
HOLDS_COPIES = "copies"  # of the files in its index, with new modification times


class Layout(NamedTuple):
    """What every worker of a session is told, in a JSON file, before its first request."""

    excluded: list[str]  # files and folders that were put into the worktree, and never enter a commit
    submodules: list[list[str]]  # each one's path, its git directory within the private one, and its borrowed objects
    large_files: str | None  # the user's Git LFS objects
    sparse: bool
    in_place: bool  # the folder is no repository
    max_output: int | None
    has_overlays: bool  # some folders in the worktree are overlays. A worktree's record of loans overrules this.
    git_settings: list[str]  # as KEY=VALUE. They hold for saving, whatever the child has configured.
    has_attributes: bool  # the user has git attributes outside the repository's files
    trees: dict[str, str]  # by commit, those that git need not be asked for


class Checkout(NamedTuple):
    """Make the worktree and HEAD match `commit`."""

    commit: str
    holding: str = HOLDS_ANYTHING  # or HOLDS_COPIES, or the commit that it holds
    to_clean: list[str] | None = None  # folders in which an earlier task may have left files


class Sync(NamedTuple):
    """Move the worktree and HEAD from `old`, which was just saved, to `new`."""

    old: str
    new: str


class OpenMerge(NamedTuple):
    """If HEAD is `draft`, make its files those of a merge of `theirs` into `ours` that has stopped at conflicts."""

    draft: str
    ours: str
    theirs: str
    message: str
    unmerged: dict[str, list[str]]  # the index entries of each file that conflicts, as "MODE OBJECT STAGE"


class Snapshot(NamedTuple):
    """Commit the worktree as a descendant of `base`, or else of one of the `sides`, and send the new objects."""

    base: str
    message: str
    advance: bool  # HEAD moves to the snapshot, so that later work builds on it
    final: bool  # background processes are ended first
    make_room: bool = False  # the worktree is about to go, so the files that are never saved are removed first
    sides: list[str] | None = None  # `ours` and `theirs`, if the work began with `OpenMerge`
    settled: list[str] | None = None  # if given, the snapshot need only keep those of these commits that it would have


class ExcludeChanges(NamedTuple):
    """Keep out of every snapshot whatever now differs from HEAD, unless it is changed again."""


class DateFiles(NamedTuple):
    """In a new checkout of `commit`, give what is as in `base` the `base_time`. Make the rest newer than the build."""

    base: str
    commit: str
    base_time: int  # in nanoseconds, as all these times are
    built_time: int
    older: list[str]  # untracked files that get the `base_time` too
    newer: list[str]  # files that count as changed, whatever the commit has
    caches: dict[str, int]  # the time at which each was built. The top of an overlay would be as new as its mount.


class SurveyBuild(NamedTuple):
    """Find the ignored paths that `caches` names, and the other files that were written since `base_time`."""

    caches: list[str]
    dependencies: list[str]  # the names of folders that are not looked into
    base_time: int


class RestoreTimes(NamedTuple):
    """Give each of these files its time, if its content has that digest."""

    digests: dict[str, str]
    times: dict[str, int]


class RunCommand(NamedTuple):
    """Run `command` in bash. With `stream`, its output is also sent as it comes."""

    command: str
    env: dict[str, str]
    stream: bool
    timeout: float | None
    copy_to: str | None = None  # a file that gets all of the output, unless that is over MAX_READ bytes
    wants_whole: bool = False  # if it fails, the answer has more of a long output


class WriteFiles(NamedTuple):
    """Write each text to its path, and make the folders that it needs."""

    files: dict[str, str]


class ReadFiles(NamedTuple):
    """Send the files that match any of the globs. This fails if together they are over MAX_READ bytes."""

    patterns: list[str]
    written_since: str | None = None  # files that are older than the one at this path are left out


class ReadArtifacts(NamedTuple):
    """Send the regular files of the worktree that match, or lie in a folder that does, as far as they fit."""

    patterns: list[str]
    max_bytes: int


class RunTool(NamedTuple):
    """One call that the supervisor has permitted and logged."""

    name: str
    arguments: dict[str, object]


class KeepOutput(NamedTuple):
    """The next part of a tool's long output. The answer to the last part is what the agent is shown of the whole."""

    text: str
    is_last: bool


class FreezeJobs(NamedTuple):
    """Keep the background commands from running, or let them go on. The next tool call lets them go on in any case."""

    frozen: bool


class StoreFile(NamedTuple):
    """Put a file of this name into the temp folder."""

    name: str
    base64: str


class PreviewEdit(NamedTuple):
    """Without changing the file, give its fingerprint now and the one that this edit would leave."""

    path: str
    old: str
    new: str
    replace_all: bool = False


class PreviewPatch(NamedTuple):
    """Without changing them, give the fingerprint of the files that this patch names, and the one it would leave."""

    patch: str


class Watch(NamedTuple):
    """From now on, report which paths differ from `base`. `crowd` is the number of workers that share the machine."""

    base: str
    crowd: int


class StartProgram(NamedTuple):
    """Write `files`, then start another vendor's agent, which keeps running between requests."""

    argv: list[str]
    env: dict[str, str]
    files: dict[str, str]


class ProgramInput(NamedTuple):
    """Send `text` to the program, and wait until it prints something or ends."""

    text: str
    close: bool  # its standard input, once all is sent


class StopProgram(NamedTuple):
    """Close the program's input, and end it if it does not end by itself."""

    patience: float  # seconds in which it may end by itself


class OpenShell(NamedTuple):
    """Start a shell for the user on the named pipes `name`.in and .out in the temp folder. It has no answer."""

    name: str
    command: str | None
    terminal: list[str] | None  # its type, rows and columns


class Interrupt(NamedTuple):
    """Stop the running command, or stop waiting for the program. It has no answer, and an idle worker ignores it."""


class Done(NamedTuple):
    """The request was carried out, and there is nothing to report."""


class Failed(NamedTuple):
    """The request could not be carried out. Any request may get this answer."""

    reason: str


class Output(NamedTuple):
    """A part of what a streamed command has printed."""

    text: str


class Exited(NamedTuple):
    """A command has ended. A long `output` has only its head and its tail."""

    code: int
    output: str
    timed_out: bool
    whole: str = ""  # up to WHOLE_OUTPUT bytes of it, if that was asked for and is more than `output`


class ToolResult(NamedTuple):
    """What a tool call tells the model."""

    output: str
    failed: bool


class ImageRead(NamedTuple):
    """The image that a tool call has read. It comes before the call's result."""

    media_type: str
    width: int
    height: int
    base64: str


class JobExited(NamedTuple):
    """A background command has ended. This is sent once, before the result of some tool call."""

    job: int
    code: int


class EditPreview(NamedTuple):
    """The fingerprints of a file before and after an edit that was not made."""

    now: str | None  # None if the file cannot be read
    after: str | None  # None if the edit would fail


class ProgramOutput(NamedTuple):
    """What the program has printed since the last such reply."""

    text: str
    code: int | None  # its exit code, once it has ended and all its output was sent
    errors: str  # its standard error, sent with the code


class Touched(NamedTuple):
    """All the paths that differ from the base of `Watch`."""

    paths: list[str]


class FileChunk(NamedTuple):
    """The next part of a file that `ReadFiles` asked for."""

    path: str
    base64: str


class ArtifactChunk(NamedTuple):
    """The next part of a file that `ReadArtifacts` asked for. Only that of an empty file is empty."""

    path: str
    executable: bool
    base64: str


class ArtifactsRead(NamedTuple):
    """All artifacts have been sent, apart from those that were left out."""

    left_out: dict[str, str]  # the first few, each with "link", "special", "unreadable", "count" or "size"
    left_out_count: int


class PackChunk(NamedTuple):
    """A part of the pack that holds a snapshot's objects."""

    base64: str


class LargeFileChunk(NamedTuple):
    """A part of a new Git LFS object. An empty one ends it."""

    base64: str


class BuildSurveyed(NamedTuple):
    """What a build has left in the worktree."""

    caches: list[str]
    rewritten: list[str]  # the tracked files that were written
    digests: dict[str, str]  # of those files, and of the untracked ones that `setup` wrote
    times: dict[str, int]


class Saved(NamedTuple):
    """A snapshot is complete, and all its objects have been sent."""

    commit: str
    extras: dict[str, str]  # stashes, side branches and abandoned commits: description to object id
    refusal: str | None  # why this work must not be merged
    ignored: list[str] | None = None  # ignored paths that the child wrote, if it changed nothing else
    replaced: str | None = None  # the earlier work that the child has rewritten, or else its HEAD if that was replayed


_GitRequest = Checkout | Sync | OpenMerge | Snapshot | ExcludeChanges | Watch
_ProgramRequest = StartProgram | ProgramInput | StopProgram
_UnansweredRequest = Interrupt | OpenShell
_FileRequest = WriteFiles | StoreFile | ReadFiles | ReadArtifacts | DateFiles | SurveyBuild | RestoreTimes
Request = (
    RunCommand
    | RunTool
    | KeepOutput
    | FreezeJobs
    | PreviewEdit
    | PreviewPatch
    | _FileRequest
    | _GitRequest
    | _ProgramRequest
    | _UnansweredRequest
)
Reply = (
    Done
    | Failed
    | Output
    | Exited
    | ToolResult
    | JobExited
    | ImageRead
    | EditPreview
    | ProgramOutput
    | Touched
    | FileChunk
    | ArtifactChunk
    | ArtifactsRead
    | PackChunk
    | LargeFileChunk
    | BuildSurveyed
    | Saved
)

# The replies that each request allows, besides Failed. Anything else ends the child.
ALLOWED: dict[type, tuple[type, ...]] = {
    Checkout: (Done,),
    Sync: (Done,),
    OpenMerge: (Done,),
    Snapshot: (PackChunk, LargeFileChunk, Saved),
    ExcludeChanges: (Done,),
    RunCommand: (Output, Touched, Exited),
    RunTool: (Touched, JobExited, ImageRead, ToolResult),
    FreezeJobs: (Done,),
    KeepOutput: (ToolResult,),
    PreviewEdit: (EditPreview,),
    PreviewPatch: (EditPreview,),
    WriteFiles: (Done,),
    StoreFile: (Done,),
    ReadFiles: (FileChunk, Done),
    ReadArtifacts: (ArtifactChunk, ArtifactsRead),
    DateFiles: (Done,),
    SurveyBuild: (BuildSurveyed,),
    RestoreTimes: (Done,),
    Watch: (Done,),
    StartProgram: (Done,),
    ProgramInput: (Touched, ProgramOutput),
    StopProgram: (Done,),
}
