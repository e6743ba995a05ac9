"""Files that steer a later run of an agent, an editor or a shell.

Each name counts at any depth, since these tools read from whichever folder they are started in or work on. A folder's
name stands for all that is in it. A `*` stays within one name, and case is ignored.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

# These hold commands or code that the tool runs without a question, once the user has trusted the folder.
_RUN = (
    # Hooks, plugins, MCP servers and permissions. Claude Code's skills, commands and agents can declare hooks too.
    ".claude", ".claude-plugin", ".mcp.json", ".codex", ".gemini", ".qwen", ".opencode", "opencode.json",
    "opencode.jsonc", ".cursor", ".windsurf", ".devin", ".cline", ".clinerules/hooks", ".roo", ".roomodes", ".kiro",
    ".continue", ".github/hooks", ".github/agents", ".github/copilot", ".github/mcp.json", ".aider.conf.yml",
    # Tasks that run when a folder is opened, and the paths of the programs that an editor starts.
    ".vscode/tasks.json", ".vscode/settings.json", ".vscode/mcp.json", "*.code-workspace", ".zed", ".devcontainer",
    ".devcontainer.json",
    # What a shell loads. direnv asks again after a change, but not in a folder on its whitelist.
    ".envrc", ".envrc.local", "mise.toml", "mise.*.toml", ".mise.toml", ".mise.*.toml", ".miserc.toml", ".mise",
    "mise/config*.toml", "mise/conf.d", ".config/mise", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv",
    ".zprofile",
)  # fmt: skip
# These tell a model what to do, or hold commands that run only when the user asks for them.
_INSTRUCT = (
    "AGENTS.md", "AGENTS.*.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md", "SKILL.md",
    ".agents", ".cursorrules", ".windsurfrules", ".clinerules", ".roorules", ".junie", ".aider.model.*",
    ".github/copilot-instructions.md", ".github/instructions", ".github/prompts", ".github/chatmodes", ".github/skills",
    ".cursorignore", ".geminiignore", ".codeiumignore", ".clineignore", ".aiderignore", ".aiexclude",
    ".env", ".vscode", ".tool-versions", "mise-tasks", ".mise-tasks", "mise/tasks", ".exrc", ".nvim.lua",
    ".dir-locals.el", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", ".cargo/config", ".cargo/config.toml",
)  # fmt: skip
# These lie in folders of the first kind, but are plain instructions.
_ONLY_TEXT = (".claude/CLAUDE.md", ".claude/rules", ".gemini/GEMINI.md", ".cursor/rules", ".windsurf/rules")


def steering(root: Path, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that steer some tool in the checkout at `root`."""
    links = _links(root)
    return [path for path in paths if any(_steers(name) for name in _names_of(path, links))]


def run_unasked(root: Path, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` from which some tool would run commands without asking."""
    links = _links(root)
    return [path for path in paths if any(_runs(name) for name in _names_of(path, links))]


# Each task asks about every name at the top of the checkout.
@lru_cache(4096)
def _steers(path: str) -> bool:
    return bool(re.search(_STEERS, path))


def _runs(path: str) -> bool:
    # Only the excepted part is taken out, since the rest of the path may name another such file.
    without_text = re.sub(_IS_TEXT, "/", path)
    return bool(re.search(_RUNS, without_text))


def _names_of(path: str, links: dict[str, str]) -> list[str]:
    """Return the path, and each other name that a link gives to it."""
    names = [path]
    for link, target in links.items():
        if path == target or path.startswith(f"{target}/"):
            names.append(link + path.removeprefix(target))
    return names


def _links(root: Path) -> dict[str, str]:
    """Return where the steering files at the top of the checkout, and those directly in such folders, are linked to."""
    links = {}
    for entry in _steering_entries(root, root):
        for path in (entry, *_steering_entries(root, entry)):
            if os.path.islink(path):
                target = Path(os.path.realpath(path))
                if root in target.parents:
                    links[str(path.relative_to(root))] = str(target.relative_to(root))
    return links


def _steering_entries(root: Path, folder: Path) -> list[Path]:
    with suppress(OSError):
        inside = str(folder.relative_to(root))
        return [folder / name for name in os.listdir(folder) if _steers(os.path.join(inside, name))]
    return []


def _expression(names: Iterable[str]) -> str:
    alternatives = "|".join(re.escape(name).replace(r"\*", "[^/]*") for name in names)
    return f"(?:^|/)(?i:{alternatives})"


def _with_folders(names: tuple[str, ...]) -> str:
    """Return an expression for the names, and for a link that takes the place of a hidden folder above one."""
    folders = {str(PurePosixPath(name).parent) for name in names if name.startswith(".") and "/" in name}
    return rf"{_expression(names)}(?:/|\Z)|{_expression(sorted(folders))}\Z"


_STEERS = _with_folders(_RUN + _INSTRUCT)
_RUNS = _with_folders(_RUN)
_IS_TEXT = _expression(_ONLY_TEXT) + r"(?:/|\Z)"
