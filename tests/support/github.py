"""A bare remote, and a `gh` that keeps its pull requests in a file. The package `gh` is that program."""

import json
import shlex
import sys
from pathlib import Path

from support.gh.store import VIEWER, locked

_START = "import sys; sys.path.append(sys.argv.pop(1)); from support.gh.program import main; main(*sys.argv[1:])"
_PERSON = ("-c", "user.name=A Maintainer", "-c", "user.email=maintainer@example.com")


class GitHub:
    """GitHub as a test sees it. The `gh` on the project's PATH serves every clone, and runs as `GitHub.VIEWER`."""

    VIEWER = VIEWER

    def __init__(self, project):
        self._project = project
        self.path = project.top / "remote.git"
        project.git("clone", "-q", "--bare", ".", str(self.path))
        project.git("remote", "add", "origin", str(self.path))
        self._repositories = {"": str(self.path)}
        self._save_repositories()
        command = shlex.join(
            [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parents[1]), str(project.top)]
        )
        project.program("gh", f'#!/bin/sh\nexec {command} "$@"\n')

    def make_fork(self):
        """Make `origin` the fork me/app, and add team/app as `upstream`. Return the path of that bare repository."""
        project = self._project
        upstream = project.top / "upstream.git"
        project.git("clone", "-q", "--bare", str(self.path), str(upstream))
        project.git("remote", "remove", "origin")
        self._repositories = {}
        for remote, owner, path in (("origin", "me", self.path), ("upstream", "team", upstream)):
            url = f"https://github.example/{owner}/app.git"
            project.git("config", f"url.{path}.insteadOf", url)
            project.git("remote", "add", remote, url)
            self._repositories[f"github.example/{owner}/app"] = str(path)
        self._save_repositories()
        return upstream

    def hook(self, script):
        """Give the remote a `pre-receive` hook, and return its path."""
        path = self.path / "hooks/pre-receive"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def close(self, url, *, delete_branch=False):
        with locked(self._project.top) as store:
            self._end(store, store.pull(url), "closed", delete_branch)

    def merge(self, url, *, squash=False, delete_branch=False):
        """Merge the pull request into its base, and return the base's new commit. A conflict fails the test."""
        with locked(self._project.top) as store:
            pull = store.pull(url)
            target = ("-C", store.path_of(pull["repo"]), *_PERSON)
            git = self._project.git
            git(*target, "fetch", "-q", store.path_of(pull["source"]), f"refs/heads/{pull['headRefName']}")
            base = f"refs/heads/{pull['baseRefName']}"
            head = store.head_of(pull)
            tree = git(*target, "merge-tree", "--write-tree", base, head).strip()
            parents = ["-p", base] if squash else ["-p", base, "-p", head]
            commit = git(*target, "commit-tree", *parents, "-m", f"{pull['title']} (#{pull['number']})", tree).strip()
            git(*target, "update-ref", base, commit)
            self._end(store, pull, "merged", delete_branch)
        return commit

    def _end(self, store, pull, state, delete_branch):
        assert pull["state"] == "open"
        pull["headRefOid"] = store.head_of(pull)
        pull["state"] = state
        self.git("update-ref", f"refs/pull/{pull['number']}/head", pull["headRefOid"])
        if delete_branch:
            self.git("update-ref", "-d", f"refs/heads/{pull['headRefName']}")

    def comment(self, url, author, body, *, path=None, line=None, review=None, reply_to=None):
        """Add a remark and return its id. An `author` that ends in "[bot]" is an app, and None is a deleted user.

        `review` is APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING. With a `path`, or in reply to a remark
        that has one, it is a comment on a line.
        """
        with locked(self._project.top) as store:
            pull = store.pull(url)
            if reply_to:
                first = store.remark(reply_to)
                return store.add_remark(pull, author, body, kind="line", thread=first["thread"], review=review)["id"]
            if path:
                return store.add_remark(pull, author, body, kind="line", path=path, line=line, review=review)["id"]
            return store.add_remark(pull, author, body, kind="review" if review else "comment", review=review)["id"]

    def edit(self, remark_id, body):
        with locked(self._project.top) as store:
            store.remark(remark_id).update(body=body, edited=store.now())

    def resolve(self, remark_id):
        """Resolve the thread of a comment on a line, dismiss a review, or hide a comment."""
        with locked(self._project.top) as store:
            remark = store.remark(remark_id)
            if remark["kind"] == "line":
                store.remark(remark["thread"])["resolved"] = True
            elif remark["kind"] == "review":
                remark["review"] = "DISMISSED"
            else:
                remark["hidden"] = True

    def comments(self, url):
        """Return the pull request's remarks, oldest first. Each has an `id`, an `author`, a `body` and a `kind`."""
        return next(pull["remarks"] for pull in self.pulls if pull["url"] == url)

    def grant(self, login, permission):
        """Give a user the role admin, maintain, write, triage or read. Everyone else may read."""
        with locked(self._project.top) as store:
            store.facts["roles"][login] = permission

    def hide_permissions(self):
        """Refuse to tell anyone's role, as GitHub does to a token that may not push."""
        with locked(self._project.top) as store:
            store.facts["may_ask"] = False

    def fail_check(self, commit, name, text, **details):
        self.add_check(commit, name, "FAILURE", text, **details)

    def add_check(self, commit, name, outcome, text="", *, status=False, workflow="CI", log=None, annotations=()):
        """Add a run of a job of Actions, or a commit `status`. An annotation is a path, a line and a message."""
        check = {"commit": commit, "name": name, "outcome": outcome, "text": text, "status": status}
        check |= {"workflow": workflow, "log": log, "annotations": annotations}
        with locked(self._project.top) as store:
            checks = store.facts["checks"]
            checks.append(check | {"id": len(checks) + 1, "created": store.now()})

    def limit_next(self, command="", *, kind="secondary", seconds=1, times=1, after_effect=False):
        """Have the next calls that begin with `command`, such as "pr create", fail.

        The `kind` is "secondary", "primary" or "outage". `seconds` is the wait that the headers ask for, or None.
        With `after_effect`, the call does its work and fails all the same.
        """
        fault = {"command": command, "kind": kind, "seconds": seconds, "after_effect": after_effect}
        with locked(self._project.top) as store:
            store.facts["faults"] += [fault] * times

    def pause_search_index(self):
        """Have the search miss the pull requests that are opened from now on, as it does for a while on GitHub."""
        with locked(self._project.top) as store:
            store.facts["last_indexed"] = len(store.pulls)

    def _save_repositories(self):
        (self._project.top / "repositories.json").write_text(json.dumps(self._repositories))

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
