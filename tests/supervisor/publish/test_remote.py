"""`gh` runs git itself, so it must not inherit variables that point at another repository."""

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish.remote import GitHubRemote


def test_gh_finds_the_sessions_repository_although_the_caller_points_git_at_another(project, monkeypatch):
    other = project.top / "other.git"
    project.git("init", "--quiet", "--bare", str(other))
    project.git("remote", "add", "origin", str(project.top / "remote.git"))
    # In place of the pull request's address, this `gh` prints the repository that git finds for it.
    project.program("gh", "#!/bin/sh\ngit rev-parse --absolute-git-dir\n")
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GIT_DIR", str(other))
    repo = Repository(project.root)

    found = GitHubRemote(repo, "main").create_pull_request("feature", "Title", "Body")

    assert found == str(project.root.resolve() / ".git")
