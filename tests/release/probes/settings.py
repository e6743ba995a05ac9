"""This probe gives every setting and task key in each place that takes it, and reads what a dry run makes of it."""

import itertools

import tomli_w

# Every setting of a file has a value here that is not its default, apart from `base`, which cannot go with `dirty`.
# A dry run contacts none of these addresses.
SAMPLES = {
    "jobs": 3,
    "check": "true",
    "branch": "result",
    "dirty": True,
    "apply": True,
    "review": True,
    "pr_each": True,
    "results": "results.jsonl",
    "junit": "junit.xml",
    "checkpoint": "saved",
    "timeout": "1h30m",
    "check_timeout": "90s",
    "check_retries": 4,
    "merge_window": "500ms",
    "repairs": 5,
    "restarts": 6,
    "generated": [{"paths": ["lock"], "command": "touch lock"}],
    "cluster": "ray://cluster.invalid:10001",
    "task_cpus": 0.5,
    "task_memory": "2GiB",
    "worktrees": "checkout",
    "dependencies": ["vendor", "deps"],
    "copy": [".env.local"],
    "setup": "touch ready",
    "setup_timeout": 45,
    "skip_filters": ["lfs"],
    "network": ["packages.invalid", "*.mirror.invalid:443"],
    "host_ports": [5432],
    "readable": ["~/data"],
    "writable": ["~/cache"],
    "hidden": ["~/private"],
    "env": ["APP_*", "DEBUG=1"],
    "max_memory": "500MB",
    "max_processes": 100,
    "max_output": "10MB",
    "max_commands": 7,
    "approvals": "never",
    "wait_for_approval": True,
    "rules": {"allow": ["make"], "ask": ["git tag"], "deny": ["git push"]},
    "protected": ["deploy/*"],
    "hooks": [{"on": "before_merge", "command": "true", "timeout": "5s"}],
    "mcp_servers": {
        "local": {"command": "serve", "args": ["--stdio"], "env": ["A=1"], "timeout": "1m"},
        "remote": {"url": "https://tools.invalid/mcp", "token_variable": "TOOLS_TOKEN"},
    },
    "agent": "mine",
    "agents": {
        "mine": {
            "command": "my-agent",
            "args": ["acp"],
            "env": ["B=2"],
            "api": "openai",
            "login": ["~/.my-agent/auth.json"],
            "network": ["agent.invalid"],
        }
    },
    "model": "small",
    "base_url": "http://model.invalid/v1",
    "model_timeout": "2m",
    "model_retries": 8,
    "max_reply_tokens": 9000,
    "models": {
        "small": {
            "api": "responses",
            "context": 8000,
            "effort": "high",
            "trains": True,
            "input_price": 1.0,
            "output_price": 2.0,
            "cached_price": 0.5,
        }
    },
    "restrict": {"models": ["small"], "hosts": ["model.invalid"], "training": False},
    "observers": True,
    "max_tokens": 1_000_000,
    "max_cost": 2.5,
    "max_calls": 900,
    "max_time": "1d1h",
    "max_task_tokens": 200_000,
    "max_task_cost": 1.5,
    "limit": 9,
    "audits": 10,
    "max_steps": 11,
    "max_depth": 1,
    "max_children": 12,
}

# A stronger source gives these over the samples, which shows whether a list or table adds up or is replaced.
STRONGER = {
    "generated": [{"paths": ["other"], "command": "touch other"}],
    "dependencies": ["other"],
    "copy": ["other"],
    "skip_filters": ["other"],
    "network": "all",
    "host_ports": [6543],
    "readable": ["~/other"],
    "writable": ["~/other"],
    "hidden": ["~/secret"],
    "env": {"OTHER": "1"},
    "rules": {"deny": ["make deploy"]},
    "protected": ["other"],
    "hooks": [{"on": "session_end", "command": "false"}],
    "mcp_servers": {"local": {"command": "other"}},
    "agents": {"other": {"command": "other"}},
    "models": {"other": {"context": 5000}},
    "restrict": {"models": ["other"]},
}

SOURCES = ("user", "repository", "variables", "task_file")
RESUME_FLAGS = (
    *("jobs", "timeout", "review", "apply", "limit", "approvals", "wait_for_approval", "results", "junit"),
    *("max_cost", "max_tokens", "max_calls", "max_time", "max_task_cost", "max_task_tokens", "max_steps"),
    *("checkpoint", "model"),
)
BATCH_FLAGS = (*RESUME_FLAGS, "check", "branch", "dirty", "pr_each", "worktrees", "agent", "base_url", "cluster")

TASKS = {
    "plain": {"command": "true"},
    "full": {
        "prompt": "Work",
        "agent": "ramet",
        "model": "small",
        "timeout": "10m",
        "needs": ["plain"],
        "race": 2,
        "check": "true",
        "review": True,
        "read_only": True,
        "output_schema": {"type": "object"},
    },
    "race": {"prompt": "Race", "race": ["small", "large"], "needs": "plain"},
    "list": {"command": "echo {item}", "for_each": ["x", 2]},
    "glob": {"prompt": "Read {item}", "for_each": "*.md"},
    "rows": {"prompt": "Fix {item}: {item.line}", "for_each": {"file": "rows.json"}, "group_by": "file"},
    "inner": {"prompt": "Fix {item}: {items}", "for_each": {"file": "rows.json", "group_by": "file"}},
}


def describe(project):
    project.env.pop("RAMET_OBSERVERS")
    project.env.pop("RAMET_WORKTREES", None)
    sample_flags = [*as_flags(BATCH_FLAGS), "--observers=on", "--no-sandbox"]
    return {
        "defaults": _settings(project),
        "from the user's file": _settings(project, user=SAMPLES),
        "from the repository's file": _settings(project, "--trust-repo", repository=SAMPLES),
        "from variables": _settings(project, variables=SAMPLES),
        "from a task file": _settings(project, task_file=SAMPLES),
        "from flags": _settings(project, *sample_flags),
        "base": _base(project),
        "from two sources": _only(STRONGER, _settings(project, user=SAMPLES, task_file=STRONGER)),
        "after an empty flag": _only(["jobs", "check"], _settings(project, "--jobs=", "--check=", user=SAMPLES)),
        "the source that wins": _winners(project),
        "no_sandbox": {
            "from a variable": _settings(project, variables={"no_sandbox": True})["no_sandbox"],
            "exit code from a file": _dry_run(project, user={"no_sandbox": True}).code,
        },
        "needs trust": _needs_trust(project),
        "tasks": _tasks(project),
        "changed by resume": _changed_by_resume(project),
    }


def as_text(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value)


def as_flags(names):
    flags = []
    for name in names:
        flag = "--" + name.replace("_", "-")
        if SAMPLES[name] is not True:
            flag += f"={SAMPLES[name]}"
        flags.append(flag)
    return flags


def _holds_a_table(value):
    return isinstance(value, dict) or (isinstance(value, list) and isinstance(value[0], dict))


def _only(names, settings):
    return {name: settings[name] for name in names}


def _dry_run(project, *flags, user=(), repository=(), variables=(), task_file=()):
    files = {project.home / ".config/ramet/config.toml": user, project.root / ".ramet/config.toml": repository}
    for path, values in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomli_w.dumps(dict(values)))
    environment = dict(project.env)
    for name, value in dict(variables).items():
        if not _holds_a_table(value):
            project.env[f"RAMET_{name.upper()}"] = as_text(value)
    outcome = project.batch({"a": "true"}, "--dry-run", *flags, **dict(task_file))
    project.env = environment
    for path in files:
        path.unlink()
    return outcome


def _settings(project, *flags, **sources):
    outcome = _dry_run(project, *flags, **sources)
    assert outcome.code == 0, outcome
    return outcome.json["settings"]


def _base(project):
    found = {"flag": _settings(project, "--base=main")["base"]}
    for source in SOURCES:
        found[source] = _settings(project, **{source: {"base": "main"}})["base"]
    return found


def _winners(project):
    winners = {}
    for pair in itertools.pairwise(SOURCES):
        sources = {source: {"check": source} for source in pair}
        winners[" or ".join(pair)] = _settings(project, **sources)["check"]
    winners["task_file or flag"] = _settings(project, "--check=flag", task_file={"check": "task_file"})["check"]
    return winners


def _needs_trust(project):
    """Return which settings need trust. `ramet trust` lists them, and each is then refused in a run of its own."""
    project.write({".ramet/config.toml": tomli_w.dumps(SAMPLES)})
    listed = project.ramet("trust", "--json").json["settings"]
    assert project.ramet("trust", "--revoke").code == 0
    harmless = {name: value for name, value in SAMPLES.items() if name not in listed}
    _settings(project, repository=harmless)
    needs_trust = dict.fromkeys(harmless, False)
    for name in SAMPLES.keys() & listed.keys():
        outcome = _dry_run(project, repository={name: SAMPLES[name]})
        needs_trust[name] = outcome.code == 2 and "ramet trust" in outcome.err
    # These need trust only where they undo a choice of the user's.
    for name, own, theirs in (("review", True, False), ("model", "openai/one", "anthropic/other")):
        outcome = _dry_run(project, user={name: own}, repository={name: theirs})
        needs_trust[f"{name}, against the user's own"] = outcome.code == 2 and "ramet trust" in outcome.err
    return dict(sorted(needs_trust.items()))


def _tasks(project):
    (project.top / "rows.json").write_text('[{"file": "a.py", "line": 1}, {"file": "a.py", "line": 2}]')
    without_id = project.top / "unnamed.toml"
    without_id.write_text('[[task]]\ncommand = "make all"\n[[task]]\nprompt = "Add type hints to every module"\n')
    tasks = {}
    for file in (project.task_file(TASKS), str(without_id)):
        outcome = project.ramet("batch", file, "--dry-run", "--json")
        assert outcome.code == 0, outcome
        tasks |= outcome.tasks
    return tasks


def _changed_by_resume(project):
    assert project.batch({"a": "true"}, "--review").code == 0
    flags = [*as_flags(RESUME_FLAGS), "--no-review", "--observers=off", "--no-sandbox", "--retry"]
    # The session has no agent, so this address is only stored.
    outcome = project.ramet("resume", "--json", *flags, *as_flags(["base_url"]))
    assert outcome.code == 0, outcome
    (resumed,) = project.events(outcome.json["session"], "session_resumed")
    return _only([*RESUME_FLAGS, "observers", "no_sandbox", "base_url"], resumed["settings"])
