"""The settings of a session, and the description of a task. docs/settings.md and docs/tasks.md explain each field."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ramet.supervisor.settings import access
from ramet.supervisor.settings.models import ModelTables, Restrictions
from ramet.supervisor.settings.values import Command, Count, Flag, Name, Names, Positive, Seconds, Size, Text

# A user name or password in the address would be written to the log.
Url = Annotated[
    str,
    Meta(
        pattern=r"^https?://[^\s/@]+(/\S*)?\Z",
        description="an address such as http://localhost:8080/v1, with no password in it (set RAMET_API_KEY)",
    ),
]
WorktreeMode = Annotated[Literal["auto", "checkout", "overlay"], Meta(description='"auto", "checkout" or "overlay"')]
Race = Annotated[
    Annotated[int, Meta(ge=1, le=100)] | Annotated[tuple[Name, ...], Meta(min_length=1, max_length=100)],
    Meta(description="a number of attempts from 1 to 100, or a list of agents or models"),
]
Place = Annotated[str, Meta(pattern=r"^[^\0]+\Z", description="a path, in quotes")]
Dollars = Annotated[float, Meta(gt=0, description="a number of dollars, such as 2.50")]


class DataFile(Struct, frozen=True, forbid_unknown_fields=True):
    file: Text
    group_by: Name | None = None


Items = Annotated[
    str | tuple[str | int, ...] | DataFile,
    Meta(description='a glob such as "src/*/", a list of texts, or { file = "rows.json" }'),
]
Schema = Annotated[dict[str, Any] | str, Meta(description="a JSON Schema: as a table, as JSON text, or a file's name")]


class Generated(Struct, frozen=True, forbid_unknown_fields=True):
    paths: Annotated[tuple[Name, ...], Meta(min_length=1, description='a list of globs, such as ["uv.lock"]')]
    command: Command


GeneratedList = Annotated[
    tuple[Generated, ...], Meta(description='a list of tables such as { paths = ["uv.lock"], command = "uv lock" }')
]


class Settings(Struct, frozen=True, kw_only=True):
    jobs: Positive = 16
    check: Command | None = None
    branch: Name | None = None
    base: Name | None = None
    dirty: Flag = False
    apply: Flag = False
    review: Flag = False
    pr_each: Flag = False
    results: Place | None = None
    junit: Place | None = None
    checkpoint: Place | None = None
    timeout: Seconds = 7200.0
    check_timeout: Seconds = 1800.0
    check_retries: Count = 1
    merge_window: Seconds = 2.0
    repairs: Count = 2
    restarts: Count = 2
    generated: GeneratedList = ()
    cluster: Name | None = None
    task_cpus: Annotated[float, Meta(ge=0.01, le=10_000, description="a number of cores, such as 2 or 0.5")] = 1.0
    task_memory: Size = 1 << 30
    worktrees: WorktreeMode = "auto"
    dependencies: Names = (".venv", "venv", "node_modules")
    copy: Names = (".env",)
    setup: Command | None = None
    setup_timeout: Seconds = 1800.0
    skip_filters: Names = ("git-crypt", "crypt")  # their keys are in the git directory, which no child sees
    no_sandbox: Flag = False
    network: access.Network = ()
    host_ports: access.Ports = ()
    readable: access.Paths = ()
    writable: access.Paths = ()
    hidden: access.Paths = ()
    env: access.Variables = ()
    max_memory: Size | None = None
    max_processes: Positive = 4096
    max_output: Size | None = None
    max_commands: Positive | None = None
    approvals: access.ApprovalMode = "on-request"
    wait_for_approval: Flag = False
    rules: access.RuleTable = access.Rules()
    protected: Names = ()
    hooks: access.Hooks = ()
    mcp_servers: access.McpServers = {}
    agent: Name | None = None
    agents: access.Agents = {}
    model: Name | None = None
    base_url: Url | None = None
    model_timeout: Seconds = 300.0
    model_retries: Count = 5
    max_reply_tokens: Positive = 32_000
    models: ModelTables = {}
    restrict: Restrictions = ()
    observers: Flag | None = None  # by default, on if the session has a lead
    # None, in a stored session, is no limit.
    max_tokens: Positive | None = 500_000_000
    max_cost: Dollars | None = 100.0
    max_calls: Positive = 50_000
    max_time: Seconds = 86_400.0
    max_task_tokens: Positive = 50_000_000
    max_task_cost: Dollars = 25.0
    limit: Positive | None = None
    audits: Positive = 8
    max_steps: Positive = 250
    max_depth: Count = 2
    max_children: Count = 256


class TaskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: Name
    prompt: Text | None = None
    command: Command | None = None
    agent: Name | None = None
    model: Name | None = None
    timeout: Seconds | None = None
    needs: Names = ()
    race: Race = 1
    check: Command | None = None
    review: Flag | None = None
    read_only: Flag = False
    output_schema: Schema | None = None  # always a table, once the task is made
    item: Any = None  # the input that it was made from

    @property
    def objective(self) -> str:
        return self.prompt or self.command or ""

    @property
    def lanes(self) -> range:
        return range(1, (self.race if isinstance(self.race, int) else len(self.race)) + 1)


class TaskTable(TaskSpec, frozen=True, kw_only=True):
    for_each: Items | None = None
    group_by: Name | None = None
