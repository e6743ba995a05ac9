"""The command `gh`. Its first argument is the test's folder."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from support.gh import api, pr
from support.gh.store import Refused, locked

_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
_PRIMARY = "API rate limit exceeded for installation ID 1."


def main(top, *args):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    groups = parser.add_subparsers(required=True)
    pr.add_commands(groups)
    api.add_command(groups)
    given = parser.parse_args(args)
    with locked(Path(top)) as store:
        with (store.top / "gh-calls").open("a") as calls:
            print(json.dumps(args), file=calls)
        try:
            print(_answer(store, given, " ".join(args)))
        except Refused as refusal:
            _trace(refusal)
            sys.exit(str(refusal))


def _answer(store, given, command):
    run = api.run if command.startswith("api ") else pr.run
    faults = store.facts["faults"]
    fault = next((fault for fault in faults if command.startswith(fault["command"])), None)
    if not fault:
        return run(store, given)
    faults.remove(fault)
    if fault["after_effect"]:
        run(store, given)
    raise _refusal(fault["kind"], fault["seconds"], command)


def _refusal(kind, seconds, command):
    is_api = command.startswith("api ")
    if kind == "outage":
        return Refused("gh: HTTP 502" if is_api else "HTTP 502: 502 Bad Gateway (https://api.github.com/graphql)", 502)
    if kind == "secondary":
        headers = {} if seconds is None else {"Retry-After": seconds}
        return Refused(f"gh: {_SECONDARY} (HTTP 403)" if is_api else f"HTTP 403: {_SECONDARY}", 403, headers)
    now = int(time.time())
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(now))
    headers = {"Date": date, "X-Ratelimit-Remaining": 0, "X-Ratelimit-Reset": now + seconds}
    if command.startswith("api repos/"):
        return Refused(f"gh: {_PRIMARY} (HTTP 403)", 403, headers)
    return Refused(f"gh: {_PRIMARY}" if is_api else f"GraphQL: {_PRIMARY}", 200, headers)


def _trace(refusal):
    """Print the response's status and headers, which `gh` does only when it is asked to trace its requests."""
    if "api" not in os.environ.get("GH_DEBUG", ""):
        return
    lines = ["* Request to https://api.github.com/graphql", "> POST /graphql HTTP/1.1", ""]
    lines.append(f"< HTTP/2.0 {refusal.status} Status")
    lines += [f"< {name}: {value}" for name, value in refusal.headers.items()]
    print(*lines, "", "* Request took 1.5ms", sep="\n", file=sys.stderr)
