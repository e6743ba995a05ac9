"""How each program is started, what it calls its tools, and where it leaves the children's edits."""

import json
import math
import shutil
import subprocess
from pathlib import Path

from bench.peers.job import PROMPT, Call

from ramet.sandbox.bubblewrap import candidates
from support.standin import KEY

INSTALLED = Path(__file__).parents[3] / "build" / "agents" / "node_modules" / ".bin"


class Program:
    """What the programs have in common. Each also has `read`, `shell`, `edit` and `spawn`, which return a call."""

    # A lead that is refused a child above this number has to start the next as each one reports.
    refuses_above = None
    # The call with which the lead waits for its children. Without one, it ends its turn and is woken.
    wait = None
    # Larger jobs are left out for this program, since they would take minutes.
    most_children = math.inf

    def version(self, env):
        printed = subprocess.check_output([self.command, "--version"], env=env, text=True, stderr=subprocess.DEVNULL)
        return next(word for word in printed.split() if word[0].isdigit())

    def helpers(self):
        """Return the programs that it needs on its PATH, by name. One that is not installed is None."""
        return {}

    def variables(self, url):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}

    def results(self, project, printed, path):
        """Return the text of the file `path` in each place where the run leaves the children's work."""
        return [(project.root / path).read_text()]


class Ramet(Program):
    name = "Ramet"
    leaves_out = "No check runs, since the repository has none. It runs 16 children at once, and queues the rest."
    wait = Call("subagent_wait", {})

    def __init__(self, command):
        self.command = command

    def arguments(self, url):
        return ["run", PROMPT, "--model=anthropic/claude-opus-4-5", "--json"]

    def read(self, path):
        return Call("read_file", {"path": path})

    def shell(self, command):
        return Call("shell", {"command": command})

    def edit(self, path, old, new):
        return Call("edit_file", {"path": path, "old": old, "new": new})

    def spawn(self, name, brief):
        return Call("subagent_spawn", {"id": name, "objective": brief})

    def results(self, project, printed, path):
        summary = json.loads(printed.splitlines()[-1])
        return [project.show(summary["commit"], path)]


class RametWithoutObservers(Ramet):
    name = "Ramet, without its reviewer"
    leaves_out = "No check runs, and no review."

    def arguments(self, url):
        return [*super().arguments(url), "--observers=off"]


class ClaudeCode(Program):
    name = "Claude Code"
    leaves_out = "No sandbox, worktree, commit, merge or review. All children run at once."
    command = INSTALLED / "claude"

    def arguments(self, url):
        # Nobody is there to answer its questions, so it is allowed beforehand what a user would allow.
        return ["--print", PROMPT, "--allowedTools=Bash,Edit"]

    def read(self, path):
        return Call("Read", {"file_path": path})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def edit(self, path, old, new):
        return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})

    def spawn(self, name, brief):
        return Call("Agent", {"description": name, "prompt": brief})


class IsolatedClaudeCode(ClaudeCode):
    name = "Claude Code, with sandbox and worktrees"
    leaves_out = "No commit, merge or review: each edit stays in its worktree. Only shell commands are sandboxed."
    most_children = 16

    def helpers(self):
        return {"bwrap": candidates()[0].program, "socat": shutil.which("socat")}

    def arguments(self, url):
        sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        return [*super().arguments(url), "--settings", json.dumps({"sandbox": sandbox})]

    def spawn(self, name, brief):
        call = super().spawn(name, brief)
        return call._replace(arguments=call.arguments | {"isolation": "worktree"})

    def results(self, project, printed, path):
        return [copy.read_text() for copy in project.root.glob(f".claude/worktrees/*/{path}")]


class Codex(Program):
    name = "Codex"
    leaves_out = "No worktree, commit, merge or review. It refuses a fourth child while three run."
    command = INSTALLED / "codex"
    refuses_above = 3
    wait = Call("wait_agent", {"timeout_ms": 120_000}, "collaboration")

    def helpers(self):
        return {"node": shutil.which("node")}

    def variables(self, url):
        return {"OPENAI_API_KEY": KEY}

    def arguments(self, url):
        provider = f'model_providers.stand_in={{name="Stand-in", base_url="{url}/v1", env_key="OPENAI_API_KEY"}}'
        # `codex exec` is read-only unless it is given the sandbox that Codex has in a trusted project.
        return ["exec", "--sandbox=workspace-write", "-c", provider, "-c", 'model_provider="stand_in"', PROMPT]

    def read(self, path):
        return self.shell(f"cat {path}")  # it has no tool that reads a file

    def shell(self, command):
        return self._from_script("exec_command", {"cmd": command})

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self._from_script("apply_patch", patch)

    def spawn(self, name, brief):
        # The others' children start without the lead's conversation too.
        return Call("spawn_agent", {"task_name": name, "message": brief, "fork_turns": "none"}, "collaboration")

    def _from_script(self, tool, argument):
        return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")
