"""A part of a tree whose dependencies one tool installs together."""

from msgspec import Struct


class Step(Struct, frozen=True):
    """One command of an install. Bash runs it in the project's folder."""

    command: str
    # A step that runs the tree's own code, such as a `postinstall` script, gets no registry's credentials.
    gets_credentials: bool
    # The names and values of variables that the command reads. They hold text that is too long to show in a message.
    variables: tuple[tuple[str, str], ...] = ()


class Project(Struct, frozen=True, kw_only=True):
    """A package or a workspace, as one tree declares it. All paths are relative to the repository's root."""

    tool: str  # "uv", "pip", "poetry", "npm", "pnpm", "yarn", "cargo", "go", or "install" for that setting
    folder: str  # empty for the root
    key: str  # two projects have the same key if an install gives them the same dependencies
    config_key: str  # of the files that configure the tool itself, such as `.npmrc`
    files: tuple[str, ...]  # the files from which `key` was made
    lock_files: tuple[str, ...]
    steps: tuple[Step, ...]
    # It brings the lock files in line with the manifests, keeps the locked versions, and installs nothing.
    relock: Step | None
    outputs: tuple[str, ...]  # the untracked folders and files that the install makes, and that a check needs
    starts_from_checkout: bool  # the install begins with a copy of the user's `outputs`, and not with none
    is_lendable: bool = True  # worktrees can use what the user has installed
    needs_command: bool = False  # Ramet has no steps for the tool, so only the setting `install` can install it
    relock_edits: tuple[str, ...] = ()  # the files that `relock` may change besides the lock files, such as `go.mod`

    @property
    def has_dependencies(self) -> bool:
        return bool(self.steps) or self.needs_command
