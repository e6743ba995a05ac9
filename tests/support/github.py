"""A bare remote, and a `gh` that keeps its pull requests in a file. `gh.py` is that program."""

import json
import shlex
import sys
from pathlib import Path


class GitHub:
    def __init__(self, project):
        self._project = project
        self.path = project.top / "remote.git"
        project.git("clone", "-q", "--bare", ".", str(self.path))
        project.git("remote", "add", "origin", str(self.path))
        self._repositories = {"": str(self.path)}
        self._save_repositories()
        command = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("gh.py")), str(project.top)])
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
