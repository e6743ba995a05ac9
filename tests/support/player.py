"""Stands where an agent's program would, and prints a recording of it: `player.py TAPE ARGS...`."""

import json
import os
import sys
from pathlib import Path

tape = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
heard = [sys.stdin.readline() if "jsonrpc" in tape[0] else sys.stdin.read()]
for message in tape:
    if message is tape[-1]:
        login = {path.name: path.read_text() for path in Path("/run/ramet/home").rglob("*.*") if path.is_file()}
        with open("given.json", "w") as given:
            json.dump({"args": sys.argv[2:], "env": dict(os.environ), "heard": heard, "files": login}, given)
    print("a line that is not JSON", json.dumps(message), sep="\n", flush=True)
    if "jsonrpc" in message and "id" in message:
        heard.append(sys.stdin.readline())
