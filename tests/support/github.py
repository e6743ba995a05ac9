"""A bare remote, and a `gh` that keeps its pull requests in a file. It refuses flags that gh's manual does not have."""

import json
import sys

_GH = """#!{python}
import argparse, fcntl, json, subprocess, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
commands = parser.add_subparsers(required=True).add_parser("pr").add_subparsers(dest="command", required=True)
listing, creating = (commands.add_parser(name, allow_abbrev=False) for name in ("list", "create"))
for flag in ("--head", "--state", "--limit", "--json"):
    listing.add_argument(flag)
for flag in ("--head", "--title", "--body-file"):
    creating.add_argument(flag, required=True)
creating.add_argument("--base")
creating.add_argument("--draft", action="store_true")
given = parser.parse_args()
with open("{top}/gh-calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
with open("{top}/pulls", "a+") as store:
    fcntl.flock(store, fcntl.LOCK_EX)
    store.seek(0)
    pulls = [row for row in map(json.loads, store) if given.head in (None, row["headRefName"])]
    if given.command == "list":
        print(json.dumps([{{name: row[name] for name in given.json.split(",")}} for row in pulls]))
    elif pulls:
        sys.exit(f'a pull request for branch "{{given.head}}" already exists')
    else:
        subprocess.check_output(["git", "-C", "{top}/remote.git", "rev-parse", "--verify", given.head])
        url = f"https://github.example/pull/{{store.tell()}}"
        row = dict(vars(given), headRefName=given.head, url=url, isCrossRepository=False, body=sys.stdin.read())
        print(json.dumps(row), file=store)
        print(url)
"""


class GitHub:
    def __init__(self, project):
        self._project = project
        self.path = project.top / "remote.git"
        project.git("clone", "-q", "--bare", ".", str(self.path))
        project.git("remote", "add", "origin", str(self.path))
        project.program("gh", _GH.format(python=sys.executable, top=project.top))

    def git(self, *args):
        return self._project.git("-C", str(self.path), *args)

    @property
    def branches(self):
        return set(self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()) - {"main"}

    @property
    def pulls(self):
        return self._lines("pulls")

    @property
    def calls(self):
        return self._lines("gh-calls")

    def _lines(self, name):
        path = self._project.top / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
