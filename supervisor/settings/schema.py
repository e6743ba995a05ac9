"""The settings of a session, and the description of a task.

Each setting is declared once, as a field of `Settings`:

    repairs: Annotated[Count, Setting(doc="...", trust=Trust.NEVER)] = 2

The kind (`Count`) says which values are valid and how text is parsed into one. `Setting` says all the rest. The key in
files, the variable, the flag, shell completion, merging, trust and the row in docs/settings.md follow from these two.
`--help` and the manual list the settings in the order in which they stand here.

Logs store these records by the names of their fields, so a name never changes, and a new field needs a default.
"""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from ramet.supervisor.settings import access
from ramet.supervisor.settings.declaration import STARTING_COMMANDS, Change, Merge, Option, Output, Setting, Trust
from ramet.supervisor.settings.models import ModelTables, Restrictions
from ramet.supervisor.settings.values import (
    COMMA_SEPARATED,
    Command,
    Count,
    Flag,
    Name,
    Names,
    Positive,
    Seconds,
    Size,
    Text,
)

# The first is the built-in agent, and the others need no [agents.NAME] table.
KNOWN_AGENTS = ("ramet", "claude", "codex", "gemini", "opencode")
# `doctor` and `demo` talk to a model too.
_MODEL_COMMANDS = (*STARTING_COMMANDS, "doctor", "demo")
# `doctor` can try the check.
_CHECKING_COMMANDS = (*STARTING_COMMANDS, "doctor")

# A user name or password in the address would be written to the log.
Url = Annotated[
    str,
    Meta(
        pattern=r"^https?://[^\s/@]+(/\S*)?\Z",
        description="an address such as http://localhost:8080/v1, with no password in it (set RAMET_API_KEY)",
    ),
]
_WorktreeModes = Literal["auto", "checkout", "overlay"]
WorktreeMode = Annotated[_WorktreeModes, Meta(description='"auto", "checkout" or "overlay"')]
_KnownFailureModes = Literal["deny", "allow"]
KnownFailures = Annotated[_KnownFailureModes, Meta(description='"deny" or "allow"')]
_Histories = Literal["merge", "tasks", "single"]
HISTORIES = get_args(_Histories)
History = Annotated[_Histories, Meta(description='"merge", "tasks" or "single"')]
_Efforts = Literal["low", "medium", "high"]
EFFORTS = get_args(_Efforts)
Effort = Annotated[_Efforts, Meta(description='"low", "medium" or "high"')]
Notify = Annotated[
    Literal["auto", "off", "bell", "osc9", "osc99", "osc777"],
    Meta(description='"auto", "off", "bell", "osc9", "osc99" or "osc777"'),
]
DEFAULT_MAX_ROUNDS = 5
MaxRounds = Annotated[int, Meta(ge=1, le=1000, description="a number of rounds from 1 to 1000")]
Race = Annotated[
    Annotated[int, Meta(ge=1, le=100)] | Annotated[tuple[Name, ...], Meta(min_length=1, max_length=100)],
    Meta(description="a number of attempts from 1 to 100, or a list of agents or models"),
]
Place = Annotated[str, Meta(pattern=r"^[^\0]+\Z", description="a path, in quotes")]
_InsideTheRoot = Annotated[str, Meta(pattern=r"^(?![/~!]|[./ ]*\Z|(.*/)?\.\.(/|\Z))[^\0-\x1f\x7f\\]{1,250}\Z")]
ArtifactPatterns = Annotated[
    tuple[_InsideTheRoot, ...],
    Meta(
        max_length=1000,
        description='a list of patterns such as ["dist", "reports/*.xml"], each a path inside the repository',
    ),
    COMMA_SEPARATED,
]
Dollars = Annotated[float, Meta(gt=0, description="a number of dollars, such as 2.50")]
Cores = Annotated[float, Meta(ge=0.01, le=10_000, description="a number of cores, such as 2 or 0.5")]


class DataFile(Struct, frozen=True, forbid_unknown_fields=True):
    """The file whose rows `for_each` turns into tasks."""

    file: Text
    group_by: Name | None = None


Items = Annotated[
    str | tuple[str | int, ...] | DataFile,
    Meta(description='a glob such as "src/*/", a list of texts, or { file = "rows.json" }'),
]
Schema = Annotated[dict[str, Any] | str, Meta(description="a JSON Schema: as a table, as JSON text, or a file's name")]


class Generated(Struct, frozen=True, forbid_unknown_fields=True):
    """Files that a command makes again, so that they need not be merged as text."""

    paths: Annotated[
        tuple[Name, ...], Meta(min_length=1, description='a list of globs, such as ["uv.lock"]'), COMMA_SEPARATED
    ]
    command: Command


GeneratedList = Annotated[
    tuple[Generated, ...], Meta(description='a list of tables such as { paths = ["uv.lock"], command = "uv lock" }')
]


class Settings(Struct, frozen=True, kw_only=True):
    """The settings of a session."""

    # These settings say how work is checked and merged.
    pr_each: Annotated[
        Flag,
        Setting(
            doc="Each task is checked alone and gets [a pull request](pull-requests.md) of its own.",
            trust=Trust.ALWAYS,
            option=Option(help="Check each task alone, and open a pull request for each.", commands=("batch",)),
        ),
    ] = False
    pr_update: Annotated[
        Flag,
        Setting(
            doc="With `pr_each`, the run also [tends](tending.md) the pull requests that earlier runs have opened.",
            trust=Trust.ALWAYS,
            option=Option(
                help="With --pr-each, also update open pull requests, and respect closed ones.", commands=("batch",)
            ),
        ),
    ] = False
    max_open_prs: Annotated[
        Positive | None,
        Setting(
            doc="With `pr_each`, no task starts while [so many pull requests](tending.md#how-many-are-open) are open.",
            trust=Trust.NEVER,
            option=Option(
                metavar="N", help="With --pr-each, start no task while N pull requests are open.", commands=("batch",)
            ),
            change=Change.ON_RESUME,
        ),
    ] = None
    check: Annotated[
        Command | None,
        Setting(
            doc="This command must pass before the [result branch](merging.md) moves.",
            trust=Trust.NEVER,
            option=Option(
                metavar="CMD",
                help="Must pass on the merged result before the branch moves.",
                commands=_CHECKING_COMMANDS,
            ),
            change=Change.ON_RESUME,
        ),
    ] = None
    check_timeout: Annotated[Seconds, Setting(doc="One run of a check may take this long.", trust=Trust.NEVER)] = 1800.0
    check_retries: Annotated[
        Count, Setting(doc="A failing check is run again this many times before any task is blamed.", trust=Trust.NEVER)
    ] = 1
    check_report: Annotated[
        Place | None,
        Setting(
            doc="This glob matches the JUnit files that `check` writes, for [a runner](test-runners.md#other-runners) "
            "that Ramet does not know.",
            trust=Trust.NEVER,
        ),
    ] = None
    check_subset: Annotated[
        Command | None,
        Setting(
            doc="This command runs only `{tests}`, for [a runner](test-runners.md#other-runners) "
            "that Ramet does not know.",
            trust=Trust.NEVER,
        ),
    ] = None
    check_jobs: Annotated[
        Positive | None,
        Setting(
            doc="This many checks [run at once](queue.md#checks-at-once).",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="Checks that run at once. Default: {default}."),
            change=Change.ON_RESUME,
            default_means="one for each core, and at least 2",
        ),
    ] = None
    known_failures: Annotated[
        KnownFailures,
        Setting(
            doc="Tests that [fail on the base](queue.md#old-failures) count with `deny`, and not with `allow`.",
            trust=Trust.NEVER,
            option=Option(
                metavar="MODE",
                help="Whether tests that fail on the base keep the result back: deny or allow.",
                commands=_CHECKING_COMMANDS,
                completions=get_args(_KnownFailureModes),
            ),
            change=Change.ON_RESUME,
        ),
    ] = "deny"
    merge_window: Annotated[
        Seconds,
        Setting(doc="The queue waits this long for more finished work before it starts a check.", trust=Trust.NEVER),
    ] = 2.0
    repairs: Annotated[
        Count,
        Setting(
            doc="Work that was refused [goes back](merging.md#repairs) to its task this many times.", trust=Trust.NEVER
        ),
    ] = 2
    generated: Annotated[
        GeneratedList,
        Setting(
            doc="These files are [made again](merging.md#generated-files) instead of being merged.", trust=Trust.NEVER
        ),
    ] = ()
    combine: Annotated[
        Names | None,
        Setting(
            doc="In these files, lines that two sides insert at one place are [both kept](merging.md#changelogs).",
            trust=Trust.NEVER,
            default_means="changelogs and lists of authors",
        ),
    ] = None
    branch: Annotated[
        Name | None,
        Setting(
            doc="The result goes on this branch, which must not exist yet.",
            trust=Trust.NEVER,
            option=Option(metavar="NAME", help="A new branch for the result. Default: {default}."),
            default_means="ramet/<session>",
        ),
    ] = None

    # These settings say what the delivered commits look like.
    history: Annotated[
        History,
        Setting(
            doc="`apply` and `pr` deliver [this history](delivery.md#history): `merge`, `tasks` or `single`.",
            trust=Trust.NEVER,
            option=Option(
                metavar="SHAPE",
                help="The history that is delivered: merge, tasks or single. Default: {default}.",
                completions=HISTORIES,
            ),
            change=Change.ON_RESUME,
        ),
    ] = "merge"
    commit_message: Annotated[
        Text | None,
        Setting(
            doc="This template, with `{subject}`, `{id}` and `{item}`, shapes [each message](commits.md#messages).",
            trust=Trust.NEVER,
        ),
    ] = None
    signoff: Annotated[
        Flag,
        Setting(
            doc="Delivered commits get your [`Signed-off-by`](delivery.md#signing) trailer.",
            trust=Trust.TO_TURN_ON,
            option=Option(help="Add your Signed-off-by trailer to each commit that is delivered."),
            change=Change.ON_RESUME,
        ),
    ] = False
    sign: Annotated[
        Flag,
        Setting(
            doc="Delivered commits are [signed](delivery.md#signing) with your git settings.",
            trust=Trust.TO_TURN_ON,
            option=Option(help="Sign each commit that is delivered, with your git settings."),
            change=Change.ON_RESUME,
        ),
    ] = False
    fix: Annotated[
        Command | None,
        Setting(
            doc="The changes of this command, such as [a formatter](checks.md#formatting), join each task's work.",
            trust=Trust.NEVER,
            option=Option(metavar="CMD", help="A formatter, whose changes join each task's work."),
            change=Change.ON_RESUME,
        ),
    ] = None

    # These settings say what a child finds in its worktree.
    base: Annotated[
        Name | None,
        Setting(
            doc="The session starts from this commit.",
            trust=Trust.NEVER,
            option=Option(metavar="REV", help="The commit to start from. Default: {default}."),
            default_means="HEAD",
        ),
    ] = None
    dirty: Annotated[
        Flag,
        Setting(
            doc="The session starts from your uncommitted changes too.",
            trust=Trust.NEVER,
            option=Option(help="Start from uncommitted changes too."),
        ),
    ] = False
    worktrees: Annotated[
        WorktreeMode,
        Setting(
            doc="[Worktrees are filled](performance.md#worktrees) in this way: `overlay`, `checkout` or `auto`.",
            trust=Trust.NEVER,
            option=Option(
                metavar="MODE",
                help="How worktrees are filled: auto, checkout or overlay.",
                completions=get_args(_WorktreeModes),
            ),
        ),
    ] = "auto"
    dependencies: Annotated[
        Names,
        Setting(
            doc="Children and checks [can use](projects.md) the untracked folders with these names, at any depth.",
            trust=Trust.NEVER,
        ),
    ] = (".venv", "venv", "node_modules")
    install: Annotated[
        Command | None,
        Setting(
            doc="This command [installs the dependencies](dependencies.md) of a tree that declares others than your "
            "checkout does. `none` turns that off.",
            trust=Trust.WITH_REGISTRIES,
            option=Option(
                metavar="CMD",
                help="Installs changed dependencies, or none. Default: {default}.",
                commands=_CHECKING_COMMANDS,
            ),
            change=Change.ON_RESUME,
            default_means="detected from the lock file",
        ),
    ] = None
    install_network: Annotated[
        access.Network,
        Setting(
            doc="Only `install` and the `generated` commands can reach these [hosts](dependencies.md#registries).",
            trust=Trust.ALWAYS,
            option=Option(
                metavar="HOSTS",
                help="Registries that only the install may reach, with commas between them.",
                commands=_CHECKING_COMMANDS,
                repeatable=True,
            ),
            change=Change.ON_RESUME,
        ),
    ] = ()
    install_timeout: Annotated[
        Seconds,
        Setting(
            doc="Each command of an install may take this long.",
            trust=Trust.NEVER,
            option=Option(
                metavar="DURATION",
                help="Time allowed to each command of an install. Default: {default}.",
                commands=_CHECKING_COMMANDS,
            ),
            change=Change.ON_RESUME,
        ),
    ] = 1800.0
    caches: Annotated[
        Names,
        Setting(
            doc="Children and checks get these ignored folders [as the base's check left them](builds.md).",
            trust=Trust.NEVER,
        ),
    ] = ()
    max_layers: Annotated[
        Size,
        Setting(
            doc="A session keeps this much of [installed dependencies and builds](dependencies.md#disk) on disk.",
            trust=Trust.NEVER,
        ),
    ] = 10 << 30
    copy: Annotated[
        Names,
        Setting(
            doc="Ignored files that match these patterns are [copied](projects.md) into each worktree.",
            trust=Trust.NEVER,
        ),
    ] = (".env",)
    setup: Annotated[
        Command | None, Setting(doc="This command [prepares each worktree](projects.md).", trust=Trust.NEVER)
    ] = None
    setup_timeout: Annotated[Seconds, Setting(doc="The `setup` command may take this long.", trust=Trust.NEVER)] = (
        1800.0
    )
    # The keys of the default filters are in the git directory, which no child sees.
    skip_filters: Annotated[
        Names, Setting(doc="These [git filters](projects.md#git) do not run.", trust=Trust.NEVER)
    ] = ("git-crypt", "crypt")

    # These settings say who works, and what becomes of the work.
    agent: Annotated[
        Name | None,
        Setting(
            doc="This agent works on each task that names none. It may be [another vendor's](other-agents.md).",
            trust=Trust.TO_CHANGE_VENDOR,
            option=Option(
                metavar="NAME",
                help="claude, codex, gemini, opencode, or one from the settings. Default: {default}.",
                commands=_MODEL_COMMANDS,
                completions=KNOWN_AGENTS,
            ),
            default_means="built in",
        ),
    ] = None
    agents: Annotated[
        access.Agents,
        Setting(
            doc="These tables describe [more agents](other-agents.md) that a task can name.",
            trust=Trust.ALWAYS,
            merge=Merge.BY_NAME,
        ),
    ] = {}
    jobs: Annotated[
        Positive,
        Setting(
            doc="This many children work at once. The lead, checks and waiting parents do not count.",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="How many children work at once. Default: {default}.", short="-j"),
            change=Change.ON_RESUME,
        ),
    ] = 16
    timeout: Annotated[
        Seconds,
        Setting(
            doc="Each attempt may work for this long. The time is counted afresh after a `resume`.",
            trust=Trust.NEVER,
            option=Option(
                metavar="DURATION", help="Working time allowed to each task, such as 10m. Default: {default}."
            ),
            change=Change.ON_RESUME,
        ),
    ] = 7200.0
    restarts: Annotated[
        Count,
        Setting(doc="A task's worker is [restarted](recovery.md) this many times after it dies.", trust=Trust.NEVER),
    ] = 2
    must_change: Annotated[
        Flag,
        Setting(
            doc="A task that [changes nothing](tasks.md#tasks-that-change-nothing) is `failed`.",
            trust=Trust.NEVER,
            option=Option(help="Fail each task that changes nothing."),
            change=Change.ON_RESUME,
        ),
    ] = False
    review: Annotated[
        Flag,
        Setting(
            doc="Finished work is [held](merging.md#review) until you run `ramet merge` or `ramet discard`.",
            trust=Trust.TO_TURN_OFF,
            option=Option(help="Hold each child's work for `ramet merge` or `discard`."),
            change=Change.ON_RESUME,
        ),
    ] = False
    apply: Annotated[
        Flag,
        Setting(
            doc="If everything succeeds, Ramet runs `ramet apply`.",
            trust=Trust.TO_TURN_ON,
            option=Option(help="If everything succeeds, run `ramet apply`."),
            change=Change.ON_RESUME,
        ),
    ] = False

    # These settings are the budgets. In a stored session, a budget of None is no limit.
    limit: Annotated[
        Positive | None,
        Setting(
            doc="The session runs this many tasks, projects the cost of the rest, and [pauses](models.md#budgets).",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="Run N tasks, project the cost of the rest, and pause."),
            change=Change.ANY_TIME,
        ),
    ] = None
    max_cost: Annotated[
        Dollars | None,
        Setting(
            doc="The session [pauses](models.md#budgets) when it has cost this many dollars.",
            trust=Trust.NEVER,
            option=Option(metavar="USD", help="Pause when the session has cost this much. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 100.0
    max_tokens: Annotated[
        Positive | None,
        Setting(
            doc="The session pauses when it has used this many tokens.",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="The same for its tokens. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 500_000_000
    max_calls: Annotated[
        Positive,
        Setting(
            doc="The session pauses when it has made this many model calls.",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="The same for its model calls. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 50_000
    max_time: Annotated[
        Seconds,
        Setting(
            doc="The session pauses when it has worked for this long.",
            trust=Trust.NEVER,
            option=Option(metavar="DURATION", help="The same for its working time. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 86_400.0
    max_task_cost: Annotated[
        Dollars,
        Setting(
            doc="A task pauses when its attempts have cost this many dollars together.",
            trust=Trust.NEVER,
            option=Option(metavar="USD", help="Pause a task that has cost this much. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 25.0
    max_task_tokens: Annotated[
        Positive,
        Setting(
            doc="A task pauses when its attempts have used this many tokens together.",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="The same for its tokens. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 50_000_000
    max_steps: Annotated[
        Positive,
        Setting(
            doc="Each attempt may make this many model calls.",
            trust=Trust.NEVER,
            option=Option(metavar="N", help="Model calls allowed to each attempt. Default: {default}."),
            change=Change.ANY_TIME,
        ),
    ] = 250
    max_depth: Annotated[
        Count,
        Setting(
            doc="A top-level task may have this many levels of children below it. 0 turns fan-out off.",
            trust=Trust.NEVER,
        ),
    ] = 2
    max_children: Annotated[
        Count, Setting(doc="Agents may spawn this many children in one session.", trust=Trust.NEVER)
    ] = 256
    child_models: Annotated[
        Names,
        Setting(
            doc="A parent may also give its children [these models](children.md#models-and-agents).",
            trust=Trust.ALWAYS,
            option=Option(
                metavar="NAMES",
                help="More models that a parent may choose, with commas between them.",
                repeatable=True,
            ),
            change=Change.ON_RESUME,
        ),
    ] = ()
    child_agents: Annotated[
        Names,
        Setting(
            doc="A parent may also give its children [these agents](children.md#models-and-agents).",
            trust=Trust.ALWAYS,
            option=Option(
                metavar="NAMES",
                help="More agents that a parent may choose, with commas between them.",
                completions=KNOWN_AGENTS,
                repeatable=True,
            ),
            change=Change.ON_RESUME,
        ),
    ] = ()
    audits: Annotated[
        Positive,
        Setting(doc="A lead may try a [goal's audit](goals-and-skills.md#goals) this many times.", trust=Trust.NEVER),
    ] = 8

    # These settings say who watches the agents, and what they must ask for.
    observers: Annotated[
        Flag | None,
        Setting(
            doc="[The scout and the reviewer](agent.md#observers) watch the session.",
            trust=Trust.NEVER,
            option=Option(
                metavar="on|off", help="The scout and the reviewer. Default: {default}.", completions=("on", "off")
            ),
            change=Change.ON_RESUME,
            default_means="on if there is a lead",
        ),
    ] = None
    approvals: Annotated[
        access.ApprovalMode,
        Setting(
            doc="This mode says what agents [must ask for](approvals.md): `on-request`, `strict` or `never`.",
            trust=Trust.TO_LOOSEN_APPROVALS,
            option=Option(
                metavar="MODE",
                help="What agents must ask for: on-request, strict or never.",
                completions=get_args(access.ApprovalModes),
            ),
            change=Change.ON_RESUME,
        ),
    ] = "on-request"
    wait_for_approval: Annotated[
        Flag,
        Setting(
            doc="A request waits for `ramet approve` instead of being denied at once, and a "
            "[question](questions.md) waits for `ramet answer`.",
            trust=Trust.NEVER,
            option=Option(help="Wait for `ramet approve` and `ramet answer`, instead of going on without you."),
            change=Change.ON_RESUME,
        ),
    ] = False
    notify: Annotated[
        Notify,
        Setting(
            doc="The interface [calls you back](inbox.md#the-bell-and-notices) in this way: `auto`, `off`, `bell`, "
            "`osc9`, `osc99` or `osc777`.",
            trust=Trust.NEVER,
        ),
    ] = "auto"
    rules: Annotated[
        access.RuleTable,
        Setting(
            doc="These [rules](approvals.md#rules) say which commands are allowed, asked about or denied.",
            trust=Trust.TO_ALLOW_COMMANDS,
            merge=Merge.ADD,
        ),
    ] = access.Rules()
    protected: Annotated[
        Names,
        Setting(
            doc="Work that changes these files is [flagged](approvals.md#flagged-work).",
            trust=Trust.NEVER,
            merge=Merge.ADD,
        ),
    ] = ()
    hooks: Annotated[
        access.Hooks,
        Setting(
            doc="These [commands of yours](hooks.md) run outside the sandbox, at set moments of the session.",
            trust=Trust.ALWAYS,
            merge=Merge.ADD,
        ),
    ] = ()
    mcp_servers: Annotated[
        access.McpServers,
        Setting(
            doc="These [MCP servers](hooks.md) give the agents more tools.", trust=Trust.ALWAYS, merge=Merge.BY_NAME
        ),
    ] = {}

    # These settings are for clusters and for CI.
    cluster: Annotated[
        Name | None,
        Setting(
            doc="Children and checks run on the [Ray cluster](clusters.md) at this address.",
            trust=Trust.ALWAYS,
            option=Option(metavar="ADDRESS", help="Place children and checks on this Ray cluster."),
            change=Change.ON_RESUME,
        ),
    ] = None
    task_cpus: Annotated[
        Cores, Setting(doc="A cluster reserves this many cores for each child and check.", trust=Trust.NEVER)
    ] = 1.0
    task_memory: Annotated[
        Size, Setting(doc="A cluster reserves this much memory for each child and check.", trust=Trust.NEVER)
    ] = 1 << 30
    results: Annotated[
        Place | None,
        Setting(
            doc="This file gets [a line of JSON](ci.md) for each task as it ends.",
            trust=Trust.ALWAYS,
            option=Option(metavar="FILE", help="Write a line of JSON for each task as it ends."),
            change=Change.ON_RESUME,
            output=Output.FILE,
        ),
    ] = None
    junit: Annotated[
        Place | None,
        Setting(
            doc="This file gets [a JUnit report](ci.md) when the session stops.",
            trust=Trust.ALWAYS,
            option=Option(metavar="FILE", help="Write a JUnit report."),
            change=Change.ON_RESUME,
            output=Output.FILE,
        ),
    ] = None
    artifacts: Annotated[
        ArtifactPatterns,
        Setting(
            doc="Each task's files that match these patterns are [kept](artifacts.md), ignored ones too. No variable "
            "gives this setting.",
            trust=Trust.NEVER,
            has_variable=False,
        ),
    ] = ()
    artifacts_dir: Annotated[
        Place | None,
        Setting(
            doc="This folder gets a copy of each task's [artifacts](artifacts.md#the-folder).",
            trust=Trust.ALWAYS,
            option=Option(name="--artifacts", metavar="DIR", help="Copy each task's artifacts to DIR/<task>/."),
            change=Change.ON_RESUME,
            output=Output.FOLDER,
        ),
    ] = None
    max_artifacts: Annotated[
        Size, Setting(doc="The [artifacts](artifacts.md#bounds) of one task may be this large.", trust=Trust.NEVER)
    ] = 100 << 20
    report: Annotated[
        Place | None,
        Setting(
            doc="This file gets [an HTML report](report.md) when the session stops.",
            trust=Trust.ALWAYS,
            option=Option(metavar="FILE", help="Write an HTML report."),
            change=Change.ON_RESUME,
            output=Output.FILE,
        ),
    ] = None
    checkpoint: Annotated[
        Place | None,
        Setting(
            doc="This folder keeps [a copy of the session](ci.md), for `ramet resume --from` in another clone.",
            trust=Trust.ALWAYS,
            option=Option(metavar="DIR", help="Keep a copy there, for `ramet resume --from` in another clone."),
            change=Change.ON_RESUME,
            output=Output.FOLDER,
        ),
    ] = None

    # These settings shape the sandbox.
    no_sandbox: Annotated[
        Flag,
        Setting(
            doc="[Nothing is confined](sandbox.md#without-a-sandbox). Use it only in a container that is itself the "
            "sandbox.",
            trust=Trust.ALWAYS,
            option=Option(
                help="Confine nothing. Only for a container that is itself the sandbox.",
                commands=(*STARTING_COMMANDS, "demo"),
            ),
            change=Change.ON_RESUME,
            only_a_flag_may="turn the sandbox off",
        ),
    ] = False
    network: Annotated[
        access.Network, Setting(doc="A child can reach these [hosts](sandbox.md#network).", trust=Trust.ALWAYS)
    ] = ()
    host_ports: Annotated[
        access.Ports,
        Setting(doc="A child can reach these [ports of your machine](sandbox.md#network).", trust=Trust.ALWAYS),
    ] = ()
    readable: Annotated[
        access.Paths,
        Setting(doc="A child can also [read these paths](sandbox.md#what-a-child-sees).", trust=Trust.ALWAYS),
    ] = ()
    writable: Annotated[
        access.Paths,
        Setting(doc="A child can also [write to these paths](sandbox.md#what-a-child-sees).", trust=Trust.ALWAYS),
    ] = ()
    hidden: Annotated[
        access.Paths,
        Setting(
            doc="A child [cannot see these paths](sandbox.md#what-a-child-sees).", trust=Trust.NEVER, merge=Merge.ADD
        ),
    ] = ()
    env: Annotated[
        access.Variables,
        Setting(doc="A child also [gets these variables](sandbox.md#what-a-child-sees).", trust=Trust.ALWAYS),
    ] = ()
    max_memory: Annotated[
        Size | None,
        Setting(
            doc="Each child [may use](sandbox.md#limits) this much memory.",
            trust=Trust.NEVER,
            default_means="3/4 of the machine's memory",
        ),
    ] = None
    max_processes: Annotated[
        Positive, Setting(doc="Each child may have this many processes and threads.", trust=Trust.NEVER)
    ] = 4096
    max_output: Annotated[
        Size | None, Setting(doc="The commands of each child may print this much in all.", trust=Trust.NEVER)
    ] = None
    max_commands: Annotated[
        Positive | None,
        Setting(
            doc="This many shell commands of built-in agents run at once. [Checks](performance.md#limits) have a "
            "limit of their own. On a cluster, the default is at least `jobs`.",
            trust=Trust.NEVER,
            default_means="16, or twice the cores if that is more",
        ),
    ] = None

    # These settings are about the model.
    model: Annotated[
        Name | None,
        Setting(
            doc="Agents use this [model](models.md), unless their task names another.",
            trust=Trust.TO_CHANGE_PROVIDER,
            option=Option(
                metavar="NAME",
                help="PROVIDER/NAME, such as anthropic/NAME or ollama/NAME, or any name with --base-url.",
                commands=_MODEL_COMMANDS,
            ),
            change=Change.ANY_TIME,
        ),
    ] = None
    effort: Annotated[
        Effort | None,
        Setting(
            doc="Models think with this [effort](models.md#effort): `low`, `medium` or `high`.",
            trust=Trust.NEVER,
            option=Option(
                metavar="LEVEL",
                help="How hard the model thinks: low, medium or high.",
                commands=_MODEL_COMMANDS,
                completions=EFFORTS,
            ),
            change=Change.ANY_TIME,
            default_means="the provider's",
        ),
    ] = None
    base_url: Annotated[
        Url | None,
        Setting(
            doc="Model calls go to the [Chat Completions server](models.md) at this address.",
            trust=Trust.ALWAYS,
            option=Option(
                metavar="URL",
                help="A Chat Completions server. Its key, if any, is RAMET_API_KEY.",
                commands=_MODEL_COMMANDS,
            ),
            change=Change.ON_RESUME,
        ),
    ] = None
    model_timeout: Annotated[
        Seconds,
        Setting(
            doc="A call is tried again when its reply has sent nothing, not even a keep-alive, for this long.",
            trust=Trust.NEVER,
        ),
    ] = 300.0
    model_retries: Annotated[
        Count,
        Setting(doc="A call that failed in a way that may pass is tried again this many times.", trust=Trust.NEVER),
    ] = 5
    max_reply_tokens: Annotated[
        Positive,
        Setting(
            doc="One reply may have this many tokens. The limit is not sent with Chat Completions.", trust=Trust.NEVER
        ),
    ] = 32_000
    models: Annotated[
        ModelTables,
        Setting(
            doc="These tables give [facts about models](models.md), such as their prices.",
            trust=Trust.TO_PRICE_OR_REPLACE_MODELS,
            merge=Merge.BY_NAME,
        ),
    ] = {}
    restrict: Annotated[
        Restrictions,
        Setting(
            doc="This table limits [where the repository may be sent](models.md#restricting-a-repository).",
            trust=Trust.NEVER,
            merge=Merge.ADD,
        ),
    ] = ()


class TaskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One task, ready to run."""

    id: Name
    prompt: Text | None = None
    command: Command | None = None
    agent: Name | None = None
    model: Name | None = None
    effort: Effort | None = None
    role: Name | None = None
    timeout: Seconds | None = None
    needs: Names = ()
    race: Race = 1
    check: Command | None = None
    until: Command | None = None
    max_rounds: MaxRounds = DEFAULT_MAX_ROUNDS
    review: Flag | None = None
    must_change: Flag | None = None
    paths: Names = ()
    artifacts: ArtifactPatterns | None = None
    commit_message: Text | None = None
    read_only: Flag = False
    output_schema: Schema | None = None  # This is always a table once the task is made.
    item: Any = None  # This is the input that the task was made from.

    @property
    def objective(self) -> str:
        return self.prompt or self.command or ""

    @property
    def lanes(self) -> range:
        """Return the numbers of the attempts that race one another, from 1."""
        count = self.race if isinstance(self.race, int) else len(self.race)
        return range(1, count + 1)


class TaskTable(TaskSpec, frozen=True, kw_only=True):
    """A task as the user wrote it. With `for_each` it stands for one task for each item."""

    for_each: Items | None = None
    group_by: Name | None = None
