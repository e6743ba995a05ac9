"""What the stand-in for GitHub knows. Repositories are bare, and pull requests are lines in a file."""

import fcntl
import json
import subprocess
import time
from contextlib import contextmanager

VIEWER = "github-actions[bot]"
# The repository of a remote whose URL is only a path has the key "", and this name.
UNNAMED = "owner/app"


class Refused(Exception):
    """GitHub has refused a request. The text is what `gh` prints for that."""

    def __init__(self, text, status=200, headers=None):
        super().__init__(text)
        self.status = status
        self.headers = headers or {}


@contextmanager
def locked(top):
    """Yield the store in the test's folder, and save it afterwards."""
    with (top / "gh-lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        store = Store(top)
        try:
            yield store
        finally:
            store.save()


def git(repository, *args):
    return subprocess.run(["git", "-C", repository, *args], capture_output=True, text=True).stdout.strip()


def full_name(key):
    return key.partition("/")[2] if key else UNNAMED


class Store:
    def __init__(self, top):
        self.top = top
        self.repositories = json.loads(self._read("repositories.json"))
        self.pulls = [json.loads(line) for line in self._read("pulls").splitlines()]
        self.facts = {"roles": {}, "may_ask": True, "checks": [], "faults": [], "clock": 0, "last_indexed": None}
        self.facts |= json.loads(self._read("gh-facts") or "{}")

    def _read(self, name):
        path = self.top / name
        return path.read_text() if path.exists() else ""

    def save(self):
        (self.top / "gh-facts").write_text(json.dumps(self.facts))
        # A test may read the file at any moment.
        draft = self.top / "pulls.new"
        draft.write_text("".join(json.dumps(row) + "\n" for row in self.pulls))
        draft.replace(self.top / "pulls")

    def now(self):
        """Return the time. No two things happen in the same second."""
        self.facts["clock"] = max(self.facts["clock"] + 1, int(time.time()))
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.facts["clock"]))

    def path_of(self, key):
        return self.repositories[key or ""]

    def key_of(self, name):
        """Return the key of the repository `owner/name`, or None if there is none."""
        return next((key for key in self.repositories if full_name(key) == name), None)

    def pull(self, url):
        (row,) = (row for row in self.pulls if row["url"] == url)
        return row

    def head_of(self, pull):
        """Return the pull request's last commit. Only an open one follows its branch."""
        if pull["state"] != "open":
            return pull["headRefOid"]
        ref = f"refs/heads/{pull['headRefName']}"
        return git(self.path_of(pull["source"]), "rev-parse", "--verify", "-q", ref) or pull["headRefOid"]

    def remark(self, remark_id):
        (found,) = (remark for row in self.pulls for remark in row["remarks"] if remark["id"] == remark_id)
        return found

    def add_remark(self, pull, author, body, *, kind, **details):
        remark_id = f"{kind}-{pull['number']}-{len(pull['remarks']) + 1}"
        remark = {"id": remark_id, "author": author, "body": body, "kind": kind, "created": self.now()}
        # A thread is known by its first remark.
        remark |= {"thread": remark_id, "review": None, "edited": None, "resolved": False, "hidden": False}
        pull["remarks"].append(remark | details)
        return pull["remarks"][-1]
