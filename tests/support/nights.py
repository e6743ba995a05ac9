"""A job that runs again and again, each time in a fresh clone and with none of Ramet's earlier state."""

from dataclasses import dataclass

import tomli_w

from support.github import GitHub
from support.project import Outcome

WRITES = ("create", "edit", "comment", "ready")


@dataclass
class Night:
    """What one run did."""

    done: Outcome
    pushed: set  # the ids of the tasks whose branches moved
    writes: list  # what it did to pull requests, such as "create"
    requests: list  # its calls of the model


class Nights:
    """Runs the job, and plays the people who work on the repository by day."""

    def __init__(self, project, model=None):
        self.github = GitHub(project)
        self.file = "job.toml"
        self.urls = {}
        self.branches = {}
        self._project = project
        self._requests = model.requests if model else []
        self._persons_clone = project.root
        self._count = 0
        # Nothing may ever be forced.
        self.github.git("config", "receive.denyNonFastForwards", "true")
        self.github.grant("ada", "write")

    def move_to_a_fresh_clone(self, *, shallow=False, partial=False):
        project = self._project
        self._count += 1
        clone = project.top / f"night-{self._count}"
        options = ["--depth=1"] if shallow else []
        if partial:
            self.github.git("config", "uploadpack.allowFilter", "true")
            options.append("--filter=tree:0")
        project.git("clone", "-q", *options, self.github.path.as_uri(), str(clone))
        project.root = clone
        project.state = project.top / f"state-{self._count}"
        project.env["RAMET_HOME"] = str(project.state)

    def start(self, tasks, *flags, shallow=False, partial=False, die_at=None, **settings):
        project = self._project
        self.move_to_a_fresh_clone(shallow=shallow, partial=partial)
        tables = [
            {"id": name, **({"command": rest} if isinstance(rest, str) else rest)} for name, rest in tasks.items()
        ]
        (project.root / self.file).write_text(tomli_w.dumps({**settings, "task": tables}))
        return project.start("batch", self.file, "--json", "--pr-each", "--pr-update", *flags, die_at=die_at)

    def run(self, tasks, *flags, **options):
        tips = self._tips()
        calls = len(self.github.calls)
        requests = len(self._requests)
        done = self.start(tasks, *flags, **options).finish()
        assert done.lines, done
        for name, row in done.tasks.items():
            if "pull_request" in row:
                self.urls[name] = row["pull_request"]
                self.branches[name] = row["branch"]
        moved = {branch for branch, tip in self._tips().items() if tips.get(branch) != tip}
        names = {branch: name for name, branch in self.branches.items()}
        return Night(
            done=done,
            pushed={names.get(branch, branch) for branch in moved},
            writes=[call[1] for call in self.github.calls[calls:] if call[0] == "pr" and call[1] in WRITES],
            requests=self._requests[requests:],
        )

    def push(self, name, files, *, amend=False):
        """Commit these files as a person, to main or to a task's branch, and return the commit."""
        project = self._project
        branch = self.branches.get(name, name)
        jobs_clone = project.root
        project.root = self._persons_clone
        try:
            project.git("fetch", "-q", "origin", branch)
            project.git("checkout", "-q", "--detach", "FETCH_HEAD")
            commit = project.commit(files)
            if amend:
                project.git("reset", "-q", "--soft", "HEAD~")
                project.git("commit", "-q", "--amend", "--reset-author", "--no-edit")
                commit = project.git("rev-parse", "HEAD")
                self.github.git("update-ref", "-d", f"refs/heads/{branch}")
            project.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        finally:
            project.root = jobs_clone
        return commit

    def show(self, name, path):
        return self.github.git("show", f"{self.branches[name]}:{path}")

    def tip(self, name):
        return self.github.git("rev-parse", self.branches.get(name, name))

    def holds(self, name, commit):
        return commit in self.github.git("rev-list", self.branches[name]).split()

    def subjects(self, name):
        """Return the subjects of the commits that the task's pull request adds, oldest first."""
        return self.github.git("log", "--reverse", "--topo-order", "--format=%s", f"main..{self.branches[name]}").split(
            "\n"
        )

    def replies(self, name):
        return [one["body"] for one in self.github.comments(self.urls[name]) if one["author"] == GitHub.VIEWER]

    def _tips(self):
        rows = self.github.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").split("\n")
        return dict(row.split() for row in rows)
