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


def task_tables(*, agents: bool) -> list[dict[str, str]]:
    return [
        {"id": name, "prompt": f"{text} Test it in a new file, test_{name}.py, and change no other test."}
        if agents
        else {"id": name, "command": f"git apply --verbose .demo/{name}.patch"}
        for name, text in FEATURES.items()
    ]
