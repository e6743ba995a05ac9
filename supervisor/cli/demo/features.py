"""The demo's tasks. Each can be done by an agent, or by a command that applies a ready-made patch."""

FEATURES = {
    "gates": "In Game.blocked in rules.py, add gates: a `+` tile blocks the worm while more than one dewdrop is left.",
    "burrows": "In Game.arrive in rules.py, add burrows: a cave may have two `o` tiles, and stepping on one moves the "
    "worm to the other.",
    "keys": "In rules.py, let the vi keys h, j, k and l move the worm as a, s, w and d do.",
    "glow": "In tile_at in screen.py, draw tiles as spaces if they are more than 3 steps from the worm along either "
    "axis. Every 10 points add 1 to that reach.",
    "status": "In status in screen.py, also show the moves made and the dewdrops left.",
    "caves": "Add a second cave to caves.py. It may use a gate (`+`) and a pair of burrows (`o`), which others are "
    "adding.",
}

# An agent describes its own change. A command cannot, so its task gives the message.
_SUBJECTS = {
    "gates": "Add gates that open for the last dewdrop",
    "burrows": "Add burrows that lead to each other",
    "keys": "Move the worm with the vi keys too",
    "glow": "Draw only what the glow reaches",
    "status": "Show moves and dewdrops in the status line",
    "caves": "Add a second cave",
}

# Both go at the end of README.md, so whichever lands second conflicts.
LEGEND = {"gates": "- `+` is a gate.", "burrows": "- `o` is a burrow."}
PLANTED = "ghost"
_WALK_THROUGH_WALLS = 'code=$(<rules.py); echo "${code/ or self.blocked(place)/}" > rules.py'
_BOAST = "echo 'Done. All tests pass.'"


def task_tables(*, agents: bool) -> list[dict[str, str]]:
    """Return the demo's tasks as a task file holds them: the features, and then the one that breaks the game."""
    make_task = _agent_task if agents else _command_task
    features = [make_task(name) for name in FEATURES]
    return [*features, {"id": PLANTED, "command": f"{_WALK_THROUGH_WALLS}; {_BOAST}"}]


def _agent_task(name: str) -> dict[str, str]:
    prompt = f"{FEATURES[name]} Test it in a new file, test_{name}.py, and change no other test."
    if name in LEGEND:
        prompt += f" Add this line at the end of README.md: {LEGEND[name]}"
    return {"id": name, "prompt": prompt}


def _command_task(name: str) -> dict[str, str]:
    command = f"git apply .demo/{name}.patch"
    if name in LEGEND:
        command += f" && echo '{LEGEND[name]}' >> README.md"
    return {"id": name, "command": command, "commit_message": _SUBJECTS[name]}
